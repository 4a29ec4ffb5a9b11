"""What training, checks and scoring ask of a task."""

from collections.abc import Iterable, Iterator
from typing import ClassVar, Literal

import torch
from PIL import Image
from torch import Tensor

from edge.core.pixels import Pixels
from edge.core.quality import Pair, psnr
from edge.datasets.pool import Pool
from edge.datasets.rng import BatchRng
from edge.tasks.synthesis.scenes import scene_pool

# A new network meets easy, then medium, then full. Guard is full, with more that must be kept.
Difficulty = Literal["easy", "medium", "full", "guard"]


class Synthesis:
    # Of errors in colour, beside those in brightness. The eye sees little fine colour.
    chroma_weight: ClassVar[float] = 1
    rendered_weight: ClassVar[float] = 1  # of the screens, fabrics and facades among the scenes

    def scenes(self, photos: Iterable[Image.Image]) -> Pool:
        return scene_pool(photos, self.rendered_weight)

    def batch(
        self, scenes: Pool, count: int, patch: int, rng: BatchRng, difficulty: Difficulty
    ) -> tuple[Tensor, Tensor]:
        """The model's inputs and targets, [count, 3, H, W] in 0..255."""
        raise NotImplementedError

    def photo_pairs(self, clean: Pixels, seed: int) -> Iterator[Pair]:
        """The photo with each kind of defect, and with none, to score a whole bundle on."""
        raise NotImplementedError

    def model_pairs(self, clean: Pixels, seed: int) -> Iterator[Pair]:
        """The same for the model alone, where that takes or gives something other than a photo."""
        return self.photo_pairs(clean, seed)

    def check_pairs(self, clean: Pixels, seed: int) -> Iterator[Pair]:
        """Model pairs with plain defects, since a faint one's correction is mostly rounding."""
        raise NotImplementedError

    def score(self, output: Pixels, target: Pixels) -> float:
        """In dB, and higher is better."""
        return psnr(output, target)


def as_batch(picture: Pixels) -> Tensor:
    """[1, 3, H, W] in 0..1."""
    return (torch.tensor(picture).permute(2, 0, 1)[None] / 255).contiguous()


def as_pixels(levels: Tensor) -> Pixels:
    """From [1, 3, H, W] in 0..255."""
    return levels[0].round().clamp(0, 255).byte().permute(1, 2, 0).contiguous().numpy()
