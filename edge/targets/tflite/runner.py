"""LiteRT's two programs called `benchmark_model`."""

import re
from pathlib import Path
from typing import Any, ClassVar

from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory
from numpy.typing import NDArray

from edge.core.errors import UsageError
from edge.targets.measuring import Detail, Timing, by_kind
from edge.targets.runner import Runner
from edge.targets.tflite.fetch import fetched_litert
from edge.targets.tflite.op_table import BUILT_IN, read_ops, unit_of

_Field = descriptor_pb2.FieldDescriptorProto
# The parts of benchmark_result.proto that are read. No wheel has a module for it.
_FLOAT, _INT = _Field.TYPE_FLOAT, _Field.TYPE_INT32
_LAYOUT = {
    (2, "latency"): {
        "median": (5, _FLOAT),
        "p95": (7, _FLOAT),
        "init": (8, _FLOAT),
        "first": (9, _FLOAT),
    },
    (3, "memory"): {"peak": (3, _FLOAT)},
    (4, "misc"): {"runs": (2, _INT)},
}


class _Benchmark(Runner):
    NAME = "benchmark_model"
    HOW_TO_GET = (
        "In LiteRT's source, with --config=android_arm, android_arm64 or android_x86_64: "
        "bazel build -c opt //tflite/tools/benchmark:benchmark_model"
    )
    PROFILING: ClassVar[tuple[str, ...]]

    def _run(self, seconds: float, *flags: str) -> tuple[str, dict[str, Any]]:
        on_gpu = self.accelerator == "gpu"
        most = 3 * seconds + 30
        log = self.folder.run(
            [
                f"--graph={self.model.name}",
                f"--num_threads={self.threads}",
                *("--num_runs=5", f"--min_secs={seconds:g}", f"--max_secs={most:g}"),
                "--result_file_path=result",
                *["--use_gpu=true"] * on_gpu,
                *flags,
            ],
            most,
        )
        if ignored := re.search(r"Unconsumed cmdline flags: *(.*)", log):
            raise UsageError(f"This {self.NAME} ignored {ignored[1].strip()}. Use a newer one.")
        if on_gpu and "GPU" not in (_units(log) or ["GPU"]):
            raise UsageError("The phone's GPU took none of the model. Use the cpu bundle there.")
        return log, _result(self.folder.take("result"))

    def time(self, seconds: float) -> Timing:
        _, found = self._run(seconds)
        if not found.get("median") or "runs" not in found:
            raise UsageError(f"This {self.NAME} gave no median. Use a newer one.")
        return Timing(
            load_ms=found.get("init"),
            first_ms=found.get("first"),
            median_ms=found["median"],
            p95_ms=found.get("p95"),
            runs=int(found["runs"]),
        )

    def detail(self) -> Detail:
        # Two runs, since the profiler's own buffer is about 70 MB.
        _, found = self._run(1, "--report_peak_memory_footprint=true")
        log, _ = self._run(1, *self.PROFILING)
        peak = found.get("peak", 0) * 2**20 / 1e6
        ops = by_kind(read_ops(log, "GPU" if self.accelerator == "gpu" else "XNNPACK"))
        return Detail(peak_memory_mb=peak if peak > 0 else None, ops=ops or None, units=_units(log))


class CompiledBenchmark(_Benchmark):
    MARKS = (b"use_profiler",)
    PROFILING = ("--use_profiler=true",)

    @classmethod
    def fetch(cls, abi: str | None, accelerator: str) -> tuple[Path, str] | None:
        return fetched_litert(gpu=accelerator == "gpu") if abi == "arm64-v8a" else None


class ClassicBenchmark(_Benchmark):
    MARKS = (b"enable_op_profiling",)
    PROFILING = ("--enable_op_profiling=true", "--allow_dynamic_profiling_buffer_increase=true")

    def output(self, picture: NDArray[Any]) -> NDArray[Any]:
        self.folder.write("input", picture.tobytes())
        self._run(
            0,
            "--input_layer=picture",
            f"--input_layer_shape={','.join(map(str, picture.shape))}",
            "--input_layer_value_files=picture:input",
            "--output_filepath=output",
        )
        return self.values("output", picture.dtype)


def _result(content: bytes) -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="result.proto")
    whole = file.message_type.add(name="Result")
    for (number, part), fields in _LAYOUT.items():
        section = file.message_type.add(name=part.title())
        for name, (place, kind) in fields.items():
            section.field.add(name=name, number=place, type=kind)
        whole.field.add(name=part, number=number, type=_Field.TYPE_MESSAGE, type_name=part.title())
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    described = pool.FindMessageTypeByName("Result")
    try:
        result = message_factory.GetMessageClass(described).FromString(content)
    except message.DecodeError:
        raise UsageError("The runner's result is cut short. Is the phone's storage full?") from None
    return {
        field.name: value for _, part in result.ListFields() for field, value in part.ListFields()
    }


def _units(log: str) -> dict[str, float] | None:
    """A second delegate's line counts the graph that the first has already shrunk."""
    lines = re.findall(r"Replacing (\d+) out of (\d+) node\(s\) with delegate \((.+?)\)", log)
    if not lines:
        return None
    total, counts = int(lines[0][1]), {unit_of(name): int(taken) for taken, _, name in lines}
    counts[BUILT_IN] = total - sum(counts.values())
    return {unit: count / total for unit, count in counts.items() if count > 0}
