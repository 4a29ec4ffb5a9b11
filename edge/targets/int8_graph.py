"""Graph rewrites that keep tensors in int8 while they are only being moved."""

from collections.abc import Callable, Collection
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, fx, nn

from edge.nets.layers import LEVEL
from edge.nets.quantization import ops

aten = torch.ops.aten
QUANTIZE = ops.quantize_per_tensor.default
DEQUANTIZE = ops.dequantize_per_tensor.default
PER_CHANNEL = (ops.quantize_per_channel.default, ops.dequantize_per_channel.default)
BYTES = (LEVEL, 128, 0, 255, torch.uint8)  # the quantization parameters of an 8-bit picture
MOVES = frozenset(
    {
        aten.cat.default,
        aten.constant_pad_nd.default,  # with zeros, as `Builder` makes it
        aten.embedding.default,
        aten.permute.default,
        aten.reshape.default,
        aten.slice.Tensor,
    }
)
# A point that does not round, and the copy of a constant, which would hide that it is one.
IDENTITIES = (aten.alias.default, aten.lift_fresh_copy.default, aten.detach_.default)


class Builder:
    """Inserts ops before a node."""

    def __init__(self, before: fx.Node) -> None:
        self.before = before

    def __call__(self, target: Any, *arguments: Any) -> fx.Node:
        with self.before.graph.inserting_before(self.before):
            return self.before.graph.call_function(target, arguments)

    def permute(self, x: fx.Node, *axes: int) -> fx.Node:
        return self(aten.permute.default, x, list(axes))

    def reshape(self, x: fx.Node, *shape: int) -> fx.Node:
        return self(aten.reshape.default, x, list(shape))

    def slice(self, x: fx.Node, axis: int, start: int, stop: int) -> fx.Node:
        return self(aten.slice.Tensor, x, axis, start, stop)

    def pad(self, x: fx.Node, *sides: int) -> fx.Node:
        return self(aten.constant_pad_nd.default, x, list(sides))


def trace(module: nn.Module, examples: tuple[Tensor, ...]) -> fx.GraphModule:
    traced = torch.export.export(module, examples).module(check_guards=False)
    traced.training = False  # as the module was; a traced one refuses `eval`
    for node in traced.graph.nodes:
        if node.target in IDENTITIES:
            node.replace_all_uses_with(node.args[0])
    return tidy(traced)


def tidy(traced: fx.GraphModule) -> fx.GraphModule:
    # LiteRT's layout pass gets the second of two equal permutes wrong.
    seen: dict[object, fx.Node] = {}
    for node in traced.graph.nodes:
        if node.target in MOVES:
            first = seen.setdefault((node.target, repr(node.args)), node)
            if first is not node:
                node.replace_all_uses_with(first)
    traced.graph.eliminate_dead_code()
    traced.recompile()
    return traced


def row_sums(graph: fx.Graph) -> list[Any]:
    """Sums of a matrix's rows, as in sampling."""
    sums = graph.find_nodes(op="call_function", target=aten.sum.dim_IntList)
    return [each for each in sums if each.args[0].meta["val"].ndim == 2 and each.args[1:] == ([0],)]


def has_fixed_weights(conv: Any) -> bool:
    def is_fixed(node: fx.Node) -> bool:
        is_rounding = node.target in PER_CHANNEL and all(map(is_fixed, node.all_input_nodes))
        return is_rounding or node.op == "get_attr"

    return all(map(is_fixed, filter(None, conv.args[1:3])))


def map_constants(module: fx.GraphModule, conv: Any, change: Callable[[Tensor], Tensor]) -> None:
    """Changes a convolution's kernel, bias, scales and zero points. Each is by output channel."""

    def changed(node: Any) -> fx.Node:
        if node.op == "get_attr":
            name = f"changed_{sum(1 for _ in module.buffers())}"
            held = change(attrgetter(node.target)(module).detach())
            module.register_buffer(name, held.clone(memory_format=torch.contiguous_format))
            new = module.graph.get_attr(name)
        else:
            new = module.graph.call_function(node.target, fx.map_arg(node.args, changed))
        new.meta["val"] = node.meta["val"]
        return new

    with module.graph.inserting_before(conv):
        conv.args = (conv.args[0], *fx.map_arg(conv.args[1:3], changed), *conv.args[3:])


def carry_int8(
    module: fx.GraphModule, *, wrapped: Collection[object] = (), bare: Collection[object] = ()
) -> fx.GraphModule:
    """Turn moves of dequantized tensors into int8 moves.

    Ops in `bare` run on the integers themselves. Those in `wrapped` get the dequantize, op,
    quantize pattern that converters fuse.
    """
    graph = module.graph
    for node in list(graph.nodes):
        if node.target not in wrapped and node.target not in bare:
            continue
        sources = node.args[0] if node.target is aten.cat.default else [node.args[0]]
        if any(source.target is not DEQUANTIZE for source in sources):
            continue
        qparams = sources[0].args[1:]
        if any(source.args[1:] != qparams for source in sources):
            continue
        is_pad = node.target is aten.constant_pad_nd.default
        if is_pad and any(node.args[2:]):
            continue
        users = list(node.users)
        with graph.inserting_before(node.next):
            if node.target in bare:
                for source in set(sources):
                    node.replace_input_with(source, source.args[0])
                if is_pad:
                    node.args = (*node.args[:2], qparams[1])
                integers = node
            else:
                integers = graph.call_function(QUANTIZE, (node, *qparams))
            restored = graph.call_function(DEQUANTIZE, (integers, *qparams))
        for user in users:
            user.replace_input_with(node, restored)
    _drop_round_trips(graph)
    graph.eliminate_dead_code()
    module.recompile()
    return module


def _drop_round_trips(graph: fx.Graph) -> None:
    for node in graph.find_nodes(op="call_function", target=QUANTIZE):
        source = node.args[0]
        if source.target is DEQUANTIZE and source.args[1:] == node.args[1:]:
            node.replace_all_uses_with(source.args[0])


def split_dequantizes(module: fx.GraphModule) -> fx.GraphModule:
    """Give each user its own, for runtimes that fuse a dequantize into one op only."""
    graph = module.graph
    for node in graph.find_nodes(op="call_function", target=DEQUANTIZE):
        for user in list(node.users)[1:]:
            with graph.inserting_before(user):
                user.replace_input_with(node, graph.node_copy(node))
    module.recompile()
    return module
