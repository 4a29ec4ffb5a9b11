from copy import replace

import pytest
import torch

from edge.compress.prune import prune_to
from edge.compress.recipe import read_recipe, shipped_recipe
from edge.nets.nafnet.shape import NAFNetShape
from edge.nets.restormer.shape import RestormerShape
from tests.support import coffee_signal, lively_net, lively_published, tiny_shape

SIGNAL = coffee_signal()
BATCHES = [(SIGNAL, SIGNAL.flip(3))]
DEEP = {"encoder": (1, 1), "middle": 1, "decoder": (1, 1)}


@pytest.mark.parametrize("block", ["dense", "depthwise"])
@pytest.mark.parametrize("sampling", ["none", "bilinear", "two-scale"])
def test_removing_channels_that_nothing_reads_keeps_the_output(block, sampling):
    shared = DEEP | {"block": block, "sampling": sampling}
    net = lively_net(tiny_shape(widths=(16, 16, 16), sampled_channels=8, **shared))
    parameters = dict(net.named_parameters())
    for group in net.channel_groups().values():
        unread = torch.randperm(group.size)[: group.size // 2]
        for axis in group.readers:
            parameters[axis.parameter].data.index_fill_(1, axis.indices(unread), 0)
    wanted = net(SIGNAL).detach()
    student = prune_to(net, tiny_shape(**shared), BATCHES)
    assert student.stem.weight.shape[0] == 8
    assert (wanted - SIGNAL).std() > 0.01
    torch.testing.assert_close(student(SIGNAL), wanted, atol=1e-5, rtol=0)


@pytest.mark.parametrize("idle", [0, 1, 2])
def test_the_block_that_does_nothing_is_the_one_dropped(idle):
    net = lively_net(tiny_shape(middle=3))
    net.middle[idle].project.weight.data.zero_()
    wanted = net(SIGNAL).detach()
    student = prune_to(net, tiny_shape(middle=2), [(SIGNAL, wanted)])
    torch.testing.assert_close(student(SIGNAL), wanted, atol=1e-6, rtol=0)


def test_samplers_that_add_nothing_can_go():
    net = lively_net(tiny_shape())
    for sampler in (net.levels[1].encoder_sampler, net.levels[1].decoder_sampler):
        sampler.merge.weight.data.zero_()
    wanted = net(SIGNAL).detach()
    torch.testing.assert_close(prune_to(net, tiny_shape(sampling="none"), BATCHES)(SIGNAL), wanted)


def test_one_scale_is_the_first_of_two():
    net = lively_net(tiny_shape(sampling="two-scale"))
    for sampler in (net.levels[1].encoder_sampler, net.levels[1].decoder_sampler):
        sampler.merge.weight.data[:, 4:] = 0
    wanted = net(SIGNAL).detach()
    torch.testing.assert_close(prune_to(net, tiny_shape(), BATCHES)(SIGNAL), wanted)


def doubled(narrow, shape):
    """The same function at twice the width, with a twin of each channel that nothing reads."""
    wide, weights = shape.build(), narrow.state_dict()
    groups, sources, unread = narrow.channel_groups(), {}, []
    for name, group in wide.channel_groups().items():
        own = torch.randperm(group.size) % groups[name].size
        twins = torch.tensor([at for at in range(group.size) if own[at] in own[:at]])
        for axis, small in zip(
            group.writers + group.readers, groups[name].writers + groups[name].readers, strict=True
        ):
            sources.setdefault(axis[:2], []).append((axis.start, small.indices(own)))
        unread += [(axis, twins) for axis in group.readers]
    for (name, dimension), parts in sources.items():
        indices = torch.cat([part for _, part in sorted(parts, key=lambda each: each[0])])
        weights[name] = weights[name].index_select(dimension, indices)
    for axis, twins in unread:
        weights[axis.parameter].index_fill_(axis.dimension, axis.indices(twins), 0)
    wide.load_state_dict(weights)
    return wide


@pytest.mark.parametrize(
    "shape",
    [
        NAFNetShape(width=4, encoder=(1, 1, 1), middle=1, decoder=(1, 1, 1), sampling="two-scale"),
        NAFNetShape(width=4, encoder=(1,), middle=1, decoder=(1,), baseline=True),
        RestormerShape(width=4, blocks=(1, 1, 1, 1), refinement=1, expansion=2, bias=True),
        RestormerShape(
            width=4, blocks=(1, 1, 1, 1), expansion=2, norm_bias=False, sampling="bilinear"
        ),
    ],
    ids=["nafnet", "baseline", "restormer", "bias-free"],
)
def test_a_published_network_loses_its_idle_channels_and_keeps_its_output(shape):
    narrow = lively_published(shape)
    wanted = narrow(SIGNAL).detach()
    wide = doubled(narrow, replace(shape, width=8, sampled_channels=8))
    assert (wanted - SIGNAL).std() > 0.01
    torch.testing.assert_close(wide(SIGNAL), wanted, atol=1e-5, rtol=0)
    torch.testing.assert_close(prune_to(wide, shape, BATCHES)(SIGNAL), wanted, atol=1e-5, rtol=0)


def test_the_shipped_recipes_fit_the_released_shapes():
    deblurring = NAFNetShape(width=64, encoder=(1, 1, 1, 28), middle=1, decoder=(1, 1, 1, 1))
    for teacher in (NAFNetShape(), deblurring, RestormerShape(norm_bias=False, colours=1)):
        student = read_recipe(shipped_recipe(teacher.architecture)).inherit_shape(teacher).network
        student.check_prunable_from(teacher)
    assert (student.width, student.blocks, student.norm_bias) == (24, (2, 3, 3, 4), False)
