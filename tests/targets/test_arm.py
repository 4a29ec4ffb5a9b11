"""The int8 files in the runtimes' aarch64 kernels, under emulation: for results, not for speed."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from edge.core.quality import psnr
from edge.core.tiers import TIERS
from edge.verify.picture_checks import residual_error
from edge.verify.samples import sample_pairs
from tests.support import extra_environment, passes_of, tool

RUN = """
import sys, numpy
picture = numpy.load("picture.npy")[None]
if sys.argv[1].endswith("onnx"):
    import onnxruntime
    (restored,) = onnxruntime.InferenceSession(sys.argv[1]).run(None, {"picture": picture})
else:
    from ai_edge_litert.interpreter import Interpreter
    restored = Interpreter(sys.argv[1]).get_signature_runner()(picture=picture)["restored"]
numpy.save("picture.npy", restored[0])
"""


@pytest.mark.slow
@pytest.mark.parametrize("target", ["tflite", "executorch", "onnx"])
def test_arm_kernels_give_the_hosts_pictures(target, shipped_bundle, tmp_path):
    arm = extra_environment(".venv-arm")
    variables = {"PYTHONPATH": f"{arm}/packages"}

    def emulate(*call):
        qemu = [tool("qemu-aarch64"), "-cpu", "cortex-a76", "-L", arm / "root"]
        subprocess.run([*qemu, *call], cwd=tmp_path, env=os.environ | variables, check=True)

    if target == "executorch":
        shutil.copytree(shipped_bundle("mid", target) / "app/cpp", tmp_path / "cpp")
        make = [tool("make"), "-C", tmp_path / "cpp", f"CXX={tool('aarch64-linux-gnu-g++')}"]
        subprocess.run([*make, f"EXECUTORCH={arm}/packages/executorch"], check=True)
    for tier, (_, picture, clean) in zip(TIERS, sample_pairs(256, 256, None), strict=False):
        bundle = shipped_bundle(tier, target)
        if target == "executorch":
            Image.fromarray(picture).save(tmp_path / "in.ppm")
            emulate("cpp/restore", bundle, "in.ppm", f"{tier}.ppm")
            there = np.array(Image.open(tmp_path / f"{tier}.ppm"))
        else:
            np.save(tmp_path / "picture.npy", picture)
            emulate(arm / "python/bin/python", "-c", RUN, bundle / f"model.{target}")
            there = np.load(tmp_path / "picture.npy")
        passes = passes_of(bundle)  # the C++ runs all of them, and the others the tile model
        on_host = passes(picture) if target == "executorch" else passes.tiled(picture)
        assert (on_host != picture).any()
        assert residual_error([picture], [on_host], [there]) < 0.15
        assert psnr(there, clean) == pytest.approx(psnr(on_host, clean), abs=0.1)
