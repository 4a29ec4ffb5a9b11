import math
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from edge.core.signature import Signature
from edge.nets.shape import Channels, Count, Shape

if TYPE_CHECKING:
    from edge.nets.network import Network


class ZoomShape(Shape, tag="zoom"):
    """Every layer works at the input's size."""

    WIDTHS = ("width",)
    DEPTHS = ("plain", "blocks")
    FIXED = ("scale",)

    scale: Annotated[int, Meta(ge=2, le=4)]
    width: Channels
    plain: Count = 0  # layers with a ReLU, before the first gated one
    blocks: Count  # after it, each of one layer with a ReLU and one with a gate

    @property
    def signature(self) -> Signature:
        reach = 2 + self.plain + 2 * self.blocks
        return Signature(scale=self.scale, multiple=1, overlap=8 * math.ceil(2 * reach / 8))

    def build(self) -> Network:
        from edge.nets.zoom.network import ZoomNet

        return ZoomNet(self)
