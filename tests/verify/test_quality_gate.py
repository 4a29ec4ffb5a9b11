from pathlib import Path

import numpy as np
import pytest
import skimage.data

from edge.build import build
from edge.core.errors import CheckFailed
from edge.core.history import StageRecord, teachers_last_stage
from edge.core.quality import LABELLED, Limits, Pair
from edge.core.signature import Signature
from edge.verify.quality_gate import Gate, Trial

CLEAN = skimage.data.coffee()[:64, :64] // 2 + 64


def noisy(level):
    return np.rint(np.random.default_rng(level).normal(CLEAN, level)).astype(np.uint8)


def gated(kind, output, limits=(0.05, 1)):
    original = CLEAN if kind == LABELLED else noisy(4)
    gate = Gate(Limits(*limits), [original], Path("kept"))
    return gate.enforce(Signature(), [Pair(kind, noisy(12), CLEAN)], [output], "a test", None)


def test_a_file_as_good_as_its_original_passes_with_its_figures():
    against_input, against_original = gated("pairs", noisy(4))
    assert against_input.value == pytest.approx(-9.5, abs=0.2)
    assert against_original.value == 0


@pytest.mark.parametrize(
    ("kind", "level", "message"),
    [
        ("pairs", 12, "gains 0.00 dB over the input.*--min-gain.*kept in kept"),
        ("pairs", 8, r"loses [56]\.\d\d dB.*--max-loss.*kept in kept"),
        (LABELLED, 12, r"loses an estimated 5\.\d\d dB"),
    ],
)
def test_a_useless_or_much_worse_file_fails_until_the_limits_move(kind, level, message):
    with pytest.raises(CheckFailed, match=message):
        gated(kind, noisy(level))
    assert gated(kind, noisy(level), (-1, 10))


def test_where_pairs_can_be_made_the_loss_is_measured_on_them():
    trial = Trial([Pair("noisy", noisy(12), CLEAN)], [noisy(4)])
    gate, pairs = Gate(Limits(0.05, 1), [CLEAN], None, trial), [Pair(LABELLED, CLEAN, CLEAN)]

    def enforce(level):
        return gate.enforce(
            Signature(), pairs, [noisy(3)], "a test", lambda: lambda _: noisy(level)
        )

    (check,) = enforce(4)
    assert (check.name[-15:], check.value) == ("on noisy photos", 0)
    with pytest.raises(CheckFailed, match=r"loses [56]\.\d\d dB"):
        enforce(8)


@pytest.mark.parametrize(
    ("stages", "teacher"),
    [
        ("teacher refine prune distil refine quantize", 1),
        ("teacher prune distil teacher distil quantize", 3),
        ("teacher prune distil prune distil quantize", 2),
        ("teacher refine quantize", 1),
    ],
)
def test_a_student_is_compared_with_its_teachers_last_stage(stages, teacher):
    blank = {"key": "", "data": "", "parameters": 0, "psnr": {}, "input_psnr": {}}
    history = [StageRecord(name=name, steps=at, **blank) for at, name in enumerate(stages.split())]
    assert teachers_last_stage(history).steps == teacher


@pytest.mark.slow
def test_a_tier_that_has_learnt_nothing_gives_no_bundle(photos, recipe_file, tmp_path):
    with pytest.raises(CheckFailed, match="over the input") as failure:
        build("mid", "onnx", recipe=recipe_file, data=photos, out=tmp_path, size="128x128")
    assert Path(str(failure.value).rpartition("kept in ")[2].rstrip(".")).is_file()
    assert not (tmp_path / "mid/onnx").exists()
