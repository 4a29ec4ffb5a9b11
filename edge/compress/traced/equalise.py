"""Scaling and mixing a traced network's channels, so that int8 rounding costs least.

The float function stays. `channel_basis` explains why it helps.
"""

import torch
from torch import Tensor, fx

from edge.compress.channel_basis import best_mix, point_statistics
from edge.compress.importance import Batches
from edge.compress.traced.ranges import Calibration, calibrate_tied
from edge.nets.traced.channels import Channels, width_of
from edge.nets.traced.network import TracedNetwork
from edge.nets.traced.points import Tied
from edge.nets.traced.program import Program, source_of
from edge.nets.traced.simplify import scale_inputs


def equalise(net: TracedNetwork, tied: list[Tied], batches: Batches, steps: int) -> Calibration:
    """In place, once the points are placed. The ranges are chosen along with the scales."""
    program, channels = net.program, Channels(net.program)
    nodes, groups = net.point_nodes(), channels.linear_groups()
    free = [name for each in tied if not (each.fixed or each.is_picture) for name in each.points]
    held = [[name for name in free if nodes[name] in group] for group in groups]
    if sizes := {name: width_of(nodes[name]) for names in held for name in names}:
        samples, sensitivities = point_statistics(net, sizes, batches[: len(batches) // 3 + 2])
        for group, names in zip(groups, held, strict=True):
            if own := [(samples[name], sensitivities[name]) for name in names]:
                _mix(program, group, best_mix(own, steps, diagonal=False))
    calibration = calibrate_tied(net, tied, batches, channels)
    _scale(program, channels, calibration.scales)
    net.requires_grad_(False)
    return calibration


@torch.no_grad()
def _mix(program: Program, group: list[fx.Node], mixing: Tensor) -> None:
    for node, conv in program.convs.items():
        if node in group:
            conv.set_weights(torch.tensordot(mixing, conv.weight, 1), mixing @ conv.offsets)
        if source_of(node) in group:
            weight = torch.einsum("oiyx,ij->ojyx", conv.weight, mixing.inverse())
            conv.set_weights(weight.contiguous(), conv.offsets)


@torch.no_grad()
def _scale(program: Program, channels: Channels, scales: Tensor) -> None:
    for node, conv in program.convs.items():
        if ids := channels.of(source_of(node)):
            scale_inputs(conv, 1 / scales[ids])
            own = scales[channels.of(node)]
            conv.set_weights(conv.weight * own.view(-1, 1, 1, 1), conv.offsets * own)
