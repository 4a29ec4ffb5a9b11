import numpy as np
import pytest
import torch

from edge.datasets.rng import BatchRng
from edge.tasks import TASKS
from edge.tasks.denoise.sensor import add_sensor_noise


def noise_on_grey(level, raw_levels, seed=0):
    clean = torch.full((24, 3, 65, 63), level / 255)
    noisy = add_sensor_noise(clean, torch.tensor(raw_levels), BatchRng(seed))
    return (noisy.clamp(0, 1) - clean) * 255


def test_noise_grows_with_the_gain():
    low, high = (float(noise_on_grey(120, each).std()) for each in (4, 16))
    assert high / low == pytest.approx(4, rel=0.15)


@pytest.mark.parametrize("level", [3, 12, 120, 245])
def test_noise_moves_no_colours_mean_even_where_it_clips(level):
    assert noise_on_grey(level, 20).mean((0, 2, 3)).abs().max() < 0.2


def test_noise_is_coarser_in_colour_than_in_brightness():
    noise = noise_on_grey(120, 10)

    def likeness_to_neighbours(plane):
        return np.corrcoef(plane[..., 1:].flatten(), plane[..., :-1].flatten())[0, 1]

    luma, chroma = noise[:, 1], noise[:, 2] - noise[:, 0]
    assert likeness_to_neighbours(chroma) > likeness_to_neighbours(luma) > 0.3


def test_some_inputs_are_clean_and_exactly_their_targets(examples):
    batch = TASKS["denoise"].synthesis().batch(examples._pool, 200, 32, BatchRng(0), "full")
    assert 0.1 < (batch[0] == batch[1]).flatten(1).all(1).float().mean() < 0.3
