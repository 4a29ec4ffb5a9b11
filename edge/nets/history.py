"""What a checkpoint remembers of the stages that made it."""

from edge.settings import Settings


class StageRecord(Settings):
    name: str
    key: str  # hash of the stage's settings, its input and its data
    data: str  # fingerprint of the data
    steps: int
    parameters: int
    psnr: dict[str, float]  # per kind of held-out picture, in PyTorch
    input_psnr: dict[str, float]
    losses: tuple[float, ...] = ()  # the mean over each equal share of the steps
