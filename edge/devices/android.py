"""An Android phone, over adb."""

import secrets
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from edge.core.errors import UsageError
from edge.devices import Connection, phone_state
from edge.devices.adb import KILLED, Adb, PhoneLost
from edge.devices.bench import Device, Job
from edge.devices.programs import identify, programs_for
from edge.devices.record import Conditions
from edge.targets.measuring import Bench, Detail, Timing
from edge.targets.runner import Program


def connect(connection: Connection) -> Device:
    programs = list(map(identify, connection.runners))
    return Android(Adb(connection.serial), programs)


class Android(Device):
    def __init__(self, adb: Adb, programs: list[Program]) -> None:
        self._adb, self._programs = adb, programs
        known = phone_state.properties(adb)
        self.facts, self._abi = phone_state.facts(known), known.get("ro.product.cpu.abi")

    def check(self, job: Job) -> None:
        programs_for(job, self._programs, self._abi)

    def conditions(self) -> Conditions:
        return phone_state.conditions(self._adb)

    @contextmanager
    def bench(self, job: Job) -> Iterator[Bench]:
        timer, tracer = programs_for(job, self._programs, self._abi)
        with self._installed(timer, job) as bench:
            if tracer is timer:
                yield bench
                return
            with self._installed(tracer, job) as traced:
                yield _WithTracer(bench, traced)

    @contextmanager
    def _installed(self, program: Program, job: Job) -> Iterator[Bench]:
        on_cpu = job.accelerator == "cpu"
        cores = phone_state.fastest_cores(self._adb, job.threads) if on_cpu else None
        folder = _Folder(self._adb, cores)
        try:
            for library in program.libraries:
                self._adb.push(library, f"{folder.path}/{library.name}")
            self._adb.push(program.file, f"{folder.path}/runner")
            self._adb.push(job.model, f"{folder.path}/{job.model.name}")
            self._adb.shell(["chmod", "755", "runner"], folder=folder.path)
            bench = program.runner(folder, program, job.model, job.accelerator, job.threads)
            bench.cores = cores
            yield bench
        finally:
            with suppress(PhoneLost):
                self._adb.shell(["rm", "-rf", folder.path])


class _WithTracer(Bench):
    def __init__(self, timer: Bench, tracer: Bench) -> None:
        self._timer, self._tracer = timer, tracer
        self.tools, self.cores = timer.tools, timer.cores

    def time(self, seconds: float) -> Timing:
        return self._timer.time(seconds)

    def detail(self) -> Detail:
        return self._tracer.detail()

    def output(self, picture: NDArray[Any]) -> NDArray[Any] | None:
        return self._timer.output(picture)


class _Folder:
    """The place on the phone where a runner works."""

    def __init__(self, adb: Adb, cores: tuple[int, ...] | None) -> None:
        self._adb, self._cores = adb, cores
        self.path = f"/data/local/tmp/edge-{secrets.token_hex(4)}"

    def run(self, flags: Sequence[str], seconds: float) -> str:
        # The second is where Snapdragon's NPU looks for its own libraries.
        paths = [f"{name}={self.path}" for name in ("LD_LIBRARY_PATH", "ADSP_LIBRARY_PATH")]
        variables = ["env", *paths, "ORT_DISABLE_TELEMETRY=1"]
        words = [*variables, *phone_state.pinned_to(self._cores), "./runner", *flags]
        status, output = self._adb.shell(words, folder=self.path, seconds=seconds)
        if status == KILLED:
            raise UsageError("The runner hung, or ran out of memory. Try a smaller --size.")
        if status:
            last = " ".join(output.strip().splitlines()[-3:])
            how = f"crashed with signal {status - 128}" if status > 128 else f"gave status {status}"
            raise UsageError(f"The runner {how} on the phone: {last}")
        return output

    def write(self, name: str, content: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, name).write_bytes(content)
            self._adb.push(Path(folder, name), f"{self.path}/{name}")

    def take(self, start: str) -> bytes:
        """The file whose name starts so. It is removed, so that no later run can pass for it."""
        listed = self._adb.shell(["ls"], folder=self.path).output.splitlines()
        if not (name := next((name for name in listed if name.startswith(start)), None)):
            raise UsageError(f"The runner wrote no {start} file. Is the phone's storage full?")
        with tempfile.TemporaryDirectory() as folder:
            self._adb.pull(f"{self.path}/{name}", Path(folder, "taken"))
            self._adb.shell(["rm", name], folder=self.path)
            return Path(folder, "taken").read_bytes()
