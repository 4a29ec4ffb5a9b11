import numpy as np
import pytest

from edge.reporting.plots import error_power

FLAT = np.full((64, 128, 3), 100, np.uint8)


def test_leftover_stripes_are_a_peak_at_their_frequency():
    striped = (FLAT + np.tile([2, 0, -2, 0], 32)[:, None]).astype(np.uint8)
    power = error_power(striped, FLAT)
    assert np.unravel_index(power.argmax(), power.shape) in ((32, 32), (32, 96))


def test_white_noise_shows_its_variance():
    noisy = np.rint(np.random.default_rng(0).normal(FLAT, 5)).astype(np.uint8)
    assert error_power(noisy, FLAT).mean() == pytest.approx(25, rel=0.1)
