"""NAFNet and Restormer in the real runtimes: as they are, and in int8."""

from copy import replace

import numpy as np
import pytest
import torch

from edge.build import build
from edge.bundle.manifest import Manifest
from edge.bundle.restorer import Restorer
from edge.compress.calibrate import calibrate
from edge.core.errors import CheckFailed
from edge.core.files import shipped
from edge.nets.model import Model
from edge.nets.nafnet.shape import NAFNetShape
from edge.nets.published.reductions import Reductions, WithinFp16
from edge.nets.restormer.shape import RestormerShape
from edge.packaging.make import ExportJob, make_bundle
from edge.reporting.bundle_page import write_report
from edge.targets import TARGETS
from edge.verify.samples import sample_pairs
from tests.support import coffee_signal, edge, lively_published, software_gpu

SHAPES = {
    "nafnet": NAFNetShape(width=8, encoder=(1,), middle=0, decoder=(0,)),
    "restormer": RestormerShape(width=8, blocks=(1, 0, 0, 1), refinement=0, heads=(1, 1, 1, 2)),
}
PAIRS = sample_pairs(45, 70, None)[:48]
EACH_IN_EACH = [
    pytest.param(
        name, target, marks=[] if (name, target) == ("nafnet", "onnx") else pytest.mark.slow
    )
    for name in SHAPES
    for target in TARGETS
]


def in_the_hundreds(name):
    """As in trained models. The blocks normalise, so the picture stays much the same."""
    net = lively_published(SHAPES[name])
    for parameter in net.get_submodule(net.STEM).parameters():
        parameter.data *= 4000
    for key, parameter in net.named_parameters():
        parameter.data *= 3000 if key.endswith(("beta", "gamma", "project_out.weight")) else 1
        parameter.data *= 30 if "qkv.weight" in key else 1 / 30 if "attn.project_out" in key else 1
    net.get_submodule(net.ENDING).weight.data /= 1000
    return net


@pytest.mark.parametrize(("name", "target"), EACH_IN_EACH)
def test_a_released_checkpoint_is_exported_as_it_is(name, target, tmp_path):
    net = in_the_hundreds(name)
    assert net.get_submodule(net.STEM)(coffee_signal() / 4 + 0.5).abs().mean() > 300
    torch.save({"params": net.state_dict()}, tmp_path / "a.pth")
    options = {"teacher": tmp_path / "a.pth", "out": tmp_path, "size": "250x131"}
    (bundle,) = build(target=target, as_is=True, **options)
    manifest = Manifest.read(bundle)
    assert (bundle, manifest.weights) == (tmp_path / "as-is" / target, "float")
    assert (Restorer(bundle)(PAIRS[0].input) - PAIRS[0].input.astype(int)).std() > 3
    assert manifest.partitions in (None, 1)


@pytest.mark.slow
@pytest.mark.parametrize("name", SHAPES)
def test_without_the_rewrites_fp16_overflows(name, monkeypatch, tmp_path):
    def as_published(self, x, eps, centred):
        x = x - x.mean(1, keepdim=True)
        return x * ((x * x).sum(1, keepdim=True) / x.shape[1] + eps).rsqrt()

    monkeypatch.setattr(WithinFp16, "normalise", as_published)
    source = ExportJob("as-is", Model.of(in_the_hundreds(name)), {}, PAIRS[:3], [])
    with pytest.raises(CheckFailed, match="The first layer that differs is"):
        make_bundle(source, TARGETS["coreml"], "cpu", tmp_path / "bundle", write_report)


@pytest.mark.slow
@pytest.mark.parametrize("name", SHAPES)
def test_it_stays_right_on_a_real_fp16_gpu(name, tmp_path):
    torch.save(in_the_hundreds(name).state_dict(), tmp_path / "a.pth")
    call = "build --teacher a.pth --as-is --target tflite --accelerator gpu"
    done = edge(*call.split(), cwd=tmp_path, env=software_gpu(tmp_path))
    assert done.returncode == 0, done.stderr
    checks = Manifest.read(tmp_path / "build/as-is/tflite-gpu").checks
    assert any("GPU accelerator" in check.source for check in checks)


@pytest.mark.parametrize(("name", "target"), EACH_IN_EACH)
def test_int8_layers_mix_with_float_ones(name, target, tmp_path):
    net = lively_published(SHAPES[name])
    net.fold()
    qparams = calibrate(net, coffee_signal(256))
    mixed = {key: grid for key, grid in qparams.items() if not key.startswith(("downs", "up3"))}
    source = ExportJob("mid", Model.of(net, mixed), {}, PAIRS, [])
    manifest = make_bundle(source, TARGETS[target], "cpu", tmp_path / "bundle", write_report)
    assert manifest.partitions in (None, 1)


@pytest.mark.parametrize("size", [(1, 1), (5, 3), (32, 48), (67, 130)])
def test_the_two_forms_of_each_reduction_agree(size):
    torch.manual_seed(0)
    q, k, v = torch.randn(3, 1, 12, *size) * torch.logspace(-3, 3, 12).view(-1, 1, 1) + 0.1
    for reduce in (
        lambda form: form.normalise(q, 1e-6, centred=True),
        lambda form: form.normalise(q * 1e-6, 1e-5, centred=False),
        lambda form: form.pool(k),
        lambda form: form.attend(q, k, v, torch.arange(12.0).view(3, 4, 1)),
    ):
        torch.testing.assert_close(reduce(WithinFp16()), reduce(Reductions()), rtol=1e-3, atol=1e-3)


@pytest.mark.slow
def test_a_grey_gelu_baseline_is_exported_as_it_is(tmp_path):
    shape = replace(SHAPES["nafnet"], baseline=True, colours=1)
    torch.save(lively_published(shape).state_dict(), tmp_path / "a.pth")
    (bundle,) = build(target="executorch", as_is=True, teacher=tmp_path / "a.pth", out=tmp_path)
    picture = PAIRS[0].input.clip(60, 190)
    change = Restorer(bundle)(picture) - picture.astype(int)
    assert change.any()
    assert np.ptp(change, axis=2).max() <= 1


@pytest.mark.slow
def test_a_mobile_checkpoint_is_exported_as_it_is_too(tmp_path):
    options = {"teacher": shipped("models") / "low-float.safetensors", "out": tmp_path}
    (bundle,) = build(target="onnx", as_is=True, **options)
    assert Manifest.read(bundle).gain_db > 5
