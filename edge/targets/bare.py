"""A file with no manifest, as a team ships it. Each runtime that reads one has a `bare` module."""

from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from edge.core.settings import Settings
from edge.targets import TARGETS
from edge.targets.backend import Session

SUFFIXES = {".tflite": "tflite", ".onnx": "onnx", ".pte": "executorch"}
ScaleAndZero = tuple[float, int]


class Interface(Settings):
    """What a file declares of its one input, and of its outputs."""

    shape: tuple[int | None, ...]  # None where it is free
    dtype: str  # numpy's name
    largest: tuple[int, ...] | None = None  # where free sizes have a bound
    is_strided: bool = False  # its shape is channels first, and its memory channels last
    input_qparams: ScaleAndZero | None = None
    output_qparams: tuple[ScaleAndZero | None, ...] = ()

    def sample(self) -> NDArray[Any]:
        """For timing, once the shape is fixed."""
        values = np.random.default_rng(0).random([side or 1 for side in self.shape])
        return (values if "float" in self.dtype else values * 127).astype(self.dtype)


class Reader(Protocol):
    def interfaces(self, path: Path) -> list[Interface]:
        """One for each input."""

    def load(self, path: Path, interface: Interface, threads: int) -> Session:
        """It takes and returns the file's own types, at any size that the file allows."""

    def with_shape(self, path: Path, shape: tuple[int, ...], copy: Path) -> Path:
        """The file to time. Benchmark programs would take a free size as 1."""


def reader(target: str) -> Reader:
    TARGETS[target].require_runtime()
    return import_module(f"edge.targets.{target}.bare")
