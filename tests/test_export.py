"""Networks from outside, through `edge.export` and `edge build`, in the real runtimes."""

import subprocess
import sys

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image
from torch import nn

import edge
from edge.bundle.manifest import Manifest
from edge.compress.traced import pipeline
from edge.core.errors import CheckFailed, UsageError
from edge.core.quality import psnr, reduced_pair
from edge.evaluate import evaluate
from edge.nets.traced import export_rewrites
from edge.restore import restore
from edge.targets import TARGETS
from tests import outside_nets, support
from tests.outside_nets import made

PHOTO = skimage.data.coffee()[100:230, 200:370]
SMALL = {"size": "96x64"}


def by_module(net, picture):
    with torch.no_grad():
        result = net(torch.from_numpy(picture).permute(2, 0, 1)[None] / 255)
    return (result[0].clamp(0, 1) * 255).round().byte().permute(1, 2, 0).numpy()


@pytest.fixture(autouse=True)
def few_check_pictures(monkeypatch):
    monkeypatch.setattr("edge.packaging.traced_job.PIXELS", 60_000)
    monkeypatch.setattr("edge.packaging.traced_job.FLOAT_PIXELS", 20_000)


def test_importing_edge_imports_no_torch():
    code = "import edge, sys; edge.export, edge.Restorer; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_module_that_enlarges_is_exported_tiled_restored_and_scored(photos, tmp_path):
    net = made("Splits")
    exported = edge.export(net, "onnx", out=str(tmp_path), name="<zoom>", **SMALL)
    assert exported.files == {"onnx": tmp_path / "as-is/onnx/model.onnx"}
    assert exported.manifests["onnx"].output.width == 3 * 96
    assert psnr(edge.Restorer(exported)(PHOTO), by_module(net, PHOTO)) > 50
    page = (exported.bundles["onnx"] / "report.html").read_text()
    assert "&lt;zoom&gt; for onnx" in page
    assert "Bicubic" in page

    (written,) = restore(photos / "coffee.png", tmp_path / "out", model=exported).written
    assert Image.open(written).size == (480, 384)

    for side in ("LR", "HR"):
        (tmp_path / "pairs" / side).mkdir(parents=True)
    for path in photos.iterdir():
        whole = np.asarray(Image.open(path))
        Image.fromarray(reduced_pair("", whole, 3).input).save(tmp_path / "pairs/LR" / path.name)
        Image.fromarray(whole).save(tmp_path / "pairs/HR" / path.name)
    reduced = evaluate(exported, photos).results["reduced"]
    assert evaluate(exported, tmp_path / "pairs").results["pairs"] == reduced
    assert reduced.input_psnr > 26 > reduced.psnr

    # Its weights are random, so it is worse than bicubic.
    with pytest.raises(CheckFailed, match=r"gains -\d.* dB over a bicubic enlargement"):
        edge.export(net, "onnx", data=tmp_path / "pairs", out=tmp_path / "gated", **SMALL)
    assert not (tmp_path / "gated/as-is/onnx").exists()


def test_int8_needs_only_inputs_and_a_failed_gate_keeps_the_training(photos, tmp_path, monkeypatch):
    net, options = made("UNet"), {"data": photos, "int8": True, "steps": 4, "out": tmp_path}
    with pytest.raises(CheckFailed, match=r"loses an estimated.*kept in .*quantize-"):
        edge.export(net, "onnx", max_loss=1e-4, **options, **SMALL)
    assert not (tmp_path / "int8/onnx").exists()

    monkeypatch.delattr(pipeline, "quantize_traced")  # the result fits another size too
    exported = edge.export(net, "onnx", size="128x64", **options)
    manifest = exported.manifests["onnx"]
    assert (manifest.title, manifest.weights, manifest.activations) == ("UNet", "int8", "int8")
    assert psnr(edge.Restorer(exported)(PHOTO[:64, :128]), by_module(net, PHOTO[:64, :128])) > 48


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["Splits", "UNet", "Recurrent", "Attention", "Gated"])
def test_every_kind_of_network_runs_in_every_target(kind, photos, tmp_path, monkeypatch):
    monkeypatch.setattr("edge.reporting.bundle_page.write_report", lambda *_: None)
    options = {"data": photos, "int8": True, "steps": 4}
    exported = edge.export(made(kind), "all", out=tmp_path, **options, **SMALL)
    assert list(exported.bundles) == list(TARGETS)
    assert len({each.weight_hash for each in exported.manifests.values()}) == 1
    for manifest in exported.manifests.values():
        (score,) = manifest.scores
        assert score.file > 40 or abs(score.file - score.qat) < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["Curves", "Grey"])
def test_a_curve_or_a_grey_network_keeps_its_input_exact_in_int8(kind, photos, tmp_path):
    exported = edge.export(
        made(kind), "tflite", data=photos, int8=True, steps=4, out=tmp_path, **SMALL
    )
    assert exported.manifests["tflite"].scores[0].file > 55


