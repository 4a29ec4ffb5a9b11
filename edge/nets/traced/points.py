"""Where a traced program holds int8 tensors."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import fx

from edge.nets.layers import GATE_STEP, LEVEL, QuantPoint
from edge.nets.quantization import QParams
from edge.nets.traced.channels import SUMS, width_of
from edge.nets.traced.program import Program, TracedConv, affine, aten, only_user, source_of
from edge.nets.traced.simplify import ONE, shift_inputs

# These only pick and move values, so their results keep their inputs' quantization parameters.
MOVES = {
    aten.cat.default,
    aten.max_pool2d.default,
    aten.pixel_shuffle.default,
    aten.pixel_unshuffle.default,
    aten.slice.Tensor,
    aten.upsample_nearest2d.vec,
}
BLENDS = {aten.upsample_bilinear2d.vec}  # LiteRT's int8 kernel keeps them too
ARITHMETIC = {
    affine,
    aten.add.Tensor,
    aten.hardtanh.default,
    aten.leaky_relu.default,
    aten.mul.Tensor,
    aten.relu.default,
    aten.sigmoid.default,
    aten.sub.Tensor,
    aten.tanh.default,
}
NEGLIGIBLE = np.array(1e-7)  # but not so small that a converter drops it
NEARLY_ONE = 1 - 1e-5
WHOLE_LEVELS = QParams(LEVEL, 0)
# LiteRT's int8 kernels have these built in.
FIXED: dict[object, QParams] = {
    aten.sigmoid.default: QParams(1 / 256, -128),
    aten.tanh.default: QParams(GATE_STEP, 0),
}
SATURATED: dict[object, float] = {aten.sigmoid.default: 6, aten.tanh.default: 3}  # from here on


@dataclass(eq=False)
class Tied:
    """Points that share their quantization parameters."""

    points: list[str]  # as a network's modules
    writers: list[fx.Node]
    fixed: QParams | None = None
    is_picture: bool = False  # no layer has touched it, so none of it may be clipped
    readers: list[fx.Node] = field(default_factory=list)  # only convolutions

    @property
    def touching(self) -> list[fx.Node]:
        return self.writers + self.readers


def shared_gates(program: Program) -> list[fx.Node]:
    """Those whose input is also used as a value, as in SiLU. It cannot then be scaled."""
    gates = (node for node in program.nodes if node.target in FIXED and width_of(node))
    return [gate for gate in gates if not only_user(source_of(gate))]


def free_gates(program: Program, names: Collection[str]) -> None:
    """In place. Each gets a gain for each channel, which can undo a scaling of its input."""
    for gate in shared_gates(program):
        if gate.meta["name"] in names:
            gains = TracedConv(torch.ones(width_of(gate), 1, 1, 1), None, groups=width_of(gate))
            gate.args = (program.add(gains, gate.args, gate, f"{gate.meta['name']}_gains"),)


def coarse_gates(program: Program) -> list[fx.Node]:
    """Those that would get fixed quantization parameters."""
    inner = _reach(program)[1]
    return [
        node
        for node in program.nodes
        if node.target in FIXED and node in inner and not _is_fused(node)
    ]


def refine_gates(program: Program, names: Collection[str]) -> None:
    """In place. Each gets a range of its own, which a gate that is nearly shut needs.

    LiteRT allows that only in float, where any op after the gate keeps it. XNNPACK makes one table
    of both, so it takes no longer.
    """
    for gate in map(program.named, names):
        users = list(gate.users)
        after = program.add(affine, (gate, ONE, NEGLIGIBLE), gate, f"{gate.meta['name']}_fine")
        for user in users:
            user.replace_input_with(gate, after)


def place_points(program: Program, floats: Collection[str] = ()) -> list[Tied]:
    """In place. Every convolution that `floats` does not name becomes int8.

    An op between two of them is int8 where all of its inputs are. So the input's way around the
    layers, and whatever follows the last of them, stay in float and exact.
    """
    refine_gates(program, [x.meta["name"] for x in coarse_gates(program) if _is_concatenated(x)])
    learnt, before_a_layer = _reach(program)
    held: dict[fx.Node, Tied] = {}
    entries: dict[fx.Node, fx.Node] = {}

    def point_after(node: fx.Node) -> fx.Node:
        return program.add(QuantPoint(), (node,), node, f"{node.meta['name']}_point")

    for node in program.nodes[1:-1]:
        name = node.meta["name"]
        if name in floats:
            continue
        if program.conv_at(node):
            if (source := source_of(node)) not in held:
                if source not in entries:
                    _snap_offset(program, source)
                    entry = entries[source] = point_after(source)
                    held[entry] = Tied(
                        [program.point_at(entry)], [], is_picture=source not in learnt
                    )
                    _tie_across_prelu(program, held, entry)
                node.args = (entries[source],)
            held[source_of(node)].readers.append(node)
            held[node] = Tied([program.point_at(node)], [node])
            continue
        inputs = [held.get(each) for each in _operands(node)]
        is_inner = node.target in ARITHMETIC | BLENDS and node in before_a_layer
        is_wanted = node.target in MOVES or is_inner
        if not (is_wanted and all(inputs)):
            continue
        if _is_fused(node):
            held[node] = Tied([], [node])
            continue
        users, point = list(node.users), point_after(node)
        for user in users:
            user.replace_input_with(node, point)
        own = Tied([program.point_at(point)], [node], FIXED.get(node.target))
        held[point] = own
        if node.target in MOVES | BLENDS or _sums_own_layers(program, node):
            _tie(held, own, list(filter(None, inputs)))
    _end_in_whole_levels(program, held)
    return [each for each in dict.fromkeys(held.values()) if each.points]


def _is_concatenated(node: fx.Node) -> bool:
    """It then shares its quantization parameters, which so cannot be fixed."""
    moves = (user for user in node.users if user.target in MOVES | BLENDS)
    return any(user.target is aten.cat.default or _is_concatenated(user) for user in moves)


def _operands(node: Any) -> list[Any]:
    """A constant among them has no int8 form, and so keeps the op in float."""
    if node.target is aten.cat.default:
        return list(node.args[0])
    return [each for each in node.args if isinstance(each, fx.Node | torch.Tensor)]


def _is_fused(node: fx.Node) -> bool:
    """Runtimes do an add and its ReLU in one op, and XNNPACK a gate and its shift or gain."""
    user = only_user(node)
    fused = affine if node.target in FIXED else node.target is aten.add.Tensor and aten.relu.default
    return user is not None and user.target is fused


def _sums_own_layers(program: Program, node: fx.Node) -> bool:
    """Nothing else reads the terms, so they can take the sum's scale. It is then exact."""
    terms = node.all_input_nodes
    return node.target in SUMS and all(program.conv_at(each) and only_user(each) for each in terms)


