"""Recovery after pruning."""

from pathlib import Path

import torch
from torch import Tensor

from edge.data.examples import Examples
from edge.nets.checkpoints import Checkpoint
from edge.recipe import Distillation
from edge.training.loop import Trained, fit
from edge.training.machines import here
from edge.training.whitening import whitened


def distil(
    pruned: Checkpoint,
    teacher: Checkpoint,
    settings: Distillation,
    examples: Examples,
    state_file: Path,
) -> Trained:
    """The targets begin as the teacher's pictures, and fade into the true ones."""
    student, place = pruned.network(), here()
    guide = teacher.network().to(place.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.no_grad()
    def retarget(signal: Tensor, target: Tensor, done: float) -> Tensor:
        if done >= settings.teacher_share:
            return target
        with place.autocast():
            return guide(signal).lerp(target, done / settings.teacher_share)

    with whitened(student.stem, examples, fresh=False):
        curve = fit(student, examples, settings, state_file, label="Distilling", retarget=retarget)
    return Trained(Checkpoint.of(student), curve)
