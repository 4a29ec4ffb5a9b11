"""Giving a long skip a copy of the convolution that starts it.

Many networks add their first features to their last. Both then share their channels with the whole
body, and so can be neither mixed nor pruned by themselves. The first layer reads only the picture,
so a second one costs little.
"""

import copy

from edge.nets.traced.channels import SUMS, Channels
from edge.nets.traced.program import Program, multiplies

MOST_SHARE = 0.01  # of the network's multiplies
Skips = list[tuple[str, str]]  # the names of a convolution and of a sum that it enters


def long_skips(program: Program) -> Skips:
    """Those whose sums can be mixed once they have a copy."""
    most = MOST_SHARE * sum(multiplies(program, node) for node in program.convs)
    skips = [
        (node.meta["name"], user.meta["name"])
        for node in program.convs
        if len(node.users) > 1 and multiplies(program, node) < most
        for user in node.users
        if user.target in SUMS
    ]
    return [
        each
        for each in skips
        if not _is_mixable(program, each[1]) and _is_mixable(unshared(program, [each]), each[1])
    ]


def _is_mixable(program: Program, name: str) -> bool:
    return any(program.named(name) in group for group in Channels(program).linear_groups())


def unshared(original: Program, skips: Skips) -> Program:
    program = original.copy()
    for layer, total in skips:
        node = program.named(layer)
        twin = copy.deepcopy(program.convs[node])
        added = program.add(twin, node.args, node, f"{layer}_for_{total}")
        program.named(total).replace_input_with(node, added)
    program.tidy()
    return program
