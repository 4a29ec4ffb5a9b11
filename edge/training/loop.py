"""The training loop that every stage shares."""

import math
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor, nn

from edge.console import progress, say
from edge.data.examples import Examples
from edge.errors import CheckFailed
from edge.files import replacing
from edge.nets.mobile import to_signal
from edge.recipe import Schedule
from edge.training.losses import log_mse
from edge.training.optimizers import optimizers_for

SAVE_EVERY_SECONDS = 30
WARM_UP_STEPS = 100
STEPS_PER_DRAW = 4  # synthesis costs less per picture in larger batches

# The loss from the output, the input, the target and the share of the steps done.
Objective = Callable[[Tensor, Tensor, Tensor, float], Tensor]


def match_target(output: Tensor, signal: Tensor, target: Tensor, done: float) -> Tensor:
    return log_mse(output, target)


def training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fit(
    net: nn.Module,
    examples: Examples,
    schedule: Schedule,
    state_file: Path,
    *,
    label: str,
    objective: Objective = match_target,
    mixed_precision: bool = True,
    curriculum: bool = False,
) -> None:
    """Train `net` in place. A run that finds its `state_file` goes on to the same result."""
    device = training_device()
    dtype = _fast_dtype(device)
    net.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    parameters = list(net.parameters())
    optimizers = optimizers_for(net, schedule, dtype)
    peak_rates = [group["lr"] for group in _groups(optimizers)]
    first = _resume(state_file, net, optimizers)
    batches = _batches(examples, schedule, first, device, curriculum=curriculum)
    saved = time.monotonic()
    losses: deque[float] = deque(maxlen=500)
    steps = range(first, schedule.steps)
    for step in progress(steps, label, lambda: f" (loss {fmean(losses):.3f})"):
        done = step / schedule.steps
        signal, target = next(batches)
        with torch.autocast(
            device.type, torch.bfloat16, mixed_precision and dtype != torch.float32
        ):
            loss = objective(net(signal), signal, target, done)
        loss.backward()
        losses.append(loss.item())
        if not nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True).isfinite():
            raise CheckFailed(
                f"{label} reached NaN at step {step}. Lower learning_rate in the recipe."
            )
        share = min((step + 1) / WARM_UP_STEPS, 1) * (1 + math.cos(math.pi * done)) / 2
        for group, peak in zip(_groups(optimizers), peak_rates, strict=True):
            group["lr"] = peak * share
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        if time.monotonic() - saved > SAVE_EVERY_SECONDS:
            _save(state_file, net, optimizers, step + 1)
            saved = time.monotonic()
    net.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]


def _groups(optimizers: list[torch.optim.Optimizer]) -> list[dict[str, Any]]:
    return [group for optimizer in optimizers for group in optimizer.param_groups]


def _fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is far slower than fp32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


def _batches(
    examples: Examples, schedule: Schedule, first: int, device: torch.device, *, curriculum: bool
) -> Iterator[tuple[Tensor, Tensor]]:
    for start in range(first - first % STEPS_PER_DRAW, schedule.steps, STEPS_PER_DRAW):
        done = start / schedule.steps
        drawn = examples.batch(
            schedule.batch * STEPS_PER_DRAW,
            schedule.patches[int(done * len(schedule.patches))],
            (schedule.seed << 32) + start,
            done if curriculum else 1,
        )
        signals, targets = (
            to_signal(levels.to(device, memory_format=torch.channels_last)).split(schedule.batch)
            for levels in drawn
        )
        yield from list(zip(signals, targets, strict=True))[max(first - start, 0) :]


def _save(path: Path, net: nn.Module, optimizers: list[torch.optim.Optimizer], step: int) -> None:
    states = [optimizer.state_dict() for optimizer in optimizers]
    with replacing(path) as partial, partial.open("wb") as file:
        torch.save({"step": step, "net": net.state_dict(), "optimizers": states}, file)


def _resume(path: Path, net: nn.Module, optimizers: list[torch.optim.Optimizer]) -> int:
    if not path.exists():
        return 0
    try:
        state = torch.load(path, "cpu", weights_only=True)
    except (RuntimeError, EOFError, OSError, pickle.UnpicklingError):
        say(f"{path} is damaged, so this stage starts again.")
        return 0
    net.load_state_dict(state["net"])
    for optimizer, saved in zip(optimizers, state["optimizers"], strict=True):
        optimizer.load_state_dict(saved)
    say(f"Resuming from step {state['step']}.")
    return int(state["step"])
