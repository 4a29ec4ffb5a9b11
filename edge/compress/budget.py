"""`--max-latency`: time candidates on a device, try those that fit, and train the best."""

from copy import replace
from typing import Protocol

from msgspec import structs

from edge.bundle.manifest import Candidate, Search
from edge.compress.pipeline import Pipeline
from edge.compress.recipe import Recipe
from edge.compress.search import widest_fits
from edge.core.console import say
from edge.core.errors import CheckFailed
from edge.nets.model import Model
from edge.nets.shape import Shape

TRIAL_SHARE, FEWEST_TRIAL_STEPS = 0.05, 200
MARGIN = 0.95  # for the noise between two timings
ATTEMPTS = 3


class Stopwatch(Protocol):
    """Gives milliseconds for one tile."""

    device_label: str
    setting: str  # all that decides a timing, but for the network

    def trained(self, model: Model) -> float: ...
    def untrained(self, shape: Shape) -> float: ...


def within_budget(
    pipeline: Pipeline, recipe: Recipe, budget_ms: float, stopwatch: Stopwatch
) -> tuple[Recipe, Search]:
    def with_network(shape: Shape) -> Recipe:
        return structs.replace(recipe, network=shape)

    def trial(shape: Shape) -> Candidate:
        steps = max(round(recipe.distil.steps * TRIAL_SHARE), FEWEST_TRIAL_STEPS)
        distil = recipe.distil.with_steps(min(steps, recipe.distil.steps))
        say(f"Trying {shape.describe()}")
        short = pipeline.stages(replace(with_network(shape), distil=distil))["distil"]
        return candidate(short.result(), stopwatch.untrained(shape))

    def candidate(model: Model, milliseconds: float) -> Candidate:
        psnr = model.history[-1].defect_psnr
        return Candidate(network=model.shape.describe(), ms=milliseconds, psnr=psnr)

    given = pipeline.given and pipeline.given.model
    teachers = (given and given.shape, recipe.teacher.network, recipe.network)
    ceiling = next(each for each in teachers if each and recipe.network.is_pruned_from(each))
    say(f"Timing networks on {stopwatch.device_label}, for a budget of {budget_ms:g} ms")
    room, trials = MARGIN, dict[Shape, Candidate]()
    for _ in range(ATTEMPTS):
        fits = widest_fits(ceiling, recipe.network, budget_ms, stopwatch.untrained, room)
        trials |= {shape: trial(shape) for shape in fits}
        best = max(fits, key=lambda shape: trials[shape].psnr)
        say(f"Training {best.describe()}")
        model = pipeline.int8(with_network(best)).result()
        final = candidate(model, stopwatch.trained(model))
        if final.ms <= budget_ms:
            device, tried = stopwatch.device_label, tuple(trials.values())
            search = Search(budget_ms=budget_ms, device=device, trials=tried, chosen=final)
            return with_network(best), search
        say(f"Trained, it takes {final.ms:.2f} ms, which is over the budget.")
        room = trials[best].ms / final.ms * MARGIN
    raise CheckFailed(f"{ATTEMPTS} networks in a row were over the budget. Is the device busy?")
