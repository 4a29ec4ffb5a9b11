"""Variety in the clean pictures. A network must keep all of it."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from edge.datasets.rng import BatchRng, pixel_grid
from edge.tasks.synthesis.filters import apply_to, blur, stretched


def vary(clean: Tensor, rng: BatchRng) -> Tensor:
    """[B, 3, H, W] in 0..1, which is used up."""
    for share, effect in (
        (0.3, shuffle_colours),
        (0.5, _tone),
        (0.15, _local_contrast),
        (0.1, _motion_blur),
        (0.1, _grey),
    ):
        apply_to(rng.coin(share, len(clean)), effect, clean, rng)
    return clean.clamp_(0, 1)


def shuffle_colours(pictures: Tensor, rng: BatchRng) -> Tensor:
    """[B, 3n, H, W]. An input and its targets get the same order."""
    count, channels = pictures.shape[:2]
    order = rng.uniform(0, 1, count, 3).argsort(1)
    order = torch.cat([order + first for first in range(0, channels, 3)], 1)
    return pictures[torch.arange(count, device=pictures.device)[:, None], order]


def swap_scenes(pairs: Tensor, scenes: Tensor, rng: BatchRng) -> None:
    """Lay the defects of some pairs on `scenes`, so that a small set cannot be learnt by heart."""
    chosen = rng.uniform(0, 1, len(pairs)).argsort()[: len(scenes)]
    defects = pairs[chosen, :3] - pairs[chosen, 3:6]
    targets = [scenes] * (pairs.shape[1] // 3 - 1)
    pairs[chosen] = torch.cat([(scenes + defects).clamp_(0, 255), *targets], 1)


def add_streaks(pictures: Tensor, rng: BatchRng) -> Tensor:
    """Wood, brushed metal and the like: nearly periodic, as moiré is, and never steep like rain."""
    count = len(pictures)
    each = (count, 1, 1, 1)
    x, y = pixel_grid(pictures)
    angle = rng.uniform(0.7, math.pi - 0.7, *each)
    aside = x * angle.cos() - y * angle.sin() + rng.swell(pictures, 120) * rng.uniform(0, 3, *each)
    aside = aside / rng.log_uniform(1.1, 3.5, *each)
    along = (x * angle.sin() + y * angle.cos()) / rng.log_uniform(5, 40, *each)
    noise = rng.normal(1, count, 1, 64, 257)
    noise = noise[..., 1:] - noise[..., :-1] * rng.uniform(0, 1, *each)
    noise += noise.square() * rng.normal(0.12, *each)
    texture = stretched(noise, aside, along + 0.1 * aside)
    texture *= (rng.swell(pictures, 150) + rng.uniform(0, 1.5, *each)).clamp(0, 1)
    light = (0.4 + pictures * rng.uniform(0, 0.8, *each)) * rng.log_uniform(0.025, 0.16, *each)
    return torch.addcmul(pictures, texture, light).clamp_(0, 1)


def add_mesh(pictures: Tensor, rng: BatchRng) -> Tensor:
    """A weave or a grille near the pixels' own pitch: as fine as noise, but regular."""
    each = (len(pictures), 1, 1, 1)
    x, y = pixel_grid(pictures)
    bend, mesh = rng.swell(pictures, 90) * rng.uniform(0, 4, *each), pictures.new_zeros(())
    for strength in (1, rng.uniform(-0.4, 1, *each).relu(), rng.uniform(-0.6, 0.6, *each).relu()):
        angle, rate = rng.angle(*each), math.tau / rng.log_uniform(1.5, 5, *each)
        phase = (x * angle.cos() + y * angle.sin()) * rate + rng.angle(*each)
        mesh = mesh + strength * (phase + bend * rng.normal(1, *each)).sin()
    covered = (4 * rng.swell(pictures, 80) + rng.uniform(0, 5, *each)).clamp_(0, 1)
    contrast = rng.log_uniform(0.02, 0.35, *each) * (pictures + 0.1)
    return torch.addcmul(pictures, mesh * covered, contrast).clamp_(0, 1)


def _tone(pictures: Tensor, rng: BatchRng) -> Tensor:
    """Gamma, contrast, colour, and the odd night scene."""
    count = len(pictures)
    each = (count, 1, 1, 1)
    varied = pictures ** rng.log_uniform(0.6, 1.6, *each)
    varied = varied.mean(1, keepdim=True).lerp(varied, rng.uniform(0.6, 1.5, *each))
    varied = varied.mean((2, 3), keepdim=True).lerp(varied, rng.uniform(0.55, 1.25, *each))
    exposure = torch.where(rng.coin(0.1, *each), rng.uniform(0.15, 0.6, *each), 1)
    return (varied * (exposure * rng.uniform(0.9, 1.1, count, 3, 1, 1))).clamp_(0, 1)


def _local_contrast(pictures: Tensor, rng: BatchRng) -> Tensor:
    coarse = F.avg_pool2d(pictures, 16, ceil_mode=True)
    coarse = F.interpolate(coarse, pictures.shape[2:], mode="bilinear")
    return coarse.lerp(pictures, rng.uniform(0.7, 1.5, len(pictures), 1, 1, 1)).clamp_(0, 1)


def _motion_blur(pictures: Tensor, rng: BatchRng) -> Tensor:
    """Along a row or a column, where it looks most like rain or bands."""
    each = (len(pictures), 1, 1, 1)
    level, length = rng.coin(0.5, *each), rng.uniform(0.5, 1.6, *each)
    return blur(pictures, torch.where(level, length, 0.3), torch.where(level, 0.3, length), 4)


def _grey(pictures: Tensor, rng: BatchRng) -> Tensor:
    return pictures.mean(1, keepdim=True).expand_as(pictures)
