"""Recovery after pruning."""

from pathlib import Path

import torch
from torch import Tensor

from edge.data.examples import Examples
from edge.nets.checkpoints import Checkpoint
from edge.recipe import Distillation
from edge.training.loop import fit, training_device
from edge.training.losses import log_mse
from edge.training.whitening import whitened


def distil(
    pruned: Checkpoint,
    teacher: Checkpoint,
    settings: Distillation,
    examples: Examples,
    state_file: Path,
) -> Checkpoint:
    """The teacher's pictures guide the first steps, with a weight that falls from 1 to 0."""
    student = pruned.network()
    guide = teacher.network().to(training_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]

    def objective(output: Tensor, signal: Tensor, target: Tensor, done: float) -> Tensor:
        if done >= settings.teacher_share:
            return log_mse(output, target)
        with torch.no_grad():
            taught = guide(signal)
        return log_mse(output, taught).lerp(log_mse(output, target), done / settings.teacher_share)

    with whitened(student.stem, examples, fresh=False):
        fit(student, examples, settings, state_file, label="Distilling", objective=objective)
    return Checkpoint.of(student)
