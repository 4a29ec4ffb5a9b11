"""One measurement of one model on one device. What a tool does not give is left out."""

import json
import secrets
from copy import replace
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from msgspec import Meta

from edge.bundle.manifest import Manifest, Original, ScoredOn
from edge.bundle.tiling import Tiling
from edge.core.errors import UsageError
from edge.core.files import replacing
from edge.core.settings import Settings
from edge.core.signature import Role
from edge.core.tiers import BARE
from edge.targets.measuring import Detail, Milliseconds, Timing
from edge.tasks import TASKS

FORMAT = 2
REMEDY = "Measure again."
SUFFIX = ".record.json"
THERMAL_STATES = ("none", "light", "moderate", "severe", "critical", "emergency", "shutdown")
HOT_BATTERY_CELSIUS = 40
# Units that an accelerator's ops are meant to run on. Any other is a fallback.
INTENDED = {
    "cpu": ("XNNPACK", "CPU", "GPU", "NPU"),
    "gpu": ("GPU", "NPU"),
    "npu": ("NPU",),
    "npu16": ("NPU",),
}
Moment = Annotated[datetime, Meta(tz=True)]


class DeviceFacts(Settings):
    """Of the kind of device, and never of whose it is."""

    kind: Literal["host", "android", "ios"]
    model: str
    soc: str | None = None
    os: str
    emulated: bool = False

    @property
    def is_phone(self) -> bool:
        return self.kind != "host" and not self.emulated

    @property
    def label(self) -> str:
        place = "" if self.is_phone else "emulator: " if self.emulated else "host: "
        return f"{place}{self.model} ({', '.join(filter(None, (self.soc, self.os)))})"


class Conditions(Settings):
    thermal: Literal[THERMAL_STATES] | None = None  # type: ignore[valid-type]
    cpu_celsius: float | None = None
    battery_celsius: float | None = None
    battery_percent: float | None = None
    charging: bool | None = None

    @property
    def is_hot(self) -> bool:
        return (
            self.thermal not in (None, "none") or (self.battery_celsius or 0) >= HOT_BATTERY_CELSIUS
        )

    def __str__(self) -> str:
        thermal = self.thermal and f"throttling: {self.thermal}"
        battery = self.battery_celsius and f"battery {self.battery_celsius:g} °C"
        return ", ".join(str(each) for each in (thermal, battery) if each)


class Model(Settings):
    """As much of its bundle's manifest as a report needs where the bundle is absent."""

    sha256: str
    bytes: int
    role: Role | None = None  # format 1 knew only tile models
    task: str | None = None  # one of ours, or the one that the user named
    implied_task: str | None = None
    name: str | None = None  # the user's own, which no app is given
    tier: str
    target: str
    accelerator: str
    width: Annotated[int, Meta(ge=1)]
    height: Annotated[int, Meta(ge=1)]
    overlap: Annotated[int, Meta(ge=0)]
    alignment: Annotated[int, Meta(ge=1)]
    scale: Annotated[int, Meta(ge=1)] | None = None  # where it enlarges. No app gives it
    gain_db: float | None = None  # over the input, on the build's check pictures
    scored_on: ScoredOn | None = None  # left out for our own tasks, whose pictures are synthetic

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        taken = {"role", "task", "name", "tier", "target", "accelerator", "overlap", "alignment"}
        size = {"width": manifest.input.width, "height": manifest.input.height}
        values: dict[str, Any] = manifest.model.fields() | manifest.as_values(*taken) | size
        return cls(
            **values,
            implied_task=manifest.implied_task,
            scale=manifest.tiling.scale if manifest.tiling.scale > 1 else None,
            gain_db=manifest.gain_db,
            scored_on=None if manifest.task else manifest.scored_on,
        )

    def called(self, name: str | None, task: str | None) -> Model:
        """With the user's `--name` and `--task`."""
        for option, text in (("--name", name), ("--task", task)):
            if text is not None and not (text.strip() and text.isprintable()):
                raise UsageError(f"{option} {text!r} must be one line of text.")
        if task and self.task not in (None, task):
            raise UsageError(f"{self} is for {self.task}, not {task}. Leave --task out.")
        if task in TASKS and (wanted := TASKS[task].signature.scale) != (self.scale or 1):
            raise UsageError(
                f"--task {task} has a scale of {wanted}, and {self.title} has {self.scale or 1}."
            )
        return replace(self, name=name or self.name, task=task or self.task)

    @property
    def tiling(self) -> Tiling:
        return Tiling(self.height, self.width, self.overlap, self.alignment)

    @property
    def title(self) -> str:
        called = self.name or self.task or self.implied_task
        return " ".join(filter(None, (called, None if self.tier == BARE else self.tier)))

    def __str__(self) -> str:
        return f"{self.title} {self.target} {self.accelerator} {self.width}x{self.height}"


class Window(Settings):
    """A stretch of a sustained run."""

    seconds: float  # from the start to its end
    median_ms: Milliseconds
    conditions: Conditions | None = None


class Agreement(Settings):
    """Between the device's result and the host's."""

    error: float  # in the residual, as a share of its size
    limit: float

    @property
    def failed(self) -> bool:
        return self.error > self.limit


