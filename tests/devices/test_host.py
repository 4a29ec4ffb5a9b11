import json
import re
import time
from collections import Counter
from itertools import count

import numpy as np
import pytest

from edge.bundle import shipped
from edge.bundle.manifest import Manifest
from edge.devices.worker import Worker
from edge.profile import profile
from edge.targets import TARGETS
from edge.targets.tflite.op_table import BUILT_IN, read_ops
from edge.targets.tflite.profiler import profile_summary
from tests.support import edge

ONE_FILE = shipped.shipped_bundle("mid", "flicker")


@pytest.mark.parametrize(
    "target",
    ["tflite", *(pytest.param(each, marks=pytest.mark.slow) for each in ("executorch", "onnx"))],
)
def test_each_file_is_measured_in_its_runtime(target, shipped_bundle, tmp_path):
    bundle = shipped.shipped_bundle("mid") if target == "tflite" else shipped_bundle("mid", target)
    outcome = profile(bundle, out=tmp_path, seconds=0.1)
    (record,) = outcome.records.values()
    assert (record.model.target, record.device.is_phone, outcome.problems) == (target, False, [])
    assert [each.role for each in record.passes] == ["overview", "detector"]
    assert 1 < record.detail.peak_memory_mb < 200
    for each in (record, *record.passes):
        assert each.timing.runs >= 5
        assert each.timing.median_ms <= each.timing.p95_ms
        assert sum(each.detail.units.values()) == pytest.approx(1)
        assert any("conv" in op.op.lower() and op.ms for op in each.detail.ops)


def test_time_off_the_core_counts_only_for_a_gpu(monkeypatch):
    worker = Worker()
    picture = {"height": 512, "width": 64, "type": "uint8"}
    worker.load(str(ONE_FILE / "model.tflite"), "tflite", "cpu", picture, 1, None)
    for clock, step in (("perf_counter", 0.01), ("process_time", 0.004)):
        monkeypatch.setattr(time, clock, count(0, step).__next__)
    assert worker.time(0)["median_ms"] == pytest.approx(4)
    worker.on_gpu = True
    assert worker.time(0)["median_ms"] == pytest.approx(10)


def test_literts_real_op_table_is_read_for_one_run():
    model = shipped.shipped_bundle("mid") / "model.tflite"
    picture = Manifest.read(model.parent).input
    zeros = np.zeros((picture.height, picture.width, 3), np.uint8)
    summary = profile_summary(model, 1, zeros, runs=3)
    ops, stored = read_ops(summary, "XNNPACK"), TARGETS["tflite"].inspect(model).placed
    outside = Counter(op.kind for op in stored if op.unit == BUILT_IN)
    assert Counter(kind for kind, unit, _ in ops if unit == BUILT_IN) == outside != {}
    weighted = sum(kind.startswith(("Convolution", "Fully Connected")) for kind, _, _ in ops)
    assert weighted == sum(op.role == "convolution" for op in stored)
    total_us = int(re.search(r"Timings \(microseconds\): count=\d+ curr=(\d+)", summary)[1])
    assert sum(ms for *_, ms in ops) == pytest.approx(total_us / 3000, rel=0.01)


@pytest.mark.parametrize(
    ("settings", "status", "message"),
    [
        ("max_latency_ms = 1e6\nmax_memory_mb = 1e6", 0, ""),
        ("max_latency_ms = 1e-3", 1, "ms is over the budget"),
        ("max_memory_mb = 0.1", 1, "MB is over the budget"),
        ('tile = "512x512"', 2, "not built for the profile"),
    ],
)
def test_a_profile_gates_a_teams_ci(settings, status, message, tmp_path):
    tile = "" if "tile" in settings else 'tile = "64x512"'
    (tmp_path / "ci.toml").write_text(f'target = "tflite"\nthreads = 2\n{tile}\n{settings}')
    call = ("--profile", "ci.toml", "--seconds", "0.1", "--json")
    done = edge("profile", ONE_FILE, *call, cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (status, True)
    if status < 2:
        (saved,) = tmp_path.glob("build/measurements/*")
        assert json.loads(done.stdout) == [json.loads(saved.read_text())]
        assert json.loads(done.stdout)[0]["threads"] == 2
