"""What the user says of their model. Free of torch, so that a mistake shows at once."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from edge.core.errors import UsageError

if TYPE_CHECKING:
    from torch import nn


class Range(NamedTuple):
    black: float
    white: float


UNIT, SIGNED, BYTES = Range(0, 1), Range(-1, 1), Range(0, 255)
RANGES = {f"{each.black}..{each.white}": each for each in (UNIT, SIGNED, BYTES)}


class Stated(NamedTuple):
    range: Range | None = None  # found by running the model, unless it is given
    bgr: bool = False


@dataclass(frozen=True)
class ModelSource:
    model: str | os.PathLike[str] | nn.Module  # a file, `my_net.py:Class`, or a live module
    weights: Path | None = None
    stated: Stated = field(default_factory=Stated)

    @property
    def text(self) -> str | None:
        return os.fspath(self.model) if isinstance(self.model, str | os.PathLike) else None

    def __str__(self) -> str:
        return type(self.model).__name__ if self.text is None else self.text

    @property
    def name(self) -> str:
        """What reports call it."""
        code = re.search(r"\.py:\s*(\w+)", str(self))
        return code[1] if code else Path(str(self)).stem


def range_named(text: str | None) -> Range | None:
    if text is not None and text not in RANGES:
        raise UsageError(f"--range {text} is unknown. Use {', '.join(RANGES)}.")
    return RANGES.get(text or "")
