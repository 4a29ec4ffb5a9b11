"""A camera's noise, from base ISO to a dark night. No noise level is given."""

from typing import TYPE_CHECKING

from edge.tasks.task import Task

if TYPE_CHECKING:
    from edge.tasks.synthesis.base import Synthesis


def _synthesis() -> Synthesis:
    from edge.tasks.denoise.synthesis import NoiseSynthesis

    return NoiseSynthesis()


TASK = Task.in_own_folder("denoise", "removes a camera's noise", _synthesis)
