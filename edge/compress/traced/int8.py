"""From a traced network in float to one in int8: equalise, calibrate, train and round."""

import math
from copy import replace
from typing import NamedTuple

import torch
from torch import fx

from edge.compress.importance import Batches
from edge.compress.traced.equalise import equalise
from edge.compress.traced.fitting import fit_to, rounding_at, shown, with_pictures
from edge.compress.traced.pictures import Pictures
from edge.compress.traced.ranges import Calibration, calibrate_tied
from edge.compress.traced.rounding import round_weights
from edge.core.console import say
from edge.core.history import Sensitivity
from edge.core.quality import estimated_loss
from edge.core.settings import Settings
from edge.nets.layers import LEVEL
from edge.nets.model import Model
from edge.nets.quantization import QParamsByPoint
from edge.nets.traced.channels import PINNED, Channels
from edge.nets.traced.network import TracedNetwork
from edge.nets.traced.points import (
    Tied,
    coarse_gates,
    free_gates,
    place_points,
    refine_gates,
    shared_gates,
)
from edge.nets.traced.program import Program, multiplies, source_of

CALIBRATION_PIXELS, TRIAL_PIXELS = 48 * 64**2, 24 * 64**2
EQUALISING_STEPS = 150
RATES = 0.015, 0.004  # the first is too high for a deep network without skips
# Estimated losses before training. Below the first none is done, and below the second nothing is
# slowed down. Below the third, only a tensor with most of the noise is kept in float.
NEGLIGIBLE_DB, TOLERANCE_DB, LARGE_DB = 0.03, 0.1, 0.5
NEARLY_SHUT = 0.25  # a gate that stays below this uses few of its fixed steps
FLOAT_COST, LEAST_SHARE = 4, 0.1  # a float layer's added time; of the noise that it must remove


class Precisions(Settings):
    """By the names of nodes, so they fit a trace of any size."""

    fine: tuple[str, ...] = ()  # gates that get ranges of their own
    freed: tuple[str, ...] = ()  # gates that get gains of their own
    floats: tuple[str, ...] = ()

    def place(self, program: Program) -> list[Tied]:
        free_gates(program, self.freed)
        refine_gates(program, self.fine)
        return place_points(program, self.floats)


class Quantized(NamedTuple):
    model: Model
    precisions: Precisions
    curve: tuple[float, ...] = ()
    sensitivities: tuple[Sensitivity, ...] = ()


