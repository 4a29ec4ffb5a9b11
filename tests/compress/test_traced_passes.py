"""Quantizing and pruning a traced network, in PyTorch."""

from functools import cache

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from edge.compress.teachers.given import open_model
from edge.compress.teachers.source import ModelSource
from edge.compress.teachers.traced import signature_of, traced_network
from edge.compress.traced import int8, rounding
from edge.compress.traced.budget import Goal, prune_to_goal
from edge.compress.traced.equalise import equalise
from edge.compress.traced.fitting import fit_to
from edge.compress.traced.pictures import Pictures
from edge.compress.traced.prune import _error, prune_traced, time_of, without_gates
from edge.core.errors import UsageError
from edge.nets.quantization import QParams, int8_convolutions
from edge.nets.reference import reference_net
from edge.nets.traced.cutting import cut
from edge.nets.traced.points import place_points
from tests.outside_nets import KINDS, conv, made


def opened(module, photos):
    model = open_model(ModelSource(module)).restore
    net, pictures = traced_network(model, signature_of(model), 32, 32), Pictures(photos, model)
    return net, pictures, int8.own_batches(net, pictures, 0, 1, 0)


@cache
def opened_kind(kind, photos):
    return opened(
        made(kind, **{} if kind in ("Curves", "Grey", "Attention", "Gated") else {"width": 32}),
        photos,
    )


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "Attention"])
def test_equalising_changes_the_weights_and_keeps_the_function(kind, photos):
    net, _, batches = opened_kind(kind, photos)
    tied = place_points(program := net.program.copy())
    equalise(own := net.with_program(program), tied, batches, 10)
    assert _error(own, batches) < 0.01
    pairs = zip(net.program.convs.values(), program.convs.values(), strict=True)
    assert any(not old.weight.allclose(new.weight, 0.01) for old, new in pairs)


class Uneven(nn.Module):
    """Its first channel is a hundred times the size of the others, and matters no more."""

    def __init__(self, activation):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.activation, self.last = conv(3, 8), activation, conv(8, 3)
        self.other = nn.Sequential(conv(3, 48), nn.ReLU(), conv(48, 48), nn.ReLU(), conv(48, 3))
        self.first.weight.data[0] = self.first.weight.data[0].abs() * 100
        self.last.weight.data[:, 0] /= 3000

    def forward(self, x):
        return x + 2 * self.last(self.activation(self.first(x))) + 0.1 * self.other(x)


def test_an_uneven_tensor_is_equalised_or_else_kept_in_float(photos):
    for activation, floats in ((nn.ReLU(), False), (nn.SiLU(), False), (nn.GELU(), True)):
        net, pictures, batches = opened(Uneven(activation), photos)
        rough = int8.roughly_quantized(net, batches).model
        model = int8.quantize_traced(net, net, pictures, 5).model
        kept = len(model.module.program.convs) - len(int8_convolutions(model.module, model.qparams))
        assert bool(kept) == floats
        assert _error(reference_net(model), batches) < _error(reference_net(rough), batches) / 10


def test_a_gate_that_is_nearly_shut_gets_a_range_of_its_own(photos):
    net, _, batches = opened_kind("Gated", photos)
    fine, coarse = (
        int8._calibrated(net, each, batches)
        for each in (int8.Precisions(fine=int8._nearly_shut(net, batches)), int8.Precisions())
    )
    errors = [int8.error_of(own, ranges.qparams, batches) for own, ranges in (fine, coarse)]
    assert errors[0] < errors[1] / 3


def test_what_a_prelu_passes_is_rounded_once_and_nothing_lands_between_steps(photos):
    torch.manual_seed(0)
    module = nn.Sequential(conv(3, 8), nn.PReLU(8), conv(8, 3))
    module[1].weight.data[::2] = 0.5
    for layer in module[::2]:
        layer.weight.data.mul_(0.2)[:3, :3, 1, 1] += torch.eye(3)
    net, _, batches = opened(module, photos)
    rounded = reference_net(int8.roughly_quantized(net, batches).model).program
    values = rounded.values(batches[0][0])
    (prelu,) = rounded.graph.find_nodes(op="call_function", target=torch.ops.aten.prelu.default)
    before, after = values[prelu.args[0]], values[next(iter(prelu.users))]
    assert before[before > 0].equal(after[before > 0])
    step = rounded.layers[next(iter(prelu.users)).target].qparams.scale
    assert (before < 0).any()
    assert ((values[prelu].double() / step) % 1 - 0.5).abs().min() > 2e-6


def test_rounding_errors_cancel_among_a_layers_outputs(photos, monkeypatch):
    torch.manual_seed(0)
    module = nn.Sequential(conv(3, 32), conv(32, 3, 1))
    module[0].weight.data[:3, :, 1, 1] += 3 * torch.eye(3)
    module[1].weight.data[:, :3, 0, 0] += torch.eye(3) / 3
    net, _, batches = opened(module, photos)

    def error(turns):
        monkeypatch.setattr(rounding, "TURNS", turns)
        own = net.with_program(net.program.copy())
        first = next(iter(own.point_nodes()))
        rounding.round_weights(own, {first: QParams(0.1, 0)}, batches)
        return _error(own, batches)

    assert error(6) < error(1) / 2


