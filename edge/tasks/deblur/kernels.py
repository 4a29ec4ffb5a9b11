"""Point spread functions, [count, 1, SIDE, SIDE], each centred and summing to one."""

import torch
from torch import Tensor

from edge.datasets.rng import BatchRng

REACH = 8
SIDE = 2 * REACH + 1
PATH_POINTS = 48


def motion(count: int, rng: BatchRng) -> Tensor:
    """A shaking hand's path: 3 to 15 px long, which bends and changes speed."""
    bends = rng.normal(1, count, PATH_POINTS) * rng.uniform(0, 0.25, count, 1)
    heading = rng.angle(count, 1) + bends.cumsum(1)
    speed = rng.normal(0.08, count, PATH_POINTS).cumsum(1).exp()
    speed *= rng.log_uniform(3, 15, count, 1) / speed.sum(1, keepdim=True)
    path = (torch.stack([heading.sin(), heading.cos()]) * speed).cumsum(2)
    path = (path - path.mean(2, keepdim=True)).clamp(-REACH, REACH)
    rows, columns = (1 - (path[..., None] - _taps(rng)).abs()).relu()
    return _normalised(rows.mT @ columns)


def defocus(count: int, rng: BatchRng) -> Tensor:
    """The aperture's disc, 1 to 4 px in radius, with a rim as soft as the lens."""
    distance = _taps(rng).hypot(_taps(rng)[:, None])
    radius, rim = rng.log_uniform(1, 4, count, 1, 1), rng.uniform(0.15, 0.5, count, 1, 1)
    return _normalised(((radius - distance) / rim).sigmoid())


def _taps(rng: BatchRng) -> Tensor:
    return torch.arange(-REACH, REACH + 1.0, device=rng.device)


def _normalised(kernels: Tensor) -> Tensor:
    return (kernels / kernels.sum((1, 2), keepdim=True))[:, None]
