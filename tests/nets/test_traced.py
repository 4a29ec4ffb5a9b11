"""Every rewrite of a traced graph keeps its function."""

from functools import cache

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from edge.nets.layers import Rewrites
from edge.nets.traced.convention import Convention, OnSignal
from edge.nets.traced.export_rewrites import rewrite
from edge.nets.traced.points import FIXED, place_points
from edge.nets.traced.program import affine, aten
from edge.nets.traced.simplify import simplify
from edge.nets.traced.tracing import trace
from edge.nets.traced.unsharing import long_skips, unshared
from tests.outside_nets import KINDS, made
from tests.support import coffee_signal

SIGNAL = coffee_signal(48)[..., :36, :]
CONVENTIONS = {
    "Splits": Convention(scale=3, black=-1, bgr=True),
    "Curves": Convention(output=1),
    "Gated": Convention(scale=2),
    "Grey": Convention(colours=1),
}


@cache
def traced(kind):
    adapted = OnSignal(made(kind), CONVENTIONS.get(kind, Convention())).requires_grad_(False)
    return simplify(trace(adapted, 36, 48)), adapted(SIGNAL)


def assert_same_picture(got, wanted):
    torch.testing.assert_close(got.clamp(-2, 1.98), wanted.clamp(-2, 1.98), atol=1e-3, rtol=0)


@pytest.mark.parametrize("kind", KINDS)
def test_the_graph_and_its_exported_forms_give_the_modules_picture(kind):
    program, wanted = traced(kind)
    assert_same_picture(program(SIGNAL), wanted)
    for fp16 in (False, True):
        rewrite(own := program.copy(), Rewrites("", fp16))
        assert_same_picture(own(SIGNAL), wanted)


def test_batch_norms_scaling_and_the_last_clamp_are_folded_away():
    program, _ = traced("UNet")
    assert not any(node.target is aten.clamp.default for node in program.nodes)
    after_a_layer = (user for node in program.convs for user in node.users)
    assert not any(user.target is affine for user in after_a_layer)
    assert next(iter(program.convs.values())).rectifies


def test_a_recurrent_cell_leaves_no_state_in_the_graph():
    program, _ = traced("Recurrent")
    assert not any(isinstance(each, torch.Tensor) for node in program.nodes for each in node.args)
    gates = [conv for node, conv in program.convs.items() if node.meta["module"] == "gates"]
    assert [conv.in_channels for conv in gates] == [8, 16]


def test_the_input_skip_meets_no_point():
    place_points(program := traced("Grey")[0].copy())
    reached = {program.nodes[0]}
    for node in program.nodes:
        if node.op == "call_function" and reached.intersection(node.all_input_nodes):
            reached.add(node)
    assert program.result in reached


def test_a_long_skip_gets_a_copy_of_its_layer_and_keeps_the_function():
    program, wanted = traced("Gated")
    (skip,) = long_skips(program)
    own = unshared(program, [skip])
    assert len(own.convs) == len(program.convs) + 1
    assert_same_picture(own(SIGNAL), wanted)
    assert not long_skips(own)


def test_a_gate_with_an_int8_result_has_the_range_that_litert_fixes():
    tied = place_points(program := traced("Gated")[0].copy())
    gates = [each for each in tied if any(x.target is aten.sigmoid.default for x in each.writers)]
    assert [each.fixed for each in gates] == [FIXED[aten.sigmoid.default]]
    assert_same_picture(program(SIGNAL), traced("Gated")[1])


class Around(nn.Module):
    def __init__(self, *steps):
        super().__init__()
        self.steps = steps
        self.layers = nn.ModuleList(each for each in steps if isinstance(each, nn.Module))

    def forward(self, x):
        return torch.cat([step(x).flatten() for step in self.steps])


def test_decomposed_ops_keep_their_values():
    torch.manual_seed(0)
    module = Around(
        *(nn.ConvTranspose2d(3, 2, *each) for each in ((2, 2), (3, 2, 1, 1), (9, 3, 3), (3, 2))),
        nn.Conv2d(3, 2, (4, 3), padding="same"),
        nn.GroupNorm(1, 3),
        nn.InstanceNorm2d(3, affine=True),
        nn.ReLU6(),
        nn.AdaptiveAvgPool2d(2),
        lambda x: x.var(1) + x.std((2, 3), keepdim=True) + x.var(1, unbiased=False) + x.mean(),
        lambda x: x.norm(1, 1) + x.norm(2, 1),
        lambda x: F.scaled_dot_product_attention(x, x, x),
        lambda x: F.interpolate(x, scale_factor=4, mode="bicubic"),
        lambda x: F.pixel_unshuffle(x, 3),
        lambda x: torch.cat([1 - x, torch.ones(1, 3, 1, 1) * 2 - x, -x / 3, x - 2, x**2], 1),
    )
    for parameter in module.requires_grad_(False).parameters():
        parameter.normal_()
    program = simplify(trace(module, 36, 48))
    torch.testing.assert_close(program(SIGNAL), module(SIGNAL), atol=1e-4, rtol=1e-4)
    assert len(program.convs) == 4  # the last transposed one does not enlarge exactly
    rewrite(program, Rewrites("", fp16=True))
    torch.testing.assert_close(program(SIGNAL), module(SIGNAL), atol=1e-3, rtol=1e-4)
