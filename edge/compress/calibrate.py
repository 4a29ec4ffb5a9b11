"""Choosing each point's int8 grid."""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from edge.data.examples import Examples
from edge.nets.checkpoints import Checkpoint
from edge.nets.int8 import Grid, Grids, points
from edge.nets.layers import GATE_STEP, LEVEL, Point
from edge.nets.mobile import to_signal

_FIXED = {"gate": Grid(GATE_STEP, 0), "picture": Grid(LEVEL, 0)}
_BINS = 2048
PICTURES, PATCH = 96, 96


def post_training(student: Checkpoint, examples: Examples, seed: int) -> Checkpoint:
    """The same weights, with grids that suit the training data."""
    levels, _ = examples.batch(PICTURES, PATCH, seed)
    return replace(student, grids=calibrate(student.network(), to_signal(levels)))


@torch.no_grad()
def calibrate(net: nn.Module, signals: Tensor) -> Grids:
    grids: Grids = {}

    def observe(name: str, point: Point, inputs: object, values: Tensor) -> None:
        grids[name] = _FIXED.get(point.kind) or _least_error(values, point)

    hooks = [
        point.register_forward_hook(partial(observe, name)) for name, point in points(net).items()
    ]
    net(signals)
    for hook in hooks:
        hook.remove()
    return grids


def _least_error(values: Tensor, point: Point) -> Grid:
    low, high = min(float(values.min()), -1e-3), max(float(values.max()), 1e-3)
    counts = values.histc(_BINS, low, high) / values.numel()
    centres = low + (torch.arange(_BINS) + 0.5) * (high - low) / _BINS
    if point.kind == "correction":
        # Whole levels, so that adding them to the input is exact. Only the window is chosen,
        # from the middle outwards, so that a tie leaves room on both sides.
        bottoms = torch.tensor(sorted(range(-223, -31), key=lambda n: abs(n + 128))) * LEVEL
        tops = bottoms + 255 * LEVEL
    else:
        shares = torch.linspace(1, 0.2, 25)
        bottoms, tops = torch.cartesian_prod(low * shares, high * shares).T
    clipped = centres - centres.clamp(bottoms[:, None], tops[:, None])
    scales = (tops - bottoms) / 255
    best = (clipped.square() @ counts + scales.square() / 12).argmin()
    return Grid(float(scales[best]), -128 - round(float(bottoms[best] / scales[best])))