def _tie_across_prelu(program: Program, held: dict[fx.Node, Tied], entry: fx.Node) -> None:
    """It runs in float. With the same steps on both sides, what it passes is rounded once."""
    prelu: Any = source_of(entry)
    if prelu.target is aten.prelu.default:
        layer = source_of(prelu)
        if layer in held and program.conv_at(layer):
            _tie(held, Tied([], []), [held[layer], held[entry]])
            # A slope of few bits would land between two steps, which each runtime rounds its way.
            prelu.update_arg(1, prelu.args[1] * NEARLY_ONE)


def _tie(held: dict[fx.Node, Tied], joined: Tied, parts: list[Tied]) -> None:
    parts = list(dict.fromkeys(parts))
    joined.fixed = parts[0].fixed if len(parts) == 1 else None
    for part in parts:
        joined.points += part.points
        joined.writers += part.writers
        joined.readers += part.readers
    held |= {node: joined for node, each in held.items() if each in parts}


def _reach(program: Program) -> tuple[set[fx.Node], set[fx.Node]]:
    """The nodes that come after some convolution, and those that come before one."""
    after, before = set(program.convs), set(program.convs)
    for node in program.nodes:
        after |= {node} if after.intersection(node.all_input_nodes) else set()
    for node in reversed(program.nodes):
        before |= {node} if before.intersection(node.users) else set()
    return after, before


def _snap_offset(program: Program, node: Any) -> None:
    """To whole levels, so that int8 holds the picture exactly. The bias takes the rest."""
    if node.target is not affine or node.args[0].op != "placeholder" or node.args[2].size > 1:
        return
    reader = only_user(node)
    if (
        reader
        and (conv := program.conv_at(reader))
        and node.args[1].size == 1
        and node.args[1] == 1
    ):
        whole = np.round(node.args[2] / LEVEL) * LEVEL
        shift_inputs(conv, torch.full((3,), float(node.args[2] - whole)))
        node.update_arg(2, whole)


def _end_in_whole_levels(program: Program, held: dict[fx.Node, Tied]) -> None:
    """Where the last convolution gives the picture itself, it is rounded only once."""
    last = held.get(program.result)
    if last and sum(bool(program.conv_at(node)) for node in last.touching) == 1:
        users = (user for node, each in held.items() if each is last for user in node.users)
        if all(user.op == "output" or user.target in MOVES for user in users):
            last.fixed = WHOLE_LEVELS
