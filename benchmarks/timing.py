"""Timing and memory of exported files. Each function wants a process of its own."""

import os
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import skimage.data

from benchmarks.contender import Contender
from edge.core.console import logged_to
from edge.devices.worker import peak_megabytes
from edge.targets import TARGETS
from edge.targets.bare import reader

ROUNDS, SECONDS_PER_TURN = 9, 0.12


def _loaded(contender: Contender, folder: Path, threads: int) -> Callable[[], object]:
    shape, dtype = contender.input
    if contender.runtime == "tflite":  # its stock flow gives some networks an int8 input
        dtype = str(reader("tflite").interfaces(contender.path(folder))[0].dtype)
    photo = np.resize(skimage.data.coffee(), shape)
    picture = photo / np.float32(255) if dtype == "float32" else photo.view(dtype)
    with logged_to(Path(os.devnull)):
        session = TARGETS[contender.runtime].load(contender.path(folder), threads)
    return lambda: session.run([picture])


def milliseconds(contenders: list[Contender], folder: Path, threads: int) -> dict[Contender, float]:
    return in_turns({contender: _loaded(contender, folder, threads) for contender in contenders})


def in_turns[Name](runs: Mapping[Name, Callable[[], object]]) -> dict[Name, float]:
    """Median milliseconds. They take turns, so that a busy moment on the host slows all of them."""
    times: dict[Name, list[float]] = {name: [] for name in runs}
    for run in runs.values():
        run()
    for _ in range(ROUNDS):
        for name, run in runs.items():
            now = turn = time.perf_counter()
            while now - turn < SECONDS_PER_TURN:
                run()
                times[name].append(-now + (now := time.perf_counter()))
    return {name: 1000 * median(seconds) for name, seconds in times.items()}


def shipped_in_litert(name: str, width: int, height: int) -> Callable[[], object]:
    """A shipped model, exported at this size, on one thread."""
    from edge.nets.checkpoints import load_shipped
    from edge.targets.lower import export_file

    target = TARGETS["tflite"]
    with tempfile.TemporaryDirectory() as folder, logged_to(Path(os.devnull)):
        path = Path(folder, target.file_name)
        export_file(load_shipped(name), target, target.configs["cpu"], height, width, path)
        return on_a_photo(path, width, height)


def on_a_photo(tflite: Path, width: int, height: int) -> Callable[[], object]:
    """Ours or another's, through the same calls."""
    session = reader("tflite").load(tflite, reader("tflite").interfaces(tflite)[0], 1)
    return partial(session.run, [np.resize(skimage.data.coffee(), (1, height, width, 3))])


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
