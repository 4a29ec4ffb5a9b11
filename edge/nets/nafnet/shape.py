from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from edge.core.signature import Signature
from edge.nets.published.shape import OVERLAP, PublishedShape
from edge.nets.shape import Count, Factor

if TYPE_CHECKING:
    from edge.nets.network import Network


class NAFNetShape(PublishedShape, tag="nafnet"):
    """The defaults give NAFNet-32 in its denoising shape, which is the speed baseline."""

    WIDTHS = ("width", "expansions")
    FIXED = ("colours", "baseline")

    width: Annotated[int, Meta(ge=2, le=256, multiple_of=2)] = 32
    encoder: Annotated[tuple[Count, ...], Meta(min_length=1, max_length=6)] = (2, 2, 4, 8)
    middle: Count = 12
    decoder: tuple[Count, ...] = (2, 2, 2, 2)  # coarsest first, as its authors list it
    expansions: tuple[Factor, Factor] = (2, 2)
    baseline: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.encoder) != len(self.decoder):
            raise ValueError("encoder and decoder need as many counts as each other")
        if self.sampling != "none" and len(self.encoder) < 3:
            raise ValueError("sampling works at the third level, so encoder needs three counts")

    @property
    def signature(self) -> Signature:
        return Signature(channels=self.colours, multiple=1 << len(self.encoder), overlap=OVERLAP)

    def build(self) -> Network:
        from edge.nets.nafnet.network import NAFNet

        return NAFNet(self)
