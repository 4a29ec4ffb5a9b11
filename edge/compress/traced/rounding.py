"""Rounding a traced network's weights so that their errors cancel.

`weight_rounding` makes them cancel among a layer's inputs. They can cancel among its outputs too,
since few mixes of those reach the picture. So the output channels are rounded a few at a time, and
the rest make up for them.
"""

import torch
from torch import Tensor

from edge.compress.importance import Batches
from edge.compress.traced.curvature import input_moments, slope_moments
from edge.compress.traced.fitting import rounding_at
from edge.compress.weight_rounding import DAMPING, rounded_by_moment
from edge.nets.quantization import (
    FakeQuantizeWeight,
    QParamsByPoint,
    int8_convolutions,
    weight_scales,
)
from edge.nets.traced.network import TracedNetwork
from edge.nets.traced.program import TracedConv

PLACES = 30_000  # at which a layer's input is sampled
TURNS, SLOPE_DAMPING = 6, 1e-2


def round_weights(net: TracedNetwork, qparams: QParamsByPoint, batches: Batches) -> None:
    """In place."""
    int8 = int8_convolutions(net, qparams).values()
    convs = [conv for conv in net.program.convs.values() if conv in int8]
    slopes = slope_moments(net, batches[: len(batches) // 3 + 1])
    with rounding_at(net, qparams):
        inputs = input_moments(net, convs, batches, PLACES)
    for conv in convs:
        weight, means = conv.weight.detach().double(), inputs[conv][:, -1, :-1]
        if conv.groups == 1:
            rounded = _rounded(weight, inputs[conv][0], slopes[conv][0])
        else:  # too few weights to gain
            rounded = FakeQuantizeWeight(conv.weight, stored=False)(conv.weight.detach())
        _keep_means(conv, rounded.float(), means.float())


def _rounded(weight: Tensor, inputs: Tensor, slopes: Tensor) -> Tensor:
    mean, scales = inputs[-1, :-1], weight_scales(weight, by_pairs=True)
    covariance = inputs[:-1, :-1] - mean.outer(mean)
    # More damping where few places were seen for so many weights, since the rest may differ.
    share = DAMPING + 0.02 * len(mean) / PLACES
    floor = share * (covariance.diagonal().mean() + DAMPING * mean.square().mean()) + 1e-12
    covariance = covariance + torch.eye(len(mean)) * floor
    costs = slopes.diagonal() * scales.square()
    slopes = slopes + ((SLOPE_DAMPING * costs.mean() + 1e-30) / scales.square()).diag()
    result, waiting = weight.clone(), costs.argsort(descending=True)
    for rows in waiting.chunk(TURNS):
        waiting, exact = waiting[len(rows) :], result[rows]
        result[rows] = rounded_by_moment(exact, covariance, by_pairs=True)
        shares = torch.linalg.solve(slopes[waiting][:, waiting], slopes[waiting][:, rows])
        result[waiting] += torch.tensordot(shares, exact - result[rows], 1)
    return result


def _keep_means(conv: TracedConv, rounded: Tensor, means: Tensor) -> None:
    lost = (conv.weight - rounded).flatten(1).unflatten(0, (conv.groups, -1)) @ means[:, :, None]
    conv.set_weights(rounded.contiguous(), conv.offsets + lost.flatten())
