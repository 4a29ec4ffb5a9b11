"""One comparison from many bundles and measurements."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edge.core import cli
from edge.core.errors import UsageError
from edge.core.files import AnyPath, path_list

DEFAULT_PATH, DEFAULT_OUT = Path("build"), Path("build/report")
PHOTO_SECONDS = 2.0


def report(
    paths: AnyPath | Sequence[AnyPath] = (DEFAULT_PATH,),
    out: AnyPath = DEFAULT_OUT,
    *,
    baseline: AnyPath | Sequence[AnyPath] = (),
    photo_seconds: float = PHOTO_SECONDS,
) -> list[Path]:
    """Write `comparison` as .html, .md, .csv and .json, and return their paths.

    >>> report("build", "build/report")[0]
    PosixPath('build/report/comparison.html')
    """
    from edge.core.files import check_writable, replacing
    from edge.reporting import tables
    from edge.reporting.comparison import compare
    from edge.reporting.comparison_page import comparison_page
    from edge.reporting.gathering import gather

    paths, baseline, out = path_list(paths), path_list(baseline), Path(out)
    if not photo_seconds > 0:
        raise UsageError(f"--photo-seconds {photo_seconds:g} must be above 0.")
    found, earlier = gather(paths), gather(baseline).records
    if baseline and not earlier:
        raise UsageError(f"--baseline {baseline[0]} holds no records from edge.profile.")
    check_writable(out)
    found.records = [record for record in found.records if record not in earlier] or found.records
    tasks = compare(found, earlier, photo_seconds)
    texts = {
        out / "comparison.html": comparison_page(tasks),
        out / "comparison.md": tables.as_markdown(tasks),
        out / "comparison.csv": tables.as_csv(tasks),
        out / "comparison.json": tables.as_json(tasks),
    }
    for path, text in texts.items():
        with replacing(path) as partial:
            partial.write_bytes(text.encode())
    return list(texts)


def command(
    paths: Annotated[
        list[Path] | None,
        Argument(
            help="Bundles, records, evaluations, or folders of them.",
            show_default=str(DEFAULT_PATH),
        ),
    ] = None,
    out: Annotated[Path, Option(help="The folder for the report.")] = DEFAULT_OUT,
    baseline: Annotated[
        list[Path] | None, Option(help="Earlier records, to show the change from.")
    ] = None,
    photo_seconds: Annotated[
        float, Option(help="The budget for a 12 MP photo, where a record has no profile's.")
    ] = PHOTO_SECONDS,
) -> None:
    """Merge bundles and measurements into one page, with Markdown, CSV and JSON."""
    written = report(
        paths or [DEFAULT_PATH], out, baseline=baseline or [], photo_seconds=photo_seconds
    )
    print(*written, sep="\n")


if __name__ == "__main__":
    cli.run(command)
