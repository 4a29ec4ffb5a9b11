import tempfile
from pathlib import Path

import onnx
import onnxruntime

from edge.targets.inspection import TRACED_RUNS, Arrays, Inspection, Op, OpRole, OpTimes, Value
from edge.targets.onnx.trace import read_trace

ROLES: dict[str, OpRole] = {
    "Conv": "convolution",
    "FusedConv": "convolution",
    "QLinearConv": "convolution",
    "Tanh": "tanh",
    "Gather": "fetch",
    "GridSample": "fetch",
}


def inspect(path: Path) -> Inspection:
    stored = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath = str(Path(folder, "fused.onnx"))
        options.log_severity_level = 3
        onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        fused = onnx.load(options.optimized_model_filepath).graph
    return Inspection(_ops(stored), _ops(fused))


def time_ops(path: Path, threads: int, arrays: Arrays) -> OpTimes:
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.enable_profiling, options.profile_file_prefix = True, str(Path(folder, "trace"))
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        for _ in range(TRACED_RUNS):
            session.run(None, {session.get_inputs()[0].name: arrays[0]})
        return read_trace(Path(session.end_profiling()).read_bytes())


def _ops(graph: onnx.GraphProto) -> list[Op]:
    described = (*graph.input, *graph.value_info, *graph.output)
    types = {value.name: value.type.tensor_type.elem_type for value in described}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}

    def value(name: str) -> Value:
        return Value(name, onnx.helper.tensor_dtype_to_np_dtype(types[name]).name)

    for node in graph.node:  # fusion leaves some results without a stated type
        quantized = node.op_type.startswith("QLinear") or node.op_type == "QuantizeLinear"
        inherited = onnx.TensorProto.UINT8 if quantized else types[node.input[0]]
        if node.op_type == "DequantizeLinear":
            inherited = onnx.TensorProto.FLOAT
        types = dict.fromkeys(node.output, inherited) | types

    return [
        Op(
            node.name,
            node.op_type,
            ROLES.get(node.op_type, "other"),
            tuple(map(value, filter(None, node.input))),
            tuple(map(value, node.output)),
            "CPU",
        )
        for node in graph.node
    ]
