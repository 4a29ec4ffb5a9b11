"""Pictures of any size through a model of one size."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.core.pixels import Pixels, Restore

WIDE_OVERLAP = 64


def overlap_for(height: int, width: int, wanted: int) -> int:
    """A large tile can afford more, which broad moiré needs, and a shallow network does not."""
    side = min(height, width)
    sixteenth = side // 128 * 8  # rounded down, or each step would lose a whole alignment more
    return min(max(wanted, min(sixteenth, WIDE_OVERLAP, 2 * wanted)), side // 4)


@dataclass(frozen=True)
class Tiling:
    height: int
    width: int
    overlap: int
    alignment: int  # tiles start on the network's own grid, so that they agree where they overlap
    scale: int = 1  # of the enlargement

    def count(self, height: int, width: int) -> int:
        return len(_spans(height, self.height, self)) * len(_spans(width, self.width, self))


def restore_tiled(
    tiling: Tiling,
    restore: Restore,
    picture: Pixels,
    map_tiles: Callable[[Restore, Iterable[Pixels]], Iterable[Pixels]] = map,
) -> Pixels:
    """Works a row of tiles at a time, to bound memory. `map_tiles` may run them in parallel."""
    height, width = picture.shape[:2]
    rows, columns = _spans(height, tiling.height, tiling), _spans(width, tiling.width, tiling)
    result = np.empty((height * tiling.scale, width * tiling.scale, 3), np.uint8)
    lines = result.reshape(len(result), -1)  # numpy is slow over runs of three
    across = [_Seam.of(*span, tiling, 3) for span in columns]

    def start(top: int) -> Iterable[Pixels]:
        return map_tiles(restore, [_tile(picture, top, left, tiling) for left, _ in columns])

    upcoming = start(0)
    for span, following in zip(rows, [*rows[1:], None], strict=True):
        # The next row is begun first, so that no thread waits while this one is blended.
        pieces, upcoming = upcoming, start(following[0]) if following else ()
        down = _Seam.of(*span, tiling, 1)
        band = lines[down.origin :][: tiling.height * tiling.scale]
        # Only the rows that fade in wait for their turn. The rest go straight to their place.
        fading = np.empty_like(band[down.start : down.stop])
        for seam, piece in zip(across, pieces, strict=True):
            flat = piece.reshape(len(piece), -1)[: len(band)]
            seam.lay(fading, flat[down.start : down.stop])
            seam.lay(band[down.stop :], flat[down.stop :])
        _blend(band[down.start : down.stop], fading, down.ramp[: len(fading), None])
    return result


def _tile(picture: Pixels, top: int, left: int, tiling: Tiling) -> Pixels:
    """Past the picture's edge it is reflected."""
    for axis, (start, side) in enumerate(((top, tiling.height), (left, tiling.width))):
        length = picture.shape[axis]
        if start + side <= length:
            picture = picture[:, start : start + side] if axis else picture[start : start + side]
        else:
            lines = np.pad(np.arange(length), (0, start + side - length), "reflect")[start:]
            picture = picture.take(lines, axis)
    return picture


def _spans(length: int, tile: int, tiling: Tiling) -> list[tuple[int, int]]:
    """Each tile's start, and how much of it the tile before covered.

    The last ends at the picture's edge, because a mirrored defect is harder to remove.
    """
    step = tile - tiling.overlap
    grid = tiling.alignment if step >= tiling.alignment else 1
    last = max(math.ceil((length - tile) / grid) * grid, 0)
    starts = [*range(0, last, step // grid * grid), last]
    return [(0, 0), *((start, before + tile - start) for before, start in pairwise(starts))]


class _Seam(NamedTuple):
    """Where a tile fades in over the one before it, along one axis of the result."""

    origin: int  # of the tile. The others count from it
    start: int
    stop: int
    ramp: NDArray[np.float32]

    @classmethod
    def of(cls, origin: int, shared: int, tiling: Tiling, channels: int) -> _Seam:
        """Where they share more than the overlap, the cosine ramp is in the middle of that."""
        shared, overlap = shared * tiling.scale, tiling.overlap * tiling.scale
        start, length = max(shared - overlap, 0) // 2, min(shared, overlap)
        ramp = (1 - np.cos(np.linspace(0, np.pi, length, dtype=np.float32))) / 2
        origin, start, length = (channels * each for each in (origin * tiling.scale, start, length))
        return cls(origin, start, start + length, ramp.repeat(channels))

    def lay(self, lines: Pixels, piece: Pixels) -> None:
        """Along flat rows, and no further than they reach."""
        canvas = lines[:, self.origin :][:, : piece.shape[1]]
        piece, fading = piece[:, : canvas.shape[1]], np.s_[:, self.start : self.stop]
        _blend(canvas[fading], piece[fading], self.ramp[: canvas.shape[1] - self.start])
        canvas[:, self.stop :] = piece[:, self.stop :]


def _blend(canvas: Pixels, piece: Pixels, ramp: NDArray[np.float32]) -> None:
    under = canvas.astype(np.float32)
    mixed = piece - under
    mixed *= ramp
    mixed += under
    canvas[:] = np.rint(mixed, out=mixed)
