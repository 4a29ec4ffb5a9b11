from typing import TYPE_CHECKING

from edge.core.signature import DETECTOR, Signature
from edge.nets.shape import Channels, Count, Shape

if TYPE_CHECKING:
    from edge.nets.network import Network


class DetectorShape(Shape, tag="detector"):
    """The mobile network's encoder, so that it can start from a trained one."""

    WIDTHS, DEPTHS = ("widths",), ("encoder", "middle")

    widths: tuple[Channels, Channels, Channels] = (24, 48, 64)
    encoder: tuple[Count, Count] = (1, 1)
    middle: Count = 2

    @property
    def signature(self) -> Signature:
        return DETECTOR

    def build(self) -> Network:
        from edge.nets.detector.network import DetectorNet

        return DetectorNet(self)
