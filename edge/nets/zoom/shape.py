import math
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from edge.core.signature import Signature
from edge.nets.shape import Channels, Shape

if TYPE_CHECKING:
    from edge.nets.network import Network


class ZoomShape(Shape):
    """Every layer works at the input's size."""

    WIDTHS = ("width",)
    DEPTHS = ("blocks",)
    FIXED = ("scale",)

    architecture: Literal["zoom"] = "zoom"
    scale: Annotated[int, Field(ge=2, le=4)]
    width: Channels
    blocks: Annotated[int, Field(ge=1, le=64)]

    @property
    def signature(self) -> Signature:
        reach = self.blocks + 1
        return Signature(scale=self.scale, multiple=1, overlap=8 * math.ceil(2 * reach / 8))

    def build(self) -> "Network":
        from edge.nets.zoom.network import ZoomNet

        return ZoomNet(self)
