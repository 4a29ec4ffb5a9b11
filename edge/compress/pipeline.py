"""From a recipe to an int8 model: teacher, prune, distil, refine, antialias, quantize, guard.

A stage is a pass with its input. It is keyed by a hash of the pass's whole settings, its input's
key, the task and the data, and runs only if neither `models/` nor the cache holds its result.
"""

import hashlib
from collections.abc import Callable
from contextlib import nullcontext
from copy import replace
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import torch
from filelock import FileLock

from edge.compress import passes
from edge.compress.recipe import AnyRecipe, Recipe, TeacherRecipe, check_schedules
from edge.compress.teachers.given import GivenTeacher
from edge.compress.teachers.labels import remembered
from edge.core.console import say
from edge.core.errors import UsageError
from edge.core.files import cache_folder
from edge.core.history import StageRecord
from edge.core.pixels import Restore
from edge.core.quality import psnr_by_kind
from edge.core.signature import Signature
from edge.core.tiers import TIERS
from edge.datasets.folders import DataFolder
from edge.nets.checkpoints import load_checkpoint, load_shipped, save_checkpoint, shipped_checkpoint
from edge.nets.model import Model
from edge.nets.reference import reference
from edge.nets.shape import Shape
from edge.tasks.task import Task
from edge.training.distributed import dist_context, from_leader
from edge.training.examples import Examples
from edge.training.loop import Trained

METHOD = 3  # raise it when the same settings would give other weights
MOST_PARAMETERS = 250_000_000


@dataclass(frozen=True)
class Stage:
    key: str
    result: Callable[[], Model]


