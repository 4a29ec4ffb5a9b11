"""ONNX Runtime."""

import os
from collections.abc import Sequence
from pathlib import Path

from edge.targets.backend import AppCode, Backend, Emulator, ExportConfig, Exporter, Session
from edge.targets.inspection import Arrays, Inspection, OpTimes
from edge.targets.onnx import hexagon
from edge.targets.runner import Runner

# Official builds report usage unless this is set before the library loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


class Onnx(Backend):
    def __init__(self) -> None:
        self.name, self.file_name = "onnx", "model.onnx"
        self.libraries = {"onnxruntime": "onnxruntime", "onnx": "onnx", "onnxscript": "onnxscript"}
        self.configs = {
            "cpu": ExportConfig("row_gather", "int8", "uint8", "CPU"),
            "npu": ExportConfig("gather_free", "int8", "uint8", on_npu=True),
            "npu16": ExportConfig("gather_free", "int16", "uint8", on_npu=True),
        }
        self.apps = (AppCode.android(Path(__file__).with_name("android")),)
        self.sessions_run_in_parallel = True

    def exporter(self) -> Exporter:
        from edge.targets.onnx import export

        return export

    def load(self, path: Path, threads: int = 1) -> Session:
        from edge.targets.onnx.run import load

        return load(path, threads)

    def android_runners(self) -> tuple[type[Runner], ...]:
        from edge.targets.onnx.runner import PerfTest

        return (PerfTest,)

    def inspect(self, path: Path) -> Inspection:
        from edge.targets.onnx.inspect import inspect

        return inspect(path)

    def emulators(self, config: ExportConfig) -> Sequence[Emulator]:
        from edge.targets.onnx.hexagon.emulator import installed

        return installed() if config.on_npu else ()

    def tools(self, config: ExportConfig) -> list[str]:
        return super().tools(config) + ([hexagon.DISTRIBUTION] if self.emulators(config) else [])

    def time_ops(self, path: Path, threads: int, arrays: Arrays) -> OpTimes:
        from edge.targets.onnx.inspect import time_ops

        return time_ops(path, threads, arrays)
