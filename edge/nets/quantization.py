"""The int8 form of a trained network: the reference for checks, and what converters are given."""

from contextlib import ExitStack
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.ao.quantization.fx import _decomposed  # noqa: F401  (registers the ops below)
from torch.nn import functional as F

from edge.nets.layers import LEVEL, Conv, QuantPoint
from edge.nets.network import Network

ops = torch.ops.quantized_decomposed
# ONNX Runtime adds pairs of products in 16 bits on x86 without VNNI. 127 would saturate them.
# So either each weight is limited, or, which gives finer steps, each two that it may add.
WEIGHT_LIMIT, PAIR_LIMIT = 63, 127

# int8: stored as integers. rounded: floats that the graph quantizes. float: already rounded.
WeightStorage = Literal["int8", "rounded", "float"]


class QParams(NamedTuple):
    scale: float
    zero_point: int

    @property
    def span(self) -> tuple[float, float]:
        return (-128 - self.zero_point) * self.scale, (127 - self.zero_point) * self.scale


QParamsByPoint = dict[str, QParams]  # by the name of the point
PICTURE_QPARAMS: QParamsByPoint = dict.fromkeys(("picture", "restored"), QParams(LEVEL, 0))


class FakeQuantize(nn.Module):
    def __init__(self, qparams: QParams) -> None:
        super().__init__()
        self.qparams = qparams

    def forward(self, x: Tensor) -> Tensor:
        if not torch.compiler.is_exporting():  # the same values, with one tensor made and not seven
            scale, zero = self.qparams
            return (x.detach() * (1 / scale)).round_().clamp_(-128 - zero, 127 - zero).mul_(scale)
        arguments = (*self.qparams, -128, 127, torch.int8)
        integers = ops.quantize_per_tensor.default(x, *arguments)
        return ops.dequantize_per_tensor.default(integers, *arguments)


def in_kernel_order(weight: Tensor) -> Tensor:
    """Each output channel's weights as a runtime reads them: channels last."""
    return weight.detach().permute(0, 2, 3, 1).flatten(1)


def pair_sizes(weight: Tensor) -> Tensor:
    """Of each weight and the next, in the kernel's order."""
    sizes = in_kernel_order(weight).abs()
    return sizes + F.pad(sizes[:, 1:], (0, 1))


def weight_scales(weight: Tensor, *, by_pairs: bool = False) -> Tensor:
    """One per output channel. The floor keeps a dead channel's bias within int32."""
    if by_pairs:
        return (pair_sizes(weight).amax(1) / PAIR_LIMIT).clamp(min=1e-6)
    return (weight.detach().abs().amax((1, 2, 3)) / WEIGHT_LIMIT).clamp(min=1e-6)


class FakeQuantizeWeight(nn.Module):
    scales: Tensor
    zeros: Tensor
    integers: Tensor | None

    def __init__(self, weight: Tensor, *, stored: bool, by_pairs: bool = False) -> None:
        super().__init__()
        self.register_buffer("scales", weight_scales(weight, by_pairs=by_pairs))
        self.register_buffer("zeros", torch.zeros(len(weight), dtype=torch.int64))
        integers = ops.quantize_per_channel(weight.detach(), *self._arguments()) if stored else None
        self.register_buffer("integers", integers)

    def _arguments(self) -> tuple[object, ...]:
        return self.scales, self.zeros, 0, -127, 127, torch.int8

    def forward(self, weight: Tensor) -> Tensor:
        integers = self.integers
        if integers is None:
            integers = ops.quantize_per_channel(weight, *self._arguments())
        return ops.dequantize_per_channel(integers, *self._arguments())


def int8_convolutions(net: nn.Module, qparams: QParamsByPoint) -> dict[str, Conv]:
    """A layer without quantization parameters stays in float."""
    named = net.named_modules()
    return {
        name: each for name, each in named if isinstance(each, Conv) and f"{name}.point" in qparams
    }


def quantize_weights(net: nn.Module, qparams: QParamsByPoint, storage: WeightStorage) -> None:
    for conv in int8_convolutions(net, qparams).values():
        rounding = FakeQuantizeWeight(
            conv.weight, stored=storage == "int8", by_pairs=conv.limits_pairs
        )
        conv.weight_steps = rounding.scales
        conv.weight.data = rounding(conv.weight.detach())
        if storage != "float":
            conv.rounded_weight = rounding


def quantize_activations(net: Network, qparams: QParamsByPoint) -> None:
    for name, own in qparams.items():
        net.set_submodule(name, FakeQuantize(own))
    _round_biases(net)


@torch.no_grad()
def _round_biases(net: Network) -> None:
    """Runtimes hold a bias in int32, in steps of the input's scale times the weight's."""
    scales: dict[Tensor, float] = {}

    def remember(point: FakeQuantize, inputs: object, result: Tensor) -> None:
        scales[result] = point.qparams.scale

    def round_bias(conv: Conv, inputs: tuple[Tensor]) -> None:
        if conv.bias is not None:
            assert conv.weight_steps is not None
            conv.input_scale = scales[inputs[0]]
            step = conv.input_scale * conv.weight_steps
            conv.bias.copy_((conv.bias / step).round() * step)

    with ExitStack() as hooks:
        for module in net.modules():
            if isinstance(module, FakeQuantize):
                hooks.enter_context(module.register_forward_hook(remember))
            elif isinstance(module, Conv) and isinstance(module.point, FakeQuantize):
                hooks.enter_context(module.register_forward_pre_hook(round_bias))
        net(torch.zeros(1, 3, *(net.signature.size or (net.signature.padded(1),) * 2)))


def points(net: nn.Module) -> dict[str, QuantPoint]:
    return {name: module for name, module in net.named_modules() if isinstance(module, QuantPoint)}
