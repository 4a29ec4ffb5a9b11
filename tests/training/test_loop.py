import pytest
import torch

from edge.errors import CheckFailed
from edge.nets.mobile import MobileNet, to_signal
from edge.recipe import Schedule, read_recipe, shipped_recipe
from edge.training import loop
from edge.training.losses import log_mse
from edge.training.optimizers import optimizers_for
from edge.training.whitening import whitened
from tests.support import coffee_signal, lively_net, tiny_shape

SHORT = Schedule(steps=12, patches=(32, 40), batch=2)


def test_training_lowers_the_loss(examples, tmp_path):
    torch.manual_seed(0)
    net = MobileNet(tiny_shape(widths=(16, 16, 16)))
    signal, target = map(to_signal, examples.batch(32, 32, seed=10**6))
    with whitened(net.stem, examples, fresh=True):
        loop.fit(net, examples, Schedule(steps=900, patches=(32,)), tmp_path / "state", label="")
    assert log_mse(net(signal), target) < log_mse(signal, target) - 0.1
    assert net.levels[1].encoder_sampler.scales[0].head.weight.abs().max() > 0


def test_an_interrupted_run_resumes_to_the_same_weights(examples, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", -1)
    calls = []

    def train(state, stop_at=None):
        def objective(output, signal, target, done):
            calls.append(done)
            if done == stop_at:
                raise KeyboardInterrupt
            return log_mse(output, target)

        net = lively_net(tiny_shape())
        with whitened(net.stem, examples, fresh=False):
            loop.fit(net, examples, SHORT, tmp_path / state, label="", objective=objective)
        return net.state_dict()

    whole = train("whole")
    with pytest.raises(KeyboardInterrupt):
        train("parts", stop_at=0.5)
    calls.clear()
    torch.testing.assert_close(train("parts"), whole, atol=0, rtol=0)
    assert len(calls) == 6


def test_nan_stops_training_before_it_reaches_the_weights(examples, tmp_path):
    net = lively_net(tiny_shape())
    with pytest.raises(CheckFailed, match="NaN at step 0"):
        loop.fit(
            net,
            examples,
            SHORT,
            tmp_path / "s",
            label="",
            objective=lambda x, *_: x.sum() * torch.nan,
        )
    assert all(parameter.isfinite().all() for parameter in net.parameters())


def test_whitening_keeps_a_trained_stems_function(examples):
    net, signal = lively_net(tiny_shape()), coffee_signal()
    before = net(signal)
    with whitened(net.stem, examples, fresh=False):
        torch.testing.assert_close(net(signal), before, atol=1e-3, rtol=0)


@pytest.mark.parametrize("shape", [(8, 8, 1, 1), (128, 128, 3, 3), (192, 32, 1, 1)])
def test_a_step_moves_each_channel_equally_far_at_any_width(shape):
    """Steps that grow with the width make a wide network's activations explode."""
    conv = torch.nn.Conv2d(shape[1], shape[0], shape[2])
    schedule = read_recipe(shipped_recipe("mid")).distil
    muon = optimizers_for(conv, schedule, torch.float32)[0]
    before, conv.weight.grad = conv.weight.detach().clone(), torch.randn(shape)
    muon.step()
    moved = (conv.weight.detach() - before).flatten(1).norm(dim=1).mean()
    assert moved == pytest.approx(muon.param_groups[0]["lr"], rel=0.35)
