"""How much each channel and each block matters, measured on training batches."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from edge.nets.groups import Group
from edge.nets.network import to_signal
from edge.training.examples import Examples
from edge.training.losses import floored_error, log_mse

Batches = Sequence[tuple[Tensor, Tensor]]  # input and target signals


def draw(examples: Examples, count: int, batch: int, patch: int) -> Batches:
    drawn = (examples.batch(batch, patch, seed) for seed in range(count))
    return [(to_signal(inputs), to_signal(targets)) for inputs, targets in drawn]


def activations_and_slopes(
    net: nn.Module, names: Sequence[str], batches: Batches
) -> Iterator[tuple[str, Tensor, Tensor]]:
    """For each batch, these modules' outputs, and how far each value moves the picture's score."""
    seen: dict[str, Tensor] = {}
    random = torch.Generator().manual_seed(0)

    def keep(name: str, module: nn.Module, inputs: object, values: Tensor) -> None:
        seen[name] = values

    with ExitStack() as hooks:
        for name in names:
            hooks.enter_context(net.get_submodule(name).register_forward_hook(partial(keep, name)))
        for signal, target in batches:
            output = net(signal)
            nudge = torch.randn(output.shape, generator=random)
            nudge /= floored_error(output.detach(), target).sqrt().view(-1, 1, 1, 1)
            slopes = torch.autograd.grad(output, list(seen.values()), nudge, materialize_grads=True)
            for (name, values), slope in zip(seen.items(), slopes, strict=True):
                yield name, values.detach(), slope


def channel_importance(
    net: nn.Module, groups: dict[str, Group], batches: Batches
) -> dict[str, Tensor]:
    """The squared first-order change in loss from silencing a channel, summed over the batches."""
    parameters = dict(net.named_parameters())
    scores = {name: torch.zeros(group.size) for name, group in groups.items()}
    for signal, target in batches:
        gradients = torch.autograd.grad(log_mse(net(signal), target), list(parameters.values()))
        effects = {
            name: weight.detach() * gradient
            for (name, weight), gradient in zip(parameters.items(), gradients, strict=True)
        }
        for name, group in groups.items():
            by_reader: dict[str, Tensor] = defaultdict(partial(torch.zeros, group.size))
            for axis in group.readers:
                effect = effects[axis.parameter].movedim(axis.dimension, 0)
                effect = effect[axis.start : axis.start + group.size * axis.run]
                by_reader[axis.parameter] += effect.reshape(group.size, -1).sum(1)
            scores[name] += sum(effect.square() for effect in by_reader.values())
    return scores


@torch.no_grad()
def loss_without(net: nn.Module, blocks: nn.Sequential, index: int, batches: Batches) -> float:
    block, blocks[index] = blocks[index], nn.Identity()
    loss = sum(float(log_mse(net(signal), target)) for signal, target in batches)
    blocks[index] = block
    return loss
