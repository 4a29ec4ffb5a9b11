"""Latency and memory of bundles, on this host or on a phone."""

import json
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from copy import replace
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edge.core import cli
from edge.core.console import say
from edge.core.errors import CheckFailed, UsageError
from edge.core.files import AnyPath, path_list
from edge.devices.options import (
    MODEL_PANEL,
    Bgr,
    Device,
    Name,
    Range,
    Runners,
    Serial,
    Task,
    Team,
    Threads,
)

if TYPE_CHECKING:
    from edge.bundle.manifest import Manifest
    from edge.devices.record import Model, Record

DEFAULT_OUT = Path("build/measurements")


@dataclass
class Outcome:
    records: dict[Path, Record] = field(default_factory=dict)  # by where each is saved
    problems: list[str] = field(default_factory=list)  # one for each bundle that was not finished


def profile(
    bundles: AnyPath | Sequence[AnyPath],
    *,
    out: AnyPath = DEFAULT_OUT,
    profile: str | None = None,
    seconds: float = 3,
    sustained: float = 0,
    xcode_report: AnyPath | None = None,
    device: str | None = None,
    threads: int | None = None,
    serial: str | None = None,
    runner: Sequence[AnyPath] | None = None,
    team: str | None = None,
    task: str | None = None,
    name: str | None = None,
    size: str | None = None,
    accelerator: str | None = None,
    range: str | None = None,
    bgr: bool = False,
) -> Outcome:
    """Time bundles, and bare .tflite, .onnx or .pte files. The options are the command's.

    Each record is saved as it grows, so a lost phone loses nothing that was measured.

    >>> profile("build/mid/tflite", seconds=1).problems
    []
    """
    from edge.bundle.manifest import Manifest
    from edge.core.files import check_writable
    from edge.devices import Connection, open_device
    from edge.devices.adb import PhoneLost
    from edge.devices.bare import is_bare, open_bare, stated_for
    from edge.devices.bench import Job
    from edge.devices.measure import measurements
    from edge.devices.profiles import Profile, read_profile
    from edge.devices.record import Budget, Model
    from edge.devices.xcode import imported
    from edge.packaging.request import targets_named, width_and_height

    paths, out = path_list(bundles), Path(out)
    wanted = read_profile(profile) if profile else Profile(target="")
    is_for_ios = device in (None, "ios")
    device, threads = device or wanted.device, threads or wanted.threads
    if name and len(paths) > 1:
        raise UsageError("--name is for one model. Profile each by itself.")
    if (size or accelerator) and not any(map(is_bare, paths)):
        raise UsageError(
            "--size and --accelerator are for a bare model file. A bundle has its own."
        )
    stated, asked = stated_for(paths, range, bgr), width_and_height(size or wanted.tile)
    manifests = {path: Manifest.read(path) for path in paths if not is_bare(path)}
    files = {path: open_bare(path, stated) for path in paths if is_bare(path)}
    models = {path: Model.of(manifest).called(name, task) for path, manifest in manifests.items()}
    for path, file in files.items():
        targets_named(file.target, unit := accelerator or wanted.accelerator)
        if unit not in ("cpu", "gpu"):
            raise UsageError("A bare file is timed on the cpu or the gpu. Give --accelerator one.")
        # A phone's runner takes a bounded size at its bound.
        fitted = file.size(None if file.interface.largest and device != "host" else asked)
        model = file.described(fitted, unit)
        models[path] = model.called(name, task or _shared_task(model, manifests.values()))
    for path, model in models.items() if profile else ():
        wanted.check_fits(model, f"{path} was not built for the profile. Use --profile {profile}")
    limits = wanted.as_values(*Budget.__struct_fields__)
    budget = Budget(**limits) if any(limits.values()) else None
    outcome = Outcome()
    if xcode_report:
        if len(paths) != 1 or files or not is_for_ios:
            raise UsageError("--xcode-report is for one bundle, on --device ios.")
        record = imported(Path(xcode_report), manifests[paths[0]])
        record = replace(record, budget=budget, model=models[paths[0]])
        return Outcome({record.write(record.new_path(out)): record})

    def job_for(path: Path, folder: Path) -> Job:
        model = models[path]
        if path in files:
            return files[path].job((model.width, model.height), model.accelerator, threads, folder)
        file = manifests[path].model_file(path)
        return Job(file, model.target, model.accelerator, manifests[path].input, threads)

    where = open_device(device, Connection(serial, path_list(runner or []), team))
    with ExitStack() as folders:
        jobs = {}
        for path in dict.fromkeys(paths):
            try:
                job = job_for(path, Path(folders.enter_context(TemporaryDirectory())))
                where.check(job)
                jobs[path] = job
            except UsageError as problem:
                outcome.problems.append(f"{path}: {problem}")
        if jobs:
            check_writable(out)
        for number, (path, job) in enumerate(jobs.items(), 1):
            say(f"Measuring {path} on {where.facts.label} ({number} of {len(jobs)})")
            saved, manifest = None, manifests.get(path)
            try:
                for record in measurements(where, job, models[path], manifest, seconds, sustained):
                    saved = saved or record.new_path(out)
                    outcome.records[saved] = replace(record, budget=budget)
                    outcome.records[saved].write(saved)
            except UsageError as problem:
                outcome.problems.append(f"{path}: {problem}")
                if isinstance(problem, PhoneLost):
                    break
    return outcome


