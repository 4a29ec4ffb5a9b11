"""Pictures of any sizes in one tensor, so that a batch of crops is one lookup on any device."""

import tempfile
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edge.core.files import cache_folder, named_when_full
from edge.core.pixels import Pixels
from edge.datasets.rng import BatchRng

MOST_BYTES_ON_DEVICE = 2 << 30


class Pool(NamedTuple):
    pixels: Tensor  # [N, channels]
    places: Tensor  # each picture's first pixel, height and width
    shares: Tensor  # how often each is drawn

    def to(self, device: torch.device) -> Pool:
        pixels = (
            self.pixels.to(device) if self.pixels.nbytes <= MOST_BYTES_ON_DEVICE else self.pixels
        )
        return Pool(pixels, self.places.to(device), self.shares.to(device))

    def crops(
        self,
        count: int,
        patch: int | tuple[int, int],
        rng: BatchRng,
        *,
        turned: bool,
        grid: int = 1,
    ) -> Tensor:
        """[count, channels, *patch] in 0..255: mirrored, or `turned` any way up that fits.

        Crops start on multiples of `grid`, which must divide every side.
        """
        down, across = (patch, patch) if isinstance(patch, int) else patch
        chosen = self.shares.multinomial(count, True, generator=rng.generator)
        start, height, width = self.places[chosen, :, None].unbind(1)
        rows = _lines(height, down, 0.5 * turned, rng, grid) * width + start
        index = rows[:, :, None] + _lines(width, across, 0.5, rng, grid)[:, None, :]
        if down == across:
            index = torch.where(rng.coin(0.5 * turned, count, 1, 1), index.mT, index)
        pixels = self.pixels.index_select(0, index.flatten().to(self.pixels.device))
        crops = pixels.to(rng.device).view(*index.shape, -1).permute(0, 3, 1, 2)
        return crops.to(torch.float32, memory_format=torch.contiguous_format)


class Shelf:
    """Decoded pictures in a temporary file, so that a set may be larger than memory."""

    def __init__(self, channels: int) -> None:
        cache_folder().mkdir(parents=True, exist_ok=True)
        # Not the system's temporary folder, which is often held in memory.
        self._file = tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115
        weakref.finalize(self, self._file.raw.close)  # if reading stops before there is a pool
        self._channels = channels
        self._places: list[tuple[int, ...]] = []

    def add(self, picture: Pixels) -> int:
        """Returns the picture's number."""
        self._places.append((self._file.seek(0, 2) // self._channels, *picture.shape[:2]))
        with named_when_full(cache_folder()):
            self._file.write(picture.tobytes())
            self._file.flush()
        return len(self._places) - 1

    def __getitem__(self, number: int) -> Pixels:
        start, height, width = self._places[number]
        self._file.seek(start * self._channels)
        content = self._file.read(height * width * self._channels)
        return np.frombuffer(content, np.uint8).reshape(height, width, -1)

    def pool(self, kinds: Sequence[tuple[float, Sequence[int]]]) -> Pool:
        """Each kind is a share of the crops, and the numbers of its pictures."""
        with self._file as file:
            pixels = torch.from_numpy(np.memmap(file, np.uint8)).view(-1, self._channels)
        places = [self._places[number] for _, numbers in kinds for number in numbers]
        shares = [share / len(numbers) for share, numbers in kinds for _ in numbers]
        return Pool(pixels, torch.tensor(places), torch.tensor(shares))


def _lines(side: Tensor, patch: int, flipped: float, rng: BatchRng, grid: int) -> Tensor:
    """`patch` neighbouring line numbers for each picture, reflected where it is too small."""
    first = rng.below((side - patch).relu() // grid + 1) * grid
    lines, last = first + torch.arange(patch, device=side.device), side - 1
    # On a grid the edge line is repeated, so that the reflection keeps to the grid too.
    period = (2 * last + 2 * (grid > 1)).clamp(min=1)
    lines = torch.minimum(lines % period, period - (grid > 1) * 1 - lines % period)
    return torch.where(rng.coin(flipped, len(side), 1), lines.flip(1), lines)