@pytest.mark.parametrize("kind", ["Splits", "UNet", "Recurrent", "Grey"])
def test_coupled_channels_go_together_and_the_cuts_fit_another_trace(kind, photos):
    net, _, batches = opened_kind(kind, photos)
    pruned = prune_traced(net, batches, 0.6)
    assert 0.35 < pruned.share <= 0.6
    assert _error(pruned.net, batches) < 9
    cut(again := net.program.copy(), pruned.cuts)
    again.layers.load_state_dict(pruned.net.program.layers.state_dict())
    assert again(batches[0][0]).equal(pruned.net(batches[0][0]))
    pairs = [(net.program.layers[node.target], each) for node, each in again.convs.items()]
    assert all(
        new.out_channels % 8 == 0 for old, new in pairs if new.out_channels != old.out_channels
    )


class Redundant(nn.Module):
    """Half of its channels repeat the others, and its second block does nearly nothing."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.head, self.tail = conv(3, 32), conv(32, 3)
        self.blocks = nn.ModuleList(nn.Sequential(conv(32, 32), nn.ReLU()) for _ in range(2))
        for layer in (self.head, *(block[0] for block in self.blocks)):
            for values in layer.parameters():
                values.data[16:] = values.data[:16]

    def forward(self, x):
        stream = self.head(x)
        for block, gain in zip(self.blocks, (1, 1e-6), strict=True):
            stream = stream + gain * block(stream)
        return x + 0.3 * self.tail(stream)


def test_what_is_redundant_goes_at_no_loss(photos):
    net, _, batches = opened(Redundant(), photos)
    pruned = prune_traced(net, batches, 0.27)
    assert (len(pruned.cuts.dropped), pruned.net.program.layers["head_conv2d_1"].out_channels) == (
        1,
        16,
    )
    assert _error(pruned.net, batches) < 0.01


@pytest.mark.parametrize("rate", [0.05, 1])
def test_training_brings_a_damaged_network_back_even_from_too_high_a_rate(rate, photos):
    net, pictures, batches = opened_kind("Grey", photos)
    damaged = net.with_program(net.program.copy())
    [*damaged.program.convs.values()][-1].bias.data += 5 / 255
    assert _error(damaged, batches) == pytest.approx(25, rel=0.01)
    fit_to(net, damaged, {}, pictures, 200, rate, "")
    assert _error(damaged, batches) < 2


class Clock:
    device_label = "a model of a phone"


def test_timings_correct_the_estimate_or_show_that_the_goal_is_out_of_reach(photos):
    net, _, batches = opened_kind("UNet", photos)

    def timed(pruned):
        """A third of the time is not the layers'."""
        return 1 + 2 * time_of(pruned.net.program) / time_of(net.program)

    fitting = prune_to_goal(net, batches, Goal(Clock(), "", 1.6, None), timed, None)
    assert 1.3 < fitting.ms <= 3 / 1.6

    def quicker(pruned):
        """Time falls faster than the estimate, so the first attempt goes too far."""
        return 3 * (time_of(pruned.net.program) / time_of(net.program)) ** 2

    assert 1.1 < prune_to_goal(net, batches, Goal(Clock(), "", 2, None), quicker, None).ms <= 1.5
    assert prune_to_goal(net, batches, Goal(Clock(), "", None, 4), timed, None).pruned.net is net
    with pytest.raises(UsageError, match=r"down to 1\.\d\d ms.*not to 0\.75 ms"):
        prune_to_goal(net, batches, Goal(Clock(), "", 4, None), timed, None)


class Attends(nn.Module):
    """Its gate differs from channel to channel, and hardly from place to place."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.head, self.tail = conv(3, 32), conv(32, 3)
        self.gate = nn.Sequential(conv(32, 8, 1), nn.ReLU(), conv(8, 32, 1), nn.Sigmoid())
        self.gate[2].bias.data.normal_(0, 2)

    def forward(self, x):
        features = self.head(x)
        return x + self.tail(F.leaky_relu(features * self.gate(features)))


def test_the_layer_before_a_dropped_gate_makes_up_for_it(photos):
    net, _, batches = opened(Attends(), photos)
    plain = without_gates(net, batches)
    cut(bare := net.program.copy(), plain.cuts)
    assert len(plain.net.program.convs) == len(bare.convs) == 2
    assert _error(plain.net, batches) < _error(net.with_program(bare), batches) / 1000
    assert without_gates(*opened_kind("UNet", photos)[::2]) is None  # SiLU's gate has no layer


@pytest.mark.parametrize("best", [2, 4])
def test_a_trial_decides_whether_the_gates_stay(best, photos):
    net, _, batches = opened(Attends(), photos)

    def error(pruned):
        return abs(len(pruned.net.program.convs) - best)

    goal = Goal(Clock(), "", 1.8, None)
    pruned = prune_to_goal(net, batches, goal, lambda pruned: pruned.share, error).pruned
    cut(again := net.program.copy(), pruned.cuts)
    again.layers.load_state_dict(pruned.net.program.layers.state_dict())
    assert (len(again.convs), pruned.share < 1 / 1.8) == (best, True)


def test_a_training_that_does_harm_is_tried_at_the_next_rate_and_else_left_out(photos, monkeypatch):
    net, pictures, batches = opened(Uneven(nn.ReLU()), photos)
    rates, fit_to = [], int8.fit_to

    def harmful(teacher, trained, qparams, pictures, steps, rate, label):
        rates.append(rate)
        return fit_to(teacher, trained, qparams, pictures, steps, 1000 * rate, label)

    monkeypatch.setattr(int8, "fit_to", harmful)
    made = int8.quantize_traced(net, net, pictures, 5)
    assert (tuple(rates), made.curve) == (int8.RATES, ())
    rough = int8.roughly_quantized(net, batches).model
    assert _error(reference_net(made.model), batches) < _error(reference_net(rough), batches) / 10
