"""ONNX Runtime's `onnxruntime_perf_test`."""

import math
from functools import cached_property
from pathlib import Path

from edge.core.errors import UsageError
from edge.targets.inspection import TRACED_RUNS
from edge.targets.measuring import Detail, Timing, by_kind, shares
from edge.targets.onnx import hexagon
from edge.targets.onnx.trace import read_trace
from edge.targets.runner import Program, Runner, figure

PLUGIN = "libonnxruntime_providers_qnn.so"
# A phone loads the stub and the skeleton of its own generation.
QNN_LIBRARIES = (
    PLUGIN,
    "libQnnHtp.so",
    "libQnnHtpPrepare.so",
    "libQnnSystem.so",
    "libQnnHtpV*Stub.so",
    "libQnnHtpV*Skel.so",
)
COMPILED = "compiled.onnx"
COMPILING_SECONDS = 600


class PerfTest(Runner):
    NAME, MARKS = "onnxruntime_perf_test", (b"Session creation time cost",)
    HOW_TO_GET = (
        "In ONNX Runtime's source at v1.32.0: ./build.sh --config Release --parallel --skip_tests "
        "--android --android_abi arm64-v8a --android_api 27 "
        "--android_sdk_path $ANDROID_HOME --android_ndk_path $ANDROID_NDK"
    )
    _peak_mb: float | None = None

    @classmethod
    def libraries_for(cls, program: Program, accelerator: str) -> list[Path]:
        if accelerator == "cpu":
            return []
        folder = program.file.parent
        found = {pattern: sorted(folder.glob(pattern)) for pattern in QNN_LIBRARIES}
        if absent := [pattern for pattern, files in found.items() if not files]:
            raise UsageError(
                f"The NPU needs {', '.join(absent)} in {folder}. They are in jni/arm64-v8a of "
                "Maven's com.qualcomm.qti:onnxruntime-android-qnn and com.qualcomm.qti:qnn-runtime."
            )
        return [file for files in found.values() for file in files]

    @cached_property
    def _provider_and_model(self) -> list[str]:
        """For the NPU it is compiled once, so that loading is timed as at an app's second start."""
        if self.accelerator == "cpu":
            return ["-e", "cpu", self.model.name]
        compiling = _on_npu(hexagon.saving_context(COMPILED))
        self.folder.run([*compiling, "-n", self.model.name], COMPILING_SECONDS)
        return [*_on_npu({}), COMPILED]

    def _run(self, seconds: float, *flags: str) -> str:
        chosen = ["-I", "-s", "-x", str(self.threads), *flags, *self._provider_and_model]
        return self.folder.run([*chosen, "result"], 3 * seconds + 30)

    def time(self, seconds: float) -> Timing:
        log = self._run(seconds, "-m", "duration", "-t", str(math.ceil(seconds)))
        log += self.folder.take("result").decode(errors="replace")
        median, runs = figure("P50 Latency: # s", log, 1000), figure("inference requests: #", log)
        if not median or not runs:
            raise UsageError(f"This {self.NAME} gave no median. Use a newer one.")
        self._peak_mb = figure("Peak working set size: # bytes", log, 1e-6)
        return Timing(
            load_ms=figure("Session creation time cost: # s", log, 1000),
            first_ms=figure("First inference time cost: # ms", log) or None,
            median_ms=median,
            p95_ms=figure("P95 Latency: # s", log, 1000),
            runs=int(runs),
        )

    def detail(self) -> Detail:
        self._run(5, "-m", "times", "-r", str(TRACED_RUNS), "-p", "trace")
        self.folder.take("result")  # it is appended to
        ops = read_trace(self.folder.take("trace"))
        units = shares(unit for _, unit, _ in ops)
        return Detail(peak_memory_mb=self._peak_mb or None, ops=by_kind(ops) or None, units=units)


def _on_npu(session_options: dict[str, str]) -> list[str]:
    def joined(options: dict[str, str]) -> str:
        return " ".join(f"{key}|{value}" for key, value in options.items())

    return [
        *("--plugin_ep_libs", joined({hexagon.PROVIDER: PLUGIN}), "--plugin_eps", hexagon.PROVIDER),
        *("--plugin_ep_options", joined(hexagon.PROVIDER_OPTIONS | hexagon.ON_A_PHONE)),
        *("-C", joined(hexagon.NO_FALLBACK | session_options)),
    ]
