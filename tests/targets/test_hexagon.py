"""Files for Snapdragon's NPU, in Qualcomm's own compiler and emulator."""

import os

import numpy as np
import onnx
import onnx.parser
import pytest
import torch
from PIL import Image
from torch import nn
from torch.nn import functional as F

import edge
from benchmarks.npu import emulated
from edge.build import build
from edge.bundle.manifest import Manifest
from edge.bundle.passes import Passes
from edge.bundle.sessions import on_pixels
from edge.core.errors import CheckFailed
from edge.core.quality import mean_square
from edge.core.tiers import TIERS
from edge.nets.quantization import ops
from edge.nets.reference import reference
from edge.packaging.make import ExportJob, make_bundle
from edge.profile import profile
from edge.targets import TARGETS
from edge.targets.int8_graph import DEQUANTIZE, QUANTIZE
from edge.targets.onnx import export
from edge.targets.onnx.hexagon import emulator
from edge.verify.npu_checks import check_emulated
from edge.verify.picture_checks import RESIDUAL_LIMIT, residual_error
from edge.verify.samples import sample_pairs
from tests.outside_nets import made
from tests.support import tiny_checkpoint

ONNX = TARGETS["onnx"]
THROUGH_8192 = """<ir_version: 10, opset_import: ["": 21]>
identity (uint8[1, 8, 32, 3] picture) => (uint8[1, 8, 32, 3] restored)
<float step = {1}, uint8 zero = {0}, float large = {8192}> {
    levels = DequantizeLinear(picture, step, zero)
    raised = Add(levels, large)
    kept = Abs(raised)
    lowered = Sub(kept, large)
    restored = QuantizeLinear(lowered, step, zero)
}"""


@pytest.fixture
def generations():
    if not (found := emulator.installed()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)('run: pip install -e ".[qnn]"')
    return found


@pytest.fixture
def few_pictures(monkeypatch):
    monkeypatch.setattr("edge.packaging.traced_job.PIXELS", 40_000)
    monkeypatch.setattr("edge.packaging.traced_job.FLOAT_PIXELS", 20_000)
    monkeypatch.setattr("edge.verify.npu_checks.EMULATED_PIXELS", 4000)
    monkeypatch.setattr("edge.reporting.bundle_page.write_report", lambda *_: None)


def assert_whole_on_the_npu(entry):
    assert entry.partitions == 1
    assert {row.unit for row in entry.placement} == {"NPU"}
    names = [check.name for check in entry.checks if "emulator" in check.source]
    assert [name.split()[6] for name in names] == ["v73", "v79"]


def test_without_the_extra_the_file_is_built_and_nothing_is_claimed(tmp_path, monkeypatch):
    monkeypatch.setattr(emulator, "find_spec", lambda name: None)
    pairs, bundle = sample_pairs(32, 64, None, 30 * 32 * 64), tmp_path / "bundle"
    model = tiny_checkpoint(sampling="none")
    manifest = make_bundle(
        ExportJob("mid", model, {}, pairs, []), ONNX, "npu16", bundle, lambda *_: None
    )
    assert "was not compiled" in manifest.not_run[-1]
    assert (manifest.partitions, {row.unit for row in manifest.placement}) == (None, {"CPU"})
    assert "onnxruntime-qnn" not in manifest.tools
    assert not any("Qualcomm" in check.source for check in manifest.checks)

    outcome = profile(bundle, out=tmp_path / "records")
    assert not outcome.records
    assert "an emulator's time says nothing" in outcome.problems[0]

    # Against float activations, 16 bits leave little more than the picture's own rounding.
    picture, in_16 = pairs[0].input, on_pixels(ONNX.load(bundle / "model.onnx"), "uint8")
    exact = reference(model, int8_activations=False)(picture)
    assert manifest.activations == "int16"
    assert mean_square(in_16(picture), exact) < mean_square(reference(model)(picture), exact) / 4


@pytest.mark.slow
def test_every_file_of_a_bundle_is_one_partition_and_passes_the_self_test(generations, tmp_path):
    (bundle,) = build("low", profile="android-snapdragon", size="256x256", out=tmp_path)
    manifest = Manifest.read(bundle)
    assert (bundle.name, len(manifest.entries), manifest.not_run) == (
        "onnx-npu",
        3,
        ("Any phone.",),
    )
    for entry in manifest.entries.values():
        assert_whole_on_the_npu(entry)
        assert any("not in int8 on NPU" in check.name for check in entry.checks)

    # Or an app would leave an NPU that is right.
    given, expected = (
        np.asarray(Image.open(bundle / f"self-test/{name}.png")) for name in ("input", "expected")
    )
    models = {
        entry.role: lambda picture, path=path: generations[1].run(path, [picture]).outputs[0]
        for path, entry in manifest.model_files(bundle).items()
    }
    restored = Passes(models, manifest.tiling, manifest.rules)(given)
    assert residual_error([given], [expected], [restored]) <= RESIDUAL_LIMIT

    import onnxruntime_qnn

    script = (bundle / "app/android/restore/build.gradle.kts").read_text()
    assert f':onnxruntime-android-qnn:{manifest.tools["onnxruntime-qnn"]}"' in script
    assert f':qnn-runtime:{onnxruntime_qnn.build_and_package_info.qnn_version}"' in script


