"""The shipped tiers in their real runtimes. Building a bundle runs all of its checks."""

import json
import os
import subprocess
from itertools import product

import numpy as np
import pytest
import skimage.data

from edge.build import build
from edge.bundle.manifest import Manifest
from edge.bundle.restorer import Restorer
from edge.core.quality import psnr
from edge.core.tiers import TIERS
from edge.targets import TARGETS
from edge.tasks import TASKS
from edge.verify.picture_checks import mean_psnr
from edge.verify.samples import sample_pairs
from tests.support import ROOT, edge, extra_environment, passes_of, quick_or_slow, software_gpu

QUICK_TO_BUILD = ("coreml", "tflite", "onnx")  # test_sizes.py has ExecuTorch too
OUTSIDE_XNNPACK = {
    "tflite": {"CAST", "MUL", "ADD", "RESHAPE", "GATHER"},
    "executorch": {"dim_order_ops::_to_dim_order_copy", "index_select"},
}


@pytest.mark.parametrize(
    ("tier", "target"), quick_or_slow(product(TIERS, TARGETS), *product(["mid"], QUICK_TO_BUILD))
)
def test_each_tier_builds_and_gains_on_each_defect(tier, target, shipped_bundle):
    bundle = shipped_bundle(tier, target)
    manifest = Manifest.read(bundle)
    assert {score.kind for score in manifest.scores} == {"rain", "banding", "moire"}
    assert all(score.file > score.input + 2 for score in manifest.scores)
    assert not manifest.warnings
    assert [entry.role for entry in manifest.entries.values()] == ["tile", "overview", "detector"]
    assert any("coordinates" in check.name for check in manifest.checks)
    assert manifest.model.bytes < 1_000_000 or tier == "high"
    left = {row.op for row in manifest.placement if row.unit == "built-in kernel"}
    assert left <= OUTSIDE_XNNPACK.get(target, set())
    assert manifest.partitions in (None, 3)
    for path in filter(os.path.isfile, bundle.rglob("*")):
        assert str(ROOT).encode() not in path.read_bytes()
    _, picture, clean = sample_pairs(200, 300, None)[0]
    assert psnr(Restorer(bundle)(picture), clean) > psnr(picture, clean) + 2


# Each variant meets a zoom network, and each target a denoiser, whose ops the default task has too.
# The tiers take turns. test_hexagon.py has Snapdragon's.
VARIANTS = [
    (name, each)
    for name, target in TARGETS.items()
    for each, c in target.configs.items()
    if not c.on_npu
]
OTHER_BUILDS = [
    (task, TIERS[number % 3], *variant)
    for number, variant in enumerate(VARIANTS)
    for task in ("denoise", f"zoom{2 + number % 2}")
    if task != "denoise" or variant[1] == "cpu"
]


@pytest.mark.slow
@pytest.mark.parametrize(("task", "tier", "target", "accelerator"), OTHER_BUILDS)
def test_the_other_tasks_build_whole_in_the_delegate(task, tier, target, accelerator, tmp_path):
    (bundle,) = build(tier, target, task=task, accelerator=accelerator, out=tmp_path)
    manifest = Manifest.read(bundle)
    assert bundle.parent == tmp_path / task / tier
    assert manifest.tiling.scale == TASKS[task].signature.scale
    assert all(score.file > score.input + 0.5 for score in manifest.scores)
    assert manifest.partitions in (None, 1)


@pytest.mark.slow
def test_the_flicker_task_builds_a_bundle_of_its_own(tmp_path):
    (bundle,) = build("mid", "onnx", task="flicker", out=str(tmp_path))
    restorer = Restorer(bundle)
    assert bundle == tmp_path / "flicker/mid/onnx"
    assert (restorer.manifest.task, list(restorer.manifest.entries)) == ("flicker", ["model.onnx"])
    (_, picture, clean), _ = TASKS["flicker"].synthesis().photo_pairs(skimage.data.chelsea(), 0)
    assert psnr(restorer(picture), clean) > psnr(picture, clean) + 2


@pytest.mark.slow
def test_the_neural_engine_variant_is_fp16_throughout(shipped_bundle):
    bundle = shipped_bundle("mid", "coreml", "npu")
    manifest = Manifest.read(bundle)
    ops = {row.op for row in manifest.placement}
    assert bundle.name == "coreml-npu"
    assert not ops & {"quantize", "dequantize"}  # a product of two is reported to go wrong there
    assert "resample" not in ops
    assert {row.op for row in manifest.placement if row.precision == "float32"} <= {"cast"}
    assert manifest.model.bytes < 1_000_000


@pytest.mark.slow
def test_the_gpu_variant_runs_on_the_gpu_alone(tmp_path):
    call = "build --target tflite --accelerator gpu"
    done = edge(*call.split(), cwd=tmp_path, env=software_gpu(tmp_path))
    assert done.returncode == 0, done.stderr
    manifest = json.loads((tmp_path / "build/mid/tflite-gpu/manifest.json").read_text())
    (check,) = [check for check in manifest["checks"] if "GPU accelerator" in check["source"]]
    assert check["value"] <= 0.1
    assert manifest["model"]["bytes"] < 1_000_000


OLD_RUNTIME = """
import sys, numpy, tflite_runtime.interpreter as lite
run = lite.Interpreter(sys.argv[1]).get_signature_runner()
pictures = numpy.load(sys.argv[2])
numpy.save(sys.argv[2], [run(picture=picture[None])["restored"][0] for picture in pictures])
"""


@pytest.mark.parametrize("tier", quick_or_slow(TIERS, "mid"))
def test_tflite_runtime_2_14_agrees(tier, shipped_bundle, tmp_path):
    python = extra_environment(".venv-tflite-runtime") / "bin/python"
    bundle, pairs = shipped_bundle(tier, "tflite"), sample_pairs(256, 256, None)
    pictures = np.stack([pair.input for pair in pairs])
    np.save(tmp_path / "a.npy", pictures)
    subprocess.run(
        [python, "-c", OLD_RUNTIME, bundle / "model.tflite", tmp_path / "a.npy"], check=True
    )
    old, new = np.load(tmp_path / "a.npy"), np.stack(list(map(passes_of(bundle).tiled, pictures)))
    assert (old.astype(int) - new).std() < 0.1 * (new.astype(int) - pictures).std()
    assert mean_psnr(pairs, old) == pytest.approx(mean_psnr(pairs, new), abs=0.05)
