"""Any picture-to-picture ONNX model as a teacher."""

import os
from pathlib import Path

import numpy as np

from edge.errors import UsageError
from edge.targets import TARGETS
from edge.teachers.pictures import Floats, ForeignModel

TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}


def load_onnx(path: Path) -> ForeignModel:
    TARGETS["onnx"].require()
    try:
        session = TARGETS["onnx"].part("run").open_session(path, os.cpu_count())
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise UsageError(f"{path} is cut short, or ONNX Runtime cannot load it: {error}") from None
    end, *others = session.get_inputs()
    if others or len(end.shape) != 4 or end.type not in TYPES:
        raise UsageError(
            f"{path} takes {len(others) + 1} inputs, the first a {end.type} of shape {end.shape}. "
            "A teacher takes one picture: [1, C, H, W] or [1, H, W, C], in float or uint8."
        )
    sizes = [size if isinstance(size, int) else None for size in end.shape]
    order = (0, 2, 3, 1) if sizes[3] in (1, 3) else (0, 1, 2, 3)
    batch, colours, height, width = (sizes[order.index(axis)] for axis in range(4))
    white = 255 if end.type == "tensor(uint8)" else 1

    def run(planes: Floats) -> Floats:
        given = np.repeat(planes, batch or 1, 0).transpose(order) * white
        given = (np.rint(given) if white > 1 else given).astype(TYPES[end.type])
        try:
            result = session.run(None, {end.name: given})[0]
        except Exception as error:
            raise UsageError(f"{path} fails on a picture of shape {given.shape}: {error}") from None
        result = result.astype(np.float32) / (255 if result.dtype == np.uint8 else 1)
        return result[:1].transpose(np.argsort(order)) if result.ndim == 4 else result

    return ForeignModel(path, run, colours or 3, height, width)
