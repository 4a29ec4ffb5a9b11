from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from edge.core.signature import Signature
from edge.nets.sampling.shape import Sampling, SamplingShape
from edge.nets.shape import Channels, Count, Factor

if TYPE_CHECKING:
    from edge.nets.network import Network


class MobileShape(SamplingShape, tag="mobile"):
    """Level 0 works at half the picture's size, and each further level at half of that."""

    WIDTHS = ("widths",)
    FIXED = ("block",)

    widths: Annotated[tuple[Channels, ...], Meta(min_length=3, max_length=5)]
    encoder: tuple[Count, ...]
    middle: Count
    decoder: tuple[Count, ...]
    block: Literal["dense", "depthwise"] = "dense"
    expansion: Factor = 1
    sampling: Sampling = "bilinear"

    def __post_init__(self) -> None:
        super().__post_init__()
        levels = len(self.widths) - 1
        if len(self.encoder) != levels or len(self.decoder) != levels:
            raise ValueError(f"encoder and decoder each need {levels} counts, one less than widths")

    @property
    def signature(self) -> Signature:
        return Signature(multiple=1 << len(self.widths))

    def amounts(self) -> dict[str, tuple[float, ...]]:
        hidden = tuple(width * self.expansion for width in self.widths)
        return super().amounts() | {"expansion": hidden}

    def build(self) -> Network:
        from edge.nets.mobile.network import MobileNet

        return MobileNet(self)
