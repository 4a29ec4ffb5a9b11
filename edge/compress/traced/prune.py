"""Choosing the channels and residual blocks that a traced network can best do without.

A channel's loss is that of Optimal Brain Surgeon (Hassibi and Stork, 1993): what is left once its
readers have made up for it from the other channels, weighted by how far that moves the picture.
"""

import copy
import math
from collections import defaultdict
from contextlib import ExitStack
from typing import NamedTuple

import torch
from torch import Tensor, fx
from torch.nn import functional as F

from edge.compress.importance import Batches
from edge.compress.traced.curvature import slope_moments
from edge.nets.layers import LEVEL
from edge.nets.traced.channels import PINNED, RemovableChannels, width_of
from edge.nets.traced.cutting import Cuts, attention_gates, cut, residual_blocks
from edge.nets.traced.network import TracedNetwork
from edge.nets.traced.program import Program, TracedConv, source_of

# Int8 kernels work on tiles of 16 channels, or of 8 on some CPUs. A part of one costs as much.
WIDE_TILE, NARROW_TILE = 16, 8
ELEMENT_COST = 50  # multiplies that take as long as writing one value
DAMPING = 1e-4
GATE_PATCHES = 32


class Pruned(NamedTuple):
    net: TracedNetwork
    cuts: Cuts
    share: float  # of the estimated time that is left


class _Reader:
    """A convolution that loses input channels one at a time."""

    def __init__(self, conv: TracedConv, inputs: Tensor, slopes: Tensor) -> None:
        """Both are second moments. The last of the `inputs` is the constant 1."""
        self.mean = inputs[-1, :-1] / inputs[-1, -1]
        covariance = inputs[:-1, :-1] / inputs[-1, -1] - self.mean.outer(self.mean)
        floor = DAMPING * covariance.diagonal().mean() + 1e-20
        self.inverse = (covariance + floor * torch.eye(len(covariance))).inverse()
        self.original = self.weight = conv.weight.detach().double().flatten(2)
        self.effects = torch.einsum("oit,op,pjt->ij", self.weight, slopes, self.weight)

    def losses(self) -> Tensor:
        return self.effects.diagonal() / self.inverse.diagonal().clamp(min=1e-30)

    def remove(self, channel: int) -> None:
        """Never in place, so that a shallow copy is a trial."""
        shares = self.inverse[channel] / self.inverse[channel, channel]
        self.weight = self.weight - self.weight[:, channel, None] * shares[:, None]
        self.effects = self.effects - shares.outer(self.effects[channel])
        self.effects = self.effects - self.effects[:, channel].outer(shares)
        self.inverse = self.inverse - self.inverse[:, channel].outer(shares)

    def write(self, conv: TracedConv) -> None:
        lost = (self.original - self.weight).sum(2) @ self.mean
        conv.set_weights(self.weight.float().view(conv.weight.shape), conv.offsets + lost.float())


class _Narrowing:
    """Removes a tile of channels at a time, from wherever that costs least for the time saved."""

    def __init__(self, net: TracedNetwork, batches: Batches) -> None:
        self.net, channels = net, RemovableChannels(net.program)
        self.ids = {node: channels.of(node) for node in net.program.nodes}
        self.widths = {node: len(ids) for node, ids in self.ids.items()}
        self.places: dict[int, list[tuple[fx.Node, int]]] = defaultdict(list)
        for node, ids in self.ids.items():
            for at, one in enumerate(ids):
                self.places[one].append((node, at))
        groups = defaultdict(list)
        for one, places in self.places.items():
            if one != PINNED:
                groups[tuple(node for node, _ in places)].append(one)
        self.groups, self.readers = list(groups.values()), _readers(net, batches)
        self.loss, self.removed = 0.0, set[int]()

    def until(self, goal: float) -> Pruned:
        program = self.net.program
        trials: dict[int, tuple[float, list[int], dict[fx.Node, _Reader]]] = {}
        while (now := time_of(program, self.widths)) > goal:
            prices = {}
            for number, group in enumerate(self.groups):
                if count := len(group) - _next_width(len(group)):
                    trials[number] = trials.get(number) or self._trial(group, count)
                    saved = now - time_of(program, self._without(trials[number][1]))
                    prices[number] = trials[number][0] / saved
            if not prices:
                break
            loss, chosen, readers = trials[best := min(prices, key=prices.__getitem__)]
            fewer = chosen[:-NARROW_TILE]  # a last step of half a tile may be enough
            if fewer and time_of(program, self._without(fewer)) <= goal:
                loss, chosen, readers = self._trial(self.groups[best], len(fewer))
            self.groups[best] = [one for one in self.groups[best] if one not in chosen]
            self.widths, self.loss = self._without(chosen), self.loss + loss
            self.readers |= readers
            self.removed.update(chosen)
            trials = {
                number: each
                for number, each in trials.items()
                if number != best and readers.keys().isdisjoint(each[2])
            }
        return self._result()

    def _without(self, chosen: list[int]) -> dict[fx.Node, int]:
        widths = dict(self.widths)
        for node, _ in (place for one in chosen for place in self.places[one]):
            widths[node] -= 1
        return widths

    def _trial(
        self, group: list[int], count: int
    ) -> tuple[float, list[int], dict[fx.Node, _Reader]]:
        reads = {
            one: [
                (user, at)
                for node, at in self.places[one]
                for user in node.users
                if user in self.readers
            ]
            for one in group
        }
        readers = {user: copy.copy(self.readers[user]) for user, _ in reads[group[0]]}
        total, chosen = 0.0, []
        for _ in range(count):
            losses = {user: reader.losses().tolist() for user, reader in readers.items()}
            loss, one = min(
                (sum(losses[user][at] for user, at in reads[one]), one) for one in reads
            )
            for user, at in reads.pop(one):
                readers[user].remove(at)
            total += loss
            chosen.append(one)
        return total, chosen, readers

    def _result(self) -> Pruned:
        program = self.net.program.copy()
        for node, conv in zip(self.net.program.convs, program.convs.values(), strict=True):
            if node in self.readers:
                self.readers[node].write(conv)
        kept = {
            node.meta["name"]: tuple(at for at, one in enumerate(ids) if one not in self.removed)
            for node, ids in self.ids.items()
            if self.removed.intersection(ids)
        }
        cut(program, cuts := Cuts(kept=kept))
        return Pruned(self.net.with_program(program), cuts, 1)


