"""ExecuTorch's `executor_runner`."""

import re
from copy import replace
from typing import Any, ClassVar

from numpy.typing import NDArray

from edge.core.errors import UsageError
from edge.targets.executorch import ExecuTorch
from edge.targets.inspection import TRACED_RUNS
from edge.targets.measuring import Detail, Timing, by_kind, shares
from edge.targets.runner import NUMBER, Runner, figure

WARM_UP_RUNS, MOST_RUNS = 3, 100_000
_PARTS = (
    "EXECUTOR_RUNNER EXTENSION_EVALUE_UTIL EXTENSION_RUNNER_UTIL "
    "EXTENSION_DATA_LOADER EXTENSION_FLAT_TENSOR XNNPACK KERNELS_OPTIMIZED KERNELS_QUANTIZED"
)


class ExecutorRunner(Runner):
    NAME = "executor_runner"
    MARKS: ClassVar[tuple[bytes, ...]] = (b"num_executions", b"model_path")
    HOW_TO_GET = (
        "In ExecuTorch's source at v1.5.1, whose folder must be named executorch: "
        "cmake -S . -B out -DCMAKE_BUILD_TYPE=Release "
        "-DCMAKE_TOOLCHAIN_FILE=$ANDROID_NDK/build/cmake/android.toolchain.cmake "
        "-DANDROID_ABI=arm64-v8a -DANDROID_PLATFORM=android-26 -DEXECUTORCH_PAL_DEFAULT=posix "
        "-DEXECUTORCH_ENABLE_LOGGING=ON "
        + "".join(f"-DEXECUTORCH_BUILD_{part}=ON " for part in _PARTS.split())
        + "&& cmake --build out -j --target executor_runner. For the time of each op, give a "
        "second --runner that was also built with -DEXECUTORCH_BUILD_DEVTOOLS=ON "
        "-DEXECUTORCH_ENABLE_EVENT_TRACER=ON."
    )
    _warm_ms: float | None = None

    def _run(self, count: int, *flags: str) -> tuple[str, list[float]]:
        chosen = [f"--model_path={self.model.name}", f"--cpu_threads={self.threads}"]
        chosen += [f"--num_executions={count}", "--print_output=none", *flags]
        log = self.folder.run(chosen, 3 * count * (self._warm_ms or 5000) / 1000)
        times = list(map(float, re.findall(rf"Iteration \d+ of \d+: {NUMBER} ms", log)))
        if len(times) != count:
            raise UsageError(
                f"This {self.NAME} prints no timings. Build it again. {self.HOW_TO_GET}"
            )
        return log, times

    def time(self, seconds: float) -> Timing:
        """It takes a number of runs and not a duration, and has no warm-up."""
        self._warm_ms = self._warm_ms or self._run(WARM_UP_RUNS)[1][-1]
        count = min(max(round(1000 * seconds / self._warm_ms), 5), MOST_RUNS)
        log, times = self._run(WARM_UP_RUNS + count)
        timing = Timing.of(times[WARM_UP_RUNS:], figure("Model loaded in # ms", log), times[0])
        return replace(timing, traced=self.ALWAYS_TRACES or None)

    def detail(self) -> Detail:
        if ExecuTorch().missing:
            return Detail()
        from edge.targets.executorch import inspect  # needs torch

        ops = None
        if self.ALWAYS_TRACES:
            self._run(TRACED_RUNS, "--etdump_path=trace")
            ops = by_kind(inspect.read_trace(self.folder.take("trace")))
        # Where an op runs is settled at export.
        return Detail(ops=ops, units=shares(op.unit for op in inspect.inspect(self.model).placed))

    def output(self, picture: NDArray[Any]) -> NDArray[Any]:
        self.folder.write("input", picture.tobytes())
        self._run(1, "--inputs=input", "--output_file=output")
        return self.values("output-0.bin", picture.dtype)


class TracingRunner(ExecutorRunner):
    """A build with the event tracer, which no flag turns off."""

    MARKS = (*ExecutorRunner.MARKS, b"etdump_path")
    ALWAYS_TRACES = True
