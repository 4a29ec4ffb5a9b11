import platform
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper
from torch.nn import functional as F

from edge.compress.weight_rounding import rounded_by_moment
from edge.nets.quantization import pair_sizes, weight_scales
from tests.support import tool

RUN = """
import sys, numpy, onnxruntime
for path in sys.argv[1:]:
    session = onnxruntime.InferenceSession(path)
    print(*session.run(None, {"x": numpy.full((1, 16, 3, 3), 255, "uint8")})[0].ravel())
"""


def rounded(seed, inputs, side, by_pairs):
    """Weights with a few large ones, as published networks have, and their rounded form."""
    torch.manual_seed(seed)
    weight = torch.randn(16, inputs, side, side).double() ** 3
    patches = torch.randn(500, weight[0].numel()).double().cumsum(1)
    return weight, rounded_by_moment(weight, patches.T @ patches, by_pairs=by_pairs)


def integers(weight, by_pairs):
    return weight / weight_scales(weight, by_pairs=by_pairs).view(-1, 1, 1, 1)


@given(st.integers(0, 999), st.integers(1, 5), st.sampled_from([1, 3]), st.booleans())
def test_an_exporter_finds_the_same_integers_again(seed, inputs, side, by_pairs):
    steps = integers(rounded(seed, inputs, side, by_pairs)[1].float(), by_pairs)
    assert steps.allclose(steps.round(), atol=1e-3)
    assert pair_sizes(steps.round()).max() <= 127


def test_limiting_pairs_gives_finer_steps():
    single, paired = (F.mse_loss(*rounded(0, 16, 3, by_pairs)) for by_pairs in (False, True))
    assert paired < single / 2


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="it emulates this host's own Python")
def test_onnx_runtime_does_not_saturate_them_without_vnni(tmp_path):
    ours = integers(rounded(0, 16, 3, by_pairs=True)[1].abs(), by_pairs=True).round()
    kernels = {"ours": ours, "too large": (2 * ours).clamp(max=127)}
    for name, kernel in kernels.items():
        one, zero = np.float32(1), np.uint8(0)
        held = [one, zero, kernel.numpy().astype(np.int8), one, np.int8(0), np.float32(2048), zero]
        tensors = [numpy_helper.from_array(np.array(x), str(n)) for n, x in enumerate(held)]
        node = helper.make_node("QLinearConv", ["x", *(each.name for each in tensors)], ["y"])
        x, y = (helper.make_tensor_value_info(end, TensorProto.UINT8, None) for end in "xy")
        graph, opset = (
            helper.make_graph([node], name, [x], [y], tensors),
            helper.make_opsetid("", 18),
        )
        onnx.save(helper.make_model(graph, opset_imports=[opset], ir_version=10), tmp_path / name)
    call = [tool("qemu-x86_64"), "-cpu", "Haswell", sys.executable, "-c", RUN, *kernels]
    printed = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    errors = [
        np.abs(np.array(line.split(), int) - kernel.sum((1, 2, 3)).numpy() * 255 / 2048).max()
        for line, kernel in zip(printed.splitlines(), kernels.values(), strict=True)
    ]
    assert errors[0] <= 0.5 < 2 < errors[1]
