"""The zoom network: a stack of 3x3 convolutions, and a pixel shuffle.

It predicts a correction to the input's pixels, repeated. Those are never rounded, so a flat area
keeps its colour in int8.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edge.nets.groups import Coupling, Part
from edge.nets.layers import Block, Conv, QuantPoint, QuantPointKind, in_fp32
from edge.nets.network import Network
from edge.nets.zoom.shape import ZoomShape


class ResidualConv(Conv):
    """x + conv(x), which trains better than one convolution and folds into one."""

    def __init__(self, width: int, kind: QuantPointKind) -> None:
        super().__init__(width, width, 3, kind=kind)
        self.is_folded = False

    def forward(self, x: Tensor) -> Tensor:
        if self.is_folded:
            return super().forward(x)
        return self.point(x + self._conv_forward(x, self.weight, self.bias))

    @torch.no_grad()
    def fold(self) -> None:
        if not self.is_folded:
            self.weight += nn.init.dirac_(torch.empty_like(self.weight))
            self.is_folded = True


class GatedConv(Block):
    """A product in a ReLU's place. In every second layer, it gains more than it costs."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.spatial, self.gate = ResidualConv(width, "free"), Conv(width, width, kind="gate")
        self.point: nn.Module = QuantPoint()
        assert self.gate.bias is not None
        nn.init.constant_(self.gate.bias, 0.5)

    def forward(self, x: Tensor) -> Tensor:
        x = self.spatial(x)
        return self.point(x * self.gate(x))


class Repeat(Conv):
    """Each colour, `times` over. A convolution, because every delegate has it in int8."""

    def __init__(self, times: int) -> None:
        super().__init__(3, 3 * times, bias=False, kind="picture")
        del self.weight
        copies = torch.eye(3).repeat_interleave(times, 0)[..., None, None]
        self.register_buffer("weight", copies, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        with in_fp32(x):
            return super().forward(x)


class Enlarge(Block):
    def __init__(self, width: int, scale: int) -> None:
        super().__init__()
        self.scale = scale
        self.conv = Conv(width, 3 * scale**2, kind="correction").start_small()
        self.repeat = Repeat(scale**2)
        self.point: nn.Module = QuantPoint("picture")

    def forward(self, features: Tensor, signal: Tensor) -> Tensor:
        return F.pixel_shuffle(self.point(self.repeat(signal) + self.conv(features)), self.scale)


class ZoomNet(Network):
    ADDS_INPUT = False
    FOLDS = True

    def __init__(self, shape: ZoomShape) -> None:
        super().__init__(shape)
        width = shape.width
        self.stem = Conv(3, width, 3, kind="relu")
        self.plain = nn.Sequential(*(ResidualConv(width, "relu") for _ in range(shape.plain)))
        self.gated = GatedConv(width)
        pairs = ((ResidualConv(width, "relu"), GatedConv(width)) for _ in range(shape.blocks))
        self.blocks = nn.Sequential(*(nn.Sequential(*pair) for pair in pairs))
        self.head = Enlarge(width, shape.scale)

    def body(self, signal: Tensor) -> Tensor:
        return self.head(self.blocks(self.gated(self.plain(self.stem(signal)))), signal)

    def stem_to_whiten(self) -> Conv:
        return self.stem

    def fold(self) -> None:
        for module in self.modules():
            if isinstance(module, ResidualConv):
                module.fold()

    def couple(self, coupling: Coupling) -> None:
        stream = [Part("stream", self.stem.out_channels)]
        coupling.mark_linear(stream)  # gated, so only scaled, which a ReLU lets through
        coupling.link("stem", [], stream)
        coupling.link("head.conv", stream, [])
        for name, module in self.named_modules():
            if isinstance(module, ResidualConv):
                coupling.link(name, stream, stream)
            elif isinstance(module, GatedConv):
                coupling.link(f"{name}.gate", stream, stream)
                coupling.hold(f"{name}.point", stream)
