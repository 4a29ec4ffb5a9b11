"""Which channels of a traced program belong together.

Every channel of every tensor gets a number. Channels that an op joins get the same one, and those
that meet an op which is not understood are pinned: they can be neither scaled nor removed.
"""

from typing import Any

from scipy.cluster.hierarchy import DisjointSet
from torch import fx

from edge.nets.layers import QuantPoint
from edge.nets.traced.program import Program, affine, aten, source_of

PINNED = 0
SUMS = {aten.add.Tensor, aten.sub.Tensor}
# These three kinds treat each channel by itself.
LINEAR = {
    aten.adaptive_avg_pool2d.default,
    aten.avg_pool2d.default,
    aten.upsample_bilinear2d.vec,
    aten.upsample_nearest2d.vec,
}
HOMOGENEOUS = {  # f(a x) = a f(x), for a above 0
    aten.leaky_relu.default,
    aten.max_pool2d.default,
    aten.prelu.default,
    aten.relu.default,
}
CURVED = {
    affine,
    aten.abs.default,
    aten.clamp.default,
    aten.elu.default,
    aten.gelu.default,
    aten.hardsigmoid.default,
    aten.hardswish.default,
    aten.hardtanh.default,
    aten.sigmoid.default,
    aten.tanh.default,
}


class Channels:
    """For scaling: a convolution may multiply the channels of one number, if its readers divide."""

    def __init__(self, program: Program) -> None:
        self.program, self._sets = program, DisjointSet([PINNED])
        self._ids: dict[fx.Node, list[int]] = {}
        self._unmixable: set[int] = set()
        for node in program.nodes:
            ids = self._through(node) if self._is_plain(node) else None
            if ids is None:
                for each in node.all_input_nodes:
                    self._pin(self._ids[each])
                ids = [PINNED] * width_of(node)
            self._ids[node] = ids

    def of(self, node: fx.Node) -> list[int]:
        pinned = self._sets[PINNED]
        roots = (self._sets[each] for each in self._ids[node])
        return [PINNED if root == pinned else root or pinned for root in roots]

    @property
    def count(self) -> int:
        """Every number is below it."""
        return len(self._sets)

    def linear_groups(self) -> list[list[fx.Node]]:
        """Tensors that are only summed, resized and convolved, whose channels may be mixed too."""
        unmixable = {self._sets[each] for each in (PINNED, *self._unmixable)}
        groups: dict[tuple[int, ...], list[fx.Node]] = {}
        for node, ids in self._ids.items():
            if ids and unmixable.isdisjoint(roots := tuple(self._sets[each] for each in ids)):
                groups.setdefault(roots, []).append(node)
        return list(groups.values())

    def _is_plain(self, node: fx.Node) -> bool:
        inputs = node.all_input_nodes
        return bool(inputs) and all(map(width_of, (node, *inputs)))

    def _through(self, node: Any) -> list[int] | None:
        """The numbers of its result. None for an op that is not understood."""
        ids = self._ids[source_of(node)]
        if self.program.conv_at(node):
            return self._through_conv(node, ids)
        if node.op == "call_module":
            return ids if isinstance(self.program.layers[node.target], QuantPoint) else None
        if node.target in LINEAR or _is_spatial(node):
            return ids
        if node.target in SUMS:
            return self._joined(node)
        for each in node.all_input_nodes:
            self._unmixable.update(self._ids[each])
        if node.target is aten.cat.default and node.args[1] % 4 == 1:
            is_whole = all(isinstance(each, fx.Node) for each in node.args[0])
            return [one for each in node.args[0] for one in self._ids[each]] if is_whole else None
        if node.target is aten.slice.Tensor and node.args[1] % 4 == 1 and node.args[4] == 1:
            return ids[node.args[2] : node.args[3]]
        if node.target is aten.pixel_unshuffle.default:
            return [one for one in ids for _ in range(node.args[1] ** 2)]
        if node.target is aten.pixel_shuffle.default:
            run = node.args[1] ** 2
            for at, one in enumerate(ids):
                self._sets.merge(ids[at - at % run], one)
            return ids[::run]
        if node.target in HOMOGENEOUS and len(node.all_input_nodes) == 1:
            return ids
        return self._through_other(node, ids)

    def _through_conv(self, node: fx.Node, ids: list[int]) -> list[int] | None:
        conv, own = self.program.conv_at(node), self._fresh(width_of(node))
        assert conv
        if conv.groups > 1:
            self._unmixable.update(ids + own)
        elif conv.rectifies:
            self._unmixable.update(own)
        return own

    def _through_other(self, node: Any, ids: list[int]) -> list[int] | None:
        if node.target is affine and not node.args[2].any():
            return ids
        if node.target is not aten.mul.Tensor or len(node.all_input_nodes) != 2:
            return None
        # A product is scaled through one factor. The other, a gate, must stay as it is.
        gate, value = sorted(node.args, key=lambda each: len(set(self.of(each)) - {PINNED}))
        self._pin(self._ids[gate])
        return self._ids[value] if width_of(value) == width_of(node) else None

    def _joined(self, node: Any) -> list[int] | None:
        first, second = (self._ids.get(each, []) for each in node.args[:2])
        if len(first) != len(second):
            return None
        for pair in zip(first, second, strict=True):
            self._sets.merge(*pair)
        return first

    def _fresh(self, count: int) -> list[int]:
        ids = list(range(len(self._sets), len(self._sets) + count))
        for one in ids:
            self._sets.add(one)
        return ids

    def _pin(self, ids: list[int]) -> None:
        for one in ids:
            self._sets.merge(PINNED, one)


class RemovableChannels(Channels):
    """For pruning: the channels of one number go together, or stay together."""

    def _through_conv(self, node: fx.Node, ids: list[int]) -> list[int] | None:
        conv = self.program.conv_at(node)
        assert conv
        if conv.groups == 1:
            return self._fresh(width_of(node))
        return ids if conv.groups == len(ids) == width_of(node) else None

    def _through_other(self, node: Any, ids: list[int]) -> list[int] | None:
        if node.target in CURVED:
            return ids
        if node.target not in (aten.mul.Tensor, aten.div.Tensor) or node.kwargs:
            return None
        narrow, wide = (pick(node.all_input_nodes, key=width_of) for pick in (min, max))
        if width_of(narrow) == 1 < width_of(wide):  # one mask for every channel
            self._pin(self._ids[narrow])
            return self._ids[wide]
        return self._joined(node)


def width_of(node: fx.Node) -> int:
    """Its channels. 0 for anything but one picture's features."""
    shape = node.meta.get("shape", ())
    return shape[1] if len(shape) == 4 and shape[0] == 1 else 0


def _is_spatial(node: Any) -> bool:
    """Linear, and the same for every channel."""
    if node.target is aten.pad.default:
        return len(node.args[1]) <= 4 and not node.args[3]
    if node.target is aten.mean.dim:
        return bool(node.args[1]) and all(axis % 4 >= 2 for axis in node.args[1])
    return node.target is aten.slice.Tensor and node.args[1] % 4 >= 2
