import pytest
import torch

from edge.compress.groups import channel_groups
from edge.compress.prune import prune_to
from tests.support import coffee_signal, lively_net, tiny_shape

SIGNAL = coffee_signal()
BATCHES = [(SIGNAL, SIGNAL.flip(3))]
DEEP = {"encoder": (1, 1), "middle": 1, "decoder": (1, 1)}


@pytest.mark.parametrize("block", ["dense", "depthwise"])
@pytest.mark.parametrize("sampling", ["none", "bilinear", "two-scale"])
def test_removing_channels_that_nothing_reads_keeps_the_output(block, sampling):
    shared = DEEP | {"block": block, "sampling": sampling}
    net = lively_net(tiny_shape(widths=(16, 16, 16), sampled_channels=8, **shared))
    parameters = dict(net.named_parameters())
    for group in channel_groups(net).values():
        unread = torch.randperm(group.size)[: group.size // 2]
        for axis in group.readers:
            parameters[axis.parameter].data.index_fill_(1, axis.indices(unread, group.size), 0)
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


def test_one_scale_is_the_first_of_two():
    net = lively_net(tiny_shape(sampling="two-scale"))
    for sampler in (net.levels[1].encoder_sampler, net.levels[1].decoder_sampler):
        sampler.merge.weight.data[:, 4:] = 0
    wanted = net(SIGNAL).detach()
    torch.testing.assert_close(prune_to(net, tiny_shape(), BATCHES)(SIGNAL), wanted)
