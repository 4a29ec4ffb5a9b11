"""From someone else's network to an int8 model at the tile's size.

The work is done on a second trace, of small patches. Its result is a plan and weights, which are
cached, and which fit a trace of any size.
"""

import hashlib
import json
import math
from copy import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from filelock import FileLock
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from edge.bundle.manifest import Candidate, Search
from edge.compress.importance import Batches
from edge.compress.pipeline import stage_file
from edge.compress.teachers.pictures import USUAL_MULTIPLE, ForeignModel
from edge.compress.teachers.traced import traced_network
from edge.compress.traced.budget import Goal, prune_to_goal
from edge.compress.traced.fitting import PATCHES_PER_STEP, fit_to
from edge.compress.traced.int8 import (
    CALIBRATION_PIXELS,
    Precisions,
    error_of,
    own_batches,
    quantize_traced,
    roughly_quantized,
)
from edge.compress.traced.pictures import Pictures
from edge.compress.traced.prune import Pruned
from edge.core.console import say
from edge.core.errors import UsageError
from edge.core.files import replacing
from edge.core.history import StageRecord
from edge.core.quality import LABELLED, Pair, psnr_by_kind
from edge.core.settings import Settings
from edge.nets.model import Model
from edge.nets.network import Network
from edge.nets.quantization import QParams
from edge.nets.reference import reference
from edge.nets.traced.cutting import Cuts, cut
from edge.nets.traced.network import TracedNetwork
from edge.nets.traced.program import LAYERS, multiplies
from edge.nets.traced.unsharing import long_skips, unshared

Weights = dict[str, Tensor]
METHOD = 5  # raise it when the same settings would give other weights
PATCH = 48
# The default training is this many multiplies of the forward pass: a few minutes of one core.
TRAINING_WORK, FEWEST_STEPS, MOST_STEPS = 4e12, 20, 1500
RECOVERY_SHARE, RECOVERY_RATE = 15, 0.04  # of those steps, after pruning
TRIAL_SHARE = 0.03  # of the recovery


class Plan(Settings):
    """All but the weights."""

    cuts: Cuts = Cuts()
    precisions: Precisions = Precisions()
    qparams: dict[str, QParams]
    history: tuple[StageRecord, ...] = ()
    search: Search | None = None


