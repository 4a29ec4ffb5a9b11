import json

import pytest

from edge.profile import profile
from tests.support import edge


def test_each_runtime_is_measured_with_what_it_gives(shipped_bundle, tmp_path):
    targets = ("tflite", "executorch", "onnx")
    outcome = profile([shipped_bundle("low", each) for each in targets], out=tmp_path, seconds=0.1)
    assert not outcome.problems
    for target, record in zip(targets, outcome.records.values(), strict=True):
        assert (record.model.target, record.device.is_phone) == (target, False)
        assert record.timing.runs >= 5
        assert record.timing.median_ms <= record.timing.p95_ms
        assert 1 < record.detail.peak_memory_mb < 200
        assert sum(record.detail.units.values()) == pytest.approx(1)
        assert any("conv" in op.op.lower() for op in record.detail.ops)
        assert {op.ms is None for op in record.detail.ops} == {target == "tflite"}


@pytest.mark.parametrize(
    ("settings", "status", "message"),
    [
        ("max_latency_ms = 1e6\nmax_memory_mb = 1e6", 0, ""),
        ("max_latency_ms = 1e-3", 1, "ms is over the budget"),
        ("max_memory_mb = 0.1", 1, "MB is over the budget"),
        ('tile = "512x512"', 2, "not built for the profile"),
    ],
)
def test_a_profile_gates_a_teams_ci(settings, status, message, shipped_bundle, tmp_path):
    (tmp_path / "ci.toml").write_text(f'target = "tflite"\nthreads = 2\n{settings}')
    call = ("--profile", "ci.toml", "--seconds", "0.1", "--json")
    done = edge("profile", shipped_bundle("low", "tflite"), *call, cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (status, True)
    if status < 2:
        (saved,) = tmp_path.glob("build/measurements/*")
        assert json.loads(done.stdout) == [json.loads(saved.read_text())]
        assert json.loads(done.stdout)[0]["threads"] == 2
