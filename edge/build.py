"""Recipe to verified bundle."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from edge.core import cli
from edge.core.console import converting, say
from edge.core.errors import UsageError
from edge.core.files import AnyPath, path_list
from edge.core.tiers import AS_IS, INT8, PRUNED, TIERS, choose
from edge.devices.options import Device, Runners, Serial, Team, Threads
from edge.targets import TARGETS
from edge.tasks.option import TaskOption

if TYPE_CHECKING:
    from torch import nn

    from edge.bundle.manifest import Manifest
    from edge.compress.budget import Stopwatch
    from edge.packaging.request import BuildRequest


def build(
    tier: str = "mid",
    target: str | None = None,
    *,
    task: str | None = None,
    recipe: AnyPath | None = None,
    out: AnyPath = "build",
    size: str | None = None,
    accelerator: str | None = None,
    profile: str | None = None,
    teacher: "AnyPath | nn.Module | None" = None,  # noqa: UP037  for inspect.signature
    weights: AnyPath | None = None,
    range: str | None = None,
    bgr: bool = False,
    as_is: bool = False,
    int8: bool = False,
    speedup: float | None = None,
    name: str | None = None,
    min_gain: float | None = None,
    max_loss: float | None = None,
    data: AnyPath | None = None,
    steps: int | None = None,
    max_latency: float | None = None,
    device: str | None = None,
    threads: int | None = None,
    serial: str | None = None,
    runner: Sequence[AnyPath] | None = None,
    team: str | None = None,
) -> list[Path]:
    """Build each tier for each target, and return the bundles' folders.

    The options are those of `edge build`.

    >>> build("low", "onnx", size="512x512", out="build")
    [PosixPath('build/low/onnx')]
    """
    from edge.compress.recipe import AnyRecipe, read_any_recipe, shipped_recipe
    from edge.compress.teachers.source import ModelSource, Stated, range_named
    from edge.devices.profiles import Profile, read_profile
    from edge.nets.header import stated_task
    from edge.packaging.request import BuildRequest, targets_named, width_and_height
    from edge.tasks import TASKS, task_named

    defaults = read_profile(profile) if profile else Profile(target="coreml")
    accelerator = accelerator or defaults.accelerator
    tiers = choose("--tier", tier, TIERS)
    if recipe and len(tiers) > 1:
        raise UsageError("--recipe describes one tier. Name that tier, instead of --tier all.")
    is_timed = speedup is not None or max_latency is not None
    variant = AS_IS if as_is else None if not int8 else PRUNED if is_timed else INT8
    if speedup is not None and (not int8 or max_latency is not None):
        raise UsageError("--speedup goes with --int8, and takes the place of --max-latency.")
    if as_is and (int8 or recipe or steps or max_latency):
        raise UsageError(
            "--as-is trains nothing. Leave out --int8, --recipe, --steps and --max-latency."
        )
    if int8 and recipe:
        raise UsageError("--recipe describes a tier, and --int8 keeps your network. Leave one out.")
    source = None
    if teacher is not None:
        stated = Stated(range_named(range), bgr)
        source = ModelSource(teacher, Path(weights) if weights else None, stated)
    elif weights or range or bgr:
        raise UsageError("--weights, --range and --bgr describe a network. Name it with --model.")
    if max_latency is None and defaults.max_latency_ms and not variant:
        # A phone's budget says nothing of this host.
        if device or (data and defaults.device == "host"):
            max_latency = defaults.max_latency_ms
        elif data:
            say(f"To search for the profile's latency budget, add --device {defaults.device}.")
    is_timed |= max_latency is not None
    if not is_timed and (device or threads or serial or runner or team):
        raise UsageError("A device is used only to search for a budget. Give --max-latency.")
    targets = targets_named(target or defaults.target, accelerator)
    installed = [each for each in targets if not each.missing]
    missing = " ".join(filter(None, (each.missing for each in targets)))
    if not installed:
        raise UsageError(missing)
    if not task and source and not variant:
        learnt = TASKS.get(stated_task(Path(str(source))))
        task = learnt.name if learnt and not learnt.signature.size else None
    wanted = task_named(task)
    if not (data or variant):
        wanted.require_models()
    if wanted.signature.size and (size or source):
        raise UsageError(
            f"--task {task} has one size and no teacher. Leave out --size and --teacher."
        )

    def recipe_for(name: str) -> AnyRecipe | None:
        if not (recipe or data or source or steps):
            return None
        path = Path(recipe or shipped_recipe(wanted.model_name(name)))
        return read_any_recipe(path).with_steps(steps)

    tile = size or (defaults.tile if profile else None)
    request = BuildRequest(
        {} if variant else {each: recipe_for(each) for each in tiers},
        installed,
        accelerator,
        width_and_height(tile) if tile else None,
        Path(out),
        source,
        Path(data) if data else None,
        max_latency,
        wanted if task else None,
        variant,
        steps,
        name,
        min_gain,
        max_loss,
        speedup,
    )
    stopwatch = None
    if is_timed:
        from edge.bundle.manifest import Picture
        from edge.devices import Connection, open_device
        from edge.devices.stopwatch import DeviceStopwatch

        where = open_device(
            device or defaults.device, Connection(serial, path_list(runner or []), team)
        )
        # One result serves every target. Only a Mac or an iPhone can time Core ML.
        timed = min(installed, key=lambda each: each.name == "coreml")
        picture = Picture.of(timed.configs[accelerator].picture, *request.size_or())
        threads = threads or defaults.threads
        stopwatch = DeviceStopwatch(where, timed.name, accelerator, picture, threads, request.log)
    bundles = _make(request, stopwatch)
    if missing:
        raise UsageError(f"The other targets are built. {missing}")
    return bundles


@dataclass(frozen=True)
class Exported:
    """It can stand for the path of its first bundle, as in `Restorer(exported)`."""

    bundles: dict[str, Path]  # by target
    files: dict[str, Path]  # the model in each
    manifests: dict[str, Manifest]

    def __fspath__(self) -> str:
        return os.fspath(next(iter(self.bundles.values())))


def export(
    model: "nn.Module | AnyPath",  # noqa: UP037  for inspect.signature
    target: str = "coreml",
    *,
    data: AnyPath | None = None,
    int8: bool = False,
    speedup: float | None = None,
    max_latency: float | None = None,
    out: AnyPath = "build",
    size: str | None = None,
    accelerator: str | None = None,
    weights: AnyPath | None = None,
    range: str | None = None,
    bgr: bool = False,
    name: str | None = None,
    steps: int | None = None,
    min_gain: float | None = None,
    max_loss: float | None = None,
) -> Exported:
    """Export your own picture-to-picture network as a verified bundle, in float or in int8.

    `model` is a module, which is left as it was, or anything that `edge build --model` takes.
    `int8` needs `data`, a folder of inputs. The other options are those of `edge build`.

    >>> exported = export(net, target="tflite", data="photos", int8=True)
    >>> exported.files["tflite"]
    PosixPath('build/int8/tflite/model.tflite')
    """
    options = dict(locals())
    from edge.bundle.manifest import Manifest

    built = build(teacher=options.pop("model"), as_is=not int8, **options)
    read = {bundle: Manifest.read(bundle) for bundle in built}
    return Exported(
        {each.target: bundle for bundle, each in read.items()},
        {each.target: each.model_file(bundle) for bundle, each in read.items()},
        {each.target: each for each in read.values()},
    )


def _make(request: BuildRequest, stopwatch: Stopwatch | None) -> list[Path]:
    request.check_destinations()

    from edge.packaging.jobs import export_jobs
    from edge.packaging.make import make_bundle
    from edge.reporting.bundle_page import write_report

    bundles = []
    for job in export_jobs(request, stopwatch):
        for target in request.targets:
            bundles.append(request.bundle(job.tier, target))
            say(f"Exporting and verifying {bundles[-1]} (converter output: {request.log})")
            with converting(request.log):
                manifest = make_bundle(job, target, request.accelerator, bundles[-1], write_report)
            for name, entry in manifest.entries.items():
                size, count = entry.model.bytes / 1000, len(entry.checks)
                say(f"  {name}: {size:.0f} kB, {count} checks passed.")
            say(f"  {_quality(manifest)}, by {manifest.scores[0].source}.")
            if emulators := target.emulators(target.configs[request.accelerator]):
                say(f"  Emulated as one partition on {' and '.join(e.name for e in emulators)}.")
            for place in manifest.not_run[1:]:
                say(f"  Not run on: {place}")
            for warning in manifest.warnings:
                say(f"  {warning}")
    return bundles


def _quality(manifest: Manifest) -> str:
    from edge.core.quality import LABELLED

    if (first := manifest.scores[0]).kind == LABELLED:
        return f"PSNR against the original model's pictures: {first.file:.1f} dB"
    gains = ", ".join(f"{each.kind} {each.file - each.input:+.1f} dB" for each in manifest.scores)
    return f"Gain over {'the input' if manifest.tiling.scale == 1 else 'bicubic'}: {gains}"


def command(
    tier: Annotated[str, Option(help="high, mid, low or all.")] = "mid",
    target: Annotated[
        str | None, Option(help=f"{', '.join(TARGETS)} or all.", show_default="coreml")
    ] = None,
    task: TaskOption = None,
    recipe: Annotated[Path | None, Option(help="A recipe to use in the tier's place.")] = None,
    out: Annotated[Path, Option(help="Where bundles go.")] = Path("build"),
    size: Annotated[str | None, Option(help="The model's WxH.", show_default="256x256")] = None,
    accelerator: Annotated[
        str | None, Option(help="cpu, gpu, npu or npu16.", show_default="cpu")
    ] = None,
    profile: Annotated[
        str | None, Option(help="A device class, which sets target, accelerator, size and budget.")
    ] = None,
    teacher: Annotated[
        str | None,
        Option(
            "--teacher",
            "--model",
            help="Your network: my_net.py:Class, a checkpoint, or a .pt2 or .onnx file. "
            "It teaches a tier, unless --as-is or --int8 is given.",
        ),
    ] = None,
    weights: Annotated[Path | None, Option(help="The checkpoint for my_net.py:Class.")] = None,
    range: Annotated[
        str | None,
        Option(help="Your network's values: 0..1, -1..1 or 0..255.", show_default="found"),
    ] = None,
    bgr: Annotated[bool, Option("--bgr", help="Your network takes and returns BGR.")] = False,
    as_is: Annotated[bool, Option("--as-is", help="Export your network in float.")] = False,
    int8: Annotated[bool, Option("--int8", help="Quantize your network, on --data.")] = False,
    speedup: Annotated[
        float | None, Option(help="With --int8, prune until it is this many times as fast.")
    ] = None,
    name: Annotated[str | None, Option(help="What reports call the model.")] = None,
    min_gain: Annotated[
        float | None,
        Option(help="Fail unless the file gains these dB over doing nothing.", show_default="0.05"),
    ] = None,
    max_loss: Annotated[
        float | None,
        Option(
            help="Fail if the file loses more dB against the model that it compresses.",
            show_default="3 for a tier, 1 with --int8",
        ),
    ] = None,
    data: Annotated[
        Path | None,
        Option(help="Clean photos, pairs in input/ and target/, or input/ for a teacher to label."),
    ] = None,
    steps: Annotated[int | None, Option(min=1, help="Steps for each training stage.")] = None,
    max_latency: Annotated[
        float | None, Option(help="Search, or with --int8 prune, for these ms a tile.")
    ] = None,
    device: Device = None,
    threads: Threads = None,
    serial: Serial = None,
    runner: Runners = None,
    team: Team = None,
) -> None:
    """Turn a recipe, or your own network, into a verified bundle."""
    print(*build(**locals()), sep="\n")


if __name__ == "__main__":
    cli.run(command)
