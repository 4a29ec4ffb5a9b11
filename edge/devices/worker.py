"""The process in which the host runs one model. It answers a line of JSON with a line of JSON."""

import json
import os
import resource
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from edge.packaging.self_test import banded_photo
from edge.targets import TARGETS
from edge.targets.bare import Interface, reader
from edge.targets.measuring import Detail, Timing, by_kind, shares

WARM_UP_RUNS, FEWEST_RUNS = 2, 5


def peak_megabytes() -> float:
    """Of this process alone. Linux's own count starts from the parent's peak."""
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


class Worker:
    def load(
        self, model: str, target: str, accelerator: str, picture: Any, threads: int, bare: Any
    ) -> None:
        self.model, self.target, self.threads = Path(model), TARGETS[target], threads
        self.on_gpu = self.target.configs[accelerator].on_gpu
        photo = banded_photo(picture["height"], picture["width"])[None]
        self.arrays = [photo / np.float32(255) if picture["type"] == "float32" else photo]
        self.target.preload()
        self.bare, on_cpu = bare and Interface.parse(bare), partial(self.target.load, self.model)
        if self.bare:
            self.arrays = [self.bare.sample()]
            on_cpu = partial(reader(target).load, self.model, self.bare)
        self.memory_before, started = peak_megabytes(), time.perf_counter()
        session = self.target.load_on_gpu(self.model) if self.on_gpu else on_cpu(threads)
        self.load_ms = 1000 * (time.perf_counter() - started)
        if session is None:
            sys.exit("This host has no GPU that LiteRT can use. Profile the bundle on a phone.")
        self.session = session
        self.first_ms = self._run()
        for _ in range(WARM_UP_RUNS):
            self._run()

    def _run(self) -> float:
        """Less the time that other programs held its core, or a busy host would prune too far."""
        started, used = time.perf_counter(), time.process_time()
        self.session.run(self.arrays)
        elapsed, used = time.perf_counter() - started, time.process_time() - used
        return 1000 * (elapsed if self.on_gpu else min(elapsed, used))

    def time(self, seconds: float) -> dict[str, Any]:
        samples, end = list[float](), time.perf_counter() + seconds
        while len(samples) < FEWEST_RUNS or time.perf_counter() < end:
            samples.append(self._run())
        return Timing.of(samples, self.load_ms, self.first_ms).as_values()

    def detail(self) -> dict[str, Any]:
        memory = peak_megabytes() - self.memory_before or None
        if self.on_gpu:  # it loads only if the GPU takes every op
            return Detail(peak_memory_mb=memory, units={"GPU": 1}).as_values()
        is_traced = not (self.bare and self.bare.is_strided)  # the tracer takes plain tensors
        timed = self.target.time_ops(self.model, self.threads, self.arrays) if is_traced else None
        if self.bare and timed:  # inspection knows only the ops that our exporters write
            units = shares(unit for _, unit, _ in timed)
            return Detail(peak_memory_mb=memory, ops=by_kind(timed), units=units).as_values()
        placed = self.target.inspect(self.model).placed
        ops = by_kind(timed) if timed else by_kind((op.kind, op.unit, None) for op in placed)
        units = shares(op.unit for op in placed)
        return Detail(peak_memory_mb=memory, ops=ops, units=units).as_values()


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # runtimes print
    worker = Worker()
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, name)(*arguments)), file=answers, flush=True)


if __name__ == "__main__":
    main()
