"""The training loop that every stage shares."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from edge.core.console import progress, say
from edge.core.errors import CheckFailed
from edge.core.files import shipped
from edge.core.history import Sensitivity
from edge.nets.model import Model
from edge.tasks.synthesis.base import Difficulty
from edge.training.batches import Retarget, batches
from edge.training.distributed import dist_context
from edge.training.examples import Examples
from edge.training.losses import Objective
from edge.training.optimizers import Optimizers, parameter_groups
from edge.training.replay import Replayed, Step
from edge.training.schedule import Schedule
from edge.training.state import State

SAVE_EVERY_SECONDS = 30
CHECK_EVERY_STEPS = 20  # reading a loss makes the host wait for the GPU
WARM_UP_STEPS = 100
WORTH_COMPILING_STEPS = 10_000
MOST_PIXELS_FOR_A_CPU = 4e9
CURVE_POINTS = 60

Curve = tuple[float, ...]  # the mean loss over each equal share of the steps


class Trained(NamedTuple):
    model: Model
    curve: Curve = ()
    sensitivities: tuple[Sensitivity, ...] = ()


def fit(
    net: nn.Module,
    examples: Examples,
    schedule: Schedule,
    state_file: Path,
    *,
    label: str,
    retarget: Retarget | None = None,
    mixed_precision: bool = True,
    curriculum: Sequence[Difficulty] = ("full",),  # each for an equal share of the steps
    traced_from: nn.Module | None = None,  # the network, where `net` is its traced graph
) -> Curve:
    """Train `net` in place. A run that finds its `state_file` goes on to the same result."""
    place = dist_context()
    net.to(place.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizers = Optimizers(net, parameter_groups(traced_from or net), schedule, place.fast_dtype)
    losses = torch.zeros(schedule.steps, device=place.device)
    state = State(state_file, net, optimizers, losses)
    first = state.resume()
    if place.device.type == "cpu" and schedule.pixels / place.processes > MOST_PIXELS_FOR_A_CPU:
        say(
            f"{label} takes hours on a CPU with this schedule. For a shorter one, "
            f"give --steps, or a --recipe from {shipped('recipes') / 'cpu'}."
        )
    objective = Objective(net, schedule, examples.chroma_weight)
    take_step = _step(objective, optimizers, schedule, mixed_precision)
    drawn = batches(examples, schedule, first, curriculum)
    saved, recent = time.monotonic(), 0.0
    steps = progress(range(first, schedule.steps), label, lambda: f" (loss {recent:.3f})")
    with objective.penalties.watching(net), torch.backends.cudnn.flags(True, benchmark=True):
        for step in steps:
            done = step / schedule.steps
            signal, target = next(drawn)
            optimizers.run_at(
                min((step + 1) / WARM_UP_STEPS, 1) * (1 + math.cos(math.pi * done)) / 2
            )
            losses[step] = take_step(signal, retarget(signal, target, done) if retarget else target)
            if (step + 1) % CHECK_EVERY_STEPS and step + 1 < schedule.steps:
                continue
            recent = float(losses[max(step - 500, 0) : step + 1].mean())
            if not math.isfinite(recent):
                raise CheckFailed(_diverged(label, losses, state_file))
            if time.monotonic() - saved > SAVE_EVERY_SECONDS:
                state.save(step + 1)
                saved = time.monotonic()
    net.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    shares = losses.cpu().tensor_split(min(CURVE_POINTS, schedule.steps))
    return tuple(round(float(share.mean()), 4) for share in shares)


def _step(
    objective: Objective, optimizers: Optimizers, schedule: Schedule, mixed_precision: bool
) -> Step:
    place, parameters = dist_context(), list(objective.parameters())
    on_gpu, alone = place.device.type == "cuda", place.processes == 1
    loss_of: Callable[..., Tensor] = objective if alone else DistributedDataParallel(objective)
    if on_gpu and schedule.steps >= WORTH_COMPILING_STEPS:
        torch.compiler.reset()  # or earlier stages count toward the limit on recompiling
        loss_of = torch.compile(loss_of, dynamic=False)

    def step(signal: Tensor, target: Tensor) -> Tensor:
        """The loss, or NaN if the gradient has gone wrong."""
        with place.autocast(mixed_precision):
            loss = loss_of(signal, target)
        loss.backward()
        norm = nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        optimizers.step()
        return loss.detach().where(norm.isfinite(), math.nan)

    return Replayed(step) if on_gpu and alone else step


def _diverged(label: str, losses: Tensor, state_file: Path) -> str:
    step = int(losses.isfinite().int().argmin())
    kept = f" The last good state is kept in {state_file}." if state_file.exists() else ""
    return f"{label} reached NaN at step {step}. Lower learning_rate in the recipe.{kept}"
