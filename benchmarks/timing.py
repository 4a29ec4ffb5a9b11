"""Timing and memory of exported files. Each function wants a process of its own."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import skimage.data

from benchmarks.contender import Contender
from edge.core.console import logged_to
from edge.devices.worker import peak_megabytes
from edge.targets import TARGETS

ROUNDS, SECONDS_PER_TURN = 9, 0.12


def _loaded(contender: Contender, folder: Path, threads: int) -> Callable[[], object]:
    shape, dtype = contender.input
    photo = np.resize(skimage.data.coffee(), shape)
    picture = photo / np.float32(255) if dtype == "float32" else photo.view(dtype)
    with logged_to(Path(os.devnull)):
        session = TARGETS[contender.runtime].load(contender.path(folder), threads)
    return lambda: session.run([picture])


def milliseconds(contenders: list[Contender], folder: Path, threads: int) -> dict[Contender, float]:
    """Medians. The files take turns, so that a busy moment on the host slows all of them."""
    runs = {contender: _loaded(contender, folder, threads) for contender in contenders}
    times: dict[Contender, list[float]] = {contender: [] for contender in contenders}
    for run in runs.values():
        run()
    for _ in range(ROUNDS):
        for contender, run in runs.items():
            now = turn = time.perf_counter()
            while now - turn < SECONDS_PER_TURN:
                run()
                times[contender].append(-now + (now := time.perf_counter()))
    return {contender: 1000 * median(seconds) for contender, seconds in times.items()}


def added_megabytes(contender: Contender, folder: Path) -> float:
    """What loading and running the file adds to the process's peak."""
    with logged_to(Path(os.devnull)):
        TARGETS[contender.runtime].preload()
    skimage.data.coffee()
    before = peak_megabytes()
    run = _loaded(contender, folder, 1)
    for _ in range(2):  # a runtime may plan its memory from the first
        run()
    return peak_megabytes() - before
