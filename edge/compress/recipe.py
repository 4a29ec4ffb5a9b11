"""Recipes: how a teacher is trained, and how a tier is made from it."""

import math
from copy import replace
from pathlib import Path
from typing import Annotated, Any, Self

from msgspec import Meta

from edge.core.errors import UsageError
from edge.core.files import shipped
from edge.core.settings import Settings, read_toml
from edge.nets.architectures import AnyShape, with_architecture
from edge.nets.shape import Shape
from edge.training.schedule import MOST_PIXELS_PER_STEP, Schedule, Share


class Distillation(Schedule):
    teacher_share: Share = 0.1  # of the steps; the rest learn from the targets alone


class Quantizing(Schedule):
    # What a NAFNet's or Restormer's int8 layers may lose together. The others stay in float.
    tolerance_db: Annotated[float, Meta(ge=0, le=100)] = 0.1


class Pruning(Settings):
    batches: Annotated[int, Meta(ge=1, le=4096)] = 32  # over which importance is measured


class _OfANetwork(Settings):
    @classmethod
    def checked(cls, values: Any, source: object) -> Self:
        if isinstance(network := values.get("network"), dict):
            values = values | {"network": with_architecture(network, source)}
        return super().checked(values, source)


class TeacherRecipe(_OfANetwork):
    """One network, trained by itself. With `quantize` it is small enough to ship as it is."""

    start: str | None = None  # a shipped model, whose tensors of the same name and size it takes
    network: AnyShape
    train: Schedule
    refine: Schedule | None = None
    quantize: Quantizing | None = None

    def with_steps(self, steps: int | None) -> TeacherRecipe:
        if steps is None:
            return self
        changes: dict[str, Any] = {
            name: _shortened(getattr(self, name), steps, self.train.steps)
            for name in ("refine", "quantize")
        }
        return replace(self, **changes, train=self.train.with_steps(steps))

    def inherit_shape(self, teacher: Shape | None) -> Self:
        return self


class _Stages(_OfANetwork):
    network: AnyShape
    prune: Pruning = Pruning()
    distil: Distillation
    refine: Schedule | None = None
    antialias: Schedule | None = None
    quantize: Quantizing
    guard: Schedule | None = None


class TierFile(_Stages):
    teacher: str | None = None  # a teacher recipe, relative to this file; the shipped one if absent


class Recipe(_Stages):
    """A tier's recipe together with its teacher's."""

    teacher: TeacherRecipe
    stated: tuple[str, ...]  # the keys of [network] that its file gives

    def inherit_shape(self, teacher: Shape | None) -> Recipe:
        network = self.network.inherit(teacher, self.stated) if teacher else self.network
        return replace(self, network=network)

    def with_steps(self, steps: int | None) -> Recipe:
        """Train the teacher and the student for `steps` each, and shorten later stages to match."""
        if steps is None:
            return self
        changes: dict[str, Any] = {
            name: _shortened(getattr(self, name), steps, self.distil.steps)
            for name in ("refine", "antialias", "quantize", "guard")
        }
        changes |= {
            "teacher": self.teacher.with_steps(steps),
            "distil": self.distil.with_steps(steps),
        }
        return replace(self, **changes)


AnyRecipe = Recipe | TeacherRecipe


def _shortened[AnySchedule: Schedule](
    schedule: AnySchedule | None, steps: int, usual: int
) -> AnySchedule | None:
    share = min(steps / usual, 1)
    return schedule and schedule.with_steps(min(steps, math.ceil(share * schedule.steps)))


def shipped_recipe(name: str) -> Path:
    return shipped("recipes") / f"{name}.toml"


def read_teacher_recipe(path: Path) -> TeacherRecipe:
    recipe = TeacherRecipe.from_toml(path)
    check_schedules(recipe, path)
    return recipe


def read_recipe(path: Path) -> Recipe:
    tier = TierFile.checked(values := read_toml(path), path)
    teacher = path.parent / tier.teacher if tier.teacher else shipped_recipe("teacher")
    check_schedules(tier, path)
    own: dict[str, Any] = tier.fields() | {"teacher": read_teacher_recipe(teacher)}
    return Recipe(**own, stated=tuple(values["network"]))


def read_any_recipe(path: Path) -> AnyRecipe:
    """A tier's recipe, or that of one network that is trained and then quantized."""
    sections = read_toml(path).keys()
    is_direct = sections >= {"train", "quantize"}
    return read_teacher_recipe(path) if is_direct else read_recipe(path)


def check_schedules(recipe: _Stages | TeacherRecipe, source: object) -> None:
    """Again once the network has inherited from its teacher, which may give it more levels."""
    signature = recipe.network.signature
    multiple = signature.multiple
    if isinstance(recipe, _Stages) and recipe.antialias and recipe.network.architecture != "mobile":
        raise UsageError(f"{source}: [antialias] is for the mobile network's stem. Remove it.")
    for name, schedule in recipe.fields().items():
        if not isinstance(schedule, Schedule):
            continue
        for patch in schedule.patches:
            if patch % multiple:
                raise UsageError(
                    f"{source}: {name} patch {patch} must be a multiple of {multiple}."
                )
        whole = signature.size if signature.role == "overview" else None  # it takes no patches
        if whole and schedule.batch > (most := MOST_PIXELS_PER_STEP // math.prod(whole)):
            raise UsageError(f"{source}: {name}.batch is at most {most} for this network.")
        if name not in ("quantize", "guard"):
            continue
        if len(schedule.patches) > 1:
            raise UsageError(f"{source}: {name}.patches takes one size, since its graph is traced.")
        if schedule.loss.offset_diversity or schedule.loss.gate_sparsity:
            raise UsageError(
                f"{source}: {name}.loss takes no offset or gate term. Only distil does."
            )
