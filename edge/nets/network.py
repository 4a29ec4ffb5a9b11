"""What every network gives the pipeline, and the signal that it works on."""

from typing import Any, ClassVar

from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from edge.nets.groups import Coupling, Group
from edge.nets.layers import LEVEL, Block, Conv, QuantPoint
from edge.nets.shape import Shape


class Network(nn.Module):
    """A subclass writes `body`. Pruning groups, folding and whitening are its to offer."""

    ADDS_INPUT: ClassVar[bool] = True  # the body gives a correction, and the skip stays exact
    FOLDS: ClassVar[bool] = False  # `fold` changes its tensors, after which it cannot be pruned

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, self.signature = shape, shape.signature
        self.picture: nn.Module = QuantPoint("picture")
        self.restored: nn.Module = QuantPoint("picture")

    def body(self, signal: Tensor) -> Tensor:
        raise NotImplementedError

    def couple(self, coupling: Coupling) -> None:
        """Says which channels must be pruned together. Those that it leaves out stay."""

    def fold(self) -> None:
        """Keep the function, but take the form that is quantized and exported."""

    def stem_to_whiten(self) -> Conv | None:
        """A first convolution that reads raw pixels, and learns faster on whitened ones."""
        return None

    def layers_to_compare(self) -> dict[str, nn.Module]:
        """Those that a failed check may name. Their outputs are the same in an exported file."""
        return {
            name: layer
            for name, layer in self.named_modules()
            if isinstance(layer, Block) or name.endswith(("stem", "down"))
        }

    def channel_groups(self) -> dict[str, Group]:
        coupling = Coupling(self)
        self.couple(coupling)
        return coupling.groups

    def forward(self, signal: Tensor) -> Tensor:
        """[B, 3, H, W] as `to_signal` gives it, with sides that `signature.padded` gives."""
        signal = self.picture(signal)
        result = self.body(signal)
        return self.restored(signal + result if self.ADDS_INPUT else result)

    def on_unit_range(self, picture: Tensor) -> Tensor:
        """Takes and returns [B, signature.channels, H, W] in 0..1."""
        return to_levels(self(to_signal(picture * 255))) / 255


class AnySize(nn.Module):
    """A network as published code is called: on pictures in 0..1, of any size."""

    def __init__(self, net: Network) -> None:
        super().__init__()
        self.net = net

    def forward(self, picture: Tensor) -> Tensor:
        signature = self.net.signature
        rows, columns = (-side % signature.multiple for side in picture.shape[2:])
        height, width = signature.output_size(*picture.shape[2:])
        if rows or columns:  # zeros would darken the border
            picture = F.pad(picture, (0, columns, 0, rows), "reflect")
        return self.net.on_unit_range(picture)[..., :height, :width]


def to_signal[Values: (Tensor, NDArray[Any])](levels: Values) -> Values:
    """From 0..255."""
    return (levels - 128) * LEVEL


def to_levels[Values: (Tensor, NDArray[Any])](signal: Values) -> Values:
    return signal * (1 / LEVEL) + 128
