"""The architectures, by the name that recipes and checkpoints use."""

from typing import Any, get_args

from edge.core.errors import UsageError
from edge.nets.detector.shape import DetectorShape
from edge.nets.mobile.shape import MobileShape
from edge.nets.nafnet.shape import NAFNetShape
from edge.nets.overview.shape import OverviewShape
from edge.nets.restormer.shape import RestormerShape
from edge.nets.zoom.shape import ZoomShape

AnyShape = MobileShape | ZoomShape | NAFNetShape | RestormerShape | OverviewShape | DetectorShape
ARCHITECTURES = [kind.__struct_config__.tag for kind in get_args(AnyShape)]


def with_architecture(network: dict[str, Any], source: object) -> dict[str, Any]:
    """A recipe may leave it out, or type it in any case."""
    name = str(network.get("architecture", "mobile")).strip().lower()
    if name not in ARCHITECTURES:
        known = ", ".join(ARCHITECTURES)
        raise UsageError(f"{source}: architecture '{name}' is unknown. Use {known}")
    return network | {"architecture": name}
