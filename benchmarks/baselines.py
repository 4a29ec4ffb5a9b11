"""Networks of well-known sizes, with random weights, for each runtime's stock int8 flow."""

from collections.abc import Callable

import torch
from torch import Tensor, nn


def _conv(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def _stack(first: nn.Conv2d, hidden: int) -> nn.Sequential:
    layers: list[nn.Module] = [first, nn.ReLU()]
    for _ in range(hidden):
        layers += [_conv(64, 64), nn.ReLU()]
    return nn.Sequential(*layers, _conv(64, 3))


def plain() -> nn.Module:
    """64-channel 3x3 convolutions on a map that stays in the cache, a kernel's best case."""
    return _stack(nn.Conv2d(3, 64, 4, stride=4), 24)


class DnCNN(nn.Module):
    """17 layers of 64 channels, with the batch norms folded."""

    def __init__(self) -> None:
        super().__init__()
        self.noise = _stack(_conv(3, 64), 15)

    def forward(self, picture: Tensor) -> Tensor:
        return picture - self.noise(picture)


class _Stage(nn.Module):
    """A convolutional LSTM and five residual blocks."""

    def __init__(self) -> None:
        super().__init__()
        self.entry, self.exit = _conv(6, 32), _conv(32, 3)
        self.gates = nn.ModuleList(_conv(64, 32) for _ in range(4))
        self.blocks = nn.ModuleList(
            nn.Sequential(_conv(32, 32), nn.ReLU(), _conv(32, 32), nn.ReLU()) for _ in range(5)
        )

    def forward(
        self, picture: Tensor, result: Tensor, hidden: Tensor, cell: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        x = torch.cat([self.entry(torch.cat([picture, result], 1)).relu(), hidden], 1)
        write, keep, content, read = (gate(x) for gate in self.gates)
        cell = keep.sigmoid() * cell + write.sigmoid() * content.tanh()
        x = hidden = read.sigmoid() * cell.tanh()
        for block in self.blocks:
            x = (block(x) + x).relu()
        return picture + self.exit(x), hidden, cell


class PReNet(nn.Module):
    """Six stages. Each has its own weights, since ExecuTorch cannot load shared int8 ones."""

    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList(_Stage() for _ in range(6))

    def forward(self, picture: Tensor) -> Tensor:
        result = picture
        hidden = cell = torch.zeros(1, 32, *picture.shape[2:])
        for stage in self.stages:
            result, hidden, cell = stage(picture, result, hidden, cell)
        return result


BASELINES: dict[str, Callable[[], nn.Module]] = {"plain": plain, "DnCNN": DnCNN, "PReNet": PReNet}
