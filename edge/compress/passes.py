"""The passes that make a model: each takes a model, and gives one."""

import os
from pathlib import Path
from typing import ClassVar, NamedTuple

from edge.compress.antialias import antialiased
from edge.compress.distil import distil, distil_foreign, refine
from edge.compress.prune import prune
from edge.compress.recipe import Distillation, Pruning, Quantizing
from edge.core.console import logged_to
from edge.core.pixels import Restore
from edge.core.settings import Settings
from edge.nets.architectures import AnyShape
from edge.nets.checkpoints import load_shipped
from edge.nets.model import Model
from edge.training.distributed import from_leader
from edge.training.examples import Examples
from edge.training.loop import Trained
from edge.training.new_network import train_new
from edge.training.schedule import Schedule


class Inputs(NamedTuple):
    """What a pass works with. Those before it in the pipeline decide which models there are."""

    examples: Examples
    state_file: Path  # in which training can be resumed
    model: Model | None = None
    teacher: Model | None = None
    foreign_teacher: Restore | None = None


class Pass(Settings):
    """Its fields are its whole settings, and all of them go into its cache key."""

    name: ClassVar[str]

    @property
    def steps(self) -> int:
        return sum(each.steps for each in self.fields().values() if isinstance(each, Schedule))

    def run(self, inputs: Inputs) -> Trained:
        raise NotImplementedError


class Train(Pass):
    name = "teacher"
    network: AnyShape
    schedule: Schedule
    start: str | None = None

    def run(self, inputs: Inputs) -> Trained:
        start = load_shipped(self.start) if self.start else None
        return train_new(self.network, self.schedule, *inputs[:2], label="Training", start=start)


class Prune(Pass):
    name = "prune"
    network: AnyShape
    settings: Pruning

    def run(self, inputs: Inputs) -> Trained:
        model = inputs.model
        assert model
        return Trained(
            from_leader(lambda: prune(model, self.network, self.settings, inputs.examples))
        )


class Distil(Pass):
    name = "distil"
    schedule: Distillation

    def run(self, inputs: Inputs) -> Trained:
        assert inputs.model
        assert inputs.teacher
        return distil(inputs.model, inputs.teacher, self.schedule, *inputs[:2])


class DistilFromScratch(Pass):
    name = "distil"
    network: AnyShape
    schedule: Distillation

    def run(self, inputs: Inputs) -> Trained:
        assert inputs.foreign_teacher
        return distil_foreign(self.network, inputs.foreign_teacher, self.schedule, *inputs[:2])


class Refine(Pass):
    name = "refine"
    schedule: Schedule

    def run(self, inputs: Inputs) -> Trained:
        assert inputs.model
        return refine(inputs.model, self.schedule, *inputs[:2])


class Antialias(Pass):
    name = "antialias"
    schedule: Schedule

    def run(self, inputs: Inputs) -> Trained:
        model = inputs.model
        assert model
        blind = from_leader(lambda: antialiased(model, inputs.examples))
        return refine(blind, self.schedule, *inputs[:2])


class Quantize(Pass):
    name = "quantize"
    schedule: Quantizing

    def run(self, inputs: Inputs) -> Trained:
        assert inputs.model
        with logged_to(Path(os.devnull)):  # torchao is slow and noisy to import
            from edge.compress.quantize import quantize
        return quantize(inputs.model, self.schedule, *inputs[:2])


class Guard(Pass):
    name = "guard"
    schedule: Schedule

    def run(self, inputs: Inputs) -> Trained:
        assert inputs.model
        with logged_to(Path(os.devnull)):
            from edge.compress.quantize import guard
        return guard(inputs.model, self.schedule, *inputs[:2])
