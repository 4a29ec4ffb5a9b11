"""The shipped int8 zoom files against bicubic, and against ABPN's own int8 file.

Exits 1 on a missed goal.
"""

import tempfile
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks.cases import Sets, photos
from benchmarks.goals import Column, Goals, print_and_check
from benchmarks.timing import in_turns, on_a_photo, shipped_in_litert
from edge.bundle.restorer import Restorer
from edge.compress.teachers.source import Stated
from edge.core import cli
from edge.core.pixels import Pixels, Restore
from edge.core.quality import psnr, reduced_pair
from edge.core.signature import Signature
from edge.core.tiers import TIERS
from edge.devices.bare import open_bare
from edge.nets.checkpoints import load_shipped
from edge.nets.reference import reference
from edge.targets.bare import reader
from edge.tasks import TASKS

ABPN, ABPN_FILE = "ABPN", "models/abpn-x3-int8.tflite"
WIDTH, HEIGHT = 640, 360
ABOVE, SPEED = "zoom3, Set14, above ABPN", "zoom3, times ABPN's speed"
INT8_LOSS, TWICE = "zoom3, Set14, lost against the float student", "zoom2, Set14, above bicubic"
GOALS: dict[str, Goals] = {
    "high": {ABOVE: (0.3, 100), SPEED: (1, 100), INT8_LOSS: (-1, 0.07), TWICE: (2.5, 100)},
    "mid": {ABOVE: (0, 100), SPEED: (2, 100), INT8_LOSS: (-1, 0.07), TWICE: (2.5, 100)},
    "low": {ABOVE: (-0.35, 100), SPEED: (4, 100), INT8_LOSS: (-1, 0.07)},
}


def command(data: Sets) -> None:
    """Print a Markdown table, in dB."""
    set14, cities = list(photos(data / "set14")), list(photos(data / "clean-hard"))
    thrice: dict[str, Restore] = {tier: Restorer(tier, task="zoom3") for tier in TIERS}
    thrice[ABPN] = open_bare(data / ABPN_FILE, Stated()).restore
    times, table = _milliseconds(data / ABPN_FILE), dict[str, Column]()
    scores = {name: _score(restore, set14, 3) for name, restore in thrice.items()}
    for name, restore in thrice.items():
        table[name] = {
            "zoom3, Set14": scores[name],
            ABOVE: scores[name] - scores[ABPN],
            "zoom3, city photos": _score(restore, cities, 3),
            f"zoom3, ms for {WIDTH}x{HEIGHT}": times[name],
            SPEED: times[ABPN] / times[name],
        }
    bicubic = Signature(scale=2).baseline
    taken = [[*TASKS["zoom2"].synthesis().photo_pairs(x, n)][-1] for n, x in enumerate(set14)]
    for tier in TIERS:
        in_float = _score(reference(load_shipped(f"zoom3/{tier}-float")), set14, 3)
        twice = Restorer(tier, task="zoom2")
        table[tier] |= {
            INT8_LOSS: in_float - scores[tier],
            TWICE: _score(twice, set14, 2) - _score(bicubic, set14, 2),
            "zoom2, with blur, noise and JPEG, above bicubic": fmean(
                _psnr(twice(small), large, 2) - _psnr(bicubic(small), large, 2)
                for _, small, large in taken
            ),
        }
    print_and_check(table, GOALS)


def _psnr(output: Pixels, target: Pixels, border: int) -> float:
    """As super-resolution papers give it."""
    inside = (slice(border, -border),) * 2
    return psnr(output[inside], target[inside], luma=True)


def _score(restore: Restore, originals: list[Pixels], scale: int) -> float:
    pairs = map(partial(reduced_pair, "", scale=scale), originals)
    return fmean(_psnr(restore(small), large, scale) for _, small, large in pairs)


def _milliseconds(abpn: Path) -> dict[str, float]:
    runs = {tier: shipped_in_litert(f"zoom3/{tier}", WIDTH, HEIGHT) for tier in TIERS}
    with tempfile.TemporaryDirectory() as folder:
        sized = reader("tflite").with_shape(abpn, (1, HEIGHT, WIDTH, 3), Path(folder, abpn.name))
        runs[ABPN] = on_a_photo(sized, WIDTH, HEIGHT)
    return in_turns(runs)


if __name__ == "__main__":
    cli.run(command)
