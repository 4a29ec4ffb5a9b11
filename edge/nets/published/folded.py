"""The published blocks in the form that is quantized and exported.

Every per-channel factor is folded into a convolution, and each split is two convolutions. The
residual stream stays in float, so each layer can be int8 or not by itself.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from edge.nets.layers import Block, Conv, QuantPoint, QuantPointKind, Rewrites
from edge.nets.published.reductions import Reductions, WithinFp16

ALL = slice(None)


class Norm(NamedTuple):
    eps: float
    weight: Tensor
    bias: Tensor | None


class Layer(Block):
    """What the sensitivity pass may keep in float."""

    def __init__(self) -> None:
        super().__init__()
        self.entry: nn.Module = QuantPoint()
        self.reductions = Reductions()

    def rewrite_for_export(self, rewrites: Rewrites) -> None:
        self.reductions = WithinFp16()


class QuantizedInput(Layer):
    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def forward(self, x: Tensor) -> Tensor:
        return self.body(self.entry(x))


class Branch(Layer):
    """Half a block: normalise, widen into `count` parts, combine them, project, and add."""

    def __init__(
        self, norm: Norm, widen: Sequence[nn.Module], count: int, project: nn.Module
    ) -> None:
        super().__init__()
        self.eps, self.centred = norm.eps, norm.bias is not None
        first, *rest = widen
        self.parts = nn.ModuleList(
            nn.Sequential(fold_conv(first, rows, norm), *(fold_conv(each, rows) for each in rest))
            for rows in torch.arange(len(first.get_parameter("weight"))).chunk(count)
        )
        self.combined: nn.Module = QuantPoint()
        self.project = project

    def combine(self, *parts: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        normal = self.entry(self.reductions.normalise(x, self.eps, centred=self.centred))
        return x + self.project(self.combined(self.combine(*(part(normal) for part in self.parts))))


class Gated(Branch):
    activation: nn.Module
    attention: nn.Module | None

    def gated_by(self, activation: nn.Module, attention: nn.Module | None = None) -> Gated:
        """`attention` turns the channels' means into a factor for each."""
        self.activation, self.attention = activation, attention
        return self

    def combine(self, *parts: Tensor) -> Tensor:
        mixed = self.activation(parts[0])
        for value in parts[1:]:
            mixed = mixed * value
        return mixed * self.attention(self.reductions.pool(mixed)) if self.attention else mixed


class Attending(Branch):
    def at(self, temperature: Tensor, width: int) -> None:
        """One for each channel of each head, since no delegate takes the broadcast."""
        self.temperature = nn.Parameter(temperature.repeat(1, width // len(temperature), 1))

    def combine(self, *parts: Tensor) -> Tensor:
        queries, keys, values = parts
        return self.reductions.attend(queries, keys, values, self.temperature)


def fold_conv(
    conv: nn.Module,
    rows: Tensor | slice = ALL,
    after: Norm | None = None,
    *,
    scale: Tensor | None = None,
    kind: QuantPointKind = "free",
) -> Conv:
    """Some `rows` of a convolution, with the factors that come before and behind it."""
    assert isinstance(conv, nn.Conv2d)
    weight = conv.weight[rows]
    bias = weight.new_zeros(len(weight)) if conv.bias is None else conv.bias[rows]
    if after:
        bias = bias if after.bias is None else bias + weight.flatten(1) @ after.bias
        weight = weight * after.weight.view(1, -1, 1, 1)
    if scale is not None:
        weight, bias = weight * scale.view(-1, 1, 1, 1), bias * scale.flatten()
    groups = len(weight) if conv.groups > 1 else 1
    return conv_with(weight, bias, stride=conv.stride[0], groups=groups, kind=kind)


def conv_with(
    weight: Tensor, bias: Tensor, *, stride: int, groups: int = 1, kind: QuantPointKind = "free"
) -> Conv:
    outputs, inputs, side, _ = weight.shape
    with torch.device("meta"):
        conv = Conv(inputs * groups, outputs, side, stride=stride, groups=groups, kind=kind)
    conv.weight, conv.bias = nn.Parameter(weight.clone()), nn.Parameter(bias.clone())
    return conv
