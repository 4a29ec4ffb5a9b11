import json
import re
import shutil
import subprocess
import sys
from copy import replace

import pytest

from edge.build import build
from edge.bundle.manifest import Manifest
from edge.bundle.restorer import Restorer
from edge.core.errors import UsageError
from edge.evaluate import evaluate
from edge.packaging.self_test import banded_photo
from edge.report import report
from edge.reporting.bundle_page import bundle_page
from edge.reporting.examples import Example
from edge.train import train
from tests.support import SHARED, STORED_BUNDLE, UNGATED, edge, needs_shared


def test_help_does_not_import_torch():
    call = [sys.executable, "-X", "importtime", "-m", "edge", "--help"]
    done = subprocess.run(call, capture_output=True, text=True)
    assert all(name in done.stdout for name in ("build", "restore", "evaluate", "train"))
    assert not re.search(r"\| +torch$", done.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("build --tier huge", "Use high, mid, low or all"),
        ("build --target executorch --accelerator gpu", "no 'gpu' variant"),
        ("build --size 4x9000", "out of range"),
        ("build --size big", "WIDTHxHEIGHT"),
        ("build --recipe absent.toml", "absent.toml: No such file"),
        ("build --profile toaster", "android-entry"),
        ("build --task snow", "--task snow is unknown"),
        ("train --data . --steps 99999999999", "<= 10000000"),
        ("restore absent.jpg --out out", "absent.jpg does not exist"),
        ("evaluate . --data absent", "not a folder"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(call, message, tmp_path):
    done = edge(*call.split(), cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr
    assert not any(tmp_path.iterdir())


def test_train_then_build_then_evaluate_on_pairs(pairs, recipe_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = str(pairs)
    train(data, "t.safetensors", recipe="teacher.toml")
    build(
        "mid",
        "onnx",
        data=data,
        recipe="tier.toml",
        teacher="t.safetensors",
        size="128x96",
        **UNGATED,
    )
    assert evaluate("build/mid/onnx", data).results["pairs"].pictures == 3
    done = edge("evaluate", "build/mid/onnx", "--data", data, "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)["results"]["pairs"]
    assert result["pictures"] == 3
    assert result["input_psnr"] == pytest.approx(29.05, abs=0.1)
    stages = Manifest.read(tmp_path / "build/mid/onnx").stages
    assert [stage.name for stage in stages] == ["teacher", "prune", "distil", "quantize"]


def test_a_changed_or_newer_bundle_is_refused(tmp_path):
    bundle = shutil.copytree(STORED_BUNDLE, tmp_path / "bundle")
    (bundle / "model.onnx").write_bytes(b"")
    with pytest.raises(UsageError, match="not the file that was verified"):
        Restorer(bundle)
    (bundle / "manifest.json").write_text('{"format": 99, "weight_hash": ""}')
    with pytest.raises(UsageError, match="newer release"):
        Restorer(bundle)


def test_the_report_stands_alone_and_keeps_text_as_text(shipped_bundle):
    bundle = shipped_bundle("mid", "coreml")
    page = (bundle / "report.html").read_text()
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 17
    assert all(f"<td>{stage}" in page for stage in ("teacher", "prune", "distil", "quantize"))
    assert all(title in page for title in ("Training loss", "Learned offsets", "Error spectrum"))
    named = replace(Manifest.read(bundle), tier="<script>")
    assert "<script>" not in bundle_page(named, [Example("rain", *[banded_photo(8, 8)] * 3)], [])


def test_a_report_passes_over_other_programs_manifests(tmp_path):
    shutil.copytree(STORED_BUNDLE.parent, tmp_path / "build")
    for name, content in (("web", '{"name": "My app"}'), ("broken", "{"), ("list", "[]")):
        (tmp_path / "build" / name).mkdir()
        (tmp_path / "build" / name / "manifest.json").write_text(content)
    *_, table = report(str(tmp_path / "build"), str(tmp_path / "out"))
    assert "onnx" in table.read_text()


@pytest.mark.slow
@needs_shared
def test_mid_gains_3_db_on_rain_it_never_saw(shipped_bundle):
    result = evaluate(shipped_bundle("mid", "tflite"), SHARED / "rain100l/test").results["pairs"]
    assert result.input_luma_psnr == pytest.approx(26.90, abs=0.01)
    assert result.luma_gain >= 3
