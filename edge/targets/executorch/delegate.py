"""Lowering to XNNPACK, with more in the delegate and fewer copies than the stock flow leaves."""

from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from executorch.backends.xnnpack import xnnpack_preprocess
from executorch.backends.xnnpack.partition import config as stock
from executorch.backends.xnnpack.partition.config.xnnpack_config import ConfigPrecisionType
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.serialization.xnnpack_graph_serialize import (
    serialize_xnnpack_binary,
)
from executorch.exir import EdgeCompileConfig, EdgeProgramManager, to_edge_transform_and_lower
from executorch.exir.delegate import executorch_call_delegate
from torch import fx
from torch.export import ExportedProgram
from torch.fx.traceback import NodeSource

from edge.targets.executorch.subgraph import Subgraph


class _QuantizeToBytes(stock.QuantizedPerTensorConfig):
    def check_constraints(self, node: fx.Node, ep: ExportedProgram) -> bool:
        return node.args[-1] is torch.uint8 or bool(super().check_constraints(node, ep))


class _DequantizeBytes(stock.DeQuantizedPerTensorConfig):
    def check_constraints(self, node: fx.Node, ep: ExportedProgram) -> bool:
        return node.args[-1] is torch.uint8 or bool(super().check_constraints(node, ep))


class _PadInt8(stock.ConstantPadConfig):
    def supported_precision_types(self) -> list[ConfigPrecisionType]:
        return [ConfigPrecisionType.FP32, ConfigPrecisionType.STATIC_QUANT]


# XNNPACK and the runtime take all three. Only the stock partitioner does not offer them.
WIDER = {each.__base__: each for each in (_QuantizeToBytes, _DequantizeBytes, _PadInt8)}


def delegate(program: ExportedProgram) -> EdgeProgramManager:
    subgraphs: list[Subgraph] = []

    def hold(graph: Any, constants: bytearray) -> bytes:
        subgraphs.append(Subgraph(graph, constants))
        return b"%d" % (len(subgraphs) - 1)

    configs = [WIDER.get(each, each) for each in stock.ALL_PARTITIONER_CONFIGS]
    with (
        # The back end offers no hook between making a partition's graph and serializing it.
        mock.patch.object(xnnpack_preprocess, "serialize_xnnpack_binary", hold),
        # Each pass would copy every node's whole history, which takes a sixth of the time.
        mock.patch.object(NodeSource, "__deepcopy__", lambda source, _: source, create=True),
    ):
        lowered = to_edge_transform_and_lower(
            program,
            partitioner=[XnnpackPartitioner(configs)],
            compile_config=EdgeCompileConfig(_check_ir_validity=False),
        )
    module = lowered.exported_program().graph_module
    calls = module.graph.find_nodes(op="call_function", target=executorch_call_delegate)
    partitions = {call: getattr(module, call.args[0].target) for call in calls}
    by_call = {call: subgraphs[int(each.processed_bytes)] for call, each in partitions.items()}
    _hand_over_channels_last(by_call)
    for call, subgraph in by_call.items():
        subgraph.mark_unsigned()
        subgraph.drop_needless_moves()
        serialized = serialize_xnnpack_binary(subgraph.graph, subgraph.constants)
        partitions[call]._processed_bytes = serialized
    return lowered


def _hand_over_channels_last(subgraphs: dict[fx.Node, Subgraph]) -> None:
    """A tensor that only partitions read need not be turned channels first and back again."""
    for call, writer in subgraphs.items():
        for result, number in _results(call):
            is_private = all(user in subgraphs for user in result.users)
            if is_private and writer.leave_channels_last(number):
                for user in result.users:
                    subgraphs[user].take_channels_last(user.args.index(result) - 1)


def _results(call: Any) -> Iterator[tuple[fx.Node, int]]:
    """With their external ids, which follow those of the inputs."""
    return ((result, len(call.args) - 1 + result.args[1]) for result in call.users)
