"""Enlargement: by two for real photos, and by three for bicubic reductions."""

from functools import partial
from typing import TYPE_CHECKING

from edge.core.signature import Signature
from edge.tasks.task import Task

if TYPE_CHECKING:
    from edge.tasks.synthesis.base import Synthesis


def _synthesis(scale: int, real_share: float) -> Synthesis:
    from edge.tasks.zoom.synthesis import ZoomSynthesis

    return ZoomSynthesis(scale, real_share)


TWICE = Task.in_own_folder(
    "zoom2",
    "enlarges a real photo twice",
    partial(_synthesis, 2, 0.5),
    Signature(scale=2),
)
THRICE = Task.in_own_folder(
    "zoom3",
    "enlarges a clean picture three times",
    partial(_synthesis, 3, 0),
    Signature(scale=3),
)
