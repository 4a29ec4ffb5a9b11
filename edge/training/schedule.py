"""How long and how hard a stage trains. Free of torch, so that a recipe validates at once."""

from statistics import fmean
from typing import Annotated, Self

from msgspec import Meta

from edge.core.settings import Settings
from edge.core.signature import SMALLEST_SIDE

SMALL_BATCH = 8
FLOOR_DB = 47.0
MOST_STEPS = 10_000_000
MOST_PIXELS_PER_STEP = 2048 * 2048

Patch = Annotated[int, Meta(ge=SMALLEST_SIDE, le=1024, multiple_of=8)]
Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1000)]


class LossWeights(Settings):
    log_mse: Weight = 1.0
    charbonnier: Weight = 0.0
    spectrum: Weight = 0.0
    gradient_direction: Weight = 0.0
    cross_entropy: Weight = 0.0
    offset_diversity: Weight = 0.0
    gate_sparsity: Weight = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.log_mse or self.charbonnier or self.cross_entropy):
            raise ValueError("log_mse or charbonnier must be above 0")


class Schedule(Settings):
    steps: Annotated[int, Meta(ge=1, le=MOST_STEPS)]
    patches: Annotated[tuple[Patch, ...], Meta(min_length=1)] = (64,)  # equal shares of the steps
    batch: Annotated[int, Meta(ge=1, le=1024)] = SMALL_BATCH
    learning_rate: Annotated[float, Meta(gt=0, le=1)] = 3e-3
    weight_decay: Share = 0.05
    other_decay: Share = 0.0
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    loss: LossWeights = LossWeights()
    loss_floor_db: Annotated[float, Meta(ge=10, le=100)] = FLOOR_DB
    swap_share: Share = 0.0  # of the pairs, whose defect is laid on another picture

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.batch * max(self.patches) ** 2 > MOST_PIXELS_PER_STEP:
            raise ValueError(
                f"a batch of {self.batch} patches of {max(self.patches)} px is over the limit of "
                f"{MOST_PIXELS_PER_STEP:,} pixels a step. Lower batch or patches"
            )

    @property
    def pixels(self) -> float:
        return self.steps * self.batch * fmean(patch**2 for patch in self.patches)

    def with_steps(self, steps: int | None) -> Self:
        """A shorter run takes smaller batches too: it would gain little from a long run's."""
        if steps is None:
            return self
        batch = min(max(self.batch * steps // self.steps, SMALL_BATCH), self.batch)
        return self.checked(self.fields() | {"steps": steps, "batch": batch}, "--steps")
