"""Edits to the XNNPACK graph of one partition, just before it is serialized."""

import copy
from collections import deque
from dataclasses import dataclass
from typing import Any

from executorch.backends.xnnpack.serialization import xnnpack_graph_schema as schema

TO_CHANNELS_FIRST = [0, 3, 1, 2]
INTERNAL = 2**32 - 1  # as an external id
ARITHMETIC = (schema.XNNAdd, schema.XNNMultiply)
MOVES = (schema.XNNStaticTranspose, schema.XNNStaticReshape)


@dataclass
class Subgraph:
    graph: schema.XNNGraph
    constants: bytearray

    def mark_unsigned(self) -> None:
        """The serializer calls every 8-bit tensor signed. A picture's zero point gives it away."""
        for number, value in enumerate(self.graph.xvalues):
            qparams = getattr(value.xvalue_union, "quant_params", None)
            if getattr(qparams, "zero_point", 0) == 128:
                self._tensor(number).datatype = schema.XNNDatatype.xnn_datatype_quint8

    def leave_channels_last(self, external_id: int) -> bool:
        """Where an output is turned channels first, it keeps that shape but is not turned."""
        output = self._external(external_id)
        (node,) = (each for each in self.graph.xnodes if each.xnode_union.output_id == output)
        op = node.xnode_union
        is_read = any(output in _inputs(each.xnode_union).values() for each in self.graph.xnodes)
        if is_read or list(getattr(op, "perm", ())) != TO_CHANNELS_FIRST:
            return False
        node.xnode_union = self._reshape(op.input_id, output)
        return True

    def take_channels_last(self, external_id: int) -> None:
        """The other end of `leave_channels_last`."""
        given = self._external(external_id)
        last, first = (
            self._add_channels_last(given),
            self._add_like(given, self._tensor(given).dims),
        )
        for node in self.graph.xnodes:
            _rename_inputs(node.xnode_union, {given: first})
        relabel = schema.XNode(self._reshape(given, last), 0)
        self.graph.xnodes[:0] = [relabel, _to_channels_first(last, first)]

    def drop_needless_moves(self) -> None:
        """Joins runs of transposes and of reshapes, and drops those that change nothing."""
        moves: dict[int, Any] = {}  # by their output
        same: dict[int, int] = {}
        waiting, nodes = deque(self.graph.xnodes), []
        while waiting:
            nodes.append(node := waiting.popleft())
            op = node.xnode_union
            # Only a reshape's own input is sure to have its true sides: the runtime infers them.
            is_copy = isinstance(op, schema.XNNStaticReshape) and (
                self._tensor(op.input_id).dims == self._tensor(op.output_id).dims
            )
            _rename_inputs(op, same)
            if isinstance(op, ARITHMETIC):
                waiting.extendleft(self._transpose_later(op, moves))
            if not isinstance(op, MOVES) or node.output_min_max:
                continue
            before: Any = moves.get(op.input_id)
            if not is_copy and type(before) is type(op):
                op.input_id = before.input_id
                if isinstance(op, schema.XNNStaticTranspose):
                    op.perm = [before.perm[axis] for axis in op.perm]
            is_copy |= isinstance(op, schema.XNNStaticTranspose) and op.perm == sorted(op.perm)
            moves[op.output_id] = op
            if is_copy and self._tensor(op.output_id).external_id == INTERNAL:
                same[op.output_id] = op.input_id
        self.graph.xnodes = _needed(nodes, set(self.graph.output_ids))

    def _transpose_later(self, op: Any, moves: dict[int, Any]) -> list[schema.XNode]:
        """Where both operands were turned channels first, only the result is."""
        turns: list[Any] = [moves.get(each) for each in (op.input1_id, op.input2_id)]
        if any(getattr(turn, "perm", None) != TO_CHANNELS_FIRST for turn in turns):
            return []
        result, (op.input1_id, op.input2_id) = op.output_id, (turn.input_id for turn in turns)
        op.output_id = self._add_channels_last(result)
        return [_to_channels_first(op.output_id, result)]

    def _add_channels_last(self, model: int) -> int:
        batch, channels, height, width = self._tensor(model).dims
        return self._add_like(model, [batch, height, width, channels])

    def _reshape(self, source: int, result: int) -> schema.XNNStaticReshape:
        shape = self._tensor(result).dims
        return schema.XNNStaticReshape(len(shape), shape, source, result, 0)

    def _add_like(self, model: int, shape: list[int]) -> int:
        number = len(self.graph.xvalues)
        self.graph.xvalues.append(copy.deepcopy(self.graph.xvalues[model]))
        tensor = self._tensor(number)
        tensor.dims, tensor.id_out, tensor.external_id, tensor.flags = shape, number, INTERNAL, 0
        return number

    def _tensor(self, number: int) -> Any:
        value = self.graph.xvalues[number].xvalue_union
        return getattr(value, "tensor_value", value)

    def _external(self, external_id: int) -> int:
        ends = (*self.graph.input_ids, *self.graph.output_ids)
        return int(next(each for each in ends if self._tensor(each).external_id == external_id))


def _to_channels_first(source: int, result: int) -> schema.XNode:
    return schema.XNode(schema.XNNStaticTranspose(4, TO_CHANNELS_FIRST, source, result, 0), 0)


def _needed(nodes: list[schema.XNode], outputs: set[int]) -> list[schema.XNode]:
    kept = []
    for node in reversed(nodes):
        if node.xnode_union.output_id in outputs:
            outputs |= set(_inputs(node.xnode_union).values())
            kept.append(node)
    return kept[::-1]


def _inputs(op: Any) -> dict[str, int]:
    fields = vars(op).items()
    return {key: each for key, each in fields if key.endswith("_id") and key != "output_id"}


def _rename_inputs(op: Any, names: dict[int, int]) -> None:
    vars(op).update({key: names.get(each, each) for key, each in _inputs(op).items()})
