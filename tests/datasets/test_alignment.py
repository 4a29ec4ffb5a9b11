import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from skimage.filters import gaussian

from edge.datasets.alignment import misalignment
from edge.tasks import TASKS

PHOTO = skimage.data.astronaut()[:300, :300]
shifts = st.integers(-20, 20)


@given(shifts, shifts)
def test_a_shift_of_three_pixels_or_more_is_measured(down, across):
    fault = misalignment(np.roll(PHOTO, (down, across), (0, 1)), PHOTO)
    if max(abs(down), abs(across)) >= 3:
        assert f"{abs(across)} px across and {abs(down)} px down" in fault
    elif max(abs(down), abs(across)) <= 1:
        assert fault is None


def test_another_scene_is_seen():
    assert misalignment(skimage.data.coffee()[:300, :300], PHOTO) == "another scene"


@pytest.mark.parametrize("seed", range(3))
def test_damage_is_not_misalignment(seed):
    noisy = np.random.default_rng(seed).normal(PHOTO, 50).clip(0, 255)
    blurred = gaussian(PHOTO, 3, channel_axis=2, preserve_range=True)
    damaged = [noisy, blurred, PHOTO // 20]
    for task in TASKS.values():
        if task.signature.scale == 1:
            damaged += (pair.input for pair in task.synthesis().photo_pairs(PHOTO, seed))
    assert {misalignment(each.astype(np.uint8), PHOTO) for each in damaged} == {None}
