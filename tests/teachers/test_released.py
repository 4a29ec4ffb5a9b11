import os

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from edge.errors import UsageError
from edge.nets.nafnet import NAFNet
from edge.nets.restormer import Restormer
from edge.teachers.given import open_teacher
from edge.teachers.released import load_released
from tests.support import SHARED, needs_shared

SMALL = {
    "nafnet": lambda: NAFNet(8, (1, 0), 1, (0, 2)),
    "grey baseline": lambda: NAFNet(4, (1,), 0, (1,), colours=1, expansions=(1, 2), baseline=True),
    "restormer": lambda: Restormer(6, (1, 2, 1, 1), (1, 2, 3, 4), 0, bias=True, norm_bias=False),
}


def lively(name):
    torch.manual_seed(0)
    net = SMALL[name]()
    for parameter in net.parameters():
        parameter.data.normal_(0, 0.1)
    return net


@pytest.mark.parametrize(("family", "size"), [(NAFNet, 29_159_715), (Restormer, 26_126_644)])
def test_the_full_shapes_have_the_published_sizes(family, size):
    with torch.device("meta"):
        assert sum(parameter.numel() for parameter in family().parameters()) == size


@needs_shared
@pytest.mark.parametrize("name", ["nafnet", "restormer-biasfree", "restormer-withbias"])
def test_outputs_match_the_authors(name):
    net = load_released(SHARED / f"reference-outputs/{name}.pth")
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
    picture = torch.rand(1, net.colours, 21, 30)
    assert torch.equal(load_released(tmp_path / file)(picture), net(picture))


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
        ("a.pt2", lambda path: torch.save(Hostile(), path), "can run code"),
        ("a.pth", lambda path: torch.save({"fc.weight": torch.ones(1)}, path), r"not a NAF.*fc\."),
        ("a.pth", changed(extra=torch.ones(1)), "as published: extra is"),
        ("a.pth", changed(**{"intro.bias": torch.full((8,), torch.nan)}), r"NaN.*intro\.bias"),
        (
            "a.pth",
            lambda path: torch.save(NAFNet(4, (1,), 0, (0,), colours=4).state_dict(), path),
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