@pytest.mark.slow
@pytest.mark.parametrize("name", [*TIERS, "denoise/mid", "zoom2/high", "zoom3/low"])
def test_each_kind_of_shipped_model_is_right_on_a_wide_picture(name, generations, tmp_path):
    checks = emulated(name, "npu", "1920x24", tmp_path)
    assert [check.value for check in checks[::2]] == [1, 1]
    assert all(0 <= check.value <= RESIDUAL_LIMIT for check in checks[1::2])


@pytest.mark.slow
def test_the_emulator_catches_what_fp16_spoils_and_the_cpu_does_not(generations, tmp_path):
    onnx.save(onnx.parser.parse_model(THROUGH_8192), path := tmp_path / "model.onnx")
    pictures = [np.arange(8 * 32 * 3).reshape(8, 32, 3).astype(np.uint8)]
    assert (on_pixels(ONNX.load(path), "uint8")(pictures[0]) == pictures[0]).all()
    with pytest.raises(CheckFailed, match="Error in the residual on Hexagon v73"):
        check_emulated(path, generations, pictures, pictures, pictures)


@pytest.mark.slow
@pytest.mark.usefixtures("generations", "few_pictures")
@pytest.mark.parametrize(
    ("kind", "accelerator", "activations"),
    [("Attention", "npu", "float"), ("UNet", "npu", "int8"), ("Splits", "npu16", "int16")],
)
def test_a_network_from_outside_is_one_partition(kind, accelerator, activations, photos, tmp_path):
    options = {} if activations == "float" else {"data": photos, "int8": True, "steps": 4}
    options |= {"accelerator": accelerator, "size": "64x48", "out": tmp_path}
    manifest = edge.export(made(kind), "onnx", **options).manifests["onnx"]
    assert manifest.activations == activations
    assert_whole_on_the_npu(manifest)
    precisions = {row.precision for row in manifest.placement if "Conv2d" in row.op}
    assert activations.replace("float", "float16") in precisions


class Step(nn.Module):
    """An 8-bit picture through one function of its levels."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, picture):
        levels = 1.0, 0, 0, 255, torch.uint8
        x = DEQUANTIZE(picture, *levels).permute(0, 3, 1, 2)
        return QUANTIZE(self.function(x).permute(0, 2, 3, 1), *levels)


def nearly_shut_gate(x):
    return torch.sigmoid(x / 64 - 9) * 30_000 * torch.sigmoid(x + 100)


def equal_integers(x):
    for gain in (0.5, 2.0):
        scales, zeros = torch.full((3,), gain), torch.zeros(3, dtype=torch.int64)
        ones = torch.tensor(np.eye(3, dtype=np.int8)[..., None, None])
        weight = ops.dequantize_per_channel(ones, scales, zeros, 0, -127, 127, torch.int8)
        steps = 0.5 if gain < 1 else 1.0, 0, 0, 255, torch.uint8
        x = DEQUANTIZE(QUANTIZE(F.conv2d(x, weight), *steps), *steps)
    return x


def appended_channels(x):
    enlarged = F.pixel_shuffle(F.conv2d(x, torch.full((64, 3, 2, 2), 1 / 12), stride=2), 2)
    padded = F.pad(enlarged, (0, 0, 0, 0, 0, 16))
    return F.conv2d(padded.abs(), torch.full((3, 32, 1, 1), 1 / 32))


@pytest.mark.slow
@pytest.mark.parametrize("function", [nearly_shut_gate, appended_channels, equal_integers])
def test_each_workaround_is_right_and_still_needed(function, generations, tmp_path, monkeypatch):
    picture = torch.randint(256, (1, 24, 36, 3), generator=torch.Generator().manual_seed(0)).byte()
    step, path = Step(function).eval(), tmp_path / "model.onnx"

    def error():
        config = ONNX.configs["npu"]
        export.export_tensors(step, (picture,), config, path, input_names=["picture"])
        (got,) = generations[1].run(path, picture.numpy()).outputs
        return mean_square(got, step(picture)[0].numpy()) ** 0.5

    assert error() < 1
    monkeypatch.setattr(export, "avoid_faults", lambda module: module)
    monkeypatch.setattr(export, "unshare_weights", lambda graph: None)
    assert error() > 3


class Hyperbolic(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Conv2d(3, 8, 3, padding=1), nn.Conv2d(8, 3, 3, padding=1)

    def forward(self, x):
        return x + 0.1 * self.last(torch.sinh(self.first(x)))


@pytest.mark.slow
@pytest.mark.usefixtures("generations", "few_pictures")
def test_an_op_that_falls_back_is_named_before_any_training(photos, tmp_path, monkeypatch):
    monkeypatch.delattr("edge.packaging.traced_job.int8_model")
    options = {"accelerator": "npu", "size": "64x48", "data": photos, "int8": True}
    with pytest.raises(CheckFailed, match=r"these ops fall back to the CPU: Sinh \(node_sinh\)\."):
        edge.export(Hyperbolic().eval(), "onnx", out=tmp_path, **options)
    assert not (tmp_path / "int8/onnx-npu").exists()


@pytest.mark.slow
def test_a_file_that_cannot_be_compiled_gets_the_runtimes_reason(generations, tmp_path):
    onnx.save(onnx.ModelProto(), path := tmp_path / "model.onnx")
    with pytest.raises(CheckFailed, match=r"failed for Hexagon v73 .*graph"):
        generations[0].run(path, [np.zeros((8, 8, 3), np.uint8)])
