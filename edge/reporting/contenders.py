"""Each model file once, with all that its bundle, records and evaluations say of it, by task."""

from collections import Counter, defaultdict
from copy import replace
from dataclasses import dataclass, field
from pathlib import Path

from edge.bundle.manifest import Manifest, Original
from edge.core.tiers import AS_IS, BARE, INT8, PRUNED, TIERS
from edge.devices.record import Model, Record
from edge.reporting.evaluation import Evaluation
from edge.reporting.gathering import Gathered
from edge.tasks import TASKS

RANK = (AS_IS, INT8, PRUNED, *TIERS, BARE)
UNSTATED = "not stated"  # the task of old records, and of an app's whose bundle is absent
SCORED_ON = {"synthetic": "synthetic", "pairs": "your pairs"}


@dataclass(eq=False)
class Contender:
    model: Model
    original: Original | None = None
    bundle: tuple[Path, Manifest] | None = None
    records: list[Record] = field(default_factory=list)
    evaluations: dict[str, Evaluation] = field(default_factory=dict)  # by their pictures
    evaluation: Evaluation | None = None  # on the pictures that its task is compared on
    mark: str = ""  # tells it from another of the same name

    @property
    def title(self) -> str:
        return self.model.title + self.mark

    @property
    def rank(self) -> int:
        return RANK.index(self.model.tier) if self.model.tier in RANK else len(RANK)

    @property
    def scale(self) -> int:
        task = TASKS.get(self.model.task or "")
        return self.model.scale or (task.signature.scale if task else 1)

    @property
    def check_gain(self) -> float | None:
        """A gain against its own original's pictures says nothing of its quality."""
        return None if self.model.scored_on == "labels" else self.model.gain_db

    @property
    def check_pictures(self) -> str:
        is_ours = self.model.task in TASKS and self.model.tier != BARE
        return SCORED_ON.get(self.model.scored_on or "synthetic" * is_ours, "")

    @property
    def check_set(self) -> tuple[object, ...]:
        """Equal where two builds checked on the same pictures. A float one checks on fewer."""
        model = self.model
        return model.width, model.height, model.tier == AS_IS, self.check_pictures

    def is_original_of(self, other: Contender) -> bool:
        if not (self.original and other.original):
            return False
        is_same = self.original.key == other.original.key
        return is_same and self.model.tier == AS_IS != other.model.tier


def by_task(found: Gathered) -> dict[str, list[Contender]]:
    """Tasks in our order and then the user's. In each, the least compressed model comes first."""
    contenders, tasks = _merged(found), defaultdict(list)
    for each in contenders:
        tasks[_task_of(each, contenders)].append(each)
    for members in tasks.values():
        members.sort(key=lambda each: (each.rank, str(each.model), each.model.sha256))
        names = Counter(str(each.model) for each in members)
        for each in members:
            each.mark = f" #{each.model.sha256[:6]}" * (names[str(each.model)] > 1)
        _choose_evaluations(members)
    order = [*filter(tasks.__contains__, TASKS), *sorted(tasks.keys() - TASKS.keys())]
    return {task: tasks[task] for task in order}


def _merged(found: Gathered) -> list[Contender]:
    """An app's record has no name, so what the latest word on a file lacks comes from others."""
    known: dict[tuple[str, str, str], Contender] = {}

    def contender(model: Model, original: Original | None = None) -> Contender:
        # A bare file's quality is scored on the CPU, wherever it is timed.
        unit = "" if model.tier == BARE else model.accelerator
        each = known.setdefault((model.sha256, model.tier, unit), Contender(model))
        given = {key: value for key, value in model.fields().items() if value is not None}
        each.model = replace(each.model, **given)
        each.original = each.original or original
        return each

    for folder, manifest in found.bundles.items():
        contender(Model.of(manifest), manifest.original).bundle = folder, manifest
    for evaluation in sorted(found.evaluations, key=lambda each: each.measured):
        contender(evaluation.model).evaluations[evaluation.key] = evaluation
    for record in sorted(found.records, key=lambda each: each.measured):
        contender(record.model, record.original).records.append(record)
    return list(known.values())


def _task_of(contender: Contender, contenders: list[Contender]) -> str:
    """An original that names none goes with what was made from it."""
    if contender.model.task:
        return contender.model.task
    made = next(filter(contender.is_original_of, contenders), contender).model
    return made.task or made.implied_task or UNSTATED


def _choose_evaluations(members: list[Contender]) -> None:
    """The pictures on which most were scored. Of equals, real ones, and then the latest."""
    counts = Counter(key for each in members for key in each.evaluations)
    evaluations = [evaluation for each in members for evaluation in each.evaluations.values()]
    if evaluations:
        chosen = max(evaluations, key=lambda x: (counts[x.key], not x.synthetic, x.measured))
        for each in members:
            each.evaluation = each.evaluations.get(chosen.key)
