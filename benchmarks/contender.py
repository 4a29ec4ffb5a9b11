"""One file in the speed benchmark."""

from dataclasses import dataclass
from pathlib import Path

from edge.targets import TARGETS


@dataclass(frozen=True)
class Contender:
    runtime: str
    model: str  # a tier, "NAFNet-32", or one of baselines.py
    variant: str = "shipped"  # or stock, stock int8, float, no sampling, or another lowering
    width: int = 256
    height: int = 256

    def path(self, folder: Path) -> Path:
        name = f"{self.runtime}-{self.model}-{self.variant}-{self.width}".replace(" ", "-")
        return folder / name / TARGETS[self.runtime].file_name

    @property
    def input(self) -> tuple[tuple[int, ...], str]:
        if self.variant.startswith("stock"):
            return (1, 3, self.height, self.width), "float32"
        return (1, self.height, self.width, 3), "float32" if self.variant == "float" else "uint8"
