"""How a change of a convolution's weights moves the picture, to second order.

It is taken as the product of two small matrices (K-FAC: Martens and Grosse, 2015): the moments of
what the layer reads, and those of the picture's slopes with respect to what it writes.
"""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from edge.compress.importance import Batches, activations_and_slopes
from edge.compress.traced.ranges import noise_unit
from edge.nets.traced.network import TracedNetwork
from edge.nets.traced.program import LAYERS, TracedConv

MOST_WINDOWS = 20_000  # of one patch, in memory at once
Moments = dict[TracedConv, Tensor]  # one matrix for each of a convolution's groups


def slope_moments(net: TracedNetwork, batches: Batches) -> Moments:
    """Scaled so that an error of `e` at every place costs `e @ moment @ e` squared levels."""
    named = {f"{LAYERS}.{node.target}": conv for node, conv in net.program.convs.items()}
    moments: Moments = {}
    for name, values, slopes in activations_and_slopes(net, list(named), batches):
        conv = named[name]
        rows = (slopes * (values > 0) if conv.rectifies else slopes).movedim(1, 0)
        rows = rows.reshape(conv.groups, conv.out_channels // conv.groups, -1)
        moments[conv] = moments.get(conv, 0) + (rows @ rows.mT).double() * noise_unit(batches)
    return moments


@torch.no_grad()
def input_moments(
    net: TracedNetwork, convs: Sequence[TracedConv], batches: Batches, places: int
) -> Moments:
    """Of the windows that each reads at so many places in all, and of a last input that is 1."""
    sums: Moments = {}
    random = torch.Generator().manual_seed(0)

    def observe(conv: Any, given: tuple[Tensor]) -> None:
        # At random, since a regular grid would miss the padding on two sides.
        skip = max(round(math.sqrt(given[0][0, 0].numel() / MOST_WINDOWS)), 1)
        stride = tuple(step * skip for step in conv.stride)
        windows = F.unfold(given[0], conv.kernel_size, conv.dilation, conv.padding, stride)
        windows = windows.movedim(1, 0).flatten(1)
        chosen = torch.randperm(windows.shape[1], generator=random)[: places // len(batches)]
        rows = F.pad(windows[:, chosen].unflatten(0, (conv.groups, -1)), (0, 0, 0, 1), value=1)
        mean = rows.mean(2, keepdim=True)
        rows -= mean  # in fp32, a large mean would drown the variance
        own = (rows @ rows.mT).double().baddbmm_(mean.double(), mean.double().mT, alpha=len(chosen))
        sums[conv] = own.add_(sums.get(conv, 0))

    with ExitStack() as hooks:
        for conv in convs:
            hooks.enter_context(conv.register_forward_pre_hook(observe))
        for signal, _ in batches:
            net(signal)
    return {conv: each / each[0, -1, -1] for conv, each in sums.items()}
