"""From a request to the models that its bundles are made from."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

from edge.bundle.manifest import Search
from edge.compress.budget import Stopwatch, within_budget
from edge.compress.pipeline import Pipeline, stage_file
from edge.compress.recipe import AnyRecipe, Recipe, read_any_recipe, shipped_recipe
from edge.compress.teachers.given import GivenTeacher, open_model, open_teacher
from edge.core.console import say
from edge.core.errors import UsageError
from edge.core.history import teachers_last_stage
from edge.core.quality import LABELLED, Pair
from edge.core.signature import Signature
from edge.core.tiers import AS_IS
from edge.nets.checkpoints import load_shipped
from edge.nets.model import Model
from edge.nets.reference import reference
from edge.nets.sampling.offsets import PROBE_SIDE, learned_offsets
from edge.packaging.make import ExportJob
from edge.packaging.original import original_of, shipped_original
from edge.packaging.request import BuildRequest
from edge.packaging.traced_job import traced_job
from edge.tasks import TASKS, task_named
from edge.tasks.task import Task
from edge.training.distributed import dist_context
from edge.verify.quality_gate import Gate
from edge.verify.samples import FLOAT_PIXELS, sample_pairs


def export_jobs(request: BuildRequest, stopwatch: Stopwatch | None) -> Iterator[ExportJob]:
    signatures = [each.network.signature for each in request.recipes.values() if each]
    signature = min(signatures, key=lambda each: each.channels, default=Signature())
    opened = open_model if request.variant else partial(open_teacher, scale=signature.scale)
    given = opened(request.teacher) if request.teacher else None
    if given and request.variant:
        is_ours = request.variant == AS_IS and given.model
        yield _as_it_is(request, given) if is_ours else traced_job(request, given, stopwatch)
        return
    teacher = given.model if given else None
    if given and not request.data and not (teacher and teacher.task):
        raise UsageError(
            f"{request.teacher} has to be distilled, which needs pictures like those it restores. "
            "Give --data a folder of pairs in input/ and target/, or of inputs alone."
            + (" --as-is exports it without training." if given.restore.module else "")
        )
    recipes = {
        tier: recipe and recipe.inherit_shape(teacher.shape if teacher else None)
        for tier, recipe in request.recipes.items()
    }
    jobs = _Jobs(request, Pipeline(request.data, _task(request, given), given, signature))
    for each in filter(None, recipes.values()):
        jobs.pipeline.int8(each)  # one that does not fit its teacher shows before the long work
    for tier, recipe in recipes.items():
        if job := jobs.trained(tier, recipe, stopwatch) if recipe else jobs.shipped(tier):
            yield job


class _Jobs:
    """For networks of our own families. They share their check pictures."""

    def __init__(self, request: BuildRequest, pipeline: Pipeline) -> None:
        self.request, self.pipeline, examples = request, pipeline, pipeline.examples

        @cache
        def pairs_of(height: int, width: int) -> list[Pair]:
            own = examples.held_out if examples and not examples.task else None
            pixels = FLOAT_PIXELS if request.variant else None
            return sample_pairs(height, width, own, pixels, pipeline.task)

        self._pairs_of = pairs_of

    @property
    def pairs(self) -> list[Pair]:
        return self._pairs_of(*self.request.size_or()[::-1])

    def shipped(self, tier: str) -> ExportJob:
        assert self.pipeline.task
        name = self.pipeline.task.model_name(tier)
        return self.job(tier, load_shipped(name), _shipped_settings(name, self.pipeline))

    def trained(
        self, tier: str, recipe: AnyRecipe, stopwatch: Stopwatch | None
    ) -> ExportJob | None:
        """None under torchrun, for the processes that only help to train."""
        request, pipeline, search = self.request, self.pipeline, None
        if stopwatch and request.budget_ms:
            recipe, search = _searched(pipeline, recipe, request.budget_ms, stopwatch)
        model = pipeline.int8(recipe).result()
        if not dist_context().leads:
            return None
        settings = _settings(recipe, with_teacher=not pipeline.given)
        if not request.data:
            return self.job(tier, model, settings, search)
        _compare_with_teacher(model)
        teacher = None if pipeline.given else pipeline.stages(recipe)["teacher"].result()
        return self.job(tier, model, settings, search, self._gate(model, teacher), teacher)

    def job(
        self,
        tier: str,
        model: Model,
        recipe: dict[str, Any],
        search: Search | None = None,
        gate: Gate | None = None,
        teacher: Model | None = None,  # if this build trained it
    ) -> ExportJob:
        request, task, given = self.request, self.pipeline.task, self.pipeline.given
        original = None
        if given or teacher:
            name = request.teacher.name if request.teacher else "teacher"
            outputs = gate.original if gate else None
            original = original_of(name, self.pairs, model=teacher, given=given, outputs=outputs)
        elif task:
            original = shipped_original(task, task.model_name(tier), model, self.pairs)
        offsets = learned_offsets(model, self._pairs_of(PROBE_SIDE, PROBE_SIDE))
        pairs, helped = self.pairs, None if request.variant else task
        return ExportJob(
            tier, model, recipe, pairs, offsets, search, helped, request.name, gate, (), original
        )

    def _gate(self, student: Model, teacher: Model | None) -> Gate:
        given, last = self.pipeline.given, student.history[-1]
        if self.pairs[0].kind == LABELLED:
            original = [pair.target for pair in self.pairs]
        else:
            restore = reference(teacher) if teacher else given and given.restore
            assert restore
            original = [restore(pair.input) for pair in self.pairs]
        return Gate(self.request.limits, original, stage_file(last.name, last.key))


def _task(request: BuildRequest, given: GivenTeacher | None) -> Task | None:
    """Nobody knows what a teacher from outside restores, so no defects are made up for it."""
    if request.task or not given:
        return request.task or task_named(None)
    return TASKS.get(given.model.task or "") if given.model else None


def _shipped_settings(name: str, pipeline: Pipeline) -> dict[str, Any]:
    """Its recipe, unless that has been edited since. The model is built either way."""
    try:
        recipe = read_any_recipe(shipped_recipe(name))
        is_true = pipeline.int8(recipe).key == load_shipped(name).history[-1].key
    except UsageError, OSError:
        return {}
    return _settings(recipe, with_teacher=True) if is_true else {}


def _settings(recipe: AnyRecipe, *, with_teacher: bool) -> dict[str, Any]:
    left_out = {"stated"} if with_teacher else {"stated", "teacher"}
    return recipe.as_values(*recipe.fields().keys() - left_out)


def _as_it_is(request: BuildRequest, given: GivenTeacher) -> ExportJob:
    """It learns nothing, so any task of its scale can check it."""
    assert given.model
    model, scale = given.model, given.model.signature.scale
    fitting = (each for each in TASKS.values() if each.signature.scale == scale)
    task = _task(request, given) or next(fitting, None)
    pipeline = Pipeline(request.data, task, given, Signature(scale=scale))
    if pipeline.examples and pipeline.examples.is_labelled:
        raise UsageError(f"--as-is is checked on pairs, and {request.data} has no targets.")
    if request.data:
        model = replace(model, history=pipeline.given_history)
    gate = Gate(request.limits, None) if request.data and not pipeline.task else None
    return _Jobs(request, pipeline).job(AS_IS, model, {}, gate=gate)


def _searched(
    pipeline: Pipeline, recipe: AnyRecipe, budget_ms: float, stopwatch: Stopwatch
) -> tuple[Recipe, Search]:
    if dist_context().processes > 1:
        raise UsageError("A latency budget is searched by one process. Leave out torchrun.")
    if not isinstance(recipe, Recipe):
        raise UsageError("A latency budget is met by pruning, and this recipe has no teacher.")
    return within_budget(pipeline, recipe, budget_ms, stopwatch)


def _compare_with_teacher(student: Model) -> None:
    teacher = teachers_last_stage(student.history).defect_psnr
    mine = student.history[-1].defect_psnr
    say(f"Held-out PSNR in PyTorch: teacher {teacher:.2f} dB, int8 student {mine:.2f} dB.")
