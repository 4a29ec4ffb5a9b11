from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from edge.core.signature import Signature
from edge.nets.published.shape import OVERLAP, PublishedShape
from edge.nets.shape import Count

if TYPE_CHECKING:
    from edge.nets.network import Network


Heads = Annotated[int, Meta(ge=1, le=64)]


class RestormerShape(PublishedShape, tag="restormer"):
    """The defaults give the released shape."""

    DEPTHS = ("blocks", "refinement")
    WIDTHS = ("width", "expansion")
    FIXED = ("colours", "heads", "bias", "norm_bias")

    width: Annotated[int, Meta(ge=2, le=256, multiple_of=2)] = 48
    blocks: tuple[Count, Count, Count, Count] = (4, 6, 6, 8)
    refinement: Count = 4
    heads: tuple[Heads, Heads, Heads, Heads] = (1, 2, 4, 8)
    expansion: Annotated[float, Meta(ge=0.5, le=8)] = 2.66
    bias: bool = False
    norm_bias: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if any((self.width << level) % heads for level, heads in enumerate(self.heads)):
            raise ValueError(f"heads {list(self.heads)} must divide each level's width")

    @property
    def signature(self) -> Signature:
        return Signature(channels=self.colours, overlap=OVERLAP)

    def build(self) -> Network:
        from edge.nets.restormer.network import Restormer

        return Restormer(self)
