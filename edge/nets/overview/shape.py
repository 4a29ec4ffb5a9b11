from typing import TYPE_CHECKING

from edge.core.signature import OVERVIEW, Signature
from edge.nets.sampling.shape import SamplingShape
from edge.nets.shape import Channels, Count

if TYPE_CHECKING:
    from edge.nets.network import Network


class OverviewShape(SamplingShape, tag="overview"):
    """Level 0 has half the rows and an eighth of the columns, and each further one half of both."""

    WIDTHS = ("widths",)

    widths: tuple[Channels, Channels, Channels, Channels] = (24, 32, 48, 64)
    encoder: tuple[Count, Count, Count] = (1, 1, 1)
    middle: Count = 3
    decoder: tuple[Count, Count, Count] = (1, 1, 1)

    @property
    def signature(self) -> Signature:
        return OVERVIEW

    def build(self) -> Network:
        from edge.nets.overview.network import OverviewNet

        return OverviewNet(self)
