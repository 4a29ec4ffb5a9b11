"""What the published architectures share."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Tensors = Mapping[str, Tensor]


class ChannelNorm(nn.Module):
    """LayerNorm over the channels. Without a bias it also leaves the mean in."""

    def __init__(self, channels: int, eps: float, *, bias: bool = True) -> None:
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels)) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        centred = x - x.mean(1, keepdim=True)
        spread = (centred.pow(2).mean(1, keepdim=True) + self.eps).sqrt()
        if self.bias is None:
            return self.weight.view(1, -1, 1, 1) * (x / spread)
        return self.weight.view(1, -1, 1, 1) * (centred / spread) + self.bias.view(1, -1, 1, 1)


def reflected(picture: Tensor, multiple: int) -> Tensor:
    """Padded at the bottom and right. Zeros would darken the border."""
    rows, columns = (-side % multiple for side in picture.shape[2:])
    return F.pad(picture, (0, columns, 0, rows), "reflect") if rows or columns else picture


def count_of(tensors: Tensors, sequence: str) -> int:
    """How many numbered modules lie under this name."""
    numbered = re.compile(re.escape(sequence) + r"\.(\d+)\.")
    return len({found[1] for name in tensors if (found := numbered.match(name))})
