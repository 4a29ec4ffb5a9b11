"""Restore photos with an exported model."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edge import cli
from edge.build import build
from edge.console import progress, say
from edge.errors import UsageError
from edge.files import cache_folder, shipped
from edge.tiers import TIERS

TILE = "512x512"


@dataclass
class Outcome:
    written: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # one for each photo that was not restored


def restore(
    photos: Sequence[Path],
    out: Path,
    *,
    tier: str | None = None,
    model: Path | None = None,
    format: str | None = None,
) -> Outcome:
    """No file is ever overwritten: a name that is taken gets a number."""
    from edge.bundle.restorer import Restorer
    from edge.data.photos import SUFFIXES, Photo

    if tier and model:
        raise UsageError("Give --tier or --model, not both.")
    suffix = format and "." + format.lower().lstrip(".")
    if suffix and suffix not in SUFFIXES:
        raise UsageError(f"--format {format} is unknown. Use png, jpg, webp, tiff or heic.")
    jobs = list(_jobs(photos, out))
    out.mkdir(parents=True, exist_ok=True)
    restorer = Restorer(model or shipped_bundle(tier or "mid"))
    outcome = Outcome()
    for source, wanted in progress(jobs, "Restoring"):
        try:
            photo = Photo.open(source)
            path = _unused(wanted.with_suffix(suffix or photo.suffix))
            photo.save(restorer(photo.pixels), path)
            outcome.written.append(path)
        except UsageError as problem:
            outcome.problems.append(str(problem))
    return outcome


def shipped_bundle(tier: str) -> Path:
    """The tier's int8 LiteRT bundle, built into the cache on first use."""
    if tier not in TIERS:
        raise UsageError(f"--tier {tier} is unknown. Use {', '.join(TIERS)}.")
    weights = (shipped("models") / f"{tier}.safetensors").read_bytes()
    name = f"{version('edge-restore')}-{hashlib.sha256(weights).hexdigest()[:16]}"
    folder = cache_folder() / "bundles" / name
    bundle = folder / tier / "tflite"
    if not bundle.exists():
        say(f"Exporting the {tier} tier. This happens once.")
        build(tier, "tflite", out=folder, size=TILE)
    return bundle


def _jobs(photos: Sequence[Path], out: Path) -> Iterator[tuple[Path, Path]]:
    from edge.data.photos import photos_in

    results = out.resolve()
    for given in photos:
        if not given.exists():
            raise UsageError(f"{given} does not exist.")
        if not given.is_dir():
            yield given, out / given.name
            continue
        found = photos_in(given)
        if given.resolve() in results.parents:  # earlier results are not inputs
            found = [path for path in found if results not in path.resolve().parents]
        if not found:
            raise UsageError(f"{given} holds no photos.")
        yield from ((path, out / path.relative_to(given)) for path in found)


def _unused(path: Path) -> Path:
    free, number = path, 1
    while free.exists():
        number += 1
        free = path.with_stem(f"{path.stem}-{number}")
    return free


def command(
    photos: Annotated[list[Path], Argument(help="Photos, or folders of them.")],
    out: Annotated[Path, Option(help="The folder for the results.")],
    tier: Annotated[str | None, Option(help="high, mid or low.", show_default="mid")] = None,
    model: Annotated[Path | None, Option(help="A bundle to use in a tier's place.")] = None,
    format: Annotated[
        str | None, Option(help="Such as png.", show_default="that of each photo")
    ] = None,
) -> None:
    """Remove rain, banding and moiré from photos."""
    outcome = restore(photos, out, tier=tier, model=model, format=format)
    for path in outcome.written:
        print(path)
    for problem in outcome.problems:
        say(problem)
    if outcome.problems:
        total = len(outcome.problems) + len(outcome.written)
        raise UsageError(f"{len(outcome.problems)} of {total} photos were not restored.")


if __name__ == "__main__":
    cli.run(command)