@pytest.mark.slow
def test_without_its_rewrite_a_norm_overflows_fp16(monkeypatch, tmp_path):
    monkeypatch.setattr(export_rewrites, "_guard_squares", lambda node: None)
    with pytest.raises(CheckFailed, match="The first layer that differs is qkv"):
        edge.export(made("Attention"), "coreml", out=tmp_path, **SMALL)


@pytest.mark.slow
def test_a_speedup_prunes_until_the_file_is_faster(photos, tmp_path):
    options = {"data": photos, "int8": True, "steps": 4, "out": tmp_path, "size": "128x128"}
    exported = edge.export(made("UNet", width=64), "onnx", speedup=1.5, **options)
    manifest = exported.manifests["onnx"]
    assert exported.bundles == {"onnx": tmp_path / "pruned/onnx"}
    assert [stage.name for stage in manifest.stages] == ["distil", "quantize"]
    assert manifest.search.chosen.ms <= manifest.search.budget_ms


class Ranks(nn.Module):
    def forward(self, x):
        return x.kthvalue(2, 1, keepdim=True).values


class Unusual(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 4, 1), nn.Softplus(), Ranks())

    def forward(self, x):
        return x + 0.01 * self.body(x)


@pytest.mark.slow
@pytest.mark.parametrize("as_file", [False, True])
def test_an_op_that_a_target_lacks_is_named_before_training(as_file, photos, tmp_path, monkeypatch):
    monkeypatch.delattr(pipeline, "quantize_traced")
    model = Unusual()
    if as_file:
        program = torch.export.export(model, (torch.zeros(1, 3, 64, 96),))
        torch.export.save(program, model := tmp_path / "a.pt2")
    with pytest.raises(
        UsageError, match=r"coreml target cannot take aten\.kthvalue.*module body\.2"
    ):
        edge.export(model, "coreml", data=photos, int8=True, out=tmp_path, **SMALL)


def test_a_program_of_one_size_is_exported_at_that_size(tmp_path):
    net, picture = made("Recurrent"), PHOTO[:40, :56]
    program = torch.export.export(net, (torch.zeros(1, 3, 40, 56),))
    torch.export.save(program, path := tmp_path / "cell.pt2")
    with pytest.raises(UsageError, match="exported for 56x40 alone"):
        edge.export(path, "onnx", out=tmp_path, **SMALL)
    exported = edge.export(str(path), "onnx", out=tmp_path)
    assert exported.manifests["onnx"].title == "cell"
    assert psnr(edge.Restorer(exported)(picture), by_module(net, picture)) > 60


@pytest.mark.slow
def test_the_command_takes_a_class_and_its_weights(tmp_path):
    torch.save(made("Grey").state_dict(), tmp_path / "a.pth")
    model = ("--model", f"{outside_nets.__file__}:Grey", "--weights", "a.pth", "--range", "0..1")
    done = support.edge("build", *model, "--as-is", "--target", "onnx", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "build/as-is/onnx\n"), done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("target", "accelerator"), [("tflite", "gpu"), ("coreml", "npu")])
def test_a_network_from_outside_runs_on_an_accelerator(target, accelerator, tmp_path):
    torch.save(made("Gated").state_dict(), tmp_path / "a.pth")
    model = ("--model", f"{outside_nets.__file__}:Gated", "--weights", "a.pth", "--as-is")
    where = ("--target", target, "--accelerator", accelerator, "--size", "96x64")
    environment = support.software_gpu(tmp_path) if accelerator == "gpu" else None
    done = support.edge("build", *model, *where, cwd=tmp_path, env=environment)
    assert done.returncode == 0, done.stderr
    manifest = Manifest.read(tmp_path / done.stdout.strip())
    assert manifest.not_run == ("Any phone.",)
    assert manifest.scores[0].file == pytest.approx(manifest.scores[0].qat, abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"int8": True}, "Give --data"),
        ({"speedup": 2}, "--speedup goes with --int8"),
        ({"speedup": 1, "int8": True, "data": "."}, "must be above 1"),
        ({"steps": 5}, "--as-is trains nothing"),
        ({"range": "0-1"}, r"Use 0\.\.1, -1\.\.1, 0\.\.255"),
        ({"name": "two\nlines"}, "one line"),
        ({"weights": "a.pth"}, "has its own weights"),
        ({"model": {"a": torch.ones(1)}}, "A dict is not a model"),
        ({"model": nn.Conv2d(4, 4, 1)}, "takes one picture, RGB or grey"),
    ],
)
def test_a_mistake_gets_one_message(options, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        edge.export(**{"model": made("Grey"), "target": "onnx", "out": tmp_path} | options)
