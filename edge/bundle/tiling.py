"""Pictures of any size through a model of one size."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from edge.data.photos import Pixels

OVERLAP = 32
ALIGNMENT = 8  # tiles start on the network's own grid, so that they agree where they overlap


def overlap_for(height: int, width: int) -> int:
    return min(OVERLAP, height // 4, width // 4)


def restore_tiled(
    picture: Pixels, restore: Callable[[Pixels], Pixels], tile: tuple[int, int], overlap: int
) -> Pixels:
    """`tile` is height and width. Works a row of tiles at a time, to bound memory."""
    height, width = picture.shape[:2]
    rows, columns = _spans(height, tile[0], overlap), _spans(width, tile[1], overlap)
    right = columns[-1][0] + tile[1]
    result = np.empty((height, width, 3), np.uint8)
    line_of = np.pad(np.arange(height), (0, rows[-1][0] + tile[0] - height), "reflect")
    for top, down in rows:
        band = picture[line_of[top : top + tile[0]]]
        band = np.pad(band, ((0, 0), (0, right - width), (0, 0)), "reflect")
        restored = np.empty_like(band)
        for left, across in columns:
            piece = restore(band[:, left : left + tile[1]])
            _lay(restored[:, left : left + tile[1]].swapaxes(0, 1), piece.swapaxes(0, 1), across)
        _lay(result[top : top + tile[0]], restored[: height - top, :width], down)
    return result


def _spans(length: int, tile: int, overlap: int) -> list[tuple[int, NDArray[np.float32]]]:
    """Each tile's start, and its weights over the part that the tile before it covered."""
    step = tile - overlap
    step -= step % ALIGNMENT if step > ALIGNMENT else 0
    shared = tile - step
    ramp = (1 - np.cos(np.pi * (np.arange(shared, dtype=np.float32) + 0.5) / max(shared, 1))) / 2
    later = max(math.ceil((length - tile) / step), 0)
    return [(0, ramp[:0]), *((step * (index + 1), ramp) for index in range(later))]


def _lay(canvas: Pixels, piece: Pixels, ramp: NDArray[np.float32]) -> None:
    """Put `piece` over `canvas`, fading in along the first axis."""
    shared = len(ramp)
    under = canvas[:shared].astype(np.float32)
    canvas[:shared] = np.rint(under + (piece[:shared] - under) * ramp[:, None, None])
    canvas[shared:] = piece[shared:]
