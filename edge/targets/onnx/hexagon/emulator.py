"""Qualcomm's compiler for Hexagon, and its emulator, whose times say nothing of a phone."""

import json
import platform
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from edge.core.errors import CheckFailed
from edge.core.pixels import Pixels
from edge.targets.backend import Emulated
from edge.targets.inspection import Op, Value
from edge.targets.onnx.hexagon import UNIT

# By Qnn_DataType_t. Hexagon computes a float32 tensor in fp16.
PRECISIONS = {0x0216: "float16", 0x0232: "float16", 0x0508: "bool"}
CONVOLUTIONS = ("Conv2d", "DepthWiseConv2d")
MOST_NAMED = 3  # of the nodes of one kind


@dataclass(frozen=True)
class Hexagon:
    version: int
    soc_model: int  # Qnn_SocModel_t
    chip: str

    @property
    def name(self) -> str:
        return f"Hexagon v{self.version} ({self.chip})"

    def run(self, path: Path, pictures: Sequence[Pixels]) -> Emulated:
        with tempfile.TemporaryDirectory() as made:
            folder = Path(made)
            np.save(folder / "inputs.npy", np.array(pictures, np.uint8))
            call = [sys.executable, "-m", f"{__package__}.worker", str(path)]
            done = subprocess.run([*call, str(self.soc_model), str(self.version), made])
            if done.returncode:
                raise CheckFailed(self._failure(folder, done.returncode))
            graphs = [each["graph_name"] for each in _trace(folder)["subgraph_traces"]]
            placed = [op for name in graphs for op in _ops(folder / f"{name}.json")]
            return Emulated(placed, len(graphs), list(np.load(folder / "outputs.npy")))

    def _failure(self, folder: Path, status: int) -> str:
        advice = "Write those steps with other ops, or use --accelerator cpu."
        if refused := _trace(folder).get("unsupported_nodes"):
            return f"On {self.name}, these ops fall back to the CPU: {_named(refused)}. {advice}"
        said = folder / "error.txt"
        reason = said.read_text("utf-8").strip() if said.exists() else f"status {status}"
        return f"Qualcomm's compiler or emulator failed for {self.name}: {reason}"


GENERATIONS = (Hexagon(73, 43, "Snapdragon 8 Gen 2"), Hexagon(79, 69, "Snapdragon 8 Elite"))


def installed() -> tuple[Hexagon, ...]:
    """The wheels for other systems hold no emulator."""
    has_one = (sys.platform, platform.machine()) == ("linux", "x86_64")
    return GENERATIONS if has_one and find_spec("onnxruntime_qnn") else ()


def _trace(folder: Path) -> dict[str, Any]:
    path = folder / "qnn_op_trace.json"
    return json.loads(path.read_bytes()) if path.exists() else {}


def _named(nodes: list[dict[str, Any]]) -> str:
    def of_kind(kind: str, count: int) -> str:
        names = [each["node_name"] for each in nodes if each["op_type"] == kind][:MOST_NAMED]
        more = f" and {count - len(names)} more" if count > len(names) else ""
        return f"{kind} ({', '.join(names)}{more})"

    return ", ".join(of_kind(*each) for each in Counter(node["op_type"] for node in nodes).items())


def _ops(dump: Path) -> list[Op]:
    graph = json.loads(dump.read_bytes())["graph"]

    def values(names: list[str]) -> tuple[Value, ...]:
        codes = (graph["tensors"][name]["data_type"] for name in names)
        # An integer type's last two hexadecimal digits spell its bits.
        kinds = (PRECISIONS.get(code, f"int{code & 0xFF:x}") for code in codes)
        return tuple(map(Value, names, kinds, strict=True))

    return [
        Op(
            name,
            node["type"],
            "convolution" if node["type"] in CONVOLUTIONS else "other",
            values(node["input_names"]),
            values(node["output_names"]),
            UNIT,
        )
        for name, node in graph["nodes"].items()
    ]
