"""Whole commands from the shell, on small and large inputs. Exits 1 if a goal is missed."""

import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

from edge.core import cli

# Name, height, width, and the most seconds and megabytes.
PHOTOS = (
    ("0.3 MP", 480, 640, 1, 2000),
    ("12 MP", 3024, 4032, 1.2, 2000),
    ("108 MP", 9000, 12000, 27, 2000),
)
CLEAN, DEFECTIVE = "clean", "with every defect"
MAKE_PHOTO = "from benchmarks.commands import make_photo; import sys; make_photo(*sys.argv[1:])"


def make_photo(path: str, height: str, width: str, kind: str) -> None:
    """With large rain, flicker and fine bands at once, every pass has work."""
    from benchmarks.cases import resized, with_bands
    from edge.tasks.patterns.defects import with_defects

    rows, columns, random = int(height), int(width), np.random.default_rng(0)
    photo = skimage.data.coffee()
    if kind == CLEAN:
        photo = np.pad(photo, ((0, rows), (0, columns), (0, 0)), "symmetric")[:rows, :columns]
    else:
        photo = resized(with_defects(["rain"], photo, 0), columns, rows)
        photo = with_bands(with_bands(photo, rows / 11, 0.13, 0, random), 5.3, 0.07, 0, random)
    Image.fromarray(photo).save(path, quality=92)


def timed(*call: object) -> tuple[float, float]:
    """Seconds, and peak megabytes on Linux."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, call)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{call} failed")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


def command() -> None:
    """Time edge.restore with the mid tier, and print a Markdown table."""
    missed = []
    print("| JPEG | Seconds | Peak memory |\n|---|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        for (size, height, width, most_seconds, most_megabytes), kind in product(
            PHOTOS, (CLEAN, DEFECTIVE)
        ):
            name = f"{size}, {kind}"
            # Elsewhere, since a child's peak starts from its parent's.
            timed("-c", MAKE_PHOTO, photo := Path(folder, "photo.jpg"), height, width, kind)
            runs = sorted(timed("-m", "edge.restore", photo, "--out", folder) for _ in range(3))
            seconds, megabytes = runs[1]
            print(f"| {name} | {seconds:.2f} | {megabytes:.0f} MB |", flush=True)
            missed += [name] * (seconds > most_seconds or megabytes > most_megabytes)
    if missed:
        sys.exit(f"Missed: {', '.join(missed)}")


if __name__ == "__main__":
    cli.run(command)