def prune_traced(net: TracedNetwork, batches: Batches, share: float) -> Pruned:
    """To this share of its estimated time, or as near as it can come."""
    whole = time_of(net.program)
    narrowing, dropped = _Narrowing(net, batches), list[str]()
    result = narrowing.until(share * whole)
    # A block goes if it loses less for its time than the channels would have.
    is_short = time_of(result.net.program) > share * whole
    price = narrowing.loss / max(whole - time_of(result.net.program), 1)
    while (now := time_of(net.program)) > share * whole:
        trials = {name: _dropping(net, name) for name in residual_blocks(net.program)}
        before = _error(net, batches[:4])
        prices = {
            name: (_error(each, batches[:4]) - before) / (now - time_of(each.program))
            for name, each in trials.items()
        }
        best = min(prices, key=prices.__getitem__, default=None)
        if best is None or not (prices[best] < price or (is_short and not dropped)):
            break
        net = trials[best]
        dropped.append(best)
    if dropped:
        result = _Narrowing(net, batches).until(share * whole)
    cuts = Cuts(dropped=tuple(dropped), kept=result.cuts.kept)
    return Pruned(result.net, cuts, time_of(result.net.program) / whole)


@torch.no_grad()
def without_gates(net: TracedNetwork, batches: Batches) -> Pruned | None:
    """The layer before each gate gives the nearest linear map instead. None if there is no gate."""
    if not (gates := attention_gates(net.program)):
        return None
    program = net.program.copy()
    for name, (product, _) in gates.items():
        _, value = attention_gates(program)[name]
        moments = torch.zeros(()).double()
        for signal, _ in batches[:GATE_PATCHES]:
            own = F.pad(program.values(signal)[value], (0, 0, 0, 0, 0, 1), value=1)
            rows = torch.cat([own, net.program.values(signal)[product]], 1)[0].flatten(1).double()
            moments = moments + rows[: own.shape[1]] @ rows.T
        inputs, wanted = moments.tensor_split([len(moments)], 1)
        ridge = (DAMPING / 10 * inputs.diagonal() + 1e-20).diag()
        mixing, conv = torch.linalg.solve(inputs + ridge, wanted).T.float(), program.convs[value]
        weight = torch.tensordot(mixing[:, :-1], conv.weight, 1)
        conv.set_weights(weight, mixing[:, :-1] @ conv.offsets + mixing[:, -1])
        cut(program, Cuts(dropped=(name,)))
    share = time_of(program) / time_of(net.program)
    return Pruned(net.with_program(program), Cuts(dropped=tuple(gates)), share)


def _dropping(net: TracedNetwork, block: str) -> TracedNetwork:
    cut(program := net.program.copy(), Cuts(dropped=(block,)))
    return net.with_program(program)


@torch.no_grad()
def _error(net: TracedNetwork, batches: Batches) -> float:
    errors = [(net(signal) - target).square().mean() for signal, target in batches]
    return float(torch.stack(errors).mean().nan_to_num(math.inf)) / LEVEL**2


def _next_width(width: int) -> int:
    tile = WIDE_TILE if width > WIDE_TILE else NARROW_TILE
    return (width - 1) // tile * tile or width


def time_of(program: Program, widths: dict[fx.Node, int] | None = None) -> float:
    """In multiplies. It only ranks choices: the file itself is timed."""
    widths = widths or {node: width_of(node) for node in program.nodes}
    total = 0.0
    for node in program.nodes[1:-1]:
        cost, outputs = ELEMENT_COST, widths[node]
        if conv := program.conv_at(node):
            inputs = widths[source_of(node)] if conv.groups == 1 else conv.weight.shape[1]
            cost, outputs = (
                cost + inputs * math.prod(conv.kernel_size),
                outputs + -outputs % NARROW_TILE,
            )
        shape = node.meta["shape"]
        total += cost * (outputs * math.prod(shape[2:]) if outputs else math.prod(shape))
    return total


def _readers(net: TracedNetwork, batches: Batches) -> dict[fx.Node, _Reader]:
    convs = {node: conv for node, conv in net.program.convs.items() if conv.groups == 1}
    inputs: dict[object, Tensor] = defaultdict(lambda: torch.zeros(()).double())

    def observe(conv: object, given: tuple[Tensor]) -> None:
        rows = given[0].detach().movedim(1, -1).flatten(0, -2).double()
        rows = torch.cat([rows, rows.new_ones(len(rows), 1)], 1)
        inputs[conv] = inputs[conv] + rows.T @ rows

    with ExitStack() as hooks:
        for conv in convs.values():
            hooks.enter_context(conv.register_forward_pre_hook(observe))
        slopes = slope_moments(net, batches)
    return {node: _Reader(conv, inputs[conv], slopes[conv][0]) for node, conv in convs.items()}
