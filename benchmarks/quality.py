"""The shipped int8 LiteRT files on unseen pictures, as `edge restore` runs them.

Exits 1 on a missed goal.
"""

from collections import defaultdict
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Annotated

from typer import Option

from benchmarks import cases
from benchmarks.cases import BANDING, CITY, FLICKER, LARGE_RAIN, MOIRE, RAIN, SAMPLES, STRIPES, Sets
from benchmarks.goals import Column, Goals, print_and_check
from edge.bundle.manifest import Manifest
from edge.bundle.passes import open_passes
from edge.bundle.restorer import Restorer
from edge.bundle.shipped import shipped_bundle
from edge.bundle.tiling import restore_tiled
from edge.core import cli
from edge.core.console import progress
from edge.core.quality import psnr
from edge.core.tiers import TIERS, choose
from edge.nets.checkpoints import load_shipped
from edge.nets.reference import reference

CITY_HARMED, CITY_WORST = f"{CITY}, number under 40 dB", f"{CITY}, worst"
SAMPLES_WORST, STRIPES_WORST = f"{SAMPLES}, worst", f"{STRIPES}, worst"
FLICKER_WORST, RAIN_PSNR = f"{FLICKER}, least gain", f"{RAIN}, PSNR"
INT8_LOSS = "lost against the float student"
DEFECTS = ("rain", "banding", "moire")

# Stripes that lost a tenth would score about 47 dB.
HARMLESS: Goals = {
    CITY_HARMED: (0, 2),
    CITY_WORST: (35, 100),
    SAMPLES_WORST: (38, 100),
    STRIPES_WORST: (47, 100),
}
USEFUL: Goals = {
    f"{FLICKER}, gain": (9, 100),
    FLICKER_WORST: (4, 100),
    f"{MOIRE}, gain": (2.5, 100),
    f"{LARGE_RAIN}, gain": (6, 100),
    RAIN_PSNR: (35.5, 100),
    f"{BANDING}, gain": (8, 100),
    INT8_LOSS: (-100, 0.15),
}
GOALS = {"high": HARMLESS | USEFUL, "mid": HARMLESS | USEFUL, "low": HARMLESS}


def command(
    data: Sets, tier: Annotated[str, Option(help="high, mid, low or all.")] = "all"
) -> None:
    """Print a Markdown table, in dB."""
    tiers = choose("--tier", tier, TIERS)
    table = _through_restorers(data, tiers)
    for each in progress(tiers, "Comparing with float"):
        table[each][INT8_LOSS] = _int8_loss(data, each)
    print_and_check(table, GOALS)


def _through_restorers(data: Path, tiers: tuple[str, ...]) -> dict[str, Column]:
    restorers = {tier: Restorer(tier) for tier in tiers}
    before: dict[str, list[float]] = defaultdict(list)
    after: dict[str, dict[str, list[float]]] = {tier: defaultdict(list) for tier in tiers}
    # One at a time, since the 12 MP pairs would not all fit in memory.
    for kind, picture, target in chain(
        cases.clean_cases(data),
        cases.banded_cases(data),
        cases.real_cases(data),
        (pair._replace(kind=f"our {pair.kind}") for pair in cases.synthetic(data / "photos/val")),
    ):
        score = cases.SCORES.get(kind, psnr)
        before[kind].append(score(picture, target))
        for tier, restorer in restorers.items():
            after[tier][kind].append(score(restorer(picture), target))
    return {tier: _column(before, after[tier]) for tier in tiers}


def _column(before: dict[str, list[float]], after: dict[str, list[float]]) -> Column:
    clean = (CITY, SAMPLES, STRIPES, "our clean")
    gains = {
        kind: [new - old for old, new in zip(before[kind], scores, strict=True)]
        for kind, scores in after.items()
        if kind not in clean
    }
    return (
        {CITY_HARMED: sum(score < 40 for score in after[CITY])}
        | {f"{kind}, worst": min(after[kind]) for kind in clean}
        | {f"{kind}, gain": fmean(each) for kind, each in gains.items()}
        | {FLICKER_WORST: min(gains[FLICKER]), RAIN_PSNR: fmean(after[RAIN])}
    )


def _int8_loss(data: Path, tier: str) -> float:
    """The tile model alone, with the float student in PyTorch and in the same tiles."""
    folder = shipped_bundle(tier)
    passes, _ = open_passes(folder, Manifest.read(folder), 1)
    student = partial(restore_tiled, passes.tiling, reference(load_shipped(f"{tier}-float")))
    return fmean(
        psnr(student(picture), target) - psnr(passes.tiled(picture), target)
        for kind, picture, target in cases.synthetic(data / "photos/val")
        if kind in DEFECTS
    )


if __name__ == "__main__":
    cli.run(command)
