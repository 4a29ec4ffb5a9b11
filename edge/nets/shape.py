"""The shape of a mobile network. Free of torch, so that a recipe validates at once."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from edge.settings import Settings

Sampling = Literal["none", "nearest", "bilinear", "two-scale"]
BlockKind = Literal["dense", "depthwise"]
Channels = Annotated[int, Field(ge=4, le=1024, multiple_of=4)]
Count = Annotated[int, Field(ge=0, le=32)]

SMALLEST_SIDE = 32  # one reflection must bring the farthest sample back inside


class Shape(Settings):
    """Level 0 works at half the picture's size, and each further level at half of that."""

    widths: Annotated[tuple[Channels, ...], Field(min_length=3, max_length=5)]
    encoder: tuple[Count, ...]
    middle: Count
    decoder: tuple[Count, ...]
    block: BlockKind = "dense"
    expansion: Annotated[int, Field(ge=1, le=4)] = 1
    sampling: Sampling = "bilinear"
    sampled_channels: Channels = 4
    spacing: Annotated[int, Field(ge=1, le=4)] = 1  # of the nine points' base grid

    @model_validator(mode="after")
    def _levels_agree(self) -> Self:
        levels = len(self.widths) - 1
        if len(self.encoder) != levels or len(self.decoder) != levels:
            raise ValueError(f"encoder and decoder each need {levels} counts, one less than widths")
        return self

    @property
    def multiple(self) -> int:
        return 1 << len(self.widths)

    @property
    def hidden_widths(self) -> tuple[int, ...]:
        return tuple(width * self.expansion for width in self.widths)

    def padded(self, side: int) -> int:
        """The nearest side, no shorter, that the network takes."""
        return max(side + -side % self.multiple, SMALLEST_SIDE)
