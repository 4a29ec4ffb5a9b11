"""Rain, banding and moiré."""

from typing import TYPE_CHECKING

from edge.core.rules import Rules, Trigger
from edge.tasks import detection, flicker
from edge.tasks.task import Task

if TYPE_CHECKING:
    from edge.tasks.synthesis.base import Synthesis

RULES = Rules(
    least_gain=flicker.RULES.least_gain,
    least_regularity=flicker.RULES.least_regularity,
    # Of 64 cells. Banding crosses the whole frame, rain most of it, and a screen may fill a part.
    triggers=(
        Trigger(defect="rain", cells=48, level=130),
        Trigger(defect="moire", cells=8, level=210, colour_level=155),
        Trigger(defect="banding", cells=64, level=136),
    ),
    coarse_sides=(640, 960),
)


def _synthesis() -> Synthesis:
    from edge.tasks.patterns.synthesis import PatternSynthesis

    return PatternSynthesis()


TASK = Task(
    "patterns",
    "removes rain, flicker, banding and moiré",
    _synthesis,
    helpers=(flicker.TASK, detection.TASK),
    rules=RULES,
)
