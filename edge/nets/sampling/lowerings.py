"""Three ways to compute the gated sum of samples. They agree; each suits other hardware."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

CACHED_FLOATS, NEAR_FLOATS = 2_000_000, 200_000  # in the third level of cache, and the second


class Taps(NamedTuple):
    """Where each position samples, relative to itself and never outside the map. [B, K, H, W]."""

    dx: Tensor
    dy: Tensor
    gates: Tensor
    reach: int  # no displacement is larger
    whole: bool  # displacements are whole pixels


Lowering = Callable[[Tensor, Taps], Tensor]


def constant(values: NDArray[Any], like: Tensor) -> Tensor:
    """Made with numpy, so that a traced graph holds the result and not the steps to it."""
    return torch.tensor(values.astype(np.float32), device=like.device)


def positions(like: Tensor) -> tuple[Tensor, Tensor]:
    """Column and row numbers, shaped to broadcast over [B, K, H, W]."""
    height, width = like.shape[2:]
    if like.is_cuda:  # a CUDA graph cannot hold a copy from the host
        numbers = torch.arange(max(height, width), dtype=torch.float32, device=like.device)
        return numbers[:width].view(1, 1, 1, -1), numbers[:height].view(1, 1, -1, 1)
    columns, rows = np.arange(width).reshape(1, 1, 1, -1), np.arange(height).reshape(1, 1, -1, 1)
    return constant(columns, like), constant(rows, like)


def grid_sample(values: Tensor, taps: Taps) -> Tensor:
    """One `grid_sample` call. This is the definition, and the form that trains."""
    batch, count, height, width = taps.gates.shape
    columns, rows = positions(taps.gates)
    x = (taps.dx + columns) * (2 / (width - 1)) - 1
    y = (taps.dy + rows) * (2 / (height - 1)) - 1
    # Not flattened to one axis: older Apple GPUs take no side over 16,384.
    grid = torch.stack([x, y], -1).reshape(batch, count * height, width, 2)
    # Rounded offsets learn through the bilinear slope, so nearest is for inference only.
    mode = "nearest" if taps.whole and not grid.requires_grad else "bilinear"
    samples = F.grid_sample(values, grid, mode, "zeros", align_corners=True)
    gated = samples * taps.gates.reshape(batch, 1, count * height, width)
    return gated.reshape(batch, -1, count, height, width).sum(2)


def row_gather(values: Tensor, taps: Taps) -> Tensor:
    """Fetch all four corners of a sample as one row, then weigh in long contiguous runs.

    For one picture at a time.
    """
    _, count, height, width = taps.gates.shape
    channels, area = values.shape[1], height * width
    table = values.permute(0, 2, 3, 1).reshape(1, area, channels)
    left, top, weights = taps.dx, taps.dy, taps.gates.reshape(count, 1, 1, area)
    if not taps.whole:
        left, top = taps.dx.floor(), taps.dy.floor()
        weights = _corner_weights(taps.dx - left, taps.dy - top, taps.gates)
        # A corner past the edge has weight zero, so any row may stand in for it.
        table = torch.cat([table, table[:, : width + 1]], 1)
        corners = [table[:, at : at + area] for at in (0, 1, width, width + 1)]
        table = torch.cat(corners).permute(1, 0, 2)
    columns, rows = positions(taps.gates)
    # A flat index in float goes wrong without an error when an app moves the file to fp16.
    index = (top + rows).int() * width + (left + columns).int()
    fetched = F.embedding(index.reshape(-1), table.reshape(area, -1)).reshape(count, area, -1)
    # The floats stay in the caches: a few taps at a time, or for a large picture a strip at a time.
    step = math.ceil(area / math.ceil(fetched.numel() / CACHED_FLOATS))
    if step == area:
        few = max(NEAR_FLOATS // fetched[0].numel(), 1)
        sums = (
            _weigh(fetched[at : at + few], weights[at : at + few]) for at in range(0, count, few)
        )
        return reduce(torch.add, sums).reshape(1, channels, height, width)
    strips = [
        _weigh(fetched[:, at : at + step], weights[..., at : at + step]).reshape(channels, -1)
        for at in range(0, area, step)
    ]
    return torch.cat(strips, 1).reshape(1, channels, height, width)


def _weigh(fetched: Tensor, weights: Tensor) -> Tensor:
    count, corners, _, area = weights.shape
    planes = fetched.permute(0, 2, 1).reshape(count, corners, -1, area)
    return (planes * weights).reshape(count * corners, -1).sum(0)


def _corner_weights(across: Tensor, down: Tensor, gates: Tensor) -> Tensor:
    lower = gates * down
    upper = gates - lower
    upper_right, lower_right = upper * across, lower * across
    corners = [upper - upper_right, upper_right, lower - lower_right, lower_right]
    count = gates.shape[1]
    return torch.cat([corner.reshape(count, 1, 1, -1) for corner in corners], 1)


def gather_free(values: Tensor, taps: Taps) -> Tensor:
    """Apply one kernel per position to static shifts, a row of the window at a time.

    There is no index and no absolute coordinate for fp16 to spoil. Copies and sums across
    channels are convolutions with ones and zeros, which every accelerator runs well.
    """
    _, count, height, _ = taps.gates.shape
    channels, reach, span = values.shape[1], taps.reach, 2 * taps.reach + 1
    fixed = partial(constant, like=values)
    shifts = np.arange(-reach, reach + 1).repeat(count)  # channels go by shift, then by tap
    repeat = fixed(np.tile(np.eye(count), (span, 1))[..., None, None])
    across, down = (
        (1 - F.conv2d(moved, repeat, fixed(-shifts)).abs()).relu() for moved in (taps.dx, taps.dy)
    )
    across = across * F.conv2d(taps.gates, repeat)
    unfold = np.einsum("st,vw->svwt", np.eye(span), np.eye(channels))
    unfold = fixed(unfold.reshape(span * channels, channels, 1, span))
    shifted = F.conv2d(F.pad(values, (reach,) * 4), unfold)
    sum_taps = fixed(np.kron(np.eye(span), np.ones((channels, count)))[..., None, None])
    total = None
    for row in range(span):
        weights = across * F.conv2d(down[:, row * count : (row + 1) * count], repeat)
        term = F.conv2d(weights, sum_taps) * shifted[:, :, row : row + height]
        total = term if total is None else total + term
    assert total is not None
    return F.conv2d(total, fixed(np.tile(np.eye(channels), span)[..., None, None]))


LOWERINGS: dict[str, Lowering] = {
    "grid_sample": grid_sample,
    "row_gather": row_gather,
    "gather_free": gather_free,
}