class Pass(Settings):
    """One run of a further file of the bundle."""

    role: Role
    timing: Timing
    detail: Detail = Detail()
    agreement: Agreement | None = None


class WholePath(Settings):
    """One picture through the app code: every pass, with the copying and blending."""

    width: Annotated[int, Meta(ge=1)]
    height: Annotated[int, Meta(ge=1)]
    timing: Timing


class Budget(Settings):
    max_latency_ms: float | None = None
    max_memory_mb: float | None = None


class Record(Settings):
    format: int = FORMAT
    measured: Moment
    device: DeviceFacts
    model: Model
    original: Original | None = None  # from its bundle
    threads: int | None = None
    cores: tuple[int, ...] | None = None
    tools: dict[str, str]
    timing: Timing  # of one run of `model.*`
    detail: Detail = Detail()
    passes: tuple[Pass, ...] | None = None
    whole: tuple[WholePath, ...] | None = None  # this and the next two are from sample apps
    ran_on: str | None = None  # the accelerator, which need not be the one it was built for
    fallback: str | None = None  # why it left the accelerator that was asked for
    before: Conditions | None = None
    after: Conditions | None = None
    agreement: Agreement | None = None
    sustained: tuple[Window, ...] | None = None
    budget: Budget | None = None

    @property
    def slowdown(self) -> float | None:
        """The last fifth of a sustained run against its first."""
        if not self.sustained:
            return None
        times = [window.median_ms for window in self.sustained]
        fifth = max(len(times) // 5, 1)
        return float(np.median(times[-fifth:]) / np.median(times[:fifth]))

    @property
    def fallbacks(self) -> dict[str, float]:
        units, intended = self.detail.units or {}, INTENDED.get(self.model.accelerator, ())
        return {unit: share for unit, share in units.items() if unit not in intended}

    @property
    def name(self) -> str:
        elsewhere = self.ran_on not in (None, self.model.accelerator)
        return f"{self.model}{f' on the {self.ran_on}' * elsewhere}"

    def measured_ms(self, height: int, width: int) -> float | None:
        """For a whole picture, where an app timed one, or one run of the file covers it."""
        for each in self.whole or ():
            if (each.height, each.width) == (height, width):
                return each.timing.median_ms
        is_one_run = (self.model.height, self.model.width) == (height, width) and not self.passes
        return self.timing.median_ms if is_one_run else None

    def picture_ms(self, height: int, width: int) -> float:
        """Where it was not measured, each file's time by its runs. The overview looks both ways."""
        runs = {"tile": self.model.tiling.count(height, width), "overview": 2, "detector": 1}
        timings = {each.role: each.timing for each in self.passes or ()}
        timings[self.model.role or "tile"] = self.timing
        derived = sum(runs[role] * timing.median_ms for role, timing in timings.items())
        return self.measured_ms(height, width) or derived

    @property
    def failures(self) -> list[str]:
        compared = {"picture": self.agreement} | {
            f"{each.role}'s result": each.agreement for each in self.passes or ()
        }
        failures = [
            f"its {what} differs from the host's"
            for what, agreement in compared.items()
            if agreement and agreement.failed
        ]
        budget = self.budget or Budget()
        latency = self.timing.median_ms * max(self.slowdown or 1, 1)
        for value, limit, unit in (
            (latency, budget.max_latency_ms, "ms"),
            (self.detail.peak_memory_mb, budget.max_memory_mb, "MB"),
        ):
            if value and limit and value > limit:
                failures.append(f"{value:.1f} {unit} is over the budget of {limit:g}")
        return failures

    @property
    def remarks(self) -> list[str]:
        """What a reader of its figures should know."""
        remarks = [f"It fell back. {self.fallback}"] if self.fallback else []
        if self.timing.traced:
            remarks.append(
                "The runner traces each op, which slows it. Also give one that does not."
            )
        if self.before and self.before.is_hot:
            remarks.append(f"The phone was hot at the start ({self.before}).")
        if self.slowdown and self.sustained:
            seconds = self.sustained[-1].seconds
            remarks.append(f"After {seconds:.0f} s a run takes {self.slowdown:.2f} times as long.")
        if self.device.kind != "host" and not self.agreement:
            remarks.append("Its picture was not compared with the host's.")
        if self.budget and self.budget.max_memory_mb and not self.detail.peak_memory_mb:
            remarks.append("The tool gives no peak memory, so that budget was not checked.")
        return remarks

    def as_text(self) -> str:
        return self.as_json(indent=2, nulls=False)

    def new_path(self, folder: Path) -> Path:
        name = f"{self.measured:%Y%m%d-%H%M%S}-{self.device.kind}-{secrets.token_hex(3)}"
        return folder / (name + SUFFIX)

    def write(self, path: Path) -> Path:
        with replacing(path) as partial:
            partial.write_text(self.as_text() + "\n", encoding="utf-8")
        return path

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.from_json(path, FORMAT, REMEDY)

    @classmethod
    def read_all(cls, path: Path) -> list[Self]:
        """A sample app shares a list of records in one file."""
        try:
            listed = json.loads(path.read_bytes())
        except ValueError:
            listed = None
        if not (listed and isinstance(listed, list)):
            return [cls.read(path)]
        return [cls.from_stored(json.dumps(each), path, FORMAT, REMEDY) for each in listed]
