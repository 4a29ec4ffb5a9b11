"""The time that app code spends on a 1080p frame, apart from that of its models."""

import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import cycle, islice
from statistics import median

import numpy as np
from numpy.typing import ArrayLike

from edge.core.pixels import Pixels, Restore
from edge.core.signature import Role
from edge.packaging.self_test import banded_photo
from tests.clips import lit, panning

RUNS = 5
STREAM_RUNS = 48  # its many small functions take longer to be compiled
FLICKER = (128 + 20 * np.sin(np.arange(512) / 5)).astype(np.uint8)[:, None, None]
Answers = dict[str, ArrayLike]
EVERY_PASS: Answers = {"overview": FLICKER, "detector": 255}
CASES: dict[str, Answers] = {
    "Every pass at work": EVERY_PASS,
    "Rain or moiré, without flicker": {"overview": 128, "detector": 255},
    "A clean frame": {"overview": 128, "detector": 0},
}


class TimedModels:
    """The overview and the detector run, and are then made to give the levels in `answers`."""

    def __init__(self, models: Mapping[Role, Restore]) -> None:
        self.models, self.answers, self.spent_ms = models, Answers(), 0.0

    def run(self, role: Role, given: Pixels) -> Pixels:
        started = time.thread_time()
        result = self.models[role](given)
        self.spent_ms += 1000 * (time.thread_time() - started)
        return np.full_like(result, self.answers[role]) if role in self.answers else result


def print_shares(models: TimedModels, own_ms: Callable[..., float], warm_up_runs: int) -> None:
    """`own_ms` restores a frame, with the `strength` or through the stream if it `streams`."""

    def row(case: str, restore: Callable[[Pixels], float], frames: Iterable[Pixels]) -> None:
        times = []
        for frame in frames:
            models.spent_ms = 0
            times.append((restore(frame), models.spent_ms))
        own, theirs = map(median, zip(*times[-RUNS:], strict=True))
        print(f"| {case} | {own:.1f} | {theirs:.1f} | {f'{own / theirs:.0%}' if theirs else ''} |")

    same = [banded_photo(1080, 1920)] * (warm_up_runs + RUNS)
    print("| 1080p frame | Own work, ms | Models, ms | Share |\n|---|---:|---:|---:|")
    if "overview" not in models.models:
        row("Tiles", own_ms, same)
        row("Tiles, at half strength", partial(own_ms, strength=0.5), same)
    elif "tile" in models.models:
        for case, answers in CASES.items():
            models.answers = answers
            row(case, own_ms, same * (1 if answers["detector"] else 4))  # which is quick
    else:
        clean = panning(12, (1, 4), (1080, 1920))
        for case, frames in (("A clean stream", clean), ("Drifting bands", lit(clean, 270, 2))):
            there_and_back = islice(cycle(frames + frames[-2:0:-1]), STREAM_RUNS)
            row(case, partial(own_ms, streams=True), there_and_back)
