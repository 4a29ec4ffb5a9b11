"""What a checkpoint remembers of the stages that made it."""

from collections.abc import Sequence
from statistics import fmean

from edge.core.settings import Settings


class Sensitivity(Settings):
    layer: str
    lost_db: float  # with this layer alone in int8, before any training for it
    int8: bool


class StageRecord(Settings):
    name: str
    key: str  # hash of the stage's settings, its input and its data
    data: str  # fingerprint of the data
    steps: int
    parameters: int
    psnr: dict[str, float]  # per kind of held-out picture, in PyTorch
    input_psnr: dict[str, float]
    losses: tuple[float, ...] = ()  # the mean over each equal share of the steps
    sensitivities: tuple[Sensitivity, ...] = ()  # the most fragile first

    @property
    def defect_psnr(self) -> float:
        return fmean(value for kind, value in self.psnr.items() if kind != "clean")


def teachers_last_stage(history: Sequence[StageRecord]) -> StageRecord:
    """A teacher may have been refined, or have been a student itself."""
    starts = [at for at, stage in enumerate(history) if stage.name == "distil"]
    before = history[: starts[-1]] if starts else history
    return [stage for stage in before if stage.name not in ("prune", "quantize")][-1]
