from pathlib import Path
from typing import Any

import executorch.kernels.quantized  # noqa: F401  (registers the out variants)
import torch
from torch import Tensor, fx, nn

from edge.nets.network import Network
from edge.nets.quantization import WeightStorage
from edge.targets.backend import ExportConfig
from edge.targets.executorch.delegate import delegate
from edge.targets.int8_graph import (
    BYTES,
    DEQUANTIZE,
    MOVES,
    QUANTIZE,
    Builder,
    aten,
    carry_int8,
    row_sums,
    split_dequantizes,
    trace,
)
from edge.targets.lower import Pictures
from edge.targets.packing import XNNPACK, pack_convolutions
from edge.targets.shuffles import shuffle_by_rows


def weight_storage(config: ExportConfig) -> WeightStorage:
    return "int8"


def export_pictures(
    net: Network, height: int, width: int, config: ExportConfig, path: Path
) -> None:
    module = Pictures(
        net,
        lambda picture: DEQUANTIZE(picture, *BYTES),
        lambda signal: QUANTIZE(signal, *BYTES),
        channels_last=True,
    )
    export_tensors(module, (torch.zeros(1, height, width, 3, dtype=torch.uint8),), config, path)


def export_tensors(
    module: nn.Module, examples: tuple[Tensor, ...], config: ExportConfig, path: Path
) -> None:
    graph = trace(module, examples)
    for rewrite in (_keep_channels_last, _sum_by_pooling, _index_in_float):
        rewrite(graph.graph)
    graph = pack_convolutions(shuffle_by_rows(graph, "transpose"), XNNPACK)
    graph = carry_int8(graph, wrapped=MOVES, bare={aten.embedding.default})
    program = delegate(torch.export.export(_suit_kernels(split_dequantizes(graph)), examples))
    path.write_bytes(program.to_executorch().buffer)


def _keep_channels_last(graph: fx.Graph) -> None:
    """After a convolution, the delegate holds each tensor with its second axis last, until a view.

    With a view right after the permute, the two transposes are neighbours, and cancel.
    """
    for node in graph.find_nodes(op="call_function", target=aten.permute.default):
        if list(node.args[1]) == [0, 2, 3, 1]:
            turned = Builder(node).permute(node.args[0], *node.args[1])
            node.target, node.args = aten.reshape.default, (turned, list(node.meta["val"].shape))


def _sum_by_pooling(graph: fx.Graph) -> None:
    """The delegate has no sum, and the portable one takes six times as long as its mean."""
    for node in row_sums(graph):
        build, (rows, columns) = Builder(node), node.args[0].meta["val"].shape
        planes = build.permute(build.reshape(node.args[0], 1, rows, 1, columns), 0, 3, 1, 2)
        means = build.reshape(build(aten.mean.dim, planes, [2, 3], True), columns)
        node.target, node.args = aten.mul.Tensor, (means, float(rows))


def _index_in_float(graph: fx.Graph) -> None:
    """Integer ops are outside the delegate. Its fp32 holds every index of a sampler exactly."""
    for node in graph.find_nodes(op="call_function", target=aten.embedding.default):
        index: Any = node.args[1].args[0]
        if index.target is aten.add.Tensor and index.args[0].target is aten.mul.Tensor:
            rows, columns = index.args
            rows.update_arg(0, rows.args[0].args[0])
            rows.update_arg(1, float(rows.args[1]))
            index.update_arg(1, columns.args[0])
            node.update_arg(1, Builder(node)(aten.to.dtype, node.args[1], torch.int32))


def _suit_kernels(module: fx.GraphModule) -> fx.GraphModule:
    for node in module.graph.nodes:
        if node.target is aten.embedding.default:  # has no int8 kernel
            node.target, node.args = aten.index_select.default, (node.args[0], 0, node.args[1])
        elif node.target is aten.permute.default:  # a view's strides would reach the delegate
            node.target = aten.permute_copy.default
        elif node.target is aten.pad.default and node.args[0].target is DEQUANTIZE:
            # The delegate would take it for an int8 pad, and then fail to load.
            with module.graph.inserting_before(node):
                node.update_arg(0, module.graph.call_function(aten.mul.Tensor, (node.args[0], 1.0)))
    module.recompile()
    return module
