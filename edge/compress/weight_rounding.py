"""Rounding weights so that their errors cancel (GPTQ: Frantar et al., 2022).

A layer's inputs are strongly correlated, so the weights that are not yet rounded can make up for
the error of those that are.
"""

import math
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edge.compress.importance import Batches
from edge.nets.layers import Conv
from edge.nets.quantization import (
    PAIR_LIMIT,
    WEIGHT_LIMIT,
    QParamsByPoint,
    in_kernel_order,
    int8_convolutions,
    pair_sizes,
    weight_scales,
)

DAMPING = 1e-4  # of the mean input power
MOST_PLACES = 16384  # of each batch, at which a layer's input is sampled


@torch.no_grad()
def round_weights(net: nn.Module, qparams: QParamsByPoint, batches: Batches) -> None:
    """In place. Depthwise kernels have too few weights to gain, and are left to plain rounding."""
    convs = [conv for conv in int8_convolutions(net, qparams).values() if conv.groups == 1]
    moments = {conv: _Moments(conv) for conv in convs}
    with ExitStack() as hooks:
        for conv, moment in moments.items():
            hooks.enter_context(conv.register_forward_pre_hook(moment.add))
        for signal, _ in batches:
            net(signal)
    for conv, moment in moments.items():
        conv.weight.copy_(rounded_by_moment(conv.weight, moment.damped()))


class _Moments:
    """Of the patches that a convolution reads."""

    def __init__(self, conv: Conv) -> None:
        self.sums, self.count = torch.zeros(2 * [conv.weight[0].numel()], dtype=torch.float64), 0

    def add(self, conv: Any, inputs: tuple[Tensor]) -> None:
        (x,) = inputs
        skip = max(round((x[:, 0].numel() / math.prod(conv.stride) / MOST_PLACES) ** 0.5), 1)
        stride = tuple(step * skip for step in conv.stride)
        patches = F.unfold(x, conv.kernel_size, conv.dilation, conv.padding, stride)
        patches = patches.transpose(1, 2).flatten(0, 1)
        self.sums += patches.T @ patches
        self.count += len(patches)

    def damped(self) -> Tensor:
        """More where few patches were seen, since the rest may look otherwise."""
        share = DAMPING + 0.02 * len(self.sums) / self.count
        return self.sums + torch.eye(len(self.sums)) * (share * self.sums.diagonal().mean() + 1e-9)


def rounded_by_moment(weight: Tensor, moment: Tensor, *, by_pairs: bool = False) -> Tensor:
    scales = weight_scales(weight, by_pairs=by_pairs).double()[:, None]
    order = moment.diagonal().argsort(descending=True)
    moment = moment[order][:, order]
    spread = torch.linalg.cholesky(
        torch.cholesky_inverse(torch.linalg.cholesky(moment)), upper=True
    )
    steps = weight.flatten(1)[:, order] / scales
    # In the kernel's order, with a zero at each end. NaN is a weight that is not yet settled.
    settled = F.pad(_pinned(weight / scales[..., None, None], by_pairs=by_pairs), (1, 1))
    numbers = torch.arange(len(order)).view_as(weight[:1])
    for at, place in enumerate((in_kernel_order(numbers)[0].argsort()[order] + 1).tolist()):
        most = torch.tensor(WEIGHT_LIMIT)
        if by_pairs:
            most = PAIR_LIMIT - settled[:, place - 1 : place + 2 : 2].nan_to_num().abs().amax(1)
        pinned = settled[:, place]
        whole = steps[:, at].round().clamp(-most, most).where(pinned.isnan(), pinned)
        settled[:, place] = whole
        steps[:, at:] -= ((steps[:, at] - whole) / spread[at, at])[:, None] * spread[at, at:]
    return (steps * scales)[:, order.argsort()].reshape(weight.shape)


def _pinned(steps: Tensor, *, by_pairs: bool) -> Tensor:
    """A channel's scale follows from its largest weight or pair, which therefore must not move."""
    rows = F.pad(in_kernel_order(steps), (0, 1))
    sizes = pair_sizes(steps) if by_pairs else rows.abs()
    whole, first = (each[:, None] for each in sizes.max(1))
    own = rows.gather(1, first).round()
    pinned = torch.full_like(rows, math.nan).scatter_(1, first, own)
    if by_pairs:
        rest = whole.round() - own.abs()
        pinned.scatter_(1, first + 1, rest.copysign(rows.gather(1, first + 1)))
    return pinned[:, :-1]
