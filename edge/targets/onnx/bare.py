"""Anyone's .onnx file."""

from pathlib import Path

import onnxruntime

from edge.targets.backend import Session
from edge.targets.bare import Interface
from edge.targets.inspection import Arrays
from edge.targets.onnx.run import open_session

TYPES = {"float": "float32", "double": "float64"}  # the rest have numpy's names


def interfaces(path: Path) -> list[Interface]:
    def described(end: onnxruntime.NodeArg) -> Interface:
        kind = end.type.removeprefix("tensor(").removesuffix(")")
        shape = tuple(side if isinstance(side, int) and side > 0 else None for side in end.shape)
        return Interface(shape=shape, dtype=TYPES.get(kind, kind))

    return list(map(described, open_session(path, 1).get_inputs()))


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
