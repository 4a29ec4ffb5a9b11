"""The shipped int8 denoisers on real noise and clean photos. Exits 1 if mid misses a goal."""

from collections.abc import Iterator
from statistics import fmean

import numpy as np

from benchmarks.cases import Sets, photos
from benchmarks.goals import Column, Goals, print_and_check
from benchmarks.timing import in_turns, shipped_in_litert
from edge.bundle.restorer import Restorer
from edge.core import cli
from edge.core.pixels import Restore
from edge.core.quality import Pair, psnr, psnr_by_kind
from edge.core.tiers import TIERS
from edge.datasets.folders import DataFolder
from edge.nets.checkpoints import load_shipped
from edge.nets.reference import reference
from edge.tasks import TASKS

DARK = 40  # levels
REAL, BIAS = "real noise, PSNR", "colour bias where real photos are dark, levels"
CLEAN = {"clean photos": "photos/val", "clean city photos": "clean-hard"}
TIME = "time at 256x256, as a share of the default task's mid"
GOALS: Goals = {REAL: (38, 100), BIAS: (0, 0.25), TIME: (0, 1)}
GOALS |= {f"{each}, mean": (45, 100) for each in CLEAN}


def command(data: Sets) -> None:
    """Print a Markdown table, in dB."""
    real = [Pair("real", *entry.read()) for entry in DataFolder(data / "noise-real").entries]
    synthesis = TASKS["denoise"].synthesis()
    synthetic = [
        pair
        for seed, clean in enumerate(photos(data / "photos/val"))
        for pair in synthesis.check_pairs(clean, seed)
    ]
    before = psnr_by_kind(real + synthetic, lambda picture: picture)
    names = ["mid", *(f"denoise/{tier}" for tier in TIERS)]
    times = in_turns({name: shipped_in_litert(name, 256, 256) for name in names})
    table: dict[str, Column] = {}
    for tier in TIERS:
        restorer = Restorer(tier, task="denoise")
        column = table[tier] = dict(_on_real(restorer, real))
        in_float = psnr_by_kind(real, reference(load_shipped(f"denoise/{tier}-float")))["real"]
        column["real noise, gain"] = column[REAL] - before["real"]
        column["real noise, lost against the float student"] = in_float - column[REAL]
        for kind, score in psnr_by_kind(synthetic, restorer).items():
            column[f"our {kind}, gain"] = score - before[kind]
        for kind, folder in CLEAN.items():
            scores = [psnr(restorer(clean), clean) for clean in photos(data / folder)]
            column |= {f"{kind}, mean": fmean(scores), f"{kind}, worst": min(scores)}
        column[TIME] = times[f"denoise/{tier}"] / times["mid"]
    print_and_check(table, {"mid": GOALS})


def _on_real(restore: Restore, pairs: list[Pair]) -> Iterator[tuple[str, float]]:
    outputs = [(restore(picture), picture, target) for _, picture, target in pairs]
    yield REAL, fmean(psnr(output, target) for output, _, target in outputs)
    moved = [
        (output.astype(np.int16) - picture)[target.max(2) < DARK]
        for output, picture, target in outputs
    ]
    yield BIAS, float(np.abs(np.concatenate(moved).mean(0)).max())


if __name__ == "__main__":
    cli.run(command)
