"""Other forms of two ops that Hexagon computes wrongly in fp16, without an error."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, fx
from torch.nn import functional as F

from edge.nets.sampling.lowerings import constant
from edge.targets.int8_graph import DEQUANTIZE, QUANTIZE, aten

LARGEST_EXPONENT = 11  # whose power fits fp16


def avoid_faults(module: fx.GraphModule) -> fx.GraphModule:
    for node in module.graph.nodes:
        if node.target is aten.sigmoid.default and not _is_quantized(node):
            node.target = _sigmoid
        elif node.target is aten.pad.default and _appends_zero_channels(node):
            node.target, node.args = _padded, node.args[:2]
    return module


def _is_quantized(node: fx.Node) -> bool:
    is_rounded = all(user.target is QUANTIZE for user in node.users)
    return is_rounded and node.all_input_nodes[0].target is DEQUANTIZE


def _sigmoid(x: Tensor) -> Tensor:
    """Its own is off by up to 0.0007, which is most of a gate that is nearly shut, as in RLFN."""
    return ((-x).clamp(max=LARGEST_EXPONENT).exp() + 1).reciprocal()


def _appends_zero_channels(pad: fx.Node) -> bool:
    _, sides, *filling = pad.args
    assert isinstance(sides, Sequence)
    is_zeros = set(filling) <= {"constant", None, 0}
    return is_zeros and pad.meta["val"].ndim == 4 and len(sides) == 6 and sides[5] != 0


def _padded(x: Tensor, sides: Sequence[int]) -> Tensor:
    """Its own can leave other values than zero in the channels that it appends."""
    channels, (before, after) = x.shape[1], sides[4:]
    copies = np.eye(before + channels + after, channels, -before)[..., None, None]
    x = F.conv2d(x, constant(copies, x))
    return F.pad(x, sides[:4]) if any(sides[:4]) else x
