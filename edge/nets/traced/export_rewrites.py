"""Forms of a program's ops that suit a converter. Each keeps the function."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from edge.nets.layers import Rewrites
from edge.nets.published.reductions import SMALLEST_NORMAL, WithinFp16
from edge.nets.sampling.lowerings import constant
from edge.nets.traced.program import Program, affine, aten

ROOTS = {aten.sqrt.default: 0.5, aten.rsqrt.default: -0.5}
PADDINGS: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}
MOST_JOINED = 4  # by XNNPACK at once


def rewrite(program: Program, rewrites: Rewrites) -> None:
    node: Any
    for node in program.nodes if rewrites.fp16 else ():
        _guard_squares(node)
    for node in program.nodes:
        if node.target is aten.mean.dim and len(node.args[0].meta["shape"]) == 4:
            node.target, node.args, node.kwargs = _mean, (*node.args[:3], rewrites.fp16), {}
        elif scale := bicubic_scale(node):
            node.target, node.args = _bicubic, (node.args[0], scale)
        elif node.target is aten.pad.default and _is_sliced(node, rewrites):
            node.target, node.args = _padded, node.args[:3]
        elif node.target is aten.cat.default:
            node.target = _joined
        elif node.target is aten.pixel_unshuffle.default:
            node.target = _unshuffle
    program.tidy()


def _is_sliced(pad: Any, rewrites: Rewrites) -> bool:
    """Core ML and GPUs reflect in one op."""
    x, sides, mode, _ = pad.args
    is_plain = len(x.meta["shape"]) == len(sides) == 4 and min(sides) >= 0
    return is_plain and mode in PADDINGS and not (rewrites.fp16 and mode == "reflect")


def bicubic_scale(node: Any) -> int:
    """0 for any other op, and for a bicubic that is no whole enlargement."""
    if node.target is not aten.upsample_bicubic2d.vec or node.args[2]:
        return 0
    before, after = (each.meta["shape"][2:] for each in (node.args[0], node))
    down, across = node.args[3] or np.divide(after, before)
    return int(down) if down == across and not down % 1 else 0


def _bicubic(x: Tensor, scale: int) -> Tensor:
    """As a convolution and a pixel shuffle, since only ONNX has the op."""
    channels = x.shape[1]
    apart = np.abs((np.arange(scale)[:, None] + 0.5) / scale - 0.5 - np.arange(-2, 3))
    # Keys' kernel with a = -0.75, as in PyTorch.
    near, far = (1.25 * apart - 2.25) * apart**2 + 1, -0.75 * (apart - 1) * (apart - 2) ** 2
    taps = np.where(apart <= 1, near, np.where(apart < 2, far, 0))
    kernels = np.einsum("iy,jx->ijyx", taps, taps).reshape(-1, 1, 5, 5)
    weight = constant(np.tile(kernels, (channels, 1, 1, 1)), x)
    phases = F.conv2d(_padded(x, (2, 2, 2, 2), "replicate"), weight, groups=channels)
    return F.pixel_shuffle(phases, scale)


def _padded(x: Tensor, sides: Sequence[int], mode: str) -> Tensor:
    """From slices, because no delegate takes a pad that reflects or repeats."""
    for axis, before, after in ((3, *sides[:2]), (2, *sides[2:])):
        side = x.shape[axis]
        lines = np.pad(np.arange(side), (before, after), PADDINGS[mode]).tolist()
        above, below = (
            [aten.slice.Tensor(x, axis, at, at + 1) for at in each]
            for each in (lines[:before], lines[before + side :])
        )
        x = _joined([*above, x, *below], axis)
    return x


def _joined(parts: list[Tensor], axis: int) -> Tensor:
    while len(parts) > 1:
        parts = [torch.cat(parts[:MOST_JOINED], axis), *parts[MOST_JOINED:]]
    return parts[0]


def _unshuffle(x: Tensor, scale: int) -> Tensor:
    _, channels, height, width = x.shape
    rows = x.reshape(1, channels * height // scale, scale, width).permute(0, 2, 1, 3)
    cells = rows.reshape(1, scale, -1, scale).permute(0, 1, 3, 2)
    cells = cells.reshape(1, scale**2, channels, -1).permute(0, 2, 1, 3)
    return cells.reshape(1, -1, height // scale, width // scale)


def _mean(x: Tensor, dims: Sequence[int] | None, keepdim: bool, fp16: bool) -> Tensor:
    """As convolutions, which delegates take, and which scale each term before they add it."""
    axes = sorted(each % x.ndim for each in dims or range(x.ndim))
    if x.ndim == 4 and axes == [1]:
        result = F.conv2d(x, constant(np.full((1, x.shape[1], 1, 1), 1 / x.shape[1]), x))
    elif x.ndim == 4 and axes == [2, 3] and fp16:
        result = WithinFp16().pool(x)
    else:
        return x.mean(axes, keepdim)
    kept = [side for axis, side in enumerate(x.shape) if axis not in axes]
    return result if keepdim else result.reshape(kept)


def _guard_squares(root: Any) -> None:
    """Every norm has the root of a mean or a sum of squares. In fp16, 256 squared overflows."""
    power = root.args[1] if root.target is aten.pow.Tensor_Scalar else ROOTS.get(root.target)
    if power not in (0.5, -0.5):
        return
    total, gain, eps = root.args[0], np.ones(()), np.zeros(())
    if total.target is affine:
        total, gain, eps = total.args
    if total.target not in (aten.mean.dim, aten.sum.dim_IntList) or gain.size * eps.size > 1:
        return
    squares, dims, keepdim = total.args[:3]
    is_square = squares.target is aten.mul.Tensor and squares.args[0] is squares.args[1]
    if not (is_square and dims and gain > 0 and eps >= 0):
        return
    if total.target is aten.sum.dim_IntList:
        gain = gain * math.prod(squares.meta["shape"][each] for each in dims)
    root.target = _root_mean_square
    root.args = (squares.args[0], dims, keepdim, gain.item(), eps.item(), power)


def _root_mean_square(
    x: Tensor, dims: Sequence[int], keepdim: bool, gain: float, eps: float, power: float
) -> Tensor:
    """(gain * mean(x * x) + eps) ** power, with nothing above 1 squared."""
    floor = max(math.sqrt(eps / gain), SMALLEST_NORMAL)
    size = x.abs().amax(list(dims), keepdim=True) + floor
    scaled, rest = x / size, constant(np.full([1] * x.ndim, floor), x) / size
    root = (_mean(scaled * scaled, dims, True, True) + rest * rest).sqrt() * size * math.sqrt(gain)
    root = root if keepdim else root.squeeze(tuple(dims))
    return root if power > 0 else root.reciprocal()
