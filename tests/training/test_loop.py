import errno
from contextlib import nullcontext

import pytest
import torch

from benchmarks import noisy_pairs
from edge.core.errors import CheckFailed
from edge.datasets.folders import DataFolder
from edge.nets.mobile.network import MobileNet
from edge.nets.network import to_signal
from edge.training import loop
from edge.training.examples import Examples
from edge.training.losses import log_mse
from edge.training.optimizers import Optimizers
from edge.training.schedule import LossWeights, Schedule
from edge.training.whitening import whitened
from tests.support import coffee_signal, lively_net, tiny_shape

EVERY_TERM = dict.fromkeys(LossWeights.__struct_fields__, 0.1)
SHORT = Schedule(steps=12, patches=(32, 40), batch=2, loss=LossWeights(**EVERY_TERM))


@pytest.mark.slow
def test_training_lowers_the_loss(photos, tmp_path):
    noisy_pairs.command(photos, tmp_path / "noisy")
    examples = Examples(DataFolder(tmp_path / "noisy"), None)
    torch.manual_seed(0)
    net = MobileNet(tiny_shape(widths=(16, 16, 16)))
    signal, target = map(to_signal, examples.batch(32, 32, seed=10**6))
    with whitened(net, examples, fresh=True):
        loop.fit(net, examples, Schedule(steps=300, patches=(32,)), tmp_path / "state", label="")
    assert log_mse(net(signal), target) < log_mse(signal, target) - 1
    assert net.levels[1].encoder_sampler.scales[0].head.weight.abs().max() > 0


@pytest.fixture
def train(examples, tmp_path, monkeypatch):
    """Trains the same small network, and saves after every step."""
    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", -1)
    monkeypatch.setattr(loop, "CHECK_EVERY_STEPS", 1)

    def run(state, retarget=None):
        net = lively_net(tiny_shape())
        with whitened(net, examples, fresh=False):
            curve = loop.fit(net, examples, SHORT, tmp_path / state, label="", retarget=retarget)
        return net.state_dict(), curve

    return run


def test_an_interrupted_run_resumes_to_the_same_weights_and_curve(train):
    def interrupt(signal, target, done):
        if done > 0.6:
            raise KeyboardInterrupt
        return target

    with pytest.raises(KeyboardInterrupt):
        train("parts", interrupt)
    later = []
    resumed = train("parts", lambda signal, target, done: later.append(done) or target)
    torch.testing.assert_close(resumed, train("whole"), atol=0, rtol=0)
    assert len(later) == 4


def test_nan_stops_training_and_keeps_the_last_good_state(train):
    with pytest.raises(CheckFailed, match=r"NaN at step 6.*last good state is kept"):
        train("spoilt", lambda signal, target, done: target * torch.nan if done >= 0.5 else target)
    torch.testing.assert_close(train("spoilt"), train("whole"), atol=0, rtol=0)


def test_patches_grow_under_one_cosine(train, monkeypatch):
    shares, sides = [], []
    monkeypatch.setattr(loop, "WARM_UP_STEPS", 1)
    monkeypatch.setattr(Optimizers, "run_at", lambda self, share: shares.append(share))
    train("state", lambda signal, target, done: sides.append(signal.shape[-1]) or target)
    assert sides == [32] * 6 + [40] * 6
    assert shares == sorted(set(shares), reverse=True)
    assert shares[6] == pytest.approx(0.5)


def test_whitening_keeps_a_trained_stems_function_and_its_tensors(examples):
    net, signal = lively_net(tiny_shape()), coffee_signal()
    before, names = net(signal), net.state_dict().keys()
    with whitened(net, examples, fresh=False):
        assert net.state_dict().keys() != names
        torch.testing.assert_close(net(signal), before, atol=1e-3, rtol=0)
    assert net.state_dict().keys() == names
    torch.testing.assert_close(net(signal), before, atol=1e-3, rtol=0)


def test_whitening_turns_a_gradient_step_from_brightness_to_detail(examples):
    def detail_over_brightness(context):
        net = lively_net(tiny_shape())
        before = net.stem.weight.detach().clone()
        with context(net):
            optimizer = torch.optim.SGD(net.stem.parameters(), 0.01)
            net.stem(coffee_signal()).square().mean().backward()
            optimizer.step()
        step = net.stem.weight.detach() - before
        even = step.mean((2, 3), keepdim=True).expand_as(step)
        return (step - even).norm() / even.norm()

    with_it = detail_over_brightness(lambda net: whitened(net, examples, fresh=False))
    assert with_it > 10 * detail_over_brightness(nullcontext)


def test_a_state_that_finds_no_room_is_named(train, tmp_path, monkeypatch):
    def full(path, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("pathlib.Path.write_bytes", full)
    with pytest.raises(OSError, match="No space") as failure:
        train("state")
    assert failure.value.filename == str(tmp_path / "state")
