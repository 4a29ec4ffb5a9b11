"""Moiré: a screen's pixel grid, aliased by a camera's sensor."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from edge.data.chance import Chance, pixel_grid

SUBPIXEL_PHASE = torch.tensor([0.0, 1, 2]).view(1, 3, 1, 1) * math.tau / 3
BAYER = torch.tensor([[[1.0, 0], [0, 0]], [[0, 1], [1, 0]], [[0, 0], [0, 1]]])
RED_BLUE = torch.tensor([[1.0, 2, 1], [2, 4, 2], [1, 2, 1]]) / 4
GREEN = torch.tensor([[0.0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4
DEMOSAIC = torch.stack([RED_BLUE, GREEN, RED_BLUE])[:, None]


def add_moire(clean: Tensor, chance: Chance) -> Tensor:
    """`clean` is [B, 3, H, W] in 0..1."""
    count, _, height, width = clean.shape
    each = (count, 1, 1, 1)
    # The sensor's pitch is a non-integer multiple of the picture's.
    ratio = float(chance.uniform(0.75, 1.4))
    cells = (math.ceil(height / ratio / 2) + 1, math.ceil(width / ratio / 2) + 1)
    mosaic = BAYER.repeat(1, *cells)[None]

    # A grid aliases when its frequency nears that of the sensor's pixels, or of its colour cells.
    frequency = torch.where(chance.coin(0.5, *each), 0.5, 1.0)
    direction = chance.angle(*each)
    beat = 1 / chance.log_uniform(3, 24, *each)
    along, aside = frequency + beat * direction.cos(), beat * direction.sin()
    x, y = pixel_grid(mosaic)
    turned = chance.coin(0.5, *each)
    u, v = torch.where(turned, y, x), torch.where(turned, x, y)
    stripes = _warped(along * u + aside * v, beat, chance)
    gaps = _warped(along * v - aside * u, beat, chance)
    colour = chance.uniform(0, 1, *each).sqrt()
    grid = (stripes + SUBPIXEL_PHASE * colour).cos() + gaps.cos() * chance.uniform(0, 0.8, *each)

    seen = F.conv2d(grid * mosaic, DEMOSAIC, groups=3)
    pattern = F.interpolate(seen, (height, width), mode="bilinear")
    # The lens passes a little of the grid itself.
    x, y = pixel_grid(clean)
    pitch, skew = math.tau / chance.uniform(2.1, 5, *each), chance.normal(0.06, *each)
    mesh = (pitch * (x + skew * y)).cos() * chance.uniform(0, 1, *each)
    mesh = mesh + (pitch * (y - skew * x)).cos() * chance.uniform(0, 1, *each)
    pattern = pattern + mesh * 0.6 * chance.coin(0.5, *each)

    envelope = 1 + chance.swell(clean, 120) * chance.uniform(0, 0.8, *each)
    gain = pattern * envelope * chance.strength(0.025, 0.15, count)
    return (clean + gain * (0.15 + clean)).clamp(0, 1)


def _warped(cycles: Tensor, beat: Tensor, chance: Chance) -> Tensor:
    """Phase in radians. Perspective and the lens bend it, so the period varies over the picture."""
    bend = chance.swell(cycles, 220) + chance.swell(cycles, 220)
    return (cycles + bend * beat * chance.uniform(4, 22, *beat.shape)) * math.tau
