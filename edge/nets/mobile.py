"""The mobile network: a gated U-Net in which every op has an int8 kernel.

It has no normalisation and no global pooling, so a pixel's result depends only on its
neighbourhood, and tiles agree with the whole picture.
"""

from typing import Any, TypeVar

from numpy.typing import NDArray
from torch import Tensor, nn

from edge.nets.layers import LEVEL, Conv, Point, Upsample
from edge.nets.sampling import Sampler
from edge.nets.shape import Shape

SAMPLING_LEVEL = 1  # a quarter of the picture's size
Values = TypeVar("Values", Tensor, NDArray[Any])


class GatedBlock(nn.Module):
    """NAFNet's block with its two halves merged, and one factor of its gate bounded."""

    def __init__(self, width: int, shape: Shape) -> None:
        super().__init__()
        hidden = width * shape.expansion
        self.spatial = Conv(width, width, 3, groups=width if shape.block == "depthwise" else 1)
        self.gate = Conv(width, hidden, kind="gate")
        self.value = Conv(width, hidden)
        self.product: nn.Module = Point()
        self.project = Conv(hidden, width).start_small()
        self.point: nn.Module = Point()

    def forward(self, x: Tensor) -> Tensor:
        mixed = self.spatial(x)
        return self.point(x + self.project(self.product(self.gate(mixed) * self.value(mixed))))


class Level(nn.Module):
    """One resolution of the U: its encoder, the way down, the way back up, and its decoder."""

    def __init__(self, shape: Shape, index: int) -> None:
        super().__init__()
        width, deeper = shape.widths[index : index + 2]
        self.encoder = _blocks(width, shape.encoder[index], shape)
        self.encoder_sampler = _sampler(shape, index)
        self.down = Conv(width, deeper, 2, stride=2)
        self.up = Upsample(Conv(deeper, 4 * width, bias=False))
        self.joined: nn.Module = Point()
        self.decoder_sampler = _sampler(shape, index)
        self.decoder = _blocks(width, shape.decoder[index], shape)


def _blocks(width: int, count: int, shape: Shape) -> nn.Sequential:
    return nn.Sequential(*(GatedBlock(width, shape) for _ in range(count)))


def _sampler(shape: Shape, level: int) -> nn.Module:
    if level != SAMPLING_LEVEL or shape.sampling == "none":
        return nn.Identity()
    return Sampler(shape.widths[level], shape)


class MobileNet(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.picture: nn.Module = Point("picture")
        self.stem = Conv(3, shape.widths[0], 4, stride=2)
        self.levels = nn.ModuleList(Level(shape, index) for index in range(len(shape.encoder)))
        self.middle = _blocks(shape.widths[-1], shape.middle, shape)
        self.head = Upsample(Conv(shape.widths[0], 12, 3, kind="correction").start_small())
        self.restored: nn.Module = Point("picture")

    def correction(self, signal: Tensor) -> Tensor:
        levels = [level for level in self.levels if isinstance(level, Level)]
        x, skips = self.stem(signal), []
        for level in levels:
            skips.append(level.encoder_sampler(level.encoder(x)))
            x = level.down(skips[-1])
        x = self.middle(x)
        for level in reversed(levels):
            x = level.decoder(level.decoder_sampler(level.joined(level.up(x) + skips.pop())))
        return self.head(x)

    def forward(self, signal: Tensor) -> Tensor:
        """[B, 3, H, W] as `to_signal` gives it, with sides that `shape.multiple` divides."""
        signal = self.picture(signal)
        return self.restored(signal + self.correction(signal))


def to_signal(levels: Values) -> Values:
    """From 0..255."""
    return (levels - 128) * LEVEL


def to_levels(signal: Values) -> Values:
    return signal * (1 / LEVEL) + 128
