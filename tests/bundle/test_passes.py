"""Which files run on what. Simple functions stand for them, so that each result is known."""

from copy import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.bundle.passes import FEWEST_ROWS, Passes, coarse_factors
from edge.bundle.tiling import Tiling
from edge.core.rules import Rules, Trigger

GREY = 120
TRIGGERS = (
    Trigger(defect="rain", cells=32, level=128),
    Trigger(defect="moire", cells=4, level=150),
    Trigger(defect="banding", cells=64, level=140),
)
RULES = Rules(least_gain=3, triggers=TRIGGERS, coarse_sides=(100, 200))


def passes(rules=RULES, threads=1, **models):
    return Passes(models, Tiling(64, 64, 16, 8), rules, threads)


def banded(height, width, depth):
    light = 1 + depth * np.sin(np.arange(height) / 9)[:, None, None]
    picture = np.rint(GREY * light).astype(np.uint8)
    return np.broadcast_to(picture, (height, width, 3))  # read-only, so a write to it fails


def levelling(thumbnail):
    """The gain that brings each row to the picture's mean."""
    lit = np.ma.masked_equal(thumbnail, 0)
    gain = lit.mean() / lit.mean((1, 2)).filled(lit.mean())
    return np.broadcast_to(np.uint8(np.rint(gain * 256 - 128))[:, None, None], (512, 16, 3))


def finding(channel=0, cells=64, level=255):
    evidence = np.zeros((64, 3), np.uint8)
    evidence[:cells, channel] = level
    return lambda mosaic: evidence.reshape(8, 8, 3)


def brightening(tile):
    return tile + 1


def test_a_picture_without_a_defect_is_not_touched():
    picture = banded(300, 400, 0.01)  # a gain of under 3 in 256
    assert (
        passes(tile=pytest.fail, overview=levelling, detector=finding(level=0))(picture) is picture
    )


@pytest.mark.parametrize("size", [(300, 401), (1030, 70), (FEWEST_ROWS, 1)])
@pytest.mark.parametrize("turned", [False, True], ids=["across", "down"])
def test_flicker_is_undone_whichever_way_it_runs(size, turned):
    picture = banded(*size, 0.2).swapaxes(0, int(turned))
    restored = passes(overview=levelling)(picture)
    assert restored.shape == picture.shape
    assert restored.std() < 1 < picture.std() / 15


@pytest.mark.parametrize("turned", [False, True], ids=["across", "down"])
def test_a_gain_is_applied_only_if_it_repeats(turned):
    run = passes(replace(RULES, least_regularity=0.75), overview=levelling)
    regular = banded(300, 200, 0.2)
    uneven = np.random.default_rng(0).permutation(regular).swapaxes(0, int(turned))
    assert passes(overview=levelling)(uneven) is not uneven
    assert run(uneven) is uneven
    assert run(regular.swapaxes(0, int(turned))).std() < 1


@pytest.mark.parametrize(
    ("level", "change"), [(119, [0, 0, 0]), (120, [6, -3, -3]), (150, [12, 3, 3])]
)
def test_weak_evidence_corrects_the_colours_and_keeps_the_brightness(level, change):
    triggers = (TRIGGERS[0], replace(TRIGGERS[1], colour_level=120), TRIGGERS[2])
    run = passes(
        replace(RULES, triggers=triggers),
        tile=lambda tile: tile + np.uint8([12, 3, 3]),
        detector=finding(1, 4, level),
    )
    assert (run(banded(40, 40, 0)) == GREY + np.array(change)).all()


def test_too_few_rows_are_not_searched_for_flicker():
    picture = banded(FEWEST_ROWS - 1, FEWEST_ROWS - 1, 0.2)
    assert passes(overview=pytest.fail)(picture) is picture


@pytest.mark.parametrize(("channel", "trigger"), list(enumerate(TRIGGERS)))
def test_each_trigger_fires_from_its_own_level_and_count_of_cells(channel, trigger):
    def fires(cells, level):
        detector = finding(channel, cells, level)
        return passes(tile=brightening, detector=detector)(banded(40, 40, 0)).max() > GREY

    assert fires(trigger.cells, trigger.level)
    assert not fires(trigger.cells - 1, trigger.level)
    assert not fires(64, trigger.level - 1)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("found", [(1, 1, 1), (1, 0, 0), (0, 1, 0), (0, 0, 1)])
def test_each_copy_with_a_defect_adds_its_correction(found, threads):
    answers, sizes = iter(found), []

    def detector(mosaic):
        return finding(level=255 * next(answers))(mosaic)

    restore = passes(threads=threads, tile=brightening, detector=detector)
    tiled = restore.tiled
    restore.tiled = lambda copy, remedy: sizes.append(copy.shape) or tiled(copy, remedy)
    picture = np.random.default_rng(0).integers(0, 250, (201, 402, 3), np.uint8)
    picture.setflags(write=False)
    np.testing.assert_array_equal(restore(picture), picture + sum(found))
    copies = [(51, 101, 3), (101, 201, 3), picture.shape]
    assert sizes == [size for size, runs in zip(copies, found, strict=True) if runs]


def test_the_detector_and_the_tiles_see_the_picture_without_its_flicker():
    seen = []
    detector, tile = (lambda x, f=f: seen.append(x.std()) or f(x) for f in (finding(), brightening))
    passes(overview=levelling, detector=detector, tile=tile)(banded(300, 300, 0.2))
    assert len(seen) > 4
    assert max(seen) < 1.5


def test_a_bundle_without_rules_runs_its_tiles_once():
    assert (passes(None, tile=brightening)(banded(500, 90, 0)) == GREY + 1).all()


@given(st.integers(1, 20_000))
def test_coarse_copies_come_nearest_to_their_sides_and_none_comes_twice(side):
    found = coarse_factors(Rules(least_gain=3, coarse_sides=(480, 500, 960)), side)
    nearest = {int(side / wanted + 0.5) for wanted in (480, 500, 960)}
    assert found == sorted(nearest - {0, 1}, reverse=True)
