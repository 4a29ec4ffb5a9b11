"""This computer. Each model runs in a process of its own, away from the others' threads."""

import json
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import IO, Any

import cpuinfo

from edge.core.errors import UsageError
from edge.devices import Connection
from edge.devices.bench import Device, Job
from edge.devices.record import DeviceFacts
from edge.targets import TARGETS
from edge.targets.measuring import Bench, Detail, Timing


def connect(connection: Connection) -> Device:
    if connection.serial or connection.runners or connection.team:
        raise UsageError("--serial, --runner and --team are for a phone. Give --device too.")
    return Host()


class Host(Device):
    def __init__(self) -> None:
        processor = cpuinfo.get_cpu_info().get("brand_raw") or platform.machine()
        system = f"{platform.system()} {platform.machine()}"
        self.facts = DeviceFacts(kind="host", model=processor, os=system)

    def check(self, job: Job) -> None:
        if job.target == "coreml" and sys.platform != "darwin":
            raise UsageError("Core ML is timed only on a Mac. Use another target on this host.")
        if TARGETS[job.target].configs[job.accelerator].on_npu:
            raise UsageError(
                "This host has no Snapdragon NPU, and an emulator's time says nothing of one. "
                "Use --device android."
            )
        TARGETS[job.target].require_runtime()

    @contextmanager
    def bench(self, job: Job) -> Iterator[Bench]:
        if job.target == "coreml":
            from edge.devices.apple import coreml_bench

            with coreml_bench(job, None) as bench:
                yield bench
            return
        call = [sys.executable, "-m", "edge.devices.worker"]
        with (
            tempfile.TemporaryFile() as log,
            subprocess.Popen(
                call, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
            ) as worker,
        ):
            try:
                yield _WorkerBench(worker, log, job)
            finally:
                worker.kill()


class _WorkerBench(Bench):
    def __init__(self, worker: subprocess.Popen[bytes], log: IO[bytes], job: Job) -> None:
        self._worker, self._log = worker, log
        runtime = TARGETS[job.target].runtime
        self.tools = {runtime: version(runtime), "python": platform.python_version()}
        picture, bare = job.picture.as_values(), job.bare and job.bare.as_values()
        self._ask("load", str(job.model), *job[1:3], picture, job.threads, bare)

    def _ask(self, *request: Any) -> Any:
        assert self._worker.stdin
        assert self._worker.stdout
        self._worker.stdin.write(json.dumps(request).encode() + b"\n")
        self._worker.stdin.flush()
        if answer := self._worker.stdout.readline():
            return json.loads(answer)
        status = self._worker.wait()
        self._log.seek(0)
        last = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise UsageError(f"The runtime stopped with status {status}. {last}")

    def time(self, seconds: float) -> Timing:
        return Timing.parse(self._ask("time", seconds))

    def detail(self) -> Detail:
        return Detail.parse(self._ask("detail"))
