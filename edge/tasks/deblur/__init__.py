"""Motion and defocus blur."""

from typing import TYPE_CHECKING

from edge.tasks.task import Task

if TYPE_CHECKING:
    from edge.tasks.synthesis.base import Synthesis


def _synthesis() -> Synthesis:
    from edge.tasks.deblur.synthesis import BlurSynthesis

    return BlurSynthesis()


TASK = Task.in_own_folder(
    "deblur",
    "learns to undo motion and defocus blur from your photos",
    _synthesis,
    ships_models=False,
)
