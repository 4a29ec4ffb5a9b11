"""Anyone's .onnx file."""

import math
from pathlib import Path

import onnxruntime

from edge.targets.backend import Session
from edge.targets.bare import Interface, ScaleAndZero
from edge.targets.inspection import Arrays
from edge.targets.onnx.run import open_session

TYPES = {"float": "float32", "double": "float64"}  # the rest have numpy's names


def interfaces(path: Path) -> list[Interface]:
    def described(end: onnxruntime.NodeArg) -> Interface:
        kind = end.type.removeprefix("tensor(").removesuffix(")")
        shape = tuple(side if isinstance(side, int) and side > 0 else None for side in end.shape)
        return Interface(
            shape=shape,
            dtype=TYPES.get(kind, kind),
            input_qparams=qparams.get(end.name),
            output_qparams=tuple(qparams.get(each.name) for each in session.get_outputs()),
        )

    session, qparams = open_session(path, 1), _qparams(path)
    return list(map(described, session.get_inputs()))


def _qparams(path: Path) -> dict[str, ScaleAndZero]:
    """Of each integer tensor that is dequantized, or was quantized, with one stored scale."""
    import onnx

    graph, found = onnx.load(path).graph, {}
    single = (each for each in graph.initializer if math.prod(each.dims) == 1)
    values = {each.name: onnx.numpy_helper.to_array(each).item() for each in single}
    for node in graph.node:
        if node.op_type in ("QuantizeLinear", "DequantizeLinear") and node.input[1] in values:
            integers = node.output[0] if node.op_type == "QuantizeLinear" else node.input[0]
            zero_point = values.get(node.input[2], 0) if len(node.input) > 2 else 0
            found[integers] = values[node.input[1]], int(zero_point)
    return found


def load(path: Path, interface: Interface, threads: int) -> Session:
    session, quiet = open_session(path, threads), onnxruntime.RunOptions()
    name, quiet.log_severity_level = session.get_inputs()[0].name, 4  # probing makes runs fail

    def run(arrays: Arrays) -> Arrays:
        return list(session.run(None, {name: arrays[0]}, quiet))

    return Session(run, "ONNX Runtime on this host's CPU")


def with_shape(path: Path, shape: tuple[int, ...], copy: Path) -> Path:
    """Always a copy, which also takes in the weights that lie beside the file."""
    import onnx

    model = onnx.load(path)
    weights = {tensor.name for tensor in model.graph.initializer}  # old files list them as inputs
    (end,) = (each for each in model.graph.input if each.name not in weights)
    for axis, side in zip(end.type.tensor_type.shape.dim, shape, strict=True):
        axis.dim_value = side
    onnx.save(model, copy)
    return copy
