"""Banding: periodic stripes from flicker, and the column noise of a sensor."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from edge.data.chance import Chance, pixel_grid
from edge.data.filters import apply_to


def add_banding(clean: Tensor, chance: Chance) -> Tensor:
    """`clean` is [B, 3, H, W] in 0..1."""
    count = len(clean)
    each = (count, 1, 1, 1)
    upright, noisy = chance.coin(0.45, *each), chance.coin(0.25, *each)
    bands = _periodic(clean, upright, chance)
    noise = _line_noise(clean, upright, chance) + bands * chance.uniform(0, 0.7, *each) ** 2
    bands = torch.where(noisy, noise * chance.log_uniform(0.3, 1, *each), bands)

    bands *= 1 + chance.swell(clean, 200) * chance.uniform(-0.1, 0.5, *each).relu()
    tint = 1 + chance.normal(0.25, count, 3, 1, 1) * chance.coin(0.2, *each)
    gain = chance.strength(0.012, 0.1, count) * tint
    # Flicker scales the light, and readout noise adds to it.
    flicker = chance.coin(0.5, *each).float()
    banded = torch.addcmul(
        clean, bands, torch.addcmul(gain * (1 - flicker), clean, gain * flicker * 1.4)
    )
    apply_to(noisy.flatten() & chance.coin(0.3, count), _crossed, banded, chance)
    return banded.clamp_(0, 1)


def _periodic(like: Tensor, upright: Tensor, chance: Chance) -> Tensor:
    each = upright.shape
    x, y = pixel_grid(like)
    tilt = chance.normal(0.03, *each) * chance.coin(0.3, *each)
    across = torch.where(upright, 1, tilt) * x + torch.where(upright, tilt, 1) * y

    wide = chance.coin(0.42, *each)  # the slow flicker of a lamp
    period = torch.where(wide, chance.log_uniform(8, 40, *each), chance.uniform(2, 8, *each))
    period = torch.where(chance.coin(0.2, *each), period.round(), period)  # a readout's own pitch
    drift = chance.swell(like, 150) * chance.uniform(-0.3, 1.2, *each).relu() ** 2
    phase = across * (math.tau / period) + drift
    decay = chance.uniform(-0.1, 0.6, *each).relu()
    bands = (phase + chance.angle(*each)).sin_()
    # A dimmed LED switches on and off, which gives its bands hard edges.
    hard = (bands * chance.uniform(1.5, 6, *each) + chance.normal(0.7, *each)).tanh_()
    for harmonic in (2, 3, 4):
        bands += (harmonic * phase + chance.angle(*each)).sin_() * decay ** (harmonic - 1)
    return torch.where(chance.coin(0.12, *each), hard - hard.mean((2, 3), keepdim=True), bands)


def _line_noise(like: Tensor, upright: Tensor, chance: Chance) -> Tensor:
    """Each line has its own offset, and may share part of it with its neighbours."""
    count, _, height, width = like.shape
    white = chance.normal(0.5, count, 1, max(height, width) + 4)
    lines = white[..., 4:] + F.avg_pool1d(white, 5, 1) * chance.uniform(-2, 2, count, 1, 1).relu()
    return torch.where(upright, lines[..., None, :width], lines[..., :height, None])


def _crossed(pictures: Tensor, chance: Chance) -> Tensor:
    """Thermal sensors have noise in both rows and columns."""
    each = (len(pictures), 1, 1, 1)
    lines = _line_noise(pictures, chance.coin(0.5, *each), chance)
    return pictures + lines * chance.uniform(0.004, 0.03, *each)
