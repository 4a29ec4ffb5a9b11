"""The Swift's own work on this host, beside the time of its models, and its memory at 50 MP."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from benchmarks.own_work import EVERY_PASS, TimedModels, print_shares
from edge.bundle.manifest import Manifest
from edge.bundle.passes import open_passes
from edge.core import cli
from edge.core.errors import UsageError
from tests.packaging.swift_driver import build_driver, started

WARM_UP_RUNS = 1


def command(
    bundle: Annotated[Path, Argument(help="A bundle for Core ML.")],
    twin: Annotated[Path, Argument(help="The same for a runtime that this host has.")],
    debug: Annotated[bool, Option(help="Build as Xcode's Debug configuration does.")] = False,
) -> None:
    """Print CPU times on one thread. Needs `make .venv-swift/ready` and bubblewrap."""
    passes = open_passes(twin, Manifest.read(twin), 1)[0]
    if passes.tiling != Manifest.read(bundle).tiling:
        raise UsageError(f"{twin} has other tiles than {bundle}. Build both with one --size.")
    models = TimedModels(passes.models)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = build_driver(bundle / "app/ios", folder, "debug" if debug else "release")
        with started(program, folder) as swift:
            swift.models = {role: partial(models.run, role) for role in passes.models}
            swift.ask("open")
            swift.ask("stream")
            print_shares(
                models,
                lambda frame, **how: swift.restore(frame, given="frame", **how)["ownMs"],
                WARM_UP_RUNS,
            )
            if debug or "detector" not in passes.models:
                return
            models.answers = EVERY_PASS
            swift.models["tile"] = lambda tile: tile  # the models' memory is not in this process
            reply = swift.restore(np.zeros((6144, 8192, 3), np.uint8), orientation=6, strength=0.5)
            added = reply["addedMb"] - reply["picture"].nbytes / 1e6
            print(f"\nA 50 MP portrait at half strength: {added:.0f} MB beside the two pictures.")


if __name__ == "__main__":
    cli.run(command)
