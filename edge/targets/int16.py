"""16-bit activations for an int8 checkpoint, from the ranges that it already has."""

import torch
from torch import Tensor, nn

from edge.nets.layers import QuantPoint
from edge.nets.network import Network
from edge.nets.quantization import QParams, QParamsByPoint, ops

TOP = 65535
# An int8 range cuts off rare values to make its steps finer. Three of the new bits undo that.
HEADROOM = 8


class FakeQuantize16(nn.Module):
    def __init__(self, scale: float, zero_point: int) -> None:
        super().__init__()
        self.arguments = (scale, zero_point, 0, TOP, torch.uint16)

    def forward(self, x: Tensor) -> Tensor:
        integers = ops.quantize_per_tensor.default(x, *self.arguments)
        return ops.dequantize_per_tensor.default(integers, *self.arguments)


def quantize_activations_16(net: Network, qparams: QParamsByPoint) -> None:
    for name, own in qparams.items():
        point = net.get_submodule(name)
        is_gate = isinstance(point, QuantPoint) and point.kind == "gate"
        net.set_submodule(name, _same_range(own) if is_gate else _wider_range(own))


def _same_range(own: QParams) -> FakeQuantize16:
    """A gate's saturation is its clamp."""
    finer = TOP // 255
    return FakeQuantize16(own.scale / finer, (own.zero_point + 128) * finer)


def _wider_range(own: QParams) -> FakeQuantize16:
    middle = (TOP + 1) // 2
    return FakeQuantize16(HEADROOM * max(map(abs, own.span)) / middle, middle)
