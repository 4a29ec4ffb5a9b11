"""The recipe keys of a network that can sample."""

from typing import Annotated, Literal, Self

from msgspec import Meta, structs

from edge.nets.shape import Channels, Shape

Sampling = Literal["none", "nearest", "bilinear", "two-scale"]
BRANCHES = {"none": 0, "nearest": 1, "bilinear": 1, "two-scale": 2}


class SamplingShape(Shape):
    sampling: Sampling = "none"
    sampled_channels: Channels = 4
    spacing: Annotated[int, Meta(ge=1, le=4)] = 1  # of the nine points' base grid

    def lighter_variants(self) -> list[Self]:
        return [] if self.sampling == "none" else [structs.replace(self, sampling="none")]

    def amounts(self) -> dict[str, tuple[float, ...]]:
        branches = BRANCHES[self.sampling]
        channels = self.sampled_channels if branches else 0
        return super().amounts() | {"sampling": (branches,), "sampled_channels": (channels,)}

    def describe(self) -> str:
        return f"{super().describe()}, sampling {self.sampling}"
