"""Within each task: one row for each measurement, its baseline, and what to ship on each phone."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from edge.core.tiers import BARE
from edge.devices.record import Record
from edge.reporting.contenders import SCORED_ON, Contender, by_task
from edge.reporting.evaluation import Evaluation
from edge.reporting.gathering import Gathered
from edge.tasks import DEFAULT_TASK, TASKS

FRAME, PHOTO = (1080, 1920), (3024, 4032)  # of the result, so a model that enlarges reads less
EQUAL_DB = 0.05  # as far apart as two runtimes may score the same weights


@dataclass(frozen=True, eq=False)
class Row:
    record: Record
    contender: Contender
    earlier: Record | None  # from --baseline
    photo_seconds: float  # the budget, where the record has none
    is_evaluated: bool  # whether its task is compared on the user's pictures

    @property
    def name(self) -> str:
        return self.contender.title + self.record.name.removeprefix(self.record.model.title)

    @property
    def runtime(self) -> str:
        return f"{self.record.model.target} {self.record.ran_on or self.record.model.accelerator}"

    @property
    def gain_db(self) -> float | None:
        if evaluation := self.contender.evaluation:
            return evaluation.mean("gain")
        return None if self.is_evaluated else self.contender.check_gain

    @property
    def scored_on(self) -> str:
        if evaluation := self.contender.evaluation:
            return SCORED_ON["synthetic" if evaluation.synthetic else "pairs"]
        return "" if self.gain_db is None else self.contender.check_pictures

    def pass_ms(self, role: str) -> float | None:
        passes = self.record.passes or ()
        return next((each.timing.median_ms for each in passes if each.role == role), None)

    def _input_for(self, result: tuple[int, int]) -> tuple[int, int]:
        return result[0] // self.contender.scale, result[1] // self.contender.scale

    @cached_property
    def frame_ms(self) -> float:
        return self.record.picture_ms(*self._input_for(FRAME))

    @property
    def frame_is_derived(self) -> bool:
        return self.record.measured_ms(*self._input_for(FRAME)) is None

    @cached_property
    def photo_ms(self) -> float:
        return self.record.picture_ms(*self._input_for(PHOTO))

    @property
    def photo_is_derived(self) -> bool:
        return self.record.measured_ms(*self._input_for(PHOTO)) is None

    @property
    def change(self) -> float | None:
        before = self.earlier.timing.median_ms if self.earlier else None
        return self.record.timing.median_ms / before - 1 if before else None

    def gain_over(self, other: Row) -> float | None:
        """Only on the same pictures."""
        if self.gain_db is None or other.gain_db is None:
            return None
        if self.is_evaluated:
            return self.gain_db - other.gain_db
        original = self.contender.original  # which was scored on this one's check pictures
        if original and original.gain_db is not None:
            is_that = other.contender.is_original_of(self.contender)
            return self.gain_db - original.gain_db if is_that else None
        return None

    @property
    def objections(self) -> list[str]:
        record, seconds = self.record, self.photo_ms / 1000 * max(self.record.slowdown or 1, 1)
        has_budget = record.budget and record.budget.max_latency_ms
        if has_budget or not record.device.is_phone or seconds <= self.photo_seconds:
            return record.failures
        when = " once throttled" * (self.photo_ms / 1000 <= self.photo_seconds)
        return [*record.failures, f"a 12 MP photo takes over {self.photo_seconds:g} s{when}"]


@dataclass(frozen=True)
class DeviceRows:
    label: str
    rows: list[Row]  # the best tier first, and within it the fastest

    @property
    def is_phone(self) -> bool:
        return self.rows[0].record.device.is_phone

    @cached_property
    def scored_alike(self) -> list[list[Row]]:
        """The rows that have a gain, by the pictures that it is from. The most come first."""
        groups = defaultdict(list)
        for row in self.rows:
            if row.gain_db is not None:
                groups[row.is_evaluated or row.contender.check_set].append(row)
        return sorted(groups.values(), key=len, reverse=True)

    @cached_property
    def fitting(self) -> list[Row]:
        return [row for row in self.rows if not row.objections]

    @property
    def is_ranked_by_score(self) -> bool:
        return all(row.contender.evaluation for row in self.fitting)

    @cached_property
    def recommended(self) -> Row | None:
        """Only for a phone, since another processor ranks models otherwise."""
        if not (self.is_phone and self.fitting):
            return None
        if not self.is_ranked_by_score:
            return self.fitting[0]
        best = max(row.gain_db or 0 for row in self.fitting)
        equals = (row for row in self.fitting if (row.gain_db or 0) >= best - EQUAL_DB)
        return min(equals, key=lambda row: row.photo_ms)

    def baselines(self, row: Row) -> list[Row]:
        """Its original, and then a bare file. Each on as many threads, and in its runtime if so."""
        peers = [
            each
            for each in self.rows
            if len({each.record.threads, row.record.threads} - {None}) < 2
        ]
        originals = [each for each in peers if each.contender.is_original_of(row.contender)]
        files = [each for each in peers if each.record.model.tier == BARE != row.record.model.tier]
        return [
            min(group, key=lambda each: (each.runtime != row.runtime, each.frame_ms))
            for group in (originals, files)
            if group
        ]


@dataclass(frozen=True)
class TaskRows:
    name: str
    contenders: list[Contender]
    devices: list[DeviceRows]  # phones first

    @property
    def summary(self) -> str | None:
        return TASKS[self.name].summary if self.name in TASKS else None

    @property
    def evaluation(self) -> Evaluation | None:
        """Any one on the pictures that its models are compared on."""
        return next((each.evaluation for each in self.contenders if each.evaluation), None)


def compare(found: Gathered, baseline: list[Record], photo_seconds: float) -> list[TaskRows]:
    """Of equal measurements the latest counts."""
    ordered = sorted(baseline, key=lambda record: record.measured)
    before = {(_task(record), _setting(record)): record for record in ordered}

    def earlier(task: str, record: Record) -> Record | None:
        could_be_old = task == DEFAULT_TASK or task not in TASKS  # format 1 named no task
        names = (_task(record), task, *[None] * could_be_old)
        return next(filter(None, (before.get((name, _setting(record))) for name in names)), None)

    tasks = []
    for task, contenders in by_task(found).items():
        is_evaluated, by_device = any(each.evaluation for each in contenders), defaultdict(list)
        for each in contenders:
            for record in {_setting(record)[:-1]: record for record in each.records}.values():
                row = Row(record, each, earlier(task, record), photo_seconds, is_evaluated)
                by_device[record.device.label].append(row)
        devices = [
            DeviceRows(label, sorted(rows, key=lambda row: (row.contender.rank, row.photo_ms)))
            for label, rows in by_device.items()
        ]
        devices.sort(key=lambda device: (not device.is_phone, device.label))
        tasks.append(TaskRows(task, contenders, devices))
    return tasks


def _task(record: Record) -> str | None:
    return record.model.task or record.model.implied_task


def _setting(record: Record) -> tuple[Any, ...]:
    """The name comes last."""
    model, unit = record.model, record.ran_on or record.model.accelerator
    file = model.tier, model.target, model.accelerator, model.width, model.height
    return record.device.label, *file, unit, record.threads, model.name
