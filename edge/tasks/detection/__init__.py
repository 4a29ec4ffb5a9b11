"""Whether a picture has rain, moiré or banding at all. It serves the patterns task."""

from typing import TYPE_CHECKING

from edge.core.signature import DETECTOR
from edge.tasks.task import Task

if TYPE_CHECKING:
    from edge.tasks.synthesis.base import Synthesis


def _synthesis() -> Synthesis:
    from edge.tasks.detection.synthesis import DetectionSynthesis

    return DetectionSynthesis()


TASK = Task(
    "detection",
    "finds rain, moiré and banding",
    _synthesis,
    DETECTOR,
    model_pattern="detector",
    teacher_recipe="detector",
)
