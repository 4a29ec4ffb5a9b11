import os
from copy import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from edge.compress.teachers.given import open_teacher
from edge.core.errors import UsageError
from edge.nets.foreign.released import load_released
from edge.nets.nafnet.shape import NAFNetShape
from edge.nets.network import AnySize
from edge.nets.restormer.shape import RestormerShape
from tests.support import SHARED, lively_published, needs_shared

SMALL = {
    "nafnet": NAFNetShape(width=8, encoder=(1, 0), middle=1, decoder=(0, 2)),
    "grey baseline": NAFNetShape(
        width=4, encoder=(1,), middle=0, decoder=(1,), colours=1, expansions=(1, 2), baseline=True
    ),
    "restormer": RestormerShape(
        width=6, blocks=(1, 2, 1, 1), heads=(1, 2, 3, 4), refinement=0, bias=True, norm_bias=False
    ),
}


def lively(name):
    return lively_published(SMALL[name])


@pytest.mark.parametrize(
    ("shape", "size"), [(NAFNetShape, 29_159_715), (RestormerShape, 26_126_644)]
)
def test_the_full_shapes_have_the_published_sizes(shape, size):
    with torch.device("meta"):
        assert sum(parameter.numel() for parameter in shape().build().parameters()) == size


@needs_shared
@pytest.mark.parametrize("name", ["nafnet", "restormer-biasfree", "restormer-withbias"])
def test_outputs_match_the_authors(name):
    net = AnySize(load_released(SHARED / f"reference-outputs/{name}.pth").network())
    net.requires_grad_(False)
    arrays = np.load(SHARED / f"reference-outputs/{name}.npz")
    np.testing.assert_allclose(net(torch.from_numpy(arrays["input"])), arrays["output"], atol=1e-5)


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize(
    ("file", "wrap"),
    [
        ("a.pth", lambda weights: weights),
        ("a.pth", lambda weights: {"params": {"stale": torch.ones(1)}, "params_ema": weights}),
        ("a.ckpt", lambda w: {"epoch": 3, "state_dict": {f"module.{k}": w[k] for k in w}}),
        ("a.safetensors", lambda w: {f"params.module.{k}": w[k] for k in w}),
    ],
)
def test_every_layout_gives_the_same_network(name, file, wrap, tmp_path):
    net = lively(name)
    (save_file if "safe" in file else torch.save)(wrap(net.state_dict()), tmp_path / file)
    loaded, picture = load_released(tmp_path / file), torch.rand(1, net.shape.colours, 21, 30)
    assert loaded.shape == net.shape
    assert torch.equal(AnySize(loaded.network())(picture), AnySize(net)(picture))


class Hostile:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def cut_short(path):
    (save_file if "safe" in path.name else torch.save)(lively("nafnet").state_dict(), path)
    path.write_bytes(path.read_bytes()[:-2000])


def changed(**tensors):
    return lambda path: torch.save(lively("nafnet").state_dict() | tensors, path)


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.pth", cut_short, "cut short"),
        ("a.safetensors", cut_short, "cut short"),
        ("a.onnx", cut_short, "cut short"),
        ("a.pth", lambda path: path.touch(), "cut short"),
        ("a.pth", lambda path: path.write_text("\n<!DOCTYPE html><p>Quota"), "web page"),
        ("a.pth", lambda path: path.write_text("version https://git-lfs.github.com"), "LFS"),
        ("a.pth", lambda path: torch.save({"params": Hostile()}, path), r"run code.*mkdir"),
        ("a.pt2", lambda path: torch.save(Hostile(), path), "not a one-input program"),
        ("a.pth", lambda path: torch.save({"fc.weight": torch.ones(1)}, path), r"not a NAF.*fc\."),
        ("a.pth", changed(extra=torch.ones(1)), "as published: extra is"),
        ("a.pth", changed(**{"intro.bias": torch.full((8,), torch.nan)}), r"NaN.*intro\.bias"),
        (
            "a.pth",
            lambda path: torch.save(replace(SMALL["nafnet"], colours=4).build().state_dict(), path),
            "4 channels",
        ),
    ],
)
def test_a_bad_teacher_is_explained_and_nothing_runs(name, write, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / name)
    with pytest.raises(UsageError, match=message):
        open_teacher(tmp_path / name)
    assert not (tmp_path / "ran").exists()
