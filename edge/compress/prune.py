"""Structured pruning: drop the blocks, then the channels, that matter least."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from edge.compress.importance import Batches, channel_importance, draw, loss_without
from edge.compress.recipe import Pruning
from edge.core.console import progress
from edge.nets.model import Model
from edge.nets.network import Network
from edge.nets.shape import Shape
from edge.training.examples import Examples

BATCH, PATCH = 4, 64


def prune(teacher: Model, shape: Shape, settings: Pruning, examples: Examples) -> Model:
    patch = shape.signature.padded(PATCH // shape.signature.scale)
    batches = draw(examples, settings.batches, BATCH, patch)
    return Model.of(prune_to(teacher.network(), shape, batches))


def prune_to(net: Network, shape: Shape, batches: Batches) -> Network:
    """A new network of `shape`, from the best parts of `net`, which is used up."""
    student = shape.build()
    _drop_blocks(net, student, batches)
    groups, wanted = net.channel_groups(), student.channel_groups()
    scores = channel_importance(net, groups, batches)
    weights, blank = dict(net.state_dict()), student.state_dict()
    places: dict[tuple[str, int], list[Tensor]] = defaultdict(list)
    for name, group in wanted.items():
        kept = scores[name].topk(group.size).indices
        for axis in groups[name].writers + groups[name].readers:
            if axis.parameter in blank:  # a student may have no samplers
                places[axis.parameter, axis.dimension].append(axis.indices(kept))
    for (name, dimension), parts in places.items():
        # Cut, because a student with one scale reads only the first scale's channels.
        indices = torch.cat(parts).sort().values[: blank[name].shape[dimension]]
        weights[name] = weights[name].index_select(dimension, indices)
    student.load_state_dict({name: weights[name] for name in blank})
    return student


def _drop_blocks(net: Network, student: Network, batches: Batches) -> None:
    """One at a time, since two blocks may each be spare only while the other stays."""
    kept = {name: len(list(each.children())) for name, each in student.named_modules()}
    surplus = [
        blocks
        for name, blocks in net.named_modules()
        if isinstance(blocks, nn.Sequential) and name in kept
        for _ in range(len(blocks) - kept[name])
    ]
    for blocks in progress(surplus, "Pruning"):
        losses = [loss_without(net, blocks, index, batches) for index in range(len(blocks))]
        del blocks[int(torch.tensor(losses).argmin())]
