"""The rewrites for CPU kernels must leave every integer as it was."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from edge.nets.layers import Conv
from edge.nets.quantization import FakeQuantize, FakeQuantizeWeight, QParams
from edge.nets.reference import reference
from edge.targets import TARGETS, packing
from edge.targets.int8_graph import aten, trace
from edge.targets.lower import export_file
from edge.targets.packing import MLAS, XNNPACK, Geometry, Packing, pack_convolutions
from edge.targets.shuffles import shuffle_by_rows
from edge.verify.picture_checks import residual_error
from edge.verify.samples import sample_pairs
from tests.support import quick_or_slow, tiny_checkpoint


def int8_conv(*shape, stored=True, **options):
    """Its values are small whole numbers, whose sums are exact in any order."""
    conv = Conv(*shape, **options).requires_grad_(False)
    conv.weight.random_(-63, 64)[:, 0, 0, 0] = 63
    conv.bias.random_(-99, 99)
    conv.rounded_weight = FakeQuantizeWeight(conv.weight, stored=stored)
    conv.point = FakeQuantize(QParams(32, 5))
    return conv


def whole_numbers(*shape):
    return torch.randint(-9, 9, shape, generator=torch.Generator().manual_seed(0)).float()


def count(graph, target):
    return len(graph.graph.find_nodes(op="call_function", target=target))


@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (4, 2), (2, 2), (1, 1), ((5, 3), 1)])
@pytest.mark.parametrize("strips", [1, 3])
def test_every_packing_gives_the_same_integers(kernel, stride, strips, monkeypatch):
    conv, x = int8_conv(3, 6, kernel, stride=stride, stored=strips == 1), whole_numbers(1, 3, 18, 8)
    geometry = Geometry(3, 6, conv.kernel_size, conv.stride, conv.padding, (18, 8))
    monkeypatch.setattr(Geometry, "strips", lambda *_: strips)
    for each in list(geometry.packings())[strips == 1 :: 2]:
        monkeypatch.setattr(Geometry, "best_packing", lambda *_, each=each: each)
        graph = pack_convolutions(trace(conv, (x,)), XNNPACK)
        assert count(graph, aten.reshape.default)
        assert torch.equal(graph(x), conv(x)), each


def test_only_convolutions_that_waste_their_kernel_are_packed():
    def best(inputs, outputs, kernels):
        return Geometry(inputs, outputs, (3, 3), (1, 1), (1, 1), (64, 64)).best_packing(kernels)

    assert best(32, 32, XNNPACK) == best(32, 32, MLAS) == best(32, 27, XNNPACK) == Packing()
    assert best(24, 24, XNNPACK) == Packing(written=2)
    assert (best(3, 32, XNNPACK).read, best(3, 32, MLAS).read) == (2, 4)
    assert best(32, 27, MLAS) == Packing(spare=1)


class Enlarge(nn.Module):
    def __init__(self, scale, *, is_shared):
        super().__init__()
        self.scale, self.is_shared = scale, is_shared
        self.one, self.other = int8_conv(4, 3 * scale**2, 3), int8_conv(4, 3 * scale**2)

    def forward(self, x):
        one = self.one(x)
        result = F.pixel_shuffle(one + self.other(x).relu(), self.scale)
        return result + one[0, 1].sum() if self.is_shared else result


@pytest.mark.parametrize(
    ("scale", "way", "is_shared"),
    [(2, "slices", False), (3, "transpose", False), (3, "slices", True)],
)
def test_a_shuffle_by_rows_is_a_pixel_shuffle(scale, way, is_shared):
    module, x = Enlarge(scale, is_shared=is_shared), whole_numbers(1, 4, 5, 7)
    graph = shuffle_by_rows(trace(module, (x,)), way)
    assert not count(graph, aten.pixel_shuffle.default)
    # Unless another op reads them, the convolutions give their channels in the order of the rows.
    assert count(graph, aten.permute.default) == 2 + (way == "transpose") + is_shared
    assert torch.equal(graph(x), module(x))


@pytest.mark.parametrize("name", quick_or_slow(["tflite", "executorch", "onnx"], "onnx"))
def test_a_file_in_strips_stays_in_int8_and_gives_the_picture(name, monkeypatch, tmp_path):
    monkeypatch.setattr(packing, "MOST_POINTERS", 3000)
    monkeypatch.setattr(packing, "POINTERS_PER_STRIP", 1000)
    target, model = TARGETS[name], tiny_checkpoint(sampling="none", widths=(24, 8, 8))
    export_file(model, target, target.configs["cpu"], 48, 64, path := tmp_path / target.file_name)
    picture = sample_pairs(48, 64, None, 1)[0].input
    (got,) = target.load(path).run([np.ascontiguousarray(picture)[None]])[0]
    assert residual_error([picture], [reference(model)(picture)], [got]) < 0.1
    placed = target.inspect(path).placed
    assert any(op.kind.lower().startswith("concat") for op in placed)
    assert {op.unit for op in placed} == {target.configs["cpu"].delegate}
    assert sum(op.precision != "int8" for op in placed) <= 2  # at the input and the output
    assert sum("transpose" in op.kind.lower() for op in placed) <= 3  # one for each shuffle
