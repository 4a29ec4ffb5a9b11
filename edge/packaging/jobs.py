"""From a request to the models that its bundles are made from."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

from edge.bundle.manifest import Original, Search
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
    if given and request.variant and not (request.variant == AS_IS and given.model):
        yield traced_job(request, given, stopwatch)
        return
    width, height = request.size_or()
    teacher = given.model if given else None
    task = _task(request, given)
    recipes = {
        tier: recipe and recipe.inherit_shape(teacher.shape if teacher else None)
        for tier, recipe in request.recipes.items()
    }
    if given and recipes and not request.data and not (teacher and teacher.task):
        raise UsageError(
            f"{request.teacher} has to be distilled, which needs pictures like those it restores. "
            "Give --data a folder of pairs in input/ and target/, or of inputs alone."
            + (" --as-is exports it without training." if given.restore.module else "")
        )
    if teacher and not recipes:
        # A network that is exported as it is learns nothing, so any task of its scale can check it.
        signature = Signature(scale=teacher.signature.scale)
        task = task or next(
            (t for t in TASKS.values() if t.signature.scale == signature.scale), None
        )
    pipeline = Pipeline(request.data, task, given, signature)
    examples = pipeline.examples

    @cache
    def pairs(height: int, width: int) -> list[Pair]:
        own = examples.held_out if examples and not examples.task else None
        return sample_pairs(height, width, own, None if recipes else FLOAT_PIXELS, pipeline.task)

    def job(
        tier: str,
        model: Model,
        recipe: dict[str, Any],
        search: Search | None = None,
        gate: Gate | None = None,
        original: Original | None = None,
    ) -> ExportJob:
        offsets = learned_offsets(model, pairs(PROBE_SIDE, PROBE_SIDE))
        helped = pipeline.task if recipes else None
        checked = pairs(height, width)
        if given and request.teacher:
            outputs = gate.original if gate else None
            original = original_of(request.teacher.name, checked, given=given, outputs=outputs)
        return ExportJob(
            tier, model, recipe, checked, offsets, search, helped, request.name, gate, (), original
        )

    if given and not recipes:
        gate = Gate(request.limits, None) if request.data and not pipeline.task else None
        yield job(AS_IS, _as_it_is(request, given, pipeline), {}, gate=gate)
    for each in filter(None, recipes.values()):
        pipeline.int8(each)  # one that does not fit its teacher shows before the long work
    for tier, recipe in recipes.items():
        if not recipe:
            assert task
            name = task.model_name(tier)
            model = load_shipped(name)
            original = shipped_original(task, name, model, pairs(height, width))
            yield job(tier, model, _shipped_settings(name, pipeline), original=original)
            continue
        search = None
        if stopwatch and request.budget_ms:
            recipe, search = _searched(pipeline, recipe, request.budget_ms, stopwatch)
        model = pipeline.int8(recipe).result()
        if not dist_context().leads:  # under torchrun, the others only help to train
            continue
        if request.data:
            _compare_with_teacher(model)
        gate = (
            _gate(request, pipeline, recipe, model, pairs(height, width)) if request.data else None
        )
        original = None
        if gate and not given:
            first, outputs = pipeline.stages(recipe)["teacher"], gate.original
            original = original_of(
                "teacher", pairs(height, width), model=first.result(), outputs=outputs
            )
        elif task and not given:  # without data, no stage can run again
            original = shipped_original(task, task.model_name(tier), model, pairs(height, width))
        settings = recipe.model_dump(exclude={"teacher"} if given else None)
        yield job(tier, model, settings, search, gate, original)


def _gate(
    request: BuildRequest, pipeline: Pipeline, recipe: AnyRecipe, student: Model, pairs: list[Pair]
) -> Gate:
    if pairs[0].kind == LABELLED:
        original = [pair.target for pair in pairs]
    else:
        given = pipeline.given
        teacher = given.restore if given else reference(pipeline.stages(recipe)["teacher"].result())
        original = [teacher(pair.input) for pair in pairs]
    last = student.history[-1]
    return Gate(request.limits, original, stage_file(last.name, last.key))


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
    except (UsageError, OSError):
        return {}
    return recipe.model_dump() if is_true else {}


def _as_it_is(request: BuildRequest, given: GivenTeacher, pipeline: Pipeline) -> Model:
    assert given.model
    if pipeline.examples and pipeline.examples.is_labelled:
        raise UsageError(f"--as-is is checked on pairs, and {request.data} has no targets.")
    return replace(given.model, history=pipeline.given_history) if request.data else given.model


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
