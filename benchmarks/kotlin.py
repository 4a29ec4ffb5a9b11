"""The Kotlin's own work for a 1080p frame on a desktop JVM, beside the time of its models."""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument

from benchmarks.own_work import TimedModels, print_shares
from edge.bundle.manifest import Manifest
from edge.bundle.passes import open_passes
from edge.core import cli
from tests.packaging.jvm import KotlinRestorer, compile_kotlin, running

ENVIRONMENT = Path(__file__).parents[1] / ".venv-kotlin"
WARM_UP_RUNS = 4


def command(bundles: Annotated[list[Path], Argument(help="Bundles for Android.")]) -> None:
    """Print CPU times on one thread. Needs `make .venv-kotlin/ready`."""
    with tempfile.TemporaryDirectory() as folder:
        jar = compile_kotlin(ENVIRONMENT, Path(folder))
        for number, bundle in enumerate(bundles):
            print(f"\n{bundle}\n")
            measure(shutil.copytree(bundle, Path(folder, str(number))), jar)


def measure(bundle: Path, jar: Path) -> None:
    models = TimedModels(open_passes(bundle, Manifest.read(bundle), 1)[0].models)
    with running(ENVIRONMENT, jar) as jvm:
        kotlin = KotlinRestorer(jvm, bundle, lambda role, given, _: models.run(role, given))
        kotlin.ask("stream")
        print_shares(
            models, lambda frame, **how: kotlin.restore(frame, **how)["own_ms"], WARM_UP_RUNS
        )


if __name__ == "__main__":
    cli.run(command)
