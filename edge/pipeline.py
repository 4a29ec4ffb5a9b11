"""From a recipe to an int8 checkpoint: teacher, prune, distil, quantize.

Each stage is keyed by a hash of its settings, its input's key and its data. A stage runs only if
neither `models/` nor the cache holds its result.
"""

import hashlib
import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from edge.compress.distil import distil
from edge.compress.prune import prune
from edge.console import logged_to, say
from edge.data.examples import Examples
from edge.data.folders import DataFolder
from edge.errors import UsageError
from edge.files import cache_folder, shipped
from edge.nets.checkpoints import Checkpoint
from edge.nets.history import StageRecord
from edge.nets.reference import reference
from edge.quality import Pair, psnr_by_kind
from edge.recipe import Recipe, TeacherRecipe, check_prunable
from edge.settings import Settings
from edge.training.loop import Trained
from edge.training.machines import from_leader, here
from edge.training.teacher import train_teacher

METHOD = 2  # raise it when the same settings would give other weights


@dataclass(frozen=True)
class Stage:
    key: str
    result: Callable[[], Checkpoint]


class Pipeline:
    def __init__(self, data: Path | None) -> None:
        """Without `data`, the only results at hand are those of the shipped models' photos."""
        self.examples = Examples(DataFolder(data)) if data else None

    def teacher(self, recipe: TeacherRecipe) -> Stage:
        def run(examples: Examples, state_file: Path) -> Trained:
            return train_teacher(recipe, examples, state_file)

        return self._stage("teacher", None, [recipe], recipe.train.steps, run)

    def tier(self, recipe: Recipe, teacher_file: Path | None = None) -> dict[str, Stage]:
        """Every stage by name, none of them run yet. The last gives the int8 checkpoint."""
        if teacher_file:
            given = Checkpoint.load(teacher_file)
            check_prunable(given.shape, recipe.network)
            teacher = Stage(given.history[-1].key + given.weight_hash, lambda: given)
        else:
            check_prunable(recipe.teacher.network, recipe.network)
            teacher = self.teacher(recipe.teacher)

        def run_prune(examples: Examples, state_file: Path) -> Trained:
            source = teacher.result()
            return Trained(
                from_leader(lambda: prune(source, recipe.network, recipe.prune, examples))
            )

        def run_distil(examples: Examples, state_file: Path) -> Trained:
            return distil(pruned.result(), teacher.result(), recipe.distil, examples, state_file)

        def run_quantize(examples: Examples, state_file: Path) -> Trained:
            with logged_to(Path(os.devnull)):  # torchao is slow and noisy to import
                from edge.compress.quantize import quantize

            return quantize(student.result(), recipe.quantize, examples, state_file)

        pruned = self._stage("prune", teacher, [recipe.network, recipe.prune], 0, run_prune)
        student = self._stage("distil", pruned, [recipe.distil], recipe.distil.steps, run_distil)
        final = self._stage(
            "quantize", student, [recipe.quantize], recipe.quantize.steps, run_quantize
        )
        return {"teacher": teacher, "prune": pruned, "distil": student, "quantize": final}

    def _stage(
        self,
        name: str,
        source: Stage | None,
        settings: list[Settings],
        steps: int,
        run: Callable[[Examples, Path], Trained],
    ) -> Stage:
        parts = [name, METHOD, source and source.key, self._fingerprint]
        parts += [each.model_dump_json(exclude_defaults=True) for each in settings]
        key = hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
        path = cache_folder() / "stages" / f"{name}-{key}.safetensors"

        def stored() -> Checkpoint | None:
            return self._shipped.get(key) or _cached(path)

        def store(
            trained: Trained, history: tuple[StageRecord, ...], pairs: list[Pair]
        ) -> Checkpoint:
            record = StageRecord(
                name=name,
                key=key,
                data=self._fingerprint,
                steps=steps,
                parameters=trained.checkpoint.parameter_count,
                psnr=psnr_by_kind(pairs, reference(trained.checkpoint)),
                input_psnr=psnr_by_kind(pairs, lambda picture: picture),
                losses=trained.curve,
            )
            made = replace(trained.checkpoint, history=(*history, record))
            made.save(path)
            path.with_suffix(".state").unlink(missing_ok=True)
            say(f"{name}: " + ", ".join(f"{k} {value:.2f} dB" for k, value in record.psnr.items()))
            return made

        def result() -> Checkpoint:
            if found := from_leader(stored):
                return found
            if self.examples is None:
                raise UsageError(
                    f"This recipe's {name} stage has no stored result, so it has to be trained. "
                    "Give --data a folder of clean photos or of pairs."
                )
            history = source.result().history if source else ()
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")) if here().leads else nullcontext():
                if found := from_leader(stored):  # another build has just made it
                    return found
                pairs = self.examples.held_out
                trained = run(self.examples, path.with_suffix(".state"))
                return from_leader(lambda: store(trained, history, pairs))

        return Stage(key, result)

    @cached_property
    def _shipped(self) -> dict[str, Checkpoint]:
        checkpoints = map(Checkpoint.load, sorted(shipped("models").glob("*.safetensors")))
        return {checkpoint.history[-1].key: checkpoint for checkpoint in checkpoints}

    @cached_property
    def _fingerprint(self) -> str:
        if self.examples:
            return self.examples.data.fingerprint
        return Checkpoint.load(shipped("models") / "teacher.safetensors").history[-1].data


def _cached(path: Path) -> Checkpoint | None:
    if not path.exists():
        return None
    try:
        return Checkpoint.load(path)
    except UsageError:
        say(f"{path} is damaged, so its stage runs again.")
        path.unlink(missing_ok=True)
        return None
