"""The architectures, by the name that recipes and checkpoints use."""

from typing import Any, get_args

from msgspec import ValidationError

from edge.nets.detector.shape import DetectorShape
from edge.nets.mobile.shape import MobileShape
from edge.nets.nafnet.shape import NAFNetShape
from edge.nets.overview.shape import OverviewShape
from edge.nets.restormer.shape import RestormerShape
from edge.nets.zoom.shape import ZoomShape

AnyShape = MobileShape | ZoomShape | NAFNetShape | RestormerShape | OverviewShape | DetectorShape
ARCHITECTURES = [kind.__struct_config__.tag for kind in get_args(AnyShape)]


def with_architecture(network: dict[str, Any]) -> dict[str, Any]:
    """A recipe may leave it out, or type it in any case."""
    name = str(network.get("architecture", "mobile")).strip().lower()
    if name not in ARCHITECTURES:
        raise ValidationError(f"architecture '{name}' is unknown. Use {', '.join(ARCHITECTURES)}")
    return network | {"architecture": name}
