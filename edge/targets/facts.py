"""What every runtime's `run` and `inspect` give back."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

TRACED_RUNS = 5
Arrays = Sequence[NDArray[Any]]
OpTimes = list[tuple[str, str, float]]  # each op's kind, unit and milliseconds
Role = Literal["convolution", "tanh", "fetch", "other"]  # fetch: a gather or a resample


@dataclass(frozen=True)
class Session:
    run: Callable[[Arrays], Arrays]
    source: str  # how its figures were obtained, in the manifest's words


class Value(NamedTuple):
    name: Hashable
    dtype: str  # numpy's name


@dataclass(frozen=True)
class Op:
    name: str
    kind: str  # the format's own word
    role: Role
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    unit: str  # where it runs

    @property
    def precision(self) -> str:
        return self.outputs[0].dtype.replace("uint8", "int8")


@dataclass(frozen=True)
class Inspection:
    stored: list[Op]  # the saved graph, inputs before their users
    placed: list[Op]  # as the runtime will run it
    partitions: int | None = None
