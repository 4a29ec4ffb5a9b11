"""Variety in the clean pictures. A network must keep all of it."""

import torch
from torch import Tensor
from torch.nn import functional as F

from edge.data.chance import Chance
from edge.data.filters import add_grain, apply_to, blur, sharpen


def vary(clean: Tensor, chance: Chance) -> Tensor:
    """[B, 3, H, W] in 0..1, which is used up."""
    for share, effect in (
        (0.3, shuffle_colours),
        (0.5, _tone),
        (0.15, _local_contrast),
        (0.1, _motion_blur),
        (0.1, sharpen),
        (0.15, add_grain),
        (0.1, _grey),
    ):
        apply_to(chance.coin(share, len(clean)), effect, clean, chance)
    return clean.clamp_(0, 1)


def shuffle_colours(pictures: Tensor, chance: Chance) -> Tensor:
    """[B, 3 or 6, H, W]. An input and its target get the same order."""
    count, channels = pictures.shape[:2]
    order = chance.uniform(0, 1, count, 3).argsort(1)
    order = torch.cat([order + first for first in range(0, channels, 3)], 1)
    return pictures[torch.arange(count, device=pictures.device)[:, None], order]


def _tone(pictures: Tensor, chance: Chance) -> Tensor:
    """Gamma, contrast, colour, and the odd night scene."""
    count = len(pictures)
    each = (count, 1, 1, 1)
    varied = pictures ** chance.log_uniform(0.6, 1.6, *each)
    varied = varied.mean(1, keepdim=True).lerp(varied, chance.uniform(0.6, 1.5, *each))
    varied = varied.mean((2, 3), keepdim=True).lerp(varied, chance.uniform(0.55, 1.25, *each))
    exposure = torch.where(chance.coin(0.1, *each), chance.uniform(0.15, 0.6, *each), 1)
    return (varied * (exposure * chance.uniform(0.9, 1.1, count, 3, 1, 1))).clamp_(0, 1)


def _local_contrast(pictures: Tensor, chance: Chance) -> Tensor:
    coarse = F.avg_pool2d(pictures, 16, ceil_mode=True)
    coarse = F.interpolate(coarse, pictures.shape[2:], mode="bilinear")
    return coarse.lerp(pictures, chance.uniform(0.7, 1.5, len(pictures), 1, 1, 1)).clamp_(0, 1)


def _motion_blur(pictures: Tensor, chance: Chance) -> Tensor:
    """Along a row or a column, where it looks most like rain or bands."""
    each = (len(pictures), 1, 1, 1)
    level, length = chance.coin(0.5, *each), chance.uniform(0.5, 1.6, *each)
    return blur(pictures, torch.where(level, length, 0.3), torch.where(level, 0.3, length), 4)


def _grey(pictures: Tensor, chance: Chance) -> Tensor:
    return pictures.mean(1, keepdim=True).expand_as(pictures)
