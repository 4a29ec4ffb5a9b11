"""Anyone's .tflite file. Older converters wrote no signature, so tensors go by index."""

from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from edge.targets.backend import Session
from edge.targets.bare import Interface, ScaleAndZero
from edge.targets.inspection import Arrays


def interfaces(path: Path) -> list[Interface]:
    interpreter = Interpreter(model_content=path.read_bytes())
    return [
        Interface(
            shape=tuple(int(side) if side >= 0 else None for side in end["shape_signature"]),
            dtype=np.dtype(end["dtype"]).name,
            input_qparams=_qparams(end),
            output_qparams=tuple(map(_qparams, interpreter.get_output_details())),
        )
        for end in interpreter.get_input_details()
    ]


def _qparams(end: dict[str, Any]) -> ScaleAndZero | None:
    return end["quantization"] if end["quantization"][0] else None


def load(path: Path, interface: Interface, threads: int) -> Session:
    content, loaded = path.read_bytes(), dict[tuple[int, ...], Interpreter]()

    def at(shape: tuple[int, ...]) -> Interpreter:
        """A new one for each size, since a size that fails leaves it unusable."""
        if shape not in loaded:
            loaded.clear()
            loaded[shape] = _resized(Interpreter(model_content=content, num_threads=threads), shape)
        return loaded[shape]

    def run(arrays: Arrays) -> Arrays:
        return _invoked(at(arrays[0].shape), arrays)

    if all(interface.shape):
        at(tuple(filter(None, interface.shape)))
    return Session(run, "LiteRT on this host's CPU")


def _resized(interpreter: Interpreter, shape: tuple[int, ...]) -> Interpreter:
    interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], shape)
    interpreter.allocate_tensors()
    return interpreter


def _invoked(interpreter: Interpreter, arrays: Arrays) -> Arrays:
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], arrays[0])
    interpreter.invoke()
    return [interpreter.get_tensor(end["index"]) for end in interpreter.get_output_details()]


def with_shape(path: Path, shape: tuple[int, ...], copy: Path) -> Path:
    """Every tensor gets the shape that it has in a run without the delegate."""
    from ai_edge_litert.tools import flatbuffer_utils

    (interface,) = interfaces(path)
    if all(interface.shape):
        return path
    content, plain = path.read_bytes(), OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=plain)
    _invoked(_resized(interpreter, shape), [np.zeros(shape, interface.dtype)])
    shapes = {each["index"]: each["shape"].tolist() for each in interpreter.get_tensor_details()}
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(content))
    for index, tensor in enumerate(model.subgraphs[0].tensors):
        tensor.shape, tensor.shapeSignature = shapes.get(index, tensor.shape), None
    flatbuffer_utils.write_model(model, copy)
    return copy
