"""Banding: periodic stripes from flicker, and the column noise of a sensor."""

import math

import torch
from torch import Tensor

from edge.data.chance import Chance, pixel_grid


def add_banding(clean: Tensor, chance: Chance) -> Tensor:
    """`clean` is [B, 3, H, W] in 0..1."""
    count, _, height, width = clean.shape
    each = (count, 1, 1, 1)
    x, y = pixel_grid(clean)
    upright = chance.coin(0.5, *each)
    tilt = chance.normal(0.03, *each) * chance.coin(0.3, *each)
    across = torch.where(upright, x + tilt * y, y + tilt * x)

    wide = chance.coin(0.25, *each)
    period = torch.where(wide, chance.log_uniform(8, 32, *each), chance.uniform(2, 8, *each))
    drift = chance.swell(clean, 150) * chance.uniform(0, 1, *each) ** 2
    phase = across * (math.tau / period) + drift
    decay = chance.uniform(0, 0.55, *each)
    bands = torch.zeros_like(phase)
    for harmonic in range(3):
        bands += decay**harmonic * ((harmonic + 1) * phase + chance.angle(*each)).sin()

    lines = torch.where(
        upright, chance.normal(0.5, count, 1, 1, width), chance.normal(0.5, count, 1, height, 1)
    )
    noisy = chance.coin(0.2, *each)
    bands = torch.where(noisy, lines + bands * chance.uniform(0, 0.5, *each), bands)

    envelope = 1 + chance.swell(clean, 200) * chance.uniform(0, 0.5, *each)
    tint = 1 + chance.normal(0.25, count, 3, 1, 1) * chance.coin(0.25, *each)
    bands = bands * envelope * chance.strength(0.012, 0.1, count) * tint
    # Flicker scales the light, and readout noise adds to it.
    return (clean + bands * torch.where(chance.coin(0.5, *each), 1.5 * clean, 1)).clamp(0, 1)
