"""The ways in: a class with its weights, a live module, and what can be stated of them."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import torch
from torch import nn
from torch.nn import functional as F

from edge.compress.teachers.given import open_model, open_teacher
from edge.compress.teachers.source import BYTES, ModelSource, Stated
from edge.compress.teachers.traced import signature_of, traced_network
from edge.core.errors import CheckFailed, UsageError
from edge.nets.model import Model
from edge.nets.reference import reference
from tests import outside_nets
from tests.outside_nets import made

CODE, PHOTO = outside_nets.__file__, skimage.data.coffee()[100:164, 200:264]


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def test_a_class_gets_its_arguments_and_the_weights_from_any_container(tmp_path):
    net = made("Splits", width=8, scale=2)
    torch.save({"params_ema": nn.DataParallel(net).state_dict()}, tmp_path / "a.pth")
    given = open_model(ModelSource(f"{CODE}:Splits(8, scale=2)", tmp_path / "a.pth"))
    wanted = net(torch.from_numpy(PHOTO).permute(2, 0, 1)[None] / 255)[0].permute(1, 2, 0)
    np.testing.assert_allclose(given.restore(PHOTO), wanted.detach().clamp(0, 1) * 255, atol=0.51)


def test_a_class_may_import_from_its_own_package(tmp_path, monkeypatch):
    (package := tmp_path / "their_archs").mkdir()
    (package / "__init__.py").touch()
    (package / "parts.py").write_text("from torch.nn import Identity")
    (package / "net.py").write_text("from .parts import Identity\ndef make(): return Identity()")
    np.testing.assert_array_equal(open_model(f"{package}/net.py:make").restore(PHOTO), PHOTO)


@pytest.mark.parametrize(
    ("text", "weights", "message"),
    [
        (CODE, "a.pth", "does not name a network"),
        (f"{CODE}:Splits(open('ran', 'w'))", "a.pth", "does not name a network"),
        ("absent.py:Net", "a.pth", "is not a file"),
        (f"{CODE}:Split", "a.pth", "has no Split. It has: Splits, UNet"),
        (f"{CODE}:Splits", None, "random weights"),
        (f"{CODE}:Splits(depth=2)", "a.pth", "cannot be built: TypeError"),
        (f"{CODE}:Splits(width=8)", "a.pth", "head.weight has another size"),
        (f"{CODE}:Grey", "a.pth", "is not for Grey.*body.0.weight"),
        ("broken.py:Net", "a.pth", "cannot be imported: ModuleNotFoundError"),
        ("a.pth", "a.pth", "--weights goes with a class"),
        ("a.pth", None, "--model my_net.py:Net --weights a.pth"),
    ],
)
def test_a_mistake_in_naming_the_network_is_explained(
    text, weights, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    torch.save(made("Splits").state_dict(), "a.pth")
    Path("broken.py").write_text("import no_such_library")
    with pytest.raises(UsageError, match=message):
        open_model(ModelSource(text, weights and Path(weights)))
    assert not Path("ran").exists()


@pytest.mark.slow
def test_spandrel_recognises_a_bare_checkpoint(tmp_path):
    if not (find_spec("spandrel") or os.environ.get("CI")):
        pytest.skip('run: pip install -e ".[spandrel]"')
    call = [sys.executable, Path(__file__).with_name("with_spandrel.py"), tmp_path / "a.pth"]
    done = subprocess.run(call, capture_output=True, text=True)
    assert "recognises it as RealESRGAN Compact" in done.stderr
    assert float(done.stdout) < 0.51


def test_a_live_module_is_left_as_it_was():
    net = made("UNet").double().train()
    before = net.stem[1].running_mean.clone()
    open_model(ModelSource(net))
    assert net.training
    assert net.tail.weight.requires_grad
    assert net.stem[1].running_mean.equal(before)


@pytest.mark.parametrize(
    ("kind", "channels", "scale", "multiple"),
    [("Splits", 3, 3, 1), ("UNet", 3, 1, 4), ("Grey", 1, 1, 1)],
)
def test_the_signature_is_found_by_running(kind, channels, scale, multiple):
    found = signature_of(open_model(ModelSource(made(kind))).restore)
    assert (found.channels, found.scale, found.multiple) == (channels, scale, multiple)


def test_the_overlap_covers_the_receptive_field():
    blur = Calls(lambda x: F.avg_pool2d(x, 25, 1, 12))
    assert signature_of(open_model(ModelSource(blur)).restore).overlap == 24


def test_a_stated_range_and_colour_order_reach_the_traced_graph():
    bluer = Calls(lambda x: x + torch.tensor([6.0, 0, 0]).view(1, 3, 1, 1))
    model = open_model(ModelSource(bluer, stated=Stated(BYTES, bgr=True))).restore
    traced = reference(Model(traced_network(model, signature_of(model), 64, 64)))
    for restore in (model, traced):
        np.testing.assert_array_equal(restore(PHOTO // 2), PHOTO // 2 + [0, 0, 6])


@pytest.mark.parametrize(
    ("function", "refusal", "message"),
    [
        (lambda x: x if x.mean() > 0 else -x, UsageError, r"in test_own_code\.py line \d+.*branch"),
        (lambda x: x + 0.02 * torch.randn_like(x), CheckFailed, "random numbers"),
    ],
)
def test_what_tracing_cannot_keep_is_refused(function, refusal, message):
    model = open_model(ModelSource(Calls(function))).restore
    with pytest.raises(refusal, match=message):
        traced_network(model, signature_of(model), 64, 64)


def test_a_network_that_enlarges_teaches_no_tier():
    with pytest.raises(UsageError, match=r"enlarges 3 times.*--int8 or --as-is"):
        open_teacher(ModelSource(made("Splits")))
