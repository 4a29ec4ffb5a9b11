"""Recipe to verified bundle."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from edge import cli
from edge.console import logged_to, say
from edge.errors import UsageError
from edge.targets import TARGETS, Target

TIERS = ("high", "mid", "low")
SMALLEST_SIDE, LARGEST_SIDE, MOST_PIXELS = 8, 8192, 4096 * 4096


def build(
    tier: str = "mid",
    target: str | None = None,
    *,
    recipe: Path | None = None,
    out: Path = Path("build"),
    size: str | None = None,
    accelerator: str | None = None,
    profile: str | None = None,
    teacher: Path | None = None,
    data: Path | None = None,
    steps: int | None = None,
) -> list[Path]:
    """Build each tier for each target, and return the bundles' folders."""
    from edge.bundle.staging import check_destination
    from edge.device_profile import Profile, read_profile
    from edge.recipe import read_recipe, shipped_recipe

    defaults = read_profile(profile) if profile else Profile(target="coreml")
    accelerator = accelerator or defaults.accelerator
    targets = _targets(target or defaults.target, accelerator)
    width, height = _size(size or defaults.tile)
    tiers = choose("--tier", tier, TIERS)
    if recipe and len(tiers) > 1:
        raise UsageError("--recipe describes one tier. Name that tier, instead of --tier all.")
    recipes = {name: read_recipe(recipe or shipped_recipe(name)).lasting(steps) for name in tiers}
    suffix = "" if accelerator == "cpu" else f"-{accelerator}"
    bundles = {
        (name, each.name): out / name / (each.name + suffix) for name in tiers for each in targets
    }
    for bundle in bundles.values():
        check_destination(bundle)
    log = out / "build.log"
    log.write_bytes(b"")

    from edge.bundle.make import Source, make_bundle
    from edge.bundle.samples import sample_pairs
    from edge.pipeline import Pipeline
    from edge.training.machines import here
    from edge.training.offsets import PROBE_SIDE, learned_offsets

    pipeline = Pipeline(data, teacher)
    stages = {name: pipeline.int8(recipes[name]) for name in tiers}
    if not here().leads:  # under torchrun, the others only help to train
        for name in tiers:
            stages[name].result()
        return []
    examples = pipeline.examples
    own = examples.held_out if examples and examples.paired else None
    pairs = sample_pairs(height, width, own)
    probes = pairs if height == width == PROBE_SIDE else sample_pairs(PROBE_SIDE, PROBE_SIDE, own)
    for name in tiers:
        settings = recipes[name].model_dump(exclude={"teacher"} if teacher else None)
        checkpoint = stages[name].result()
        source = Source(name, checkpoint, settings, pairs, learned_offsets(checkpoint, probes))
        for each in targets:
            bundle = bundles[name, each.name]
            say(f"Exporting and verifying {bundle} (converter output: {log})")
            with logged_to(log):
                manifest = make_bundle(source, each, accelerator, bundle)
            gains = ", ".join(f"{s.kind} {s.file - s.input:+.1f} dB" for s in manifest.scores)
            say(f"  {manifest.model.bytes / 1000:.0f} kB, {len(manifest.checks)} checks passed.")
            say(f"  Gain over the input: {gains}, by {manifest.scores[0].source}.")
            for place in manifest.not_run[1:]:
                say(f"  Not run on: {place}")
            for warning in manifest.warnings:
                say(f"  {warning}")
    return list(bundles.values())


def choose(option: str, choice: str, known: tuple[str, ...]) -> tuple[str, ...]:
    if choice not in (*known, "all"):
        raise UsageError(f"{option} {choice} is unknown. Use {', '.join(known)} or all.")
    return known if choice == "all" else (choice,)


def _targets(choice: str, accelerator: str) -> list[Target]:
    named = [TARGETS[name] for name in choose("--target", choice, tuple(TARGETS))]
    if able := [target for target in named if accelerator in target.plans]:
        for target in able:
            target.require()
        return able
    offered = dict.fromkeys(name for target in named for name in target.plans)
    raise UsageError(f"--target {choice} has no '{accelerator}' form. Use {' or '.join(offered)}.")


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,9})\s*[xX\N{MULTIPLICATION SIGN}]\s*(\d{1,9})\s*", text)
    if not match:
        raise UsageError(f"The size '{text}' is not WIDTHxHEIGHT, such as 1920x1080.")
    width, height = map(int, match.groups())
    sides_fit = min(width, height) >= SMALLEST_SIDE and max(width, height) <= LARGEST_SIDE
    if not sides_fit or width * height > MOST_PIXELS:
        raise UsageError(
            f"The size {width}x{height} is out of range: sides are {SMALLEST_SIDE} to "
            f"{LARGEST_SIDE}, and the area at most 4096x4096. Larger photos are tiled."
        )
    return width, height


def command(
    tier: Annotated[str, Option(help="high, mid, low or all.")] = "mid",
    target: Annotated[
        str | None, Option(help=f"{', '.join(TARGETS)} or all.", show_default="coreml")
    ] = None,
    recipe: Annotated[Path | None, Option(help="A recipe to use in the tier's place.")] = None,
    out: Annotated[Path, Option(help="Where bundles go.")] = Path("build"),
    size: Annotated[str | None, Option(help="The model's WxH.", show_default="256x256")] = None,
    accelerator: Annotated[str | None, Option(help="cpu, gpu or npu.", show_default="cpu")] = None,
    profile: Annotated[
        str | None, Option(help="A device class, which sets target, accelerator and size.")
    ] = None,
    teacher: Annotated[
        Path | None,
        Option(help="A NAFNet or Restormer checkpoint, an .onnx model, or one from edge.train."),
    ] = None,
    data: Annotated[
        Path | None,
        Option(help="Clean photos, pairs in input/ and target/, or input/ for a teacher to label."),
    ] = None,
    steps: Annotated[int | None, Option(min=1, help="Steps for each training stage.")] = None,
) -> None:
    """Turn a recipe into a verified bundle."""
    bundles = build(
        tier,
        target,
        recipe=recipe,
        out=out,
        size=size,
        accelerator=accelerator,
        profile=profile,
        teacher=teacher,
        data=data,
        steps=steps,
    )
    print(*bundles, sep="\n")


if __name__ == "__main__":
    cli.run(command)
