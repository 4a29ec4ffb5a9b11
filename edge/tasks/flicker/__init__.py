"""The broad bands of a flickering light. Its model is the overview pass."""

from typing import TYPE_CHECKING

from edge.core.rules import Rules
from edge.core.signature import OVERVIEW
from edge.tasks.task import Task

if TYPE_CHECKING:
    from edge.tasks.synthesis.base import Synthesis

RULES = Rules(least_gain=6.5, least_regularity=0.75)


def _synthesis() -> Synthesis:
    from edge.tasks.flicker.synthesis import FlickerSynthesis

    return FlickerSynthesis()


TASK = Task(
    "flicker",
    "removes the bands of a flickering light",
    _synthesis,
    OVERVIEW,
    model_pattern="overview",
    teacher_recipe="overview",
    rules=RULES,
)
