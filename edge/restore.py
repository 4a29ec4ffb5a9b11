"""Restore photos and clips with an exported model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from edge.core import cli
from edge.core.console import progress, say
from edge.core.errors import UsageError
from edge.core.files import AnyPath, check_writable, path_list
from edge.core.tiers import DEFAULT_TIER
from edge.tasks.option import TaskOption


@dataclass
class Outcome:
    written: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # one for each file that was not restored
    comparisons: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # one for each file saved without something


def restore(
    photos: AnyPath | Sequence[AnyPath],
    out: AnyPath,
    *,
    task: str | None = None,
    tier: str | None = None,
    model: AnyPath | None = None,
    format: str | None = None,
    strength: float = 1,
    compare: bool = False,
) -> Outcome:
    """Restore photos and clips, or folders of them. A name that is taken in `out` gets a number.

    >>> restore("rainy.jpg", "out").written
    [PosixPath('out/rainy.jpg')]
    """
    from edge.bundle.restorer import Restorer
    from edge.bundle.shipped import shipped_bundle
    from edge.media.contents import Photo
    from edge.media.formats import BY_SUFFIX
    from edge.media.photos import open_photo, reason
    from edge.media.saving import save, save_comparison
    from edge.media.video import is_clip

    if tier and model:
        raise UsageError("Give --tier or --model, not both.")
    suffix = format and "." + format.lower().lstrip(".")
    if suffix and not (suffix in BY_SUFFIX and BY_SUFFIX[suffix].is_written):
        raise UsageError(f"--format {format} is unknown. Use png, jpg, webp, tiff, heic or avif.")
    out, outcome = Path(out), Outcome()
    jobs = [job for each in path_list(photos) for job in _jobs(each, out, outcome.problems)]
    if not 0 <= strength <= 1:
        raise UsageError(f"--strength {strength:g} must be from 0 to 1.")
    check_writable(out)
    restorer = Restorer(
        model or shipped_bundle(tier or DEFAULT_TIER, task), task=task, strength=strength
    )

    def restore_one(source: Path, wanted: Path) -> None:
        if is_clip(source):
            from edge.media.video.restoring import restore_clip

            path, left_out, (before, restored) = restore_clip(
                source, lambda frames: restorer.stream().clip(frames), wanted
            )
            photo = Photo(source, "", before)
        else:
            photo = open_photo(source)
            restored = restorer(photo.pixels)
            path, left_out = save(photo, restored, wanted, suffix)
        outcome.written.append(path)
        if left_out:
            outcome.notes.append(f"{source} was saved without {', '.join(left_out)}.")
        if compare:
            beside = path.with_name(f"{path.stem}-compare.jpg")
            outcome.comparisons.append(save_comparison(photo, restored, beside))

    for source, wanted in progress(jobs, "Restoring"):
        try:
            restore_one(source, wanted)
        except UsageError as problem:
            outcome.problems.append(str(problem))
        except Exception as error:  # one file never stops the rest
            target = getattr(error, "filename", None)
            failed = f"could not be saved as {target}" if target else "could not be restored"
            outcome.problems.append(f"{source} {failed}: {reason(error)}")
    return outcome


def _jobs(given: Path, out: Path, problems: list[str]) -> list[tuple[Path, Path]]:
    """Each photo or clip, and where its result should go."""
    from edge.media.photos import files_in, is_picture, reason
    from edge.media.video import is_clip

    if not given.exists():
        raise UsageError(f"{given} does not exist.")
    if not given.is_dir():
        return [(given, out / given.name)]
    unread: list[OSError] = []
    found, results = files_in(given, unread.append), out.resolve()
    if not given.resolve().is_relative_to(results):  # earlier results are not inputs
        found = [path for path in found if results not in Path(os.path.realpath(path)).parents]
    found = [path for path in found if is_clip(path) or is_picture(path)]
    jobs = [(path, out / path.relative_to(given)) for path in found]
    if not jobs and not unread:
        raise UsageError(f"{given} holds no photos or clips.")
    problems += (f"{error.filename} cannot be read: {reason(error)}" for error in unread)
    return jobs


def command(
    photos: Annotated[list[Path], Argument(help="Photos and clips, or folders of them.")],
    out: Annotated[Path, Option(help="The folder for the results.")],
    task: TaskOption = None,
    tier: Annotated[str | None, Option(help="high, mid or low.", show_default="mid")] = None,
    model: Annotated[Path | None, Option(help="A bundle to use in a tier's place.")] = None,
    format: Annotated[
        str | None, Option(help="For photos, such as png.", show_default="that of each photo")
    ] = None,
    strength: Annotated[float, Option(help="From 0, the original, to 1.")] = 1,
    compare: Annotated[
        bool, Option("--compare", help="Also write each beside its original.")
    ] = False,
) -> None:
    """Clean, denoise or enlarge photos and clips."""
    outcome = restore(**locals())
    for path in outcome.written + outcome.comparisons:
        echo(os.fsencode(path))  # a name need not be valid text
    for message in outcome.notes + outcome.problems:
        say(message)
    if outcome.problems:
        total = len(outcome.problems) + len(outcome.written)
        raise UsageError(f"{len(outcome.problems)} of {total} files were not restored.")


if __name__ == "__main__":
    cli.run(command)
