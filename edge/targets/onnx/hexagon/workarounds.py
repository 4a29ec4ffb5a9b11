"""Other forms of what Hexagon or its provider computes wrongly, without an error."""

from collections.abc import Sequence

import numpy as np
import onnx_ir
from torch import Tensor, fx
from torch.nn import functional as F

from edge.nets.sampling.lowerings import constant
from edge.targets.int8_graph import DEQUANTIZE, QUANTIZE, aten

LARGEST_EXPONENT = 11  # whose power fits fp16. Far below its negative, Hexagon's exp is wrong too
DEQUANTIZED = "DequantizeLinear", 0  # an op, and its input


def avoid_faults(module: fx.GraphModule) -> fx.GraphModule:
    for node in module.graph.nodes:
        if node.target is aten.sigmoid.default and not _is_quantized(node):
            node.target = _sigmoid
        elif node.target is aten.pad.default and _appends_zero_channels(node):
            node.target, node.args = _padded, node.args[:2]
    return module


def unshare_weights(graph: onnx_ir.Graph) -> None:
    """The exporter stores equal integers once, and the provider gives them one layer's scales."""
    for weight in list(graph.initializers.values()):
        users = [node for node, at in weight.uses() if (node.op_type, at) == DEQUANTIZED]
        for number, node in enumerate(users[1:]):
            name, values = f"{weight.name}_{number}", weight.const_value
            assert values is not None
            own = onnx_ir.val(name, const_value=onnx_ir.tensor(values.numpy(), name=name))
            graph.register_initializer(own)
            node.replace_input_with(0, own)


def _is_quantized(node: fx.Node) -> bool:
    is_rounded = all(user.target is QUANTIZE for user in node.users)
    return is_rounded and node.all_input_nodes[0].target is DEQUANTIZE


def _sigmoid(x: Tensor) -> Tensor:
    """Its own is off by up to 0.0007, which is most of a gate that is nearly shut, as in RLFN."""
    return ((-x).clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT).exp() + 1).reciprocal()


def _appends_zero_channels(pad: fx.Node) -> bool:
    _, sides, *filling = pad.args
    assert isinstance(sides, Sequence)
    is_zeros = set(filling) <= {"constant", None, 0}
    return is_zeros and len(pad.meta["val"].shape) == 4 and len(sides) == 6 and bool(sides[5])


def _padded(x: Tensor, sides: Sequence[int]) -> Tensor:
    """Its own can leave other values than zero in the channels that it appends."""
    channels, (before, after) = x.shape[1], sides[4:]
    copies = np.eye(before + channels + after, channels, -before)[..., None, None]
    x = F.conv2d(x, constant(copies, x))
    return F.pad(x, sides[:4]) if any(sides[:4]) else x
