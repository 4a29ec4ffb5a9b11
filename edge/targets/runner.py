"""A runtime's own benchmark program, as it is run on an Android phone."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from edge.targets.measuring import Bench

NUMBER = r"(\d+(?:\.\d+)?(?:e[-+]?\d+)?)"


class Folder(Protocol):
    def run(self, flags: Sequence[str], seconds: float) -> str: ...
    def write(self, name: str, content: bytes) -> None: ...
    def take(self, start: str) -> bytes: ...


class Program(NamedTuple):
    file: Path
    runner: type[Runner]
    version: str
    libraries: list[Path]  # that it loads from beside itself


class Runner(Bench):
    NAME: ClassVar[str]
    MARKS: ClassVar[tuple[bytes, ...]]  # text that only this program holds
    HOW_TO_GET: ClassVar[str]
    ALWAYS_TRACES: ClassVar[bool] = False  # so it is asked for ops, and another for the time

    def __init__(
        self, folder: Folder, program: Program, model: Path, accelerator: str, threads: int
    ) -> None:
        self.folder, self.program, self.model = folder, program, model
        self.accelerator, self.threads = accelerator, threads
        self.tools = {self.NAME: program.version}

    @classmethod
    def fetch(cls, abi: str | None, accelerator: str) -> tuple[Path, str] | None:
        """Its makers' own build and its version, where they publish one."""
        return None

    @classmethod
    def libraries_for(cls, program: Program, accelerator: str) -> list[Path]:
        """Further ones that it loads to reach the accelerator. `UsageError` if any is absent."""
        return []

    def values(self, name: str, kind: np.dtype[Any]) -> NDArray[Any]:
        """Those in a file that it wrote."""
        content = self.folder.take(name)
        return np.frombuffer(content, kind, len(content) // kind.itemsize)


def figure(pattern: str, log: str, times: float = 1) -> float | None:
    """The number at `#` in the pattern."""
    found = re.search(pattern.replace("#", NUMBER), log)
    return float(found[1]) * times if found else None
