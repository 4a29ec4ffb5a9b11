"""Each check must fail for the fault that it is there to catch."""

import numpy as np
import pytest

from edge.core.errors import CheckFailed
from edge.nets.sampling.lowerings import LOWERINGS, positions
from edge.targets import TARGETS, shuffles
from edge.targets.lower import lower
from edge.verify import file_checks, picture_checks
from edge.verify.samples import sample_pairs
from edge.verify.sampling_checks import check_sampling
from tests.support import bundle_of, quick_or_slow, tiny_checkpoint

FIRST_SAMPLER = "The first layer that differs is levels.1.encoder_sampler"
PAIRS = sample_pairs(64, 96, None, 24 * 64 * 96)


def fp16_step(taps):
    columns, _ = positions(taps.dx)
    return taps._replace(dx=(taps.dx + columns).half().float() - columns)


def half_pixel(taps):
    columns, _ = positions(taps.dx)
    return taps._replace(dx=(taps.dx - 0.5).maximum(-columns))


@pytest.fixture
def plant(monkeypatch):
    def into_lowerings(fault):
        for name, right in list(LOWERINGS.items()):
            monkeypatch.setitem(LOWERINGS, name, lambda v, taps, f=right: f(v, fault(taps)))

    return into_lowerings


def make(target, bundle):
    return bundle_of(tiny_checkpoint(), PAIRS, TARGETS[target], bundle)


def exported(target, folder):
    config, export = target.configs["cpu"], target.exporter()
    net = lower(tiny_checkpoint(), config, export.weight_storage(config))
    export.export_pictures(net, 32, 48, config, folder / target.file_name)
    return target.inspect(folder / target.file_name)


@pytest.mark.parametrize("name", quick_or_slow(TARGETS, "onnx"))
def test_a_half_pixel_shift_fails_on_each_target(name, plant):
    target = TARGETS[name]
    plant(half_pixel)
    with pytest.raises(CheckFailed, match=FIRST_SAMPLER):
        check_sampling(tiny_checkpoint(), target, target.configs["cpu"])


@pytest.mark.parametrize("name", quick_or_slow(["tflite", "executorch", "onnx"], "onnx"))
def test_an_fp16_step_is_read_from_each_saved_file(name, plant, tmp_path):
    plant(fp16_step)
    with pytest.raises(CheckFailed, match=r"coordinates below fp32.*The first is"):
        file_checks.check_coordinates(exported(TARGETS[name], tmp_path).stored, 2)


@pytest.mark.slow
def test_core_mls_default_precision_is_caught_twice(monkeypatch, tmp_path):
    coreml = TARGETS["coreml"]
    monkeypatch.setattr(coreml.exporter(), "is_sampling", lambda op: False)
    with pytest.raises(CheckFailed, match=FIRST_SAMPLER):
        make("coreml", tmp_path / "bundle")
    assert not (tmp_path / "bundle").exists()
    with pytest.raises(CheckFailed, match="coordinates below fp32"):
        file_checks.check_coordinates(exported(coreml, tmp_path).stored, 2)


@pytest.mark.slow
def test_a_faulty_build_names_the_layer_and_keeps_the_earlier_bundle(plant, monkeypatch, tmp_path):
    bundle = tmp_path / "onnx"
    make("onnx", bundle)
    earlier = {path: path.read_bytes() for path in bundle.rglob("*") if path.is_file()}
    for fault in (fp16_step, half_pixel):
        plant(fault)
        with pytest.raises(CheckFailed, match=FIRST_SAMPLER):
            make("onnx", bundle)
        monkeypatch.undo()
    monkeypatch.setattr(shuffles, "map_constants", lambda *arguments: None)
    with pytest.raises(CheckFailed, match=r"The first layer that differs is levels\.1\.up\."):
        make("onnx", bundle)
    assert {path: path.read_bytes() for path in bundle.rglob("*") if path.is_file()} == earlier


@pytest.mark.slow
def test_a_float_model_full_of_fake_quantization_is_caught(monkeypatch, tmp_path):
    monkeypatch.setattr(TARGETS["tflite"].exporter(), "_make_io_uint8", lambda model: None)
    monkeypatch.setattr(TARGETS["tflite"].exporter(), "QuantConfig", lambda quantizer: None)
    placed = exported(TARGETS["tflite"], tmp_path).placed
    wanted = sum(op.role == "convolution" for op in placed) - 4
    with pytest.raises(CheckFailed, match="not in int8"):
        file_checks.check_int8_convolutions(placed, "XNNPACK", wanted)


@pytest.mark.parametrize(
    ("spoil", "failing"),
    [
        (lambda seen, right: seen, "Error in the residual"),
        (lambda seen, right: right + np.uint8([1, 0, 0]) * (right < 255), "Colour bias"),
        (lambda seen, right: right + np.uint8(right.max() < 50), "Colour bias in dark"),
    ],
)
def test_spoilt_pictures_fail_parity(spoil, failing):
    inputs = [pair.input for pair in PAIRS] + [picture_checks.darkened(PAIRS[0].input)]
    wanted = [pair.target for pair in PAIRS] + [picture_checks.darkened(PAIRS[0].target)]

    def failures(got):
        checks = picture_checks.parity(PAIRS, inputs, wanted, got, "")
        return [check.name for check in checks if check.value > check.limit]

    assert not failures(wanted)
    assert any(
        name.startswith(failing) for name in failures(list(map(spoil, inputs, wanted, strict=True)))
    )
