import copy
from pathlib import Path

import litert_torch
import torch
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from litert_torch.backend.experimental import torch_tfl  # noqa: F401  (registers tfl.gather)
from litert_torch.quantize.pt2e_quantizer import PT2EQuantizer, get_symmetric_quantization_config
from litert_torch.quantize.quant_config import QuantConfig
from torch import Tensor, nn

from edge.nets.mobile import MobileNet, to_levels, to_signal
from edge.targets import Plan
from edge.targets.int8_graph import MOVES, aten, carry_int8, trace
from edge.targets.lower import Form, Pictures

FORM = Form("rounded", channels_last=True)


def export_pictures(net: MobileNet, height: int, width: int, plan: Plan, path: Path) -> None:
    if plan.picture == "float32":
        module = Pictures(
            net,
            lambda picture: to_signal(picture * 255),
            lambda signal: (to_levels(signal) * (1 / 255)).clamp(0, 1),
            channels_last=True,
        )
    else:
        module = Pictures(net, nn.Identity(), nn.Identity(), channels_last=True)
    export_tensors(module, (torch.zeros(1, height, width, 3),), plan, path)
    model = flatbuffer_utils.read_model(path)
    if plan.picture == "uint8":
        _make_ends_uint8(model)
    _rename_tensors(model)
    flatbuffer_utils.write_model(model, path)


def export_tensors(module: nn.Module, examples: tuple[Tensor, ...], plan: Plan, path: Path) -> None:
    # Transposes cancel only where nothing is put between them.
    graph = carry_int8(trace(module, examples), wrapped=MOVES - {aten.permute.default})
    for node in graph.graph.find_nodes(op="call_function", target=aten.embedding.default):
        # An EMBEDDING_LOOKUP would give floats, and older runtimes ignore its zero point.
        node.target, node.args = torch.ops.tfl.gather.default, (*node.args[:2], 0)
    graph.recompile()
    # Without a quantizer named, the converter silently keeps a float model.
    quantizer = PT2EQuantizer().set_global(get_symmetric_quantization_config(is_per_channel=True))
    converted = litert_torch.convert(graph, examples, quant_config=QuantConfig(quantizer))
    converted.export(str(path))


def _make_ends_uint8(model: schema.ModelT) -> None:
    """The converter gives int8 ends. A QUANTIZE at each shifts them to a camera's bytes."""
    graph, signature = model.subgraphs[0], model.signatureDefs[0]
    quantize = schema.BuiltinOperator.QUANTIZE
    model.operatorCodes.append(schema.OperatorCodeT(quantize, builtinCode=quantize))
    code, picture = len(model.operatorCodes) - 1, len(graph.tensors)
    restored = picture + 1
    for signed in (graph.inputs[0], graph.outputs[0]):
        unsigned = copy.deepcopy(graph.tensors[signed])
        unsigned.type = schema.TensorType.UINT8
        unsigned.quantization.zeroPoint = [128]
        graph.tensors.append(unsigned)
    graph.operators.insert(0, schema.OperatorT(code, [picture], graph.inputs))
    graph.operators.append(schema.OperatorT(code, graph.outputs, [restored]))
    graph.inputs, graph.outputs = [picture], [restored]
    signature.inputs[0].tensorIndex, signature.outputs[0].tensorIndex = picture, restored


def _rename_tensors(model: schema.ModelT) -> None:
    """The converter's names repeat the whole call stack, and can outweigh the weights."""
    graph, signature = model.subgraphs[0], model.signatureDefs[0]
    for index, tensor in enumerate(graph.tensors):
        tensor.name = f"t{index}"
    for end, name in ((signature.inputs[0], "picture"), (signature.outputs[0], "restored")):
        end.name = graph.tensors[end.tensorIndex].name = name