class Pipeline:
    def __init__(
        self,
        data: Path | None,
        task: Task | None,
        given: GivenTeacher | None = None,
        signature: Signature = Signature(),  # noqa: B008  (a tuple)
    ) -> None:
        """Without `data`, the only results at hand are those of the shipped models' photos."""
        if (channels := signature.channels) not in (1, 3):
            raise UsageError(f"network.colours = {channels} gives no bundle. Use 3, or 1 for grey.")
        self.given, self.examples, self.scale = given, None, signature.scale
        if data:
            label = remembered(given.restore, given.key) if given else None
            self.examples = Examples(
                DataFolder(data), task, label, grey=channels == 1, scale=self.scale
            )
        self.task = self.examples.task if self.examples else task

    def teacher(self, recipe: TeacherRecipe) -> Stage:
        self._check(recipe.network)
        if recipe.start and not shipped_checkpoint(recipe.start).is_file():
            raise UsageError(f"start = '{recipe.start}' is not a shipped model, such as low-float.")
        train = passes.Train(network=recipe.network, schedule=recipe.train, start=recipe.start)
        stage = self._stage(train, None)
        return self._stage(passes.Refine(schedule=recipe.refine), stage) if recipe.refine else stage

    def stages(self, recipe: AnyRecipe) -> dict[str, Stage]:
        """Every stage by name, none of them run yet. The last gives the int8 model."""
        check_schedules(recipe, "With this teacher's levels")
        later: list[passes.Pass | None]
        if isinstance(recipe, TeacherRecipe):
            stages = {"teacher": self.teacher(recipe)}
            later = [passes.Quantize(schedule=recipe.quantize) if recipe.quantize else None]
        else:
            stages = self._student(recipe)
            # Pairs say for themselves what is to be left alone.
            antialias, guard = (recipe.antialias, recipe.guard) if self.task else (None, None)
            later = [
                passes.Refine(schedule=recipe.refine) if recipe.refine else None,
                passes.Antialias(schedule=antialias) if antialias else None,
                passes.Quantize(schedule=recipe.quantize),
                passes.Guard(schedule=guard) if guard else None,
            ]
        for each in filter(None, later):
            stages[each.name] = self._stage(each, [*stages.values()][-1])
        return stages

    def int8(self, recipe: AnyRecipe) -> Stage:
        return [*self.stages(recipe).values()][-1]

    def _student(self, recipe: Recipe) -> dict[str, Stage]:
        network, given = recipe.network, self.given
        self._check(network)
        if not given:
            network.check_prunable_from(recipe.teacher.network)
            teacher = self.teacher(recipe.teacher)
        elif (model := given.model) and network.is_pruned_from(model.shape):
            network.check_prunable_from(model.shape)
            teacher = Stage(given.key, lambda: replace(model, history=self.given_history))
        else:
            from_scratch = passes.DistilFromScratch(network=network, schedule=recipe.distil)
            return {"distil": self._stage(from_scratch, None, foreign=given)}
        pruned = self._stage(passes.Prune(network=network, settings=recipe.prune), teacher)
        student = self._stage(passes.Distil(schedule=recipe.distil), pruned, teacher)
        return {"teacher": teacher, "prune": pruned, "distil": student}

    def _check(self, shape: Shape) -> None:
        role = self.task.signature.role if self.task else "tile"
        if shape.signature.role != role:
            raise UsageError(
                f"The {shape.architecture} network does not fit this task and data. An overview "
                "network learns from clean photos with --task flicker, and only it does."
            )
        if self.task and shape.signature.scale != self.task.signature.scale:
            raise UsageError(
                f"The recipe's network has a scale of {shape.signature.scale}, and --task "
                f"{self.task.name} needs {self.task.signature.scale}. Name the task that it is for."
            )
        with torch.device("meta"):
            count = sum(each.numel() for each in shape.build().parameters())
        if count > MOST_PARAMETERS:
            raise UsageError(
                f"The {shape.architecture} network has {count:,} parameters, and at most "
                f"{MOST_PARAMETERS:,} can be trained. Lower its width or its blocks."
            )

    def _stage(
        self,
        step: passes.Pass,
        source: Stage | None,
        teacher: Stage | None = None,
        foreign: GivenTeacher | None = None,
    ) -> Stage:
        origin, task = source or foreign, self.task.name if self.task else None
        parts = [type(step).__name__, METHOD, origin and origin.key, self._fingerprint, task]
        key = hashlib.sha256(repr([*parts, step.as_json()]).encode()).hexdigest()[:16]
        path = stage_file(step.name, key)

        def stored() -> Model | None:
            return self._shipped.get(key) or _cached(path)

        def store(trained: Trained, history: tuple[StageRecord, ...]) -> Model:
            made, curve, sensitivities = trained
            record = self._record(
                step.name, key, made.parameter_count, reference(made), made.signature
            )
            record = replace(record, steps=step.steps, losses=curve, sensitivities=sensitivities)
            made = replace(made, history=(*history, record), task=task)
            save_checkpoint(made, path)
            path.with_suffix(".state").unlink(missing_ok=True)
            return made

        def result() -> Model:
            if found := from_leader(stored):
                return found
            if self.examples is None:
                raise UsageError(
                    f"This recipe's {step.name} stage has no stored result, so it has to be "
                    "trained. Give --data a folder of clean photos or of pairs."
                )
            model, guide = (each.result() if each else None for each in (source, teacher))
            history = model.history if model else self.given_history if foreign else ()
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")) if dist_context().leads else nullcontext():
                if found := from_leader(stored):  # another build has just made it
                    return found
                _ = self.examples.held_out  # a fault in them must show before the long work
                restore = foreign.restore if foreign else None
                trained = step.run(
                    passes.Inputs(self.examples, path.with_suffix(".state"), model, guide, restore)
                )
                return from_leader(lambda: store(trained, history))

        return Stage(key, result)

    def _record(
        self, name: str, key: str, parameters: int, restore: Restore, signature: Signature
    ) -> StageRecord:
        assert self.examples
        score = partial(psnr_by_kind, self.examples.held_out, score=self.examples.score)
        psnr = score(restore)
        say(f"{name}: " + ", ".join(f"{kind} {value:.2f} dB" for kind, value in psnr.items()))
        return StageRecord(
            name=name,
            key=key,
            data=self._fingerprint,
            steps=0,
            parameters=parameters,
            psnr=psnr,
            input_psnr=score(signature.baseline),
        )

    @cached_property
    def given_history(self) -> tuple[StageRecord, ...]:
        """Ends with the teacher's score on the same pictures as the student's."""
        given = self.given
        assert given
        history = given.model.history if given.model else ()
        if history and history[-1].data == self._fingerprint:
            return history
        score = partial(self._record, "teacher", given.key, given.parameters, given.restore)
        return (*history, from_leader(partial(score, Signature(scale=self.scale))))

    @cached_property
    def _shipped(self) -> dict[str, Model]:
        """The task's own files, by their last stage's key. Nothing else in `models/` is read."""
        if not self.task:
            return {}
        finals = dict.fromkeys(self.task.model_name(tier) for tier in TIERS)
        names = {self.task.teacher_recipe, *finals, *(f"{name}-float" for name in finals)}
        models = (load_shipped(name) for name in names if shipped_checkpoint(name).is_file())
        return {model.history[-1].key: model for model in models}

    @cached_property
    def _fingerprint(self) -> str:
        if self.examples:
            return self.examples.data.fingerprint
        return load_shipped("teacher").history[-1].data


def stage_file(name: str, key: str) -> Path:
    return cache_folder() / "stages" / f"{name}-{key}.safetensors"


def _cached(path: Path) -> Model | None:
    if not path.exists():
        return None
    try:
        return load_checkpoint(path)
    except UsageError:
        say(f"{path} is damaged, so its stage runs again.")
        path.unlink(missing_ok=True)
        return None
