"""Seeded random draws, shaped for batched synthesis."""

import math

import torch
from torch import Tensor


class Chance:
    def __init__(self, seed: int) -> None:
        self.generator = torch.Generator().manual_seed(seed)

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return torch.empty(shape).uniform_(low, high, generator=self.generator)

    def log_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return self.uniform(math.log(low), math.log(high), *shape).exp()

    def normal(self, deviation: float, *shape: int) -> Tensor:
        return torch.empty(shape).normal_(0, deviation, generator=self.generator)

    def angle(self, *shape: int) -> Tensor:
        return self.uniform(0, math.tau, *shape)

    def coin(self, probability: float, *shape: int) -> Tensor:
        return self.uniform(0, 1, *shape) < probability

    def index(self, count: int) -> int:
        return int(torch.randint(count, (), generator=self.generator))

    def order(self, count: int) -> Tensor:
        return torch.randperm(count, generator=self.generator)

    def strength(self, low: float, high: float, count: int) -> Tensor:
        """[count, 1, 1, 1]. 15% go past `high`, so that real photos are not over-smoothed."""
        shape = (count, 1, 1, 1)
        beyond = self.uniform(high, 1.5 * high, *shape)
        return torch.where(self.coin(0.15, *shape), beyond, self.uniform(low, high, *shape))

    def swell(self, like: Tensor, wavelength: float) -> Tensor:
        """A slow plane wave per picture, in -1..1, no shorter than `wavelength`. [B, 1, H, W]."""
        x, y = pixel_grid(like)
        shape, top = (len(like), 1, 1, 1), math.tau / wavelength / math.sqrt(2)
        across, down = self.uniform(-top, top, *shape), self.uniform(-top, top, *shape)
        return (across * x + self.angle(*shape) + down * y).sin()


def pixel_grid(like: Tensor) -> tuple[Tensor, Tensor]:
    """Column and row positions from the centre, shaped to broadcast over [B, C, H, W]."""
    height, width = like.shape[2:]
    x = torch.arange(width).view(1, 1, 1, -1) - (width - 1) / 2
    y = torch.arange(height).view(1, 1, -1, 1) - (height - 1) / 2
    return x, y
