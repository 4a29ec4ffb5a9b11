"""Reducing a picture, and enlarging a correction, by whole factors.

All of it is integer arithmetic, so that the app code gives the same bytes.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.core.pixels import Pixels

Factors = tuple[int, int]  # of the rows, and of the columns
Correction = NDArray[np.int16]  # [H, W, 3], from -255 to 255
WEIGHT_BITS = 6  # 255 times a weight fits 16 bits
HALF = 1 << WEIGHT_BITS - 1
STRIP_BYTES = 600_000  # of a correction at a time, so that it stays in the cache


def reduce(picture: Pixels, factors: Factors) -> Pixels:
    """The rounded mean of each cell. The last row and column of cells may be smaller."""
    if factors == (1, 1):
        return picture
    step = (STRIP_BYTES // (6 * picture.shape[1]) + 1) * factors[0]
    tops = range(0, len(picture), step)
    return np.concatenate([_reduce_strip(picture[top : top + step], *factors) for top in tops])


def _reduce_strip(picture: Pixels, rows: int, columns: int) -> Pixels:
    height, width = picture.shape[:2]
    kind = np.uint16 if rows * columns <= 256 else np.uint32
    sums = _run_sums(picture, rows, np.uint16 if rows <= 256 else np.uint32)
    if columns > 8:
        sums = np.add.reduceat(sums, np.arange(0, width, columns), 1, kind)
    else:
        sums = _short_run_sums(sums.astype(kind, order="C", copy=False), columns)
    down, across = (
        np.minimum(side - np.arange(0, side, run), run).astype(kind)
        for side, run in ((height, rows), (width, columns))
    )
    counts = down[:, None] * across.repeat(3)
    means = (sums.reshape(counts.shape) + counts // 2) // counts
    return means.astype(np.uint8).reshape(sums.shape)


def _run_sums(values: NDArray[Any], run: int, kind: type[np.unsignedinteger[Any]]) -> NDArray[Any]:
    sums = values[::run].astype(kind)
    for offset in range(1, min(run, len(values))):
        lines = values[offset::run]
        sums[: len(lines)] += lines
    return sums


def _short_run_sums(values: NDArray[Any], run: int) -> NDArray[Any]:
    """Along the rows. numpy is slow over short runs, so a run is summed from every pixel."""
    sums = values.copy()
    for offset in range(1, run):
        sums[:, :-offset] += values[:, offset:]
    return sums.view(f"V{3 * sums.itemsize}")[:, ::run].copy().view(sums.dtype)


def enlarged(
    correction: Correction, factors: Factors, height: int, width: int
) -> Iterator[tuple[slice, Correction]]:
    """Bilinearly, along the rows first, and a strip of rows at a time."""
    # Between the centres of two cells lies a run of pixels, and each run has the same weights.
    (above, down), (left, across) = map(_run_of, factors)
    cells = np.pad(np.ascontiguousarray(correction), ((1, 1), (1, 1), (0, 0)), "edge")
    mix = np.kron([(1 << WEIGHT_BITS) - across, across], np.eye(3)).astype(np.float32)
    most_rows = STRIP_BYTES // (6 * width) + 1
    step = max(most_rows // factors[0], 1)
    for first in range(0, len(cells) - 1, step):
        part = cells[first : first + step + 1]
        pixels = part.view("V6")  # numpy is slow over runs of three
        pairs = np.concatenate([pixels[:, :-1], pixels[:, 1:]], 2).view(np.int16).reshape(-1, 6)
        mixed = (pairs.astype(np.float32) @ mix).reshape(len(part), -1)  # which is exact
        lines = mixed[:, 3 * left : 3 * (left + width)].astype(np.int16)
        lines += HALF
        lines >>= WEIGHT_BITS
        starts, slopes = (
            ((lines[:-1] << WEIGHT_BITS) + HALF)[:, None],
            np.diff(lines, 1, 0)[:, None],
        )
        for offset in range(0, factors[0], most_rows):
            strip = slopes * down[offset : offset + most_rows, None]
            strip += starts
            strip >>= WEIGHT_BITS
            strip, top = strip.reshape(-1, width, 3), first * factors[0] + offset - above
            rows = slice(max(top, 0), min(top + len(strip), height))
            if rows.start < rows.stop:
                yield rows, strip[rows.start - top : rows.stop - top]


def _run_of(factor: int) -> tuple[int, NDArray[np.int16]]:
    """How much of the first run lies before the picture, and the second cell's weights."""
    parts = 2 * np.arange(factor) + (factor + 1) % 2
    return factor - factor // 2, (((parts << WEIGHT_BITS) + factor) // (2 * factor)).astype(
        np.int16
    )


def add_enlarged(picture: Pixels, correction: Correction, factors: Factors, out: Pixels) -> None:
    for rows, change in enlarged(correction, factors, *picture.shape[:2]):
        _add(picture[rows], change, out[rows])


def multiply_enlarged(picture: Pixels, gain: Correction, factors: Factors, out: Pixels) -> None:
    """`gain` is in 256ths above one, from -128 to 127."""
    for rows, change in enlarged(gain, factors, *picture.shape[:2]):
        levels = picture[rows].astype(np.int16)
        change *= levels
        change += 128
        change >>= 8
        _add(levels, change, out[rows])


def _add(picture: Pixels | Correction, change: Correction, out: Pixels) -> None:
    change += picture
    change.clip(np.int16(0), np.int16(255), out=change)
    out[:] = change
