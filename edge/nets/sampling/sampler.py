"""Dynamic sampling: each position chooses where to look, and how much each look counts."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edge.nets.groups import Coupling, Part
from edge.nets.layers import Block, Conv, QuantPoint, Rewrites, in_fp32
from edge.nets.sampling.lowerings import LOWERINGS, Lowering, Taps, grid_sample, positions
from edge.nets.sampling.shape import SamplingShape

OFFSET_BOUND = 3
PREDICTOR_WIDTH = 32
CROSS_SPACING = 3
# The cross comes first, so that the wide scale's gates are one slice of the 3x3's.
GRID = ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (1, -1), (-1, 1), (1, 1))


def bounded(raw: Tensor) -> Tensor:
    return raw.tanh() * OFFSET_BOUND


class OffsetBranch(nn.Module):
    """Samples around the first `count` points of the base grid. All of it is fp32."""

    base_x: Tensor
    base_y: Tensor

    def __init__(self, count: int, spacing: int, *, whole: bool) -> None:
        super().__init__()
        self.count, self.reach, self.whole = count, spacing + OFFSET_BOUND, whole
        self.lowering: Lowering = grid_sample
        self.head: nn.Module = nn.Conv2d(PREDICTOR_WIDTH, 2 * count, 1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)
        base = torch.tensor(GRID[:count], dtype=torch.float32).T.reshape(2, 1, -1, 1, 1) * spacing
        self.register_buffer("base_x", base[0].clone(), persistent=False)
        self.register_buffer("base_y", base[1].clone(), persistent=False)

    def unrounded(self, cues: Tensor) -> Tensor:
        return bounded(self.head(cues))

    def offsets(self, cues: Tensor) -> Tensor:
        """[B, 2K, H, W]: every dx, then every dy."""
        offsets = self.unrounded(cues)
        if not self.whole:
            return offsets
        rounded = (offsets + 0.5).floor()
        return offsets + (rounded - offsets).detach() if offsets.requires_grad else rounded

    def taps(self, offsets: Tensor, gates: Tensor) -> Taps:
        """Reflect at the borders, and fade a sample by how far outside it fell."""
        height, width = offsets.shape[2:]
        columns, rows = positions(offsets)
        dx, outside_x = _reflect(offsets[:, : self.count] + self.base_x, columns, width)
        dy, outside_y = _reflect(offsets[:, self.count :] + self.base_y, rows, height)
        faded = gates[:, : self.count] / (outside_x + outside_y + 1)
        return Taps(dx, dy, faded, self.reach, self.whole)

    def forward(self, values: Tensor, cues: Tensor, gates: Tensor) -> Tensor:
        return self.lowering(values, self.taps(self.offsets(cues), gates))


def _reflect(shift: Tensor, position: Tensor, length: int) -> tuple[Tensor, Tensor]:
    # Relative to the position, so that nothing large enough to lose its fraction in fp16 is formed.
    inside = shift.maximum(-position).minimum(length - 1 - position)
    excess = shift - inside
    return inside - excess, excess.abs()


class _JoinedHeads(nn.Module):
    """Several heads as one convolution. It gives planes, [N, H, W], for one picture at a time.

    A kernel takes as long over 9 outputs as over 32. And at rank 3, a converter leaves the
    coordinates channels first, where they are not turned back and forth.
    """

    def __init__(self, heads: Sequence[Any]) -> None:
        super().__init__()
        self.weight = nn.Buffer(torch.cat([head.weight for head in heads]))
        self.bias = nn.Buffer(torch.cat([head.bias for head in heads]))

    def forward(self, cues: Tensor) -> Tensor:
        return F.conv2d(cues, self.weight, self.bias).reshape(-1, *cues.shape[2:])


class _Planes(nn.Module):
    """One head's share of `_JoinedHeads`."""

    def __init__(self, start: int, stop: int) -> None:
        super().__init__()
        self.start, self.stop = start, stop

    def forward(self, planes: Tensor) -> Tensor:
        return planes[self.start : self.stop].reshape(1, -1, *planes.shape[1:])


class Sampler(Block):
    """A residual block around the gated sum of sampled features."""

    def __init__(self, width: int, shape: SamplingShape) -> None:
        super().__init__()
        channels = shape.sampled_channels
        self.squeeze = Conv(width, PREDICTOR_WIDTH, kind="gate")
        self.context = Conv(PREDICTOR_WIDTH, PREDICTOR_WIDTH, 3, groups=PREDICTOR_WIDTH)
        self.before_heads: nn.Module = nn.Identity()
        self.gate_head: nn.Module = nn.Conv2d(PREDICTOR_WIDTH, len(GRID), 1)
        for parameter in self.gate_head.parameters():
            nn.init.zeros_(parameter)
        self.values = Conv(width, channels)
        self.scales = nn.ModuleList(
            [OffsetBranch(9, shape.spacing, whole=shape.sampling == "nearest")]
        )
        if shape.sampling == "two-scale":
            self.scales.append(OffsetBranch(5, CROSS_SPACING, whole=False))
        self.sampled: nn.Module = QuantPoint()
        self.merge = Conv(channels * len(self.scales), width).start_small()
        self.point: nn.Module = QuantPoint()

    def forward(self, x: Tensor) -> Tensor:
        values, cues = self.values(x), self.context(self.squeeze(x))
        with in_fp32(x):
            if values.dtype != torch.float32:
                values, cues = values.float(), cues.float()
            sampled = self.sample(values, cues)
        return self.point(x + self.merge(self.sampled(sampled)))

    @property
    def branches(self) -> list[OffsetBranch]:
        return [each for each in self.scales if isinstance(each, OffsetBranch)]

    def rewrite_for_export(self, rewrites: Rewrites) -> None:
        for branch in self.branches:
            branch.lowering = LOWERINGS[rewrites.lowering]
        if rewrites.lowering == "row_gather":
            self._join_heads()

    def _join_heads(self) -> None:
        heads: list[Any] = [self.gate_head, *(branch.head for branch in self.branches)]
        self.before_heads = _JoinedHeads(heads)
        stops = accumulate((head.out_channels for head in heads), initial=0)
        self.gate_head, *shares = (_Planes(*span) for span in pairwise(stops))
        for branch, share in zip(self.branches, shares, strict=True):
            branch.head = share

    def sample(self, values: Tensor, cues: Tensor) -> Tensor:
        cues = self.before_heads(cues)
        gates = self.gate_head(cues).sigmoid()
        sums = [scale(values, cues, gates) for scale in self.scales]
        return torch.cat(sums, 1) if len(sums) > 1 else sums[0]

    def couple(self, coupling: Coupling, name: str, stream: list[Part]) -> None:
        sampled = [Part(f"{name}.sampled", self.values.out_channels)]
        coupling.link(f"{name}.squeeze", stream, [])
        coupling.link(f"{name}.values", stream, sampled)
        coupling.link(f"{name}.merge", sampled * len(self.scales), stream)
        coupling.hold(f"{name}.point", stream)


def optional_sampler(width: int, shape: SamplingShape | None) -> nn.Module:
    return Sampler(width, shape) if shape and shape.sampling != "none" else nn.Identity()


def samplers(net: nn.Module) -> dict[str, Sampler]:
    return {name: each for name, each in net.named_modules() if isinstance(each, Sampler)}
