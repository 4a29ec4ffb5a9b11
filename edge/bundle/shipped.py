"""The shipped models as int8 LiteRT bundles, which are ready to run without PyTorch."""

from pathlib import Path

from edge.core.errors import UsageError
from edge.core.files import shipped
from edge.core.tiers import TIERS
from edge.tasks import task_named

TILE = "544x544"


def shipped_bundle(tier: str, task: str | None = None) -> Path:
    if tier not in TIERS:
        raise UsageError(f"--tier {tier} is unknown. Use {', '.join(TIERS)}.")
    (named := task_named(task)).require_models()
    return shipped("models") / "litert" / named.model_name(tier)
