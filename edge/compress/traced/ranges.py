"""Calibrating a traced network's points, and what rounding at each of them costs.

A narrow range clips, and a wide one rounds coarsely. Both errors are weighed by their effect on the
picture, as `recalibrate` does, but for each channel, so that its scale can be chosen as well.
"""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, fx

from edge.compress.importance import Batches, activations_and_slopes
from edge.nets.layers import LEVEL, WHITE
from edge.nets.network import to_signal
from edge.nets.quantization import QParams, QParamsByPoint
from edge.nets.traced.channels import PINNED, Channels
from edge.nets.traced.network import TracedNetwork
from edge.nets.traced.points import SATURATED, WHOLE_LEVELS, Tied
from edge.training.schedule import FLOOR_DB

BINS, STEPS, RATE = 128, 200, 0.1
HEADROOM = 1.05  # for pictures that go further than those seen
CLIPPING_SHARE = 0.4  # of its error is left, once training has made up for the rest
MOST_EXPONENT = 4  # of a channel's scale
RELUCTANCE = 1e-5  # a channel with less than this share of the noise is left as it is


class Calibration(NamedTuple):
    qparams: QParamsByPoint
    noises: dict[Tied, float]  # the mean square that each adds to the picture, in levels
    scales: Tensor  # by each channel's number. The rest holds once they have been applied


def calibrate_tied(
    net: TracedNetwork, tied: list[Tied], batches: Batches, channels: Channels | None = None
) -> Calibration:
    """Without `channels`, every scale is 1."""
    owners = {name: number for number, each in enumerate(tied) for name in each.points}
    nodes, signals = net.point_nodes(), [signal for signal, _ in batches]
    extremes = extremes_at(net, owners, signals)
    pictures = [name for name, number in owners.items() if tied[number].is_picture]
    blanks = [to_signal(torch.full_like(signals[0], level)) for level in (0, 255)]
    for name, ends in extremes_at(net, pictures, blanks).items():
        extremes[name] = extremes[name].maximum(ends)

    # From here on there is one row for each channel of each point.
    values, weights = _histograms(net, extremes, batches)
    owner = torch.cat([torch.full([len(extremes[name])], owners[name]) for name in extremes])
    ids = torch.cat([_ids(channels, nodes[name], len(extremes[name])) for name in extremes])
    seen = torch.cat(list(extremes.values()))
    whole = torch.stack([seen[owner == number].amax(0) for number in range(len(tied))])
    whole[:, 1].clamp_(min=1e-6)
    least, is_free = torch.zeros_like(whole), torch.ones(len(tied), 1)
    for number, each in enumerate(tied):
        if each.fixed:
            whole[number] = torch.tensor(each.fixed.span).abs()
        is_free[number] = not (each.fixed or each.is_picture)
        # Where a gate is saturated its slope is none, which hides what clipping there would cost.
        users = (user for name in each.points for user in nodes[name].users)
        least[number] = whole[number].clamp(max=max(SATURATED.get(x.target, 0) for x in users))

    stretches = torch.zeros_like(whole, requires_grad=True)
    exponents = torch.zeros(channels.count if channels else 1, requires_grad=True)
    is_scalable, totals = torch.arange(len(exponents)) != PINNED, weights.sum(1)

    def chosen() -> tuple[Tensor, Tensor, Tensor]:
        ends = (whole * (stretches * is_free).exp()).maximum(least)
        scales = (exponents.clamp(-MOST_EXPONENT, MOST_EXPONENT) * is_scalable).exp()
        below, above = (ends[owner] / scales[ids, None]).split(1, 1)
        clipped = (values - above).relu() + (-below - values).relu()
        rounding = ((below + above)[:, 0] / 255).square() / 12 * totals
        clipping = (weights * clipped.square()).sum(1) * is_free[owner, 0]
        return ends, scales, rounding + CLIPPING_SHARE * clipping

    optimizer = torch.optim.Adam([stretches, exponents], betas=(0.9, 0.95), eps=1e-12)
    for step in range(steps := min(STEPS, 20 * len(batches))):
        optimizer.param_groups[0]["lr"] = RATE * (1 - step / steps)
        optimizer.zero_grad()
        ((chosen()[2].sum() + 1e-20).log() + RELUCTANCE * exponents.square().sum()).backward()
        optimizer.step()
    ends, scales, noises = (each.detach() for each in chosen())
    noises = noises.new_zeros(len(tied)).index_add(0, owner, noises)
    return Calibration(
        {name: tied[at].fixed or _spanning(*ends[at].tolist()) for name, at in owners.items()},
        {
            each: 0 if each.is_picture or each.fixed == WHOLE_LEVELS else noise
            for each, noise in zip(tied, noises.tolist(), strict=True)
        },
        scales,
    )


def _ids(channels: Channels | None, node: fx.Node, count: int) -> Tensor:
    return torch.tensor((channels and channels.of(node)) or [PINNED] * count)


def _spanning(below: float, above: float) -> QParams:
    scale = (below + above) / 255
    return QParams(scale, -128 + round(below / scale))


def noise_unit(batches: Batches) -> float:
    """Turns a sum of squared errors times squared slopes into a mean square in levels."""
    # The targets are the outputs, so `activations_and_slopes` divides by its floor alone.
    floor = WHITE**2 * 10 ** (-FLOOR_DB / 10)
    return floor / LEVEL**2 / sum(each.numel() for _, each in batches)


@torch.no_grad()
def extremes_at(
    net: TracedNetwork, points: Iterable[str], signals: list[Tensor]
) -> dict[str, Tensor]:
    """How far each channel goes below zero and above it, as [channels, 2]."""
    extremes = dict.fromkeys(points, torch.zeros(()))

    def observe(name: str, module: object, inputs: object, values: Tensor) -> None:
        rows = values.movedim(1, -1).flatten(0, -2)
        extremes[name] = torch.stack([-rows.amin(0), rows.amax(0)], 1).maximum(extremes[name])

    with ExitStack() as hooks:
        for name in extremes:
            hook = net.get_submodule(name).register_forward_hook(partial(observe, name))
            hooks.enter_context(hook)
        for signal in signals if extremes else ():
            net(signal)
    return extremes


def _histograms(
    net: TracedNetwork, extremes: dict[str, Tensor], batches: Batches
) -> tuple[Tensor, Tensor]:
    """Each bin's value, and the squared slopes that fall into it. Both are [rows, BINS]."""
    widths = {name: ends.sum(1).clamp(min=1e-12) / BINS for name, ends in extremes.items()}
    counts = {name: torch.zeros(len(ends) * BINS) for name, ends in extremes.items()}
    for name, *pair in activations_and_slopes(net, list(extremes), batches):
        values, slopes = (each.movedim(1, -1) for each in pair)
        below, weights = extremes[name][:, 0], slopes.square()
        if not below.any():  # what a ReLU has cut off is exact
            weights *= values > 0
        bins = ((values + below) / widths[name]).int().clamp_(0, BINS - 1)
        bins += torch.arange(len(below), dtype=torch.int32) * BINS
        counts[name] += bins.flatten().bincount(weights.flatten(), len(counts[name]))
    middles = torch.arange(BINS) + 0.5
    centres = [widths[name][:, None] * middles - ends[:, :1] for name, ends in extremes.items()]
    weights = torch.cat(list(counts.values())).view(-1, BINS) * noise_unit(batches)
    return torch.cat(centres) * HEADROOM, weights
