"""Pictures of any sizes in one tensor, so that a batch of crops is one lookup on any device."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edge.data.chance import Chance
from edge.data.photos import Pixels


class Pool(NamedTuple):
    pixels: Tensor  # [N, channels]
    places: Tensor  # each picture's first pixel, height and width
    shares: Tensor  # how often each is drawn

    @classmethod
    def of(cls, pictures: Sequence[Pixels], shares: Sequence[float]) -> "Pool":
        sides = torch.tensor([picture.shape[:2] for picture in pictures])
        starts = sides.prod(1).cumsum(0) - sides.prod(1)
        pixels = np.concatenate([picture.reshape(-1, picture.shape[2]) for picture in pictures])
        return cls(
            torch.from_numpy(pixels), torch.column_stack([starts, sides]), torch.tensor(shares)
        )

    def to(self, device: torch.device) -> "Pool":
        return Pool(*(tensor.to(device) for tensor in self))

    def crops(self, count: int, patch: int, chance: Chance, *, turned: bool) -> Tensor:
        """[count, channels, patch, patch] in 0..255: mirrored, or `turned` any way up."""
        chosen = self.shares.multinomial(count, True, generator=chance.generator)
        start, height, width = self.places[chosen, :, None].unbind(1)
        rows = _lines(height, patch, 0.5 * turned, chance) * width + start
        index = rows[:, :, None] + _lines(width, patch, 0.5, chance)[:, None, :]
        index = torch.where(chance.coin(0.5 * turned, count, 1, 1), index.mT, index)
        crops = self.pixels[index].permute(0, 3, 1, 2)
        return crops.to(torch.float32, memory_format=torch.contiguous_format)


def _lines(side: Tensor, patch: int, flipped: float, chance: Chance) -> Tensor:
    """`patch` neighbouring line numbers for each picture, reflected where it is too small."""
    lines = chance.below((side - patch).relu() + 1) + torch.arange(patch, device=side.device)
    last = side - 1
    lines = last - (lines % (2 * last).clamp(min=1) - last).abs()
    return torch.where(chance.coin(flipped, len(side), 1), lines.flip(1), lines)
