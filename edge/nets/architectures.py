"""The architectures, by the name that recipes and checkpoints use."""

from typing import Annotated, Any, get_args

from pydantic import BeforeValidator

from edge.nets.detector.shape import DetectorShape
from edge.nets.mobile.shape import MobileShape
from edge.nets.nafnet.shape import NAFNetShape
from edge.nets.overview.shape import OverviewShape
from edge.nets.restormer.shape import RestormerShape
from edge.nets.zoom.shape import ZoomShape

AnyShape = MobileShape | ZoomShape | NAFNetShape | RestormerShape | OverviewShape | DetectorShape
SHAPES = {kind.model_fields["architecture"].default: kind for kind in get_args(AnyShape)}


def _by_architecture(values: Any) -> Any:
    if not isinstance(values, dict):
        return values
    name = str(values.get("architecture", "mobile")).strip().lower()
    if name not in SHAPES:
        raise ValueError(f"architecture '{name}' is unknown. Use {', '.join(SHAPES)}")
    return SHAPES[name].model_validate(values | {"architecture": name})


ShapeField = Annotated[AnyShape, BeforeValidator(_by_architecture)]
