"""Which channels of a mobile network must be removed together."""

from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from edge.nets.mobile import GatedBlock, Level, MobileNet
from edge.nets.sampling import Sampler


class Axis(NamedTuple):
    """One dimension of one parameter, where each of a group's channels may stand several times."""

    parameter: str
    dimension: int
    run: int = 1  # side by side, as before a pixel shuffle
    copies: int = 1  # the whole group repeated, as after a concatenation

    def indices(self, channels: Tensor, size: int) -> Tensor:
        runs = (channels[:, None] * self.run + torch.arange(self.run)).flatten()
        return torch.cat([runs + copy * size * self.run for copy in range(self.copies)])


@dataclass
class Group:
    size: int
    writers: list[Axis] = field(default_factory=list)
    readers: list[Axis] = field(default_factory=list)


def channel_groups(net: MobileNet) -> dict[str, Group]:
    """By a name that is the same in a network of any width."""
    parameters = dict(net.named_parameters())
    groups: dict[str, Group] = {}

    def link(
        conv: str, source: str | None, result: str | None, run: int = 1, copies: int = 1
    ) -> None:
        outputs, inputs = parameters[f"{conv}.weight"].shape[:2]
        if source:
            reader = Axis(f"{conv}.weight", 1, copies=copies)
            groups.setdefault(source, Group(inputs // copies)).readers.append(reader)
        if result:
            names = [name for name in (f"{conv}.weight", f"{conv}.bias") if name in parameters]
            group = groups.setdefault(result, Group(outputs // run))
            group.writers += [Axis(name, 0, run) for name in names]

    link("stem", None, "stream.0")
    link("head.conv", "stream.0", None)
    for name, module in net.named_modules():
        level = int(name.split(".")[1]) if name.startswith("levels.") else len(net.levels)
        stream, deeper = f"stream.{level}", f"stream.{level + 1}"
        if isinstance(module, Level):
            link(f"{name}.down", stream, deeper)
            link(f"{name}.up.conv", deeper, stream, run=4)
        elif isinstance(module, GatedBlock):
            depthwise = module.spatial.groups > 1
            mixed, hidden = stream if depthwise else f"{name}.mixed", f"{name}.hidden"
            link(f"{name}.spatial", None if depthwise else stream, mixed)
            link(f"{name}.gate", mixed, hidden)
            link(f"{name}.value", mixed, hidden)
            link(f"{name}.project", hidden, stream)
        elif isinstance(module, Sampler):
            link(f"{name}.squeeze", stream, None)
            link(f"{name}.values", stream, f"{name}.sampled")
            link(f"{name}.merge", f"{name}.sampled", stream, copies=len(module.scales))
    return groups
