import copy
import os
from pathlib import Path
from unittest import mock

import litert_torch
import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from litert_torch.backend.experimental import torch_tfl  # noqa: F401  (registers tfl.gather)
from litert_torch.quantize.pt2e_quantizer import PT2EQuantizer, get_symmetric_quantization_config
from litert_torch.quantize.quant_config import QuantConfig
from torch import Tensor, fx, nn

from edge.nets.network import Network, to_levels, to_signal
from edge.nets.quantization import WeightStorage
from edge.targets.backend import ExportConfig
from edge.targets.int8_graph import (
    MOVES,
    QUANTIZE,
    Builder,
    aten,
    carry_int8,
    split_dequantizes,
    trace,
)
from edge.targets.lower import Pictures
from edge.targets.packing import HAS_STRIPS, XNNPACK, pack_convolutions
from edge.targets.shuffles import shuffle_by_rows


def weight_storage(config: ExportConfig) -> WeightStorage:
    # The GPU accelerator cannot dequantize weights by channel.
    return "rounded" if config.activations == "int8" else "float"


def export_pictures(
    net: Network, height: int, width: int, config: ExportConfig, path: Path
) -> None:
    if config.picture == "float32":
        module = Pictures(
            net,
            lambda picture: to_signal(picture * 255),
            lambda signal: to_levels(signal).clamp(0, 255) * (1 / 255),  # the GPU lacks 0..1
            channels_last=True,
        )
    else:
        module = Pictures(net, nn.Identity(), nn.Identity(), channels_last=True)
    export_tensors(module, (torch.zeros(1, height, width, 3),), config, path)
    model = flatbuffer_utils.read_model(path)
    if config.picture == "uint8":
        _make_io_uint8(model)
    else:
        _halve_kernels(model)
    _rename_tensors(model)
    flatbuffer_utils.write_model(model, path)


def export_tensors(
    module: nn.Module, examples: tuple[Tensor, ...], config: ExportConfig, path: Path
) -> None:
    graph = shuffle_by_rows(trace(module, examples), "slices" if config.on_gpu else "transpose")
    graph = pack_convolutions(graph, XNNPACK)
    # Transposes cancel only where nothing is put between them.
    graph = carry_int8(graph, wrapped=MOVES - {aten.permute.default})
    for node in graph.graph.find_nodes(op="call_function", target=aten.embedding.default):
        # An EMBEDDING_LOOKUP would give floats, and older runtimes ignore its zero point.
        node.target, node.args = torch.ops.tfl.gather.default, (*node.args[:2], 0)
    _keep_exact(graph.graph)
    # The layout pass forgets a dequantize's shape once it has transposed it for one user.
    split_dequantizes(graph)
    # Without a quantizer named, the converter silently keeps a float model.
    quantizer = PT2EQuantizer().set_global(get_symmetric_quantization_config(is_per_channel=True))
    # Between strips, the default would turn each residual add channels first and back.
    layout = {"LAYOUT_OPTIMIZE_PARTITIONER": "GREEDY"} if HAS_STRIPS in graph.meta else {}
    with mock.patch.dict(os.environ, layout):
        converted = litert_torch.convert(graph, examples, quant_config=QuantConfig(quantizer))
    converted.export(str(path))


def _keep_exact(graph: fx.Graph) -> None:
    """XNNPACK's int8 leaky ReLU has 8-bit multipliers, and is often a step off.

    Any op after it keeps it in float, and XNNPACK makes one exact table of both.
    """
    for node in graph.find_nodes(op="call_function", target=aten.leaky_relu.default):
        for user in [each for each in node.users if each.target is QUANTIZE]:
            user.update_arg(0, Builder(user)(aten.add.Tensor, node, 1e-7))


def _make_io_uint8(model: schema.ModelT) -> None:
    """The converter gives an int8 input and output, and a camera has unsigned bytes.

    XNNPACK refuses one QUANTIZE between the two, and the built-in kernel is 15 times slower. It
    takes the way through float, and fuses its two ops.
    """
    graph, signature = model.subgraphs[0], model.signatureDefs[0]
    dequantize = _add_code(model, schema.BuiltinOperator.DEQUANTIZE, 2)
    quantize = _add_code(model, schema.BuiltinOperator.QUANTIZE, 1)

    def add_tensor(like: int, kind: int) -> int:
        tensor = copy.deepcopy(graph.tensors[like])
        tensor.type, tensor.quantization.zeroPoint = kind, [128]
        if kind == schema.TensorType.FLOAT32:
            tensor.quantization = None
        graph.tensors.append(tensor)
        return len(graph.tensors) - 1

    def conversion(source: int, result: int) -> list[schema.OperatorT]:
        floats = add_tensor(source, schema.TensorType.FLOAT32)
        return [
            schema.OperatorT(dequantize, [source], [floats]),
            schema.OperatorT(quantize, [floats], [result]),
        ]

    first, last = graph.inputs[0], graph.outputs[0]
    picture, restored = (add_tensor(end, schema.TensorType.UINT8) for end in (first, last))
    graph.operators = [*conversion(picture, first), *graph.operators, *conversion(last, restored)]
    graph.inputs, graph.outputs = [picture], [restored]
    signature.inputs[0].tensorIndex, signature.outputs[0].tensorIndex = picture, restored


def _halve_kernels(model: schema.ModelT) -> None:
    """Store convolution kernels in fp16, which is what the GPU makes of them anyway."""
    graph = model.subgraphs[0]
    convolutions = [
        op
        for op in graph.operators
        if "CONV" in flatbuffer_utils.opcode_to_name(model, op.opcodeIndex)
    ]
    code = _add_code(model, schema.BuiltinOperator.DEQUANTIZE, 3)
    for index in {op.inputs[1] for op in convolutions}:
        kernel = graph.tensors[index]
        half = copy.copy(kernel)
        values = np.frombuffer(model.buffers[kernel.buffer].data, np.float32).astype(np.float16)
        half.type, half.buffer, kernel.buffer = schema.TensorType.FLOAT16, len(model.buffers), 0
        model.buffers.append(schema.BufferT(values.view(np.uint8)))
        graph.operators.insert(0, schema.OperatorT(code, [len(graph.tensors)], [index]))
        graph.tensors.append(half)
    used = {each.buffer for each in (*graph.tensors, *model.metadata)}
    model.buffers = [
        held if at in used else schema.BufferT() for at, held in enumerate(model.buffers)
    ]


def _add_code(model: schema.ModelT, operator: int, version: int) -> int:
    model.operatorCodes.append(
        schema.OperatorCodeT(operator, version=version, builtinCode=operator)
    )
    return len(model.operatorCodes) - 1


def _rename_tensors(model: schema.ModelT) -> None:
    """The converter's names repeat the whole call stack, and can outweigh the weights."""
    graph, signature = model.subgraphs[0], model.signatureDefs[0]
    for index, tensor in enumerate(graph.tensors):
        tensor.name = f"t{index}"
    for end, name in ((signature.inputs[0], "picture"), (signature.outputs[0], "restored")):
        end.name = graph.tensors[end.tensorIndex].name = name
