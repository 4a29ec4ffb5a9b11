from pathlib import Path
from typing import Any

import onnx_ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript import opset21 as op
from torch import Tensor, fx, nn

from edge.nets.network import Network
from edge.nets.quantization import WeightStorage, ops
from edge.targets.backend import ExportConfig
from edge.targets.int8_graph import (
    BYTES,
    DEQUANTIZE,
    MOVES,
    QUANTIZE,
    Builder,
    aten,
    carry_int8,
    row_sums,
    trace,
)
from edge.targets.lower import Pictures
from edge.targets.onnx.hexagon.qdq import quantize_each_op
from edge.targets.onnx.hexagon.workarounds import avoid_faults, unshare_weights
from edge.targets.packing import MLAS, pack_convolutions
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
    example = torch.zeros(1, height, width, 3, dtype=torch.uint8)
    export_tensors(
        module, (example,), config, path, input_names=["picture"], output_names=["restored"]
    )


def export_tensors(
    module: nn.Module, examples: tuple[Tensor, ...], config: ExportConfig, path: Path, **names: Any
) -> None:
    graph = trace(module, examples)
    if config.on_npu:
        graph = quantize_each_op(avoid_faults(_make_unsigned(graph)))
    else:
        graph = carry_int8(_rectify_integers(_make_unsigned(_suit_cpu_kernels(graph))), bare=MOVES)
    program = torch.onnx.export(
        graph,
        examples,
        opset_version=21,
        custom_translation_table={ops.dequantize_per_channel.default: _dequantize_weight},
        **names,
    )
    assert program is not None
    if config.on_npu:
        unshare_weights(program.model.graph)
    # Metadata holds stack traces, with the paths of this machine.
    ClearMetadataAndDocStringPass()(program.model)
    onnx_ir.save(program.model, path)


def _suit_cpu_kernels(module: fx.GraphModule) -> fx.GraphModule:
    """None of these is for an NPU, whose provider lays out tensors and shuffles pixels itself."""
    _sum_by_product(module)
    _flatten_heads(module)
    return pack_convolutions(shuffle_by_rows(module, "slices"), MLAS)


def _sum_by_product(module: fx.GraphModule) -> None:
    """A row of ones times a matrix is faster than ReduceSum."""
    for node in row_sums(module.graph):
        build, (rows, columns) = Builder(node), node.args[0].meta["val"].shape
        sums = build(aten.mm.default, build(aten.ones.default, [1, rows]), node.args[0])
        node.target, node.args = aten.reshape.default, (sums, [columns])


def _flatten_heads(module: fx.GraphModule) -> None:
    """In 2D, a lone float convolution is reordered into blocks and back, which doubles its time."""
    for conv in module.graph.find_nodes(op="call_function", target=aten.conv2d.default):
        x, weight, *bias = conv.args
        is_lone = x.target is DEQUANTIZE and weight.op == "get_attr" and len(bias) < 2
        is_flattened = all(user.target is aten.reshape.default for user in conv.users)
        if is_lone and is_flattened and weight.meta["val"].shape[2:] == (1, 1):
            flat = (
                Builder(conv).reshape(each, *each.meta["val"].shape[:2], -1) for each in (x, weight)
            )
            conv.target, conv.args = aten.conv1d.default, (*flat, *bias)


def _make_unsigned(module: fx.GraphModule) -> fx.GraphModule:
    """The same values in uint8, for which ONNX Runtime has fast kernels on both x86 and Arm."""
    for node in module.graph.nodes:
        if node.target in (QUANTIZE, DEQUANTIZE) and node.args[-1] == torch.int8:
            source, scale, zero = node.args[:3]
            node.args = (source, scale, zero + 128, 0, 255, torch.uint8)
    return module


def _rectify_integers(module: fx.GraphModule) -> fx.GraphModule:
    """ONNX Runtime leaves a convolution in float if its ReLU's range reaches below zero."""
    graph = module.graph
    for node in graph.find_nodes(op="call_function", target=QUANTIZE):
        relu, _, zero = node.args[:3]
        if relu.target is aten.relu.default and len(relu.users) == 1 and zero > 0:
            node.update_arg(0, relu.args[0])
            with graph.inserting_before(node.next):
                clipped = graph.call_function(aten.clamp.default, (node, zero, 255))
            node.replace_all_uses_with(clipped, lambda user: user.target is DEQUANTIZE)
    return module


def _dequantize_weight(
    weight: Any, scales: Any, zeros: Any, axis: int, low: int, high: int, dtype: int
) -> Any:
    return op.DequantizeLinear(weight, scales, op.CastLike(zeros, weight), axis=axis)
