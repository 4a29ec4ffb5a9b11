"""Structured pruning: drop the blocks, then the channels, that matter least."""

import torch
from torch import Tensor, nn

from edge.compress.groups import channel_groups
from edge.compress.importance import Batches, channel_importance, draw, loss_without
from edge.console import progress
from edge.data.examples import Examples
from edge.nets.checkpoints import Checkpoint
from edge.nets.mobile import MobileNet
from edge.nets.shape import Shape
from edge.recipe import Pruning

BATCH, PATCH = 4, 64


def prune(teacher: Checkpoint, shape: Shape, settings: Pruning, examples: Examples) -> Checkpoint:
    batches = draw(examples, settings.batches, BATCH, PATCH)
    return Checkpoint.of(prune_to(teacher.network(), shape, batches))


def prune_to(net: MobileNet, shape: Shape, batches: Batches) -> MobileNet:
    """A new network of `shape`, from the best parts of `net`, which is used up."""
    student = MobileNet(shape)
    _drop_blocks(net, student, batches)
    groups, wanted = channel_groups(net), channel_groups(student)
    scores = channel_importance(net, groups, batches)
    weights: dict[str, Tensor] = dict(net.state_dict())
    # The student's axes, because a student with one scale reads only the first scale's channels.
    for name, group in wanted.items():
        kept = scores[name].topk(group.size).indices.sort().values
        for axis in group.writers + group.readers:
            indices = axis.indices(kept, groups[name].size)
            weights[axis.parameter] = weights[axis.parameter].index_select(axis.dimension, indices)
    student.load_state_dict({name: weights[name] for name in student.state_dict()})
    return student


def _drop_blocks(net: MobileNet, student: MobileNet, batches: Batches) -> None:
    """One at a time, since two blocks may each be spare only while the other stays."""
    surplus = [
        blocks
        for name, blocks in net.named_modules()
        if isinstance(blocks, nn.Sequential)
        for _ in range(len(blocks) - len(list(student.get_submodule(name).children())))
    ]
    for blocks in progress(surplus, "Pruning"):
        losses = [loss_without(net, blocks, index, batches) for index in range(len(blocks))]
        del blocks[int(torch.tensor(losses).argmin())]
