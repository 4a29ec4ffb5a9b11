"""Frames with state. Flicker is removed by the shipped model, and decisions by made-up ones."""

import numpy as np
import pytest
import skimage.data

from edge import Restorer
from edge.bundle.passes import Passes
from edge.bundle.stream.frames import FRAMES_AHEAD, Stream
from edge.bundle.tiling import Tiling
from edge.core.errors import UsageError
from edge.core.rules import Rules, Trigger
from tests.clips import lit, panning, swing


@pytest.fixture(scope="module")
def restorer():
    return Restorer(task="flicker", threads=1)


def left_of(restorer, banded, clean):
    return swing(list(restorer.stream().clip(banded)), clean) / swing(banded, clean)


@pytest.mark.parametrize(
    ("step", "period", "phases"),
    [
        ((0, 2), 89, 2.09),  # about two bands, which the network alone leaves
        ((0, 0), 89, 0.08),
        ((3, 1), 48, 0.5),
        ((0, 12), 11, 1),
        ((0, 2), 150, 1),
        ((0, 2), 48, np.pi),
        ((1, 2), 70, np.random.default_rng(0).uniform(0, 7, 20)),  # frames were dropped
    ],
)
def test_drifting_bands_go_from_the_first_frame_on(restorer, step, period, phases):
    clean = panning(20, step)
    assert left_of(restorer, lit(clean, period, phases), clean) < 0.2


def test_bands_may_run_down_the_frame_be_coloured_and_fade_across_it(restorer):
    clean = panning(12)
    banded = lit(clean, 80, 1, np.linspace(0.03, 0.16, 256)[:, None] * [0.6, 1, 1.4])
    restored = list(restorer.stream().clip(frame.swapaxes(0, 1) for frame in banded))
    for part in np.s_[:, 20:80, :1], np.s_[:, 200:, 2:]:
        wanted, before = ([frame[part] for frame in each] for each in (clean, banded))
        after = [frame.swapaxes(0, 1)[part] for frame in restored]
        assert swing(after, wanted) < swing(before, wanted) / 3


def test_a_preview_starts_as_a_photo_does_and_knows_the_bands_by_its_third_frame(restorer):
    clean, stream = panning(10), restorer.stream()
    banded = lit(clean, 89, 2.09)
    restored = list(map(stream, banded))
    np.testing.assert_array_equal(restored[0], restorer(banded[0]))
    assert swing(restored[2:], clean[2:]) < swing(banded[2:], clean[2:]) / 10


def test_bands_that_stand_still_go_more_steadily_than_frame_by_frame(restorer):
    clean = panning(20, (0, 6))
    banded = lit(clean, 30, 0)
    restored = list(map(restorer.stream(), banded))
    assert np.std(np.subtract(restored, clean, dtype=int)) < np.std(np.int16(banded) - clean) / 2
    assert swing(restored, clean) < swing(list(map(restorer, banded)), clean)


def test_a_clean_clip_comes_back_bit_for_bit_though_stripes_move_through_it(restorer):
    frames = panning(16, (2, 3))
    for number, frame in enumerate(frames):
        frame[:, 40:150] = (140 + 40 * np.sin(np.arange(192) / 5 + number))[:, None, None][::-1]
        frame[:70, 40:150] = 90
    np.testing.assert_array_equal(list(restorer.stream().clip(frames)), frames)


def test_a_cut_a_new_size_and_a_reset_each_forget_the_bands(restorer):
    stream, other = restorer.stream(), panning(2, photo=skimage.data.astronaut())
    for number, after in enumerate((other[0], other[0][:99], other[0][:9, :5]), 1):
        list(map(stream, lit(panning(5), 89, 2)))
        np.testing.assert_array_equal(stream(after), after)
        assert stream.shots == 2 * number
    stream(other[0]), stream(other[1]), stream.reset(), stream(other[1])
    assert stream.shots == 8


def test_a_lamp_is_known_three_frames_after_it_goes_on_and_forgotten_as_it_goes_off(restorer):
    clean = panning(30)
    frames = clean[:8] + lit(clean[8:22], 89, 2.09) + clean[22:]
    restored = list(restorer.stream().clip(frames))
    assert swing(restored[11:22], clean[11:22]) < swing(frames[11:22], clean[11:22]) / 5
    np.testing.assert_array_equal(restored[:7] + restored[22:], clean[:7] + clean[22:])


def test_a_clip_reads_only_so_far_ahead_and_its_decoder_may_reuse_one_array(restorer):
    frames, given = panning(FRAMES_AHEAD + 8, size=(96, 40)), []

    def decoder():
        buffer = np.empty_like(frames[0])
        for frame in frames:
            buffer[:] = frame
            given.append(frame)
            yield buffer

    for number, restored in enumerate(restorer.stream().clip(decoder())):
        np.testing.assert_array_equal(restored, frames[number])
        assert len(given) <= number + 1 + FRAMES_AHEAD


@pytest.mark.parametrize(
    ("evidence", "added"),
    [
        ([255, 0] * 12, [16] * 24),
        ([0, 255, 255] * 8, [0] * 24),
        ([0] + [255] * 11, [0, 0, 0, 2, 4, 6, 8, 10, 12, 14, 16, 16]),
        ([255] + [0] * 23, [16] * 15 + [14, 12, 10, 8, 6, 4, 2, 0, 0]),
    ],
)
def test_a_detector_that_wavers_changes_nothing_and_one_that_insists_fades(evidence, added):
    levels = iter(evidence)
    models = {
        "tile": lambda tile: tile + 16,
        "detector": lambda _: np.full((8, 8, 3), next(levels), np.uint8),
    }
    rules = Rules(least_gain=3, triggers=(Trigger(defect="rain", cells=8, level=100),))
    stream = Stream(Passes(models, Tiling(16, 16, 4, 8), rules), lambda _, restored: restored)
    assert [stream(np.zeros((9, 9, 3), np.uint8)).max() for _ in evidence] == added


def test_a_frame_must_be_rgb_and_gets_the_restorers_strength(restorer):
    with pytest.raises(UsageError, match="uint8 RGB"):
        restorer.stream()(np.zeros((100, 100), np.uint8))
    clean = panning(8)
    half = Restorer(task="flicker", threads=1, strength=0.5)
    assert left_of(half, lit(clean, 89, 2), clean) == pytest.approx(0.5, abs=0.06)