def on_patches(model: ForeignModel, tile: TracedNetwork) -> TracedNetwork:
    """A smaller trace with the same ops and layers. Failing that, the tile's own."""
    assert tile.signature.size
    step = math.lcm(model.multiple, USUAL_MULTIPLE // 2)
    least = max(PATCH, model.smallest)
    # The same remainder, so that a network which pads itself does so in both or in neither.
    sides = [min(least + (side - least) % step, side) for side in tile.signature.size]
    if model.height or model.width or tuple(sides) == tile.signature.size:
        return tile
    try:
        small = traced_network(model, tile.signature._replace(size=None), *sides)
    except UsageError:
        return tile
    return small if _outline(small) == _outline(tile) else tile


def _outline(net: TracedNetwork) -> object:
    return [node.meta.get("name") for node in net.program.nodes], save(_weights(net))


def _weights(net: Network) -> Weights:
    state = net.get_submodule(LAYERS).state_dict()
    return {name: each.clone(memory_format=torch.contiguous_format) for name, each in state.items()}


def int8_model(
    tile: TracedNetwork,
    small: TracedNetwork,
    pictures: Pictures,
    pairs: list[Pair],
    steps: int | None,
    goal: Goal | None = None,
) -> tuple[Model, Search | None]:
    """`pairs` are of the tile's size, and score each stage. A `goal` has it pruned first."""
    if not small.program.convs:
        raise UsageError("--int8 quantizes convolutions, and this network has none. Use --as-is.")
    skips = long_skips(small.program)
    tile, small = (each.with_program(unshared(each.program, skips)) for each in (tile, small))
    parts = [METHOD, Model(small).weight_hash, pictures.data.fingerprint, steps, goal and goal[1:]]
    key = hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
    path = stage_file("quantize", key)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not (made := _stored(path)):
            made = _Work(tile, small, pictures, pairs, key).run(steps, goal)
            with replacing(path) as new:
                new.write_bytes(save(made[1], {"plan": made[0].as_json()}))
    return _applied(tile, *made), made[0].search


class _Work(NamedTuple):
    tile: TracedNetwork
    small: TracedNetwork
    pictures: Pictures
    pairs: list[Pair]
    key: str

    def run(self, steps: int | None, goal: Goal | None) -> tuple[Plan, Weights]:
        small, history = self.small, []
        work = sum(multiplies(small.program, node) for node in small.program.convs)
        usual = min(max(round(TRAINING_WORK / work / PATCHES_PER_STEP), FEWEST_STEPS), MOST_STEPS)
        recovery = steps or RECOVERY_SHARE * usual
        if self.pairs[0].kind != LABELLED:
            history.append(self._record("teacher", Model(self.tile)))
        start, cuts, fitting = small, Cuts(), None
        if goal:
            batches = own_batches(small, self.pictures, CALIBRATION_PIXELS, recovery, 3)
            timed = partial(self._timed, goal, batches[:2])
            tried = partial(self._tried, batches, math.ceil(TRIAL_SHARE * recovery))
            fitting = prune_to_goal(small, batches, goal, timed, tried)
            start, cuts, _ = fitting.pruned
        if start is not small:
            curve = fit_to(small, start, {}, self.pictures, recovery, RECOVERY_RATE, "Recovering")
            recovered = _applied(self.tile, Plan(cuts=cuts, qparams={}), _weights(start))
            history.append(self._record("distil", recovered, steps=recovery, losses=curve))
        options = {"may_slow_down": not goal, "must_train": bool(steps)}
        steps = (
            min(max(recovery // RECOVERY_SHARE, FEWEST_STEPS), recovery) if goal else steps or usual
        )
        made = quantize_traced(start, small, self.pictures, steps, **options)
        plan = Plan(cuts=cuts, precisions=made.precisions, qparams=made.model.qparams)
        model = _applied(self.tile, plan, weights := _weights(made.model.module))
        details: dict[str, Any] = {
            "steps": steps if made.curve else 0,
            "losses": made.curve,
            "sensitivities": made.sensitivities,
        }
        history.append(self._record("quantize", model, **details))
        search = None
        if goal and fitting:
            described = f"{model.parameter_count:,} of {Model(small).parameter_count:,} parameters"
            chosen = Candidate(network=described, ms=fitting.ms, psnr=history[-1].defect_psnr)
            device = goal.stopwatch.device_label
            search = Search(budget_ms=fitting.budget_ms, device=device, trials=(), chosen=chosen)
        return replace(plan, history=tuple(history), search=search), weights

    def _timed(self, goal: Goal, batches: Batches, pruned: Pruned) -> float:
        """Training changes only its weights, so the final file has the same ops."""
        model, precisions, *_ = roughly_quantized(pruned.net, batches)
        plan = Plan(cuts=pruned.cuts, precisions=precisions, qparams=model.qparams)
        return goal.stopwatch.trained(_applied(self.tile, plan, _weights(model.module)))

    def _tried(self, batches: Batches, steps: int, pruned: Pruned) -> float:
        net = pruned.net.with_program(pruned.net.program.copy())
        fit_to(self.small, net, {}, self.pictures, steps, RECOVERY_RATE, "Trying")
        return error_of(net, {}, batches)

    def _record(self, name: str, model: Model, steps: int = 0, **details: Any) -> StageRecord:
        return StageRecord(
            name=name,
            key=self.key,
            data=self.pictures.data.fingerprint,
            parameters=model.parameter_count,
            psnr=psnr_by_kind(self.pairs, reference(model)),
            input_psnr=psnr_by_kind(self.pairs, model.signature.baseline),
            steps=steps,
            **details,
        )


def _applied(tile: TracedNetwork, plan: Plan, weights: Weights) -> Model:
    cut(program := tile.program.copy(), plan.cuts)
    if plan.qparams:
        plan.precisions.place(program)
    program.layers.load_state_dict(weights)
    return Model(tile.with_program(program).eval(), plan.qparams, plan.history)


def _stored(path: Path) -> tuple[Plan, Weights] | None:
    try:
        with safe_open(path, "pt") as file:
            plan = Plan.parse(json.loads((file.metadata() or {})["plan"]))
            return plan, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except FileNotFoundError:
        return None
    except SafetensorError, KeyError, ValueError:
        say(f"{path} is damaged, so its stage runs again.")
        return None
