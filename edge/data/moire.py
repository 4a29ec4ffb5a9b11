"""Moiré: the fringes that a fine grid leaves when it is sampled at another pitch."""

import math

import torch
from torch import Tensor

from edge.data.capture import camera_finish, screen_through_sensor
from edge.data.chance import Chance, pixel_grid
from edge.data.filters import apply_to, unit_spread

CAPTURED_SHARE = 0.65


def add_moire(clean: Tensor, chance: Chance) -> Tensor:
    """`clean` is [B, 3, H, W] in 0..1."""
    count = len(clean)
    each = (count, 1, 1, 1)
    captured = chance.coin(CAPTURED_SHARE, count)
    pattern = _beats(clean, chance)
    apply_to(captured, _with_screen, pattern, chance)
    envelope = 1 + chance.swell(clean, 160) * chance.uniform(0, 0.8, *each)
    strength = chance.strength(0.09, 0.35, count).square()
    # A screen's grid scales its light, and even a black screen leaks some.
    leak = torch.where(chance.coin(0.2, *each), 1, chance.uniform(0.05, 0.4, *each))
    light = torch.addcmul(0.7 * leak, clean, 1.2 * (1 - leak))
    fringed = torch.addcmul(clean, pattern, light * (envelope * strength))
    apply_to(captured, camera_finish, fringed, chance)
    return fringed.clamp_(0, 1)


def _with_screen(beats: Tensor, chance: Chance) -> Tensor:
    each = (len(beats), 1, 1, 1)
    fringes = screen_through_sensor(beats, chance) * chance.uniform(-0.2, 1, *each).relu()
    mesh = _mesh(beats, chance) * chance.uniform(0.1, 1, *each)
    return unit_spread(fringes + mesh + beats * chance.uniform(-0.4, 0.8, *each).relu())


def _beats(like: Tensor, chance: Chance) -> Tensor:
    """What resampling a bent grid leaves: its harmonics, each aliased to some low frequency."""
    count = len(like)
    each = (count, 1, 1, 1)
    x, y = pixel_grid(like)
    # Broad fringes can be told from the scene only by their colour.
    broad = chance.coin(0.25, *each)
    period = torch.where(broad, chance.log_uniform(15, 48, *each), chance.log_uniform(3, 15, *each))
    coloured = broad | chance.coin(0.7, *each)
    direction, pattern = chance.angle(*each), torch.zeros_like(like)
    for wave in range(3):
        bend = _bend(like, chance) * chance.uniform(0, 1, *each)
        phase = (x * direction.cos() + y * direction.sin() + bend) * (math.tau / period)
        third = torch.where(broad, 1, chance.uniform(0.2, 1.2, *each)) * coloured * math.tau / 3
        order = chance.uniform(0, 1, count, 3, 1, 1).argsort(1)
        shifts = order * third + chance.angle(*each)
        size = chance.uniform(-0.5, 1, *each).relu() if wave else 1
        tint = 1 + chance.normal(0.25, count, 3, 1, 1) * coloured
        pattern.addcmul_((phase + shifts).cos_(), tint * size)
        direction = direction + math.pi / 2 + chance.normal(0.6, *each)
        period = period * chance.log_uniform(0.6, 1.3, *each)
    return unit_spread(pattern)


def _bend(like: Tensor, chance: Chance) -> Tensor:
    """In pixels. Perspective and the lens make the fringes rings and hyperbolas."""
    each = (len(like), 1, 1, 1)
    x, y = pixel_grid(like)
    xx, xy, yy = chance.normal(0.004, 3, *each)
    return (
        (xx * x + xy * y) * x + yy * y * y + chance.swell(like, 160) * chance.uniform(0, 14, *each)
    )


def _mesh(like: Tensor, chance: Chance) -> Tensor:
    """The pixel grid itself, at whatever pitch is left when the photo is scaled down."""
    each = (len(like), 1, 1, 1)
    x, y = pixel_grid(like)
    mesh = torch.zeros_like(like[:, :1])
    bends = _bend(like, chance) * chance.uniform(0, 0.5, *each) ** 2
    for u, v in ((x, y), (y, x)) * 2:
        across = chance.uniform(0.12, 0.5, *each)
        skew = chance.normal(1, *each) * chance.log_uniform(0.01, 0.3, *each)
        phase = (across * u + skew * v + bends * chance.normal(0.6, *each)) * math.tau
        mesh.addcmul_((phase + chance.angle(*each)).cos_(), chance.uniform(0.1, 1, *each) ** 2)
    # The sensor's own pitch beats with it, which breaks the lines into dashes and dots.
    rate = chance.uniform(-1.5, 1.5, 2, *each)
    mesh *= 1 + (rate[0] * x + rate[1] * y + bends).cos_() * chance.uniform(-0.5, 1.3, *each).relu()
    return unit_spread(mesh)
