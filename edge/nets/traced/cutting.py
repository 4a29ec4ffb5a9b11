"""Removing channels, residual blocks and attention gates from a traced program."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from torch import fx

from edge.core.settings import Settings
from edge.nets.traced.program import Program, affine, aten, source_of


class Cuts(Settings):
    """By the names of nodes, so they fit a trace of any size."""

    dropped: tuple[str, ...] = ()  # the adds that end residual blocks, and the products of gates
    kept: dict[str, tuple[int, ...]] = {}  # noqa: RUF012  The channels left in each cut tensor


def cut(program: Program, cuts: Cuts) -> None:
    """In place."""
    for name in cuts.dropped:
        end, start = (residual_blocks(program) | attention_gates(program))[name]
        end.replace_all_uses_with(start)
        program.tidy()
    node: Any
    for node in program.nodes[1:-1]:
        own, read = (list(cuts.kept.get(each.meta["name"], ())) for each in (node, source_of(node)))
        if conv := program.conv_at(node):
            weight = conv.weight[:, read] if read and conv.groups == 1 else conv.weight
            conv.groups = len(own) if own and conv.groups > 1 else conv.groups
            conv.set_weights(weight[own or ...], conv.offsets[own or ...])
        elif read and node.target is aten.slice.Tensor and node.args[1] % 4 == 1:
            whole = range(source_of(node).meta["uncut"])[node.args[2] : node.args[3]]
            ends = bisect_left(read, whole.start), bisect_left(read, whole.stop)
            node.args = (node.args[0], 1, *ends, 1)
        elif own and node.target is affine:
            factors = (each[:, own] if each.size > 1 else each for each in node.args[1:])
            node.args = (node.args[0], *factors)
        elif own and node.target is aten.prelu.default and node.args[1].numel() > 1:
            node.update_arg(1, node.args[1][own])
        if own:
            _, width, *sides = node.meta["shape"]
            node.meta = node.meta | {"shape": (1, len(own), *sides), "uncut": width}


def residual_blocks(program: Program) -> dict[str, tuple[fx.Node, fx.Node]]:
    """Each `x + branch(x)` between two layers, with its `x`."""
    return {
        add.meta["name"]: (add, skip)
        for add, skip, _ in _branches(program, aten.add.Tensor)
        if any(map(program.conv_at, _ancestors(skip)))
    }


def attention_gates(program: Program) -> dict[str, tuple[fx.Node, fx.Node]]:
    """Each `x * branch(x)`, with its `x`, which is a linear layer that nothing else reads."""
    return {
        product.meta["name"]: (product, value)
        for product, value, inside in _branches(program, aten.mul.Tensor)
        if (conv := program.conv_at(value)) and conv.groups == 1 and not conv.rectifies
        if value.users.keys() <= {product, *inside}
    }


def _branches(program: Program, join: Any) -> Iterator[tuple[fx.Node, fx.Node, set[fx.Node]]]:
    """The end, the start and the inside of each that has a layer, and touches nothing else."""
    for end in program.graph.find_nodes(op="call_function", target=join):
        if len(end.all_input_nodes) != 2:
            continue
        start, last = sorted(end.all_input_nodes)
        inside = _ancestors(last, start)
        is_closed = program.nodes[0] not in inside and start.meta["shape"] == end.meta["shape"]
        is_own = all(user in inside or user is end for each in inside for user in each.users)
        if is_closed and is_own and any(map(program.conv_at, inside)):
            yield end, start, inside


def _ancestors(node: fx.Node, stop: fx.Node | None = None) -> set[fx.Node]:
    """With the node itself."""
    found, waiting = {node}, [node]
    while waiting:
        new = set(waiting.pop().all_input_nodes) - found - {stop}
        found |= new
        waiting += new
    return found