def _shared_task(bare: Model, manifests: Iterable[Manifest]) -> str | None:
    """A file that is profiled beside the bundles of one task is there to be compared with them."""
    alike = (each for each in manifests if each.tiling.scale == (bare.scale or 1))
    tasks = {each.task or each.implied_task for each in alike}
    if len(tasks) == 1 and (task := tasks.pop()):
        say(f"{bare.name} is taken to be for {task}, like the bundles. --task says otherwise.")
        return task
    if not bare.scale:
        say(f"To compare {bare.name} with other models in a report, give its --task.")
    return None


def _summary(record: Record) -> str:
    timing, detail = record.timing, record.detail
    figures = {
        "median {:.2f} ms": timing.median_ms,
        "p95 {:.2f} ms": timing.p95_ms,
        "first run {:.1f} ms": timing.first_ms,
        "load {:.1f} ms": timing.load_ms,
        "peak memory {:.0f} MB": detail.peak_memory_mb,
    }
    lines = [f"{record.model} on {record.device.label}"]
    lines.append(", ".join(form.format(value) for form, value in figures.items() if value))
    if detail.units:
        lines.append(
            "Ops: " + ", ".join(f"{share:.0%} {unit}" for unit, share in detail.units.items())
        )
    lines += [f"{each.role}: median {each.timing.median_ms:.2f} ms" for each in record.passes or ()]
    return "\n  ".join(lines + record.remarks)


def command(
    bundles: Annotated[
        list[Path], Argument(help="Folders that edge.build made, or .tflite, .onnx or .pte files.")
    ],
    out: Annotated[Path, Option(help="Where the records go.")] = DEFAULT_OUT,
    profile_name: Annotated[
        str | None, Option("--profile", help="A device class. Over its budgets, the status is 1.")
    ] = None,
    seconds: Annotated[float, Option(min=0.1, max=600, help="How long to time each.")] = 3,
    sustained: Annotated[
        float, Option(min=0, max=600, help="Then run for these minutes, to show throttling.")
    ] = 0,
    xcode_report: Annotated[
        Path | None, Option(help="Import this .mlperf report, instead of measuring.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    device: Device = None,
    threads: Threads = None,
    serial: Serial = None,
    runner: Runners = None,
    team: Team = None,
    task: Task = None,
    name: Name = None,
    size: Annotated[
        str | None,
        Option(
            help="WxH, for a bare file of free size.",
            show_default="the profile's, or 256x256",
            rich_help_panel=MODEL_PANEL,
        ),
    ] = None,
    accelerator: Annotated[
        str | None,
        Option(
            help="cpu or gpu, for a bare file.",
            show_default="the profile's, or cpu",
            rich_help_panel=MODEL_PANEL,
        ),
    ] = None,
    range: Range = None,
    bgr: Bgr = False,
) -> None:
    """Measure bundles, or model files that you ship today, on this host or on a phone."""
    outcome = profile(
        bundles,
        out=out,
        profile=profile_name,
        seconds=seconds,
        sustained=sustained,
        xcode_report=xcode_report,
        device=device,
        threads=threads,
        serial=serial,
        runner=runner,
        team=team,
        task=task,
        name=name,
        size=size,
        accelerator=accelerator,
        range=range,
        bgr=bgr,
    )
    records = outcome.records.values()
    if as_json:
        print(json.dumps([json.loads(record.as_text()) for record in records], indent=2))
    else:
        for path, record in outcome.records.items():
            print(f"{_summary(record)}\n  Saved as {path}")
    failures = [f"{record.model}: {failure}." for record in records for failure in record.failures]
    if failures:
        raise CheckFailed("\n".join(failures + outcome.problems))
    if outcome.problems:
        raise UsageError("\n".join(outcome.problems))


if __name__ == "__main__":
    cli.run(command)
