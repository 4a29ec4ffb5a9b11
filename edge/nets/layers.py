"""Layers that say where an int8 network rounds."""

from contextlib import AbstractContextManager, nullcontext
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# The network sees (level - 128) * LEVEL, so that an 8-bit picture is exact in int8 and in fp16.
LEVEL = 1 / 64
WHITE = 255 * LEVEL
GATE_STEP = 1 / 128

QuantPointKind = Literal["free", "relu", "gate", "picture", "correction"]


def in_fp32(like: Tensor) -> AbstractContextManager[object]:
    """Leaves mixed precision. Where there is none it adds no node to a traced graph."""
    device = like.device.type
    return (
        torch.autocast(device, enabled=False)
        if torch.is_autocast_enabled(device)
        else nullcontext()
    )


class QuantPoint(nn.Module):
    """A place where the int8 network holds an int8 tensor.

    A free point's quantization parameters are calibrated. A gate's are fixed, so that saturation
    does its clamping and the file needs no clamp op. A ReLU's range starts at zero, to the same
    end. Pictures and corrections are in whole levels.
    """

    def __init__(self, kind: QuantPointKind = "free") -> None:
        super().__init__()
        self.kind = kind

    def forward(self, x: Tensor) -> Tensor:
        if self.kind == "gate":
            return F.hardtanh(x, -128 * GATE_STEP, 127 * GATE_STEP)
        if self.kind == "relu":
            return F.relu(x)
        return torch.ops.aten.alias(x)  # leaves a node for the quantizer to annotate


class Conv(nn.Conv2d):
    """A convolution with int8 weights and an int8 result."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int | tuple[int, int] = 1,
        *,
        stride: int | tuple[int, int] = 1,
        padding: int | tuple[int, int] | None = None,
        groups: int = 1,
        bias: bool = True,
        kind: QuantPointKind = "free",
    ) -> None:
        rows, columns = (kernel, kernel) if isinstance(kernel, int) else kernel
        padding = ((rows - 1) // 2, (columns - 1) // 2) if padding is None else padding
        super().__init__(inputs, outputs, kernel, stride, padding, 1, groups, bias)
        self.is_gate, self.is_output = kind == "gate", kind in ("picture", "correction")
        self.input_scale: float | None = None  # once its input is rounded
        self.weight_steps: Tensor | None = None  # and its weights
        self.rounded_weight: nn.Module = nn.Identity()
        self.point: nn.Module = QuantPoint(kind)

    @property
    def limits_pairs(self) -> bool:
        """Which limit its int8 weights keep. Checkpoints keep the one for single weights."""
        return False

    def forward(self, x: Tensor) -> Tensor:
        return self.point(self._conv_forward(x, self.rounded_weight(self.weight), self.bias))

    def start_small(self) -> Conv:
        """Begin near zero, as the end of a residual branch should."""
        with torch.no_grad():
            for parameter in self.parameters():
                parameter.mul_(0.1 if parameter.ndim > 1 else 0)
        return self


def mean_pool(channels: int, window: tuple[int, int]) -> Conv:
    """Starts as the mean of each window. A convolution, because every delegate has it in int8."""
    conv = Conv(channels, channels, window, stride=window, padding=0, groups=channels, bias=False)
    nn.init.constant_(conv.weight, 1 / (window[0] * window[1]))
    return conv


class Rewrites(NamedTuple):
    """What a converter needs of a network's blocks."""

    lowering: str  # of sampling
    fp16: bool = False  # whether the file's floats may be computed in it


class Block(nn.Module):
    """A part that may offer another form for export, and that a failed check can name."""

    def rewrite_for_export(self, rewrites: Rewrites) -> None:
        """Keeps the function."""


class Upsample(Block):
    """A convolution to four times the channels, then a pixel shuffle."""

    def __init__(self, conv: Conv) -> None:
        super().__init__()
        self.conv = conv

    def forward(self, x: Tensor) -> Tensor:
        return F.pixel_shuffle(self.conv(x), 2)
