import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from edge.data import defects
from edge.data.chance import Chance
from edge.data.defects import DEFECTS, degrade

GREY = torch.full((48, 3, 64, 64), 0.4)


@given(st.sampled_from(list(DEFECTS)), st.integers(1, 70), st.integers(1, 70), st.integers(0, 999))
def test_a_defect_is_a_valid_picture_and_follows_its_seed(name, height, width, seed):
    clean = Chance(seed).uniform(0, 1, 2, 3, height, width)
    degraded = DEFECTS[name](clean, Chance(seed))
    assert degraded.shape == clean.shape
    assert 0 <= degraded.min() <= degraded.max() <= 1
    assert torch.equal(degraded, DEFECTS[name](clean, Chance(seed)))


def test_rain_only_brightens_and_falls():
    rain = DEFECTS["rain"](GREY, Chance(0)) - GREY
    assert rain.min() >= -1e-6
    assert rain.diff(dim=3).square().mean() > 3 * rain.diff(dim=2).square().mean()


def test_bands_run_in_both_directions():
    bands = DEFECTS["banding"](GREY, Chance(0))
    across, down = (bands.diff(dim=axis).abs().mean((1, 2, 3)) for axis in (3, 2))
    upright, level = across > 5 * down, down > 5 * across
    assert (upright | level).all()
    assert min(upright.sum(), level.sum()) > 10


def test_moire_is_coloured_and_keeps_the_brightness():
    moire = DEFECTS["moire"](GREY, Chance(0)) - GREY
    assert (moire[:, 0] - moire[:, 2]).std() > 0.02
    assert moire.mean().abs() < 0.003


@pytest.mark.parametrize(("progress", "counts"), [(0, {0, 1}), (0.5, {0, 1, 2}), (1, {0, 1, 2, 3})])
def test_defects_combine_as_training_goes_on(progress, counts, monkeypatch):
    monkeypatch.setattr(defects, "DEFECTS", dict.fromkeys(DEFECTS, lambda x, _: x + 1 / 255))
    monkeypatch.setattr(defects, "COMPRESSED_SHARE", 0)
    marked = degrade(torch.zeros(300, 3, 1, 1), Chance(0), progress)
    assert set(marked.flatten().tolist()) == counts
