"""What is measured of one file, in the same terms for every runtime and device."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from edge.core.settings import Settings

Milliseconds = Annotated[float, Meta(gt=0)]


class Timing(Settings):
    load_ms: float | None = None
    first_ms: float | None = None
    median_ms: Milliseconds
    p95_ms: float | None = None
    runs: int
    traced: bool | None = None  # each op was timed too, which slows a run

    @classmethod
    def of(cls, samples: Sequence[float], load_ms: float | None, first_ms: float | None) -> Self:
        median, p95 = map(float, np.percentile(samples, (50, 95)))
        times = {"load_ms": load_ms, "first_ms": first_ms, "median_ms": median, "p95_ms": p95}
        return cls.parse(times | {"runs": len(samples)})  # the samples may be from a user's file


class OpTime(Settings):
    """All the ops of one kind on one unit, in one run."""

    op: str
    unit: str
    count: int
    ms: float | None = None


class Detail(Settings):
    peak_memory_mb: float | None = None
    ops: tuple[OpTime, ...] | None = None
    ops_estimated: bool = False  # shares of the whole time, by Core ML's plan
    units: dict[str, float] | None = None  # the share of the ops that each runs


def by_kind(ops: Iterable[tuple[str, str, float | None]]) -> tuple[OpTime, ...]:
    """From each op's kind, unit and time. The slowest come first."""
    times: dict[tuple[str, str], list[float | None]] = {}
    for op, unit, ms in ops:
        times.setdefault((op, unit), []).append(ms)
    kinds = (
        OpTime(
            op=op, unit=unit, count=len(each), ms=None if None in each else sum(filter(None, each))
        )
        for (op, unit), each in times.items()
    )
    return tuple(sorted(kinds, key=lambda kind: -(kind.ms or 0)))


def shares(units: Iterable[str]) -> dict[str, float] | None:
    counts = Counter(units)
    return {unit: count / counts.total() for unit, count in counts.most_common()} or None


class Bench:
    """One model, in place on one device."""

    tools: dict[str, str]
    cores: tuple[int, ...] | None = None  # that it is pinned to

    def time(self, seconds: float) -> Timing:
        raise NotImplementedError

    def detail(self) -> Detail:
        """From a run of its own, since watching slows a model down."""
        raise NotImplementedError

    def output(self, picture: NDArray[Any]) -> NDArray[Any] | None:
        """For [1, H, W, 3] of the model's type, in any shape. None where none is returned."""
        return None