def own_batches(
    net: TracedNetwork, pictures: Pictures, pixels: int, steps: int, seed: int
) -> Batches:
    """Patches with the network's own pictures of them. A trial of a few steps gets few."""
    size = net.signature.size
    assert size
    count = min(max(pixels // math.prod(size), 4), 4 * steps)
    return with_pictures(net, pictures.patches(count, size, seed))


def quantize_traced(
    start: TracedNetwork,
    teacher: TracedNetwork,
    pictures: Pictures,
    steps: int,
    *,
    may_slow_down: bool = True,
    must_train: bool = True,
) -> Quantized:
    """`start` is `teacher` itself, or what pruning left of it."""
    say("Equalising and calibrating")
    batches = own_batches(start, pictures, CALIBRATION_PIXELS, steps, 1)
    precisions = Precisions(fine=_nearly_shut(start, batches))
    net, calibration = _calibrated(start, precisions, batches)
    if may_slow_down and (freed := _gates_to_free(start.program, calibration)):
        precisions = replace(precisions, freed=freed)
        net, calibration = _calibrated(start, precisions, batches)
    floats, sensitivities = _fragile(net.program, calibration) if may_slow_down else ((), ())
    if floats:
        precisions = replace(precisions, floats=floats)
        net, calibration = _calibrated(start, precisions, batches)

    qparams, curve = calibration.qparams, tuple[float, ...]()
    trial = own_batches(teacher, pictures, TRIAL_PIXELS, steps, 2)
    before = error_of(net, qparams, trial)
    for rate in RATES if must_train or estimated_loss(before) > NEGLIGIBLE_DB else ():
        trained = net.with_program(net.program.copy())
        losses = fit_to(teacher, trained, qparams, pictures, steps, rate, "Training for int8")
        after = error_of(trained, qparams, trial)
        say(f"Against the float network: {_db(before)} dB before training, and {_db(after)} after.")
        if after < before:
            net, curve = trained, losses
            break
    say("Rounding the weights")
    round_weights(net, qparams, with_pictures(net, [signal for signal, _ in batches]))
    return Quantized(Model.of(net, qparams), precisions, curve, sensitivities)


def _db(error: float) -> str:
    return f"{10 * math.log10(255**2 / max(error, 1e-5)):.1f}"


def roughly_quantized(net: TracedNetwork, batches: Batches) -> Quantized:
    """Good enough to time."""
    program, precisions = net.program.copy(), Precisions(fine=_nearly_shut(net, batches))
    tied, own = precisions.place(program), net.with_program(program).requires_grad_(False)
    return Quantized(Model.of(own, calibrate_tied(own, tied, batches).qparams), precisions)


def _calibrated(
    start: TracedNetwork, precisions: Precisions, batches: Batches
) -> tuple[TracedNetwork, Calibration]:
    program = start.program.copy()
    tied = precisions.place(program)
    net = start.with_program(program).requires_grad_(False)
    return net, equalise(net, tied, batches, min(3 * len(batches), EQUALISING_STEPS))


@torch.no_grad()
def _nearly_shut(net: TracedNetwork, batches: Batches) -> tuple[str, ...]:
    gates = coarse_gates(net.program)
    for signal, _ in batches[:16]:
        values = net.program.values(signal) if gates else {}
        gates = [gate for gate in gates if (values[gate].abs() > NEARLY_SHUT).float().mean() < 1e-3]
    return tuple(gate.meta["name"] for gate in gates)


def _gates_to_free(program: Program, calibration: Calibration) -> tuple[str, ...]:
    """Those that keep the channels of noisy tensors from being equalised."""
    gates, total = (
        [each.meta["name"] for each in shared_gates(program)],
        sum(calibration.noises.values()),
    )
    if estimated_loss(total) <= TOLERANCE_DB:
        return ()
    free_gates(program := program.copy(), gates)
    channels, nodes = Channels(program), {node.meta.get("name"): node for node in program.nodes}

    def noise_behind(gate: str) -> float:
        own = set(channels.of(source_of(source_of(nodes[gate])))) - {PINNED}
        return sum(
            noise
            for each, noise in calibration.noises.items()
            if any(own.intersection(channels.of(nodes[node.meta["name"]])) for node in each.writers)
        )

    return tuple(gate for gate in gates if noise_behind(gate) > LEAST_SHARE * total)


def _fragile(
    program: Program, calibration: Calibration
) -> tuple[tuple[str, ...], tuple[Sensitivity, ...]]:
    """A tensor stays in float, with the ops around it, where much noise costs little time."""
    work = {node: multiplies(program, node) for node in program.convs}
    noises, left = calibration.noises, sum(calibration.noises.values())
    floats: dict[fx.Node, None] = {}
    found = []
    for each in sorted(noises, key=noises.__getitem__, reverse=True):
        time = sum(work.get(node, 0) for node in each.touching if node not in floats)
        least = LEAST_SHARE if estimated_loss(left) > LARGE_DB else 0.5
        worth = max(FLOAT_COST * time / sum(work.values()), least) * left
        is_fragile = estimated_loss(left) > TOLERANCE_DB and noises[each] > worth
        if is_fragile:
            floats |= dict.fromkeys(each.touching)
            left -= noises[each]
        first = next((node for node in program.nodes if node in each.touching), None)
        if first and not each.is_picture:
            layer = first.meta["module"] if first in work else ""
            lost = estimated_loss(noises[each])
            found.append(
                Sensitivity(layer=layer or first.meta["name"], lost_db=lost, int8=not is_fragile)
            )
    return tuple(node.meta["name"] for node in floats), tuple(found)


@torch.no_grad()
def error_of(net: TracedNetwork, qparams: QParamsByPoint, trial: Batches) -> float:
    """With the activations rounded. A mean square in levels."""
    with rounding_at(net, qparams):
        errors = [(shown(net(signal)) - shown(target)).square().mean() for signal, target in trial]
    return float(torch.stack(errors).mean().nan_to_num(math.inf)) / LEVEL**2
