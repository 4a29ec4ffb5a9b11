"""Pairs for enlargement: a photo is the target, and its reduction the input."""

from collections.abc import Iterator
from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional as F

from edge.core.pixels import Pixels
from edge.core.quality import Pair, reduced_pair
from edge.datasets.pool import Pool
from edge.datasets.rng import BatchRng
from edge.tasks.synthesis.augment import shuffle_colours
from edge.tasks.synthesis.base import Difficulty, Synthesis, as_batch, as_pixels
from edge.tasks.synthesis.camera import grain, saved_as_jpeg
from edge.tasks.synthesis.filters import apply_to, blur

MARGIN = 2  # input pixels; a bicubic reduction reads this far past a patch


@dataclass(frozen=True)
class ZoomSynthesis(Synthesis):
    scale: int
    real_share: float  # of the inputs, which get a camera's mild blur, noise and JPEG

    chroma_weight = 0.4
    rendered_weight = 0.35

    def batch(
        self, scenes: Pool, count: int, patch: int, rng: BatchRng, difficulty: Difficulty
    ) -> tuple[Tensor, Tensor]:
        large = scenes.crops(count, (patch + 2 * MARGIN) * self.scale, rng, turned=True)
        apply_to(rng.coin(0.15, count), shuffle_colours, large, rng)
        apply_to(rng.coin(0.06, count), _darken, large, rng)
        small = F.interpolate(large, scale_factor=1 / self.scale, mode="bicubic", antialias=True)
        small = _inside(small, MARGIN) / 255
        apply_to(rng.coin(self.real_share, count), _photographed, small, rng)
        return small.clamp_(0, 1).mul_(255).round_(), _inside(large, MARGIN * self.scale)

    def photo_pairs(self, clean: Pixels, seed: int) -> Iterator[Pair]:
        yield (pair := reduced_pair("bicubic reduction", clean, self.scale))
        if self.real_share:
            taken = _photographed(as_batch(pair.input), BatchRng(seed))
            yield Pair("blur, noise and JPEG", as_pixels(taken * 255), pair.target)

    def check_pairs(self, clean: Pixels, seed: int) -> Iterator[Pair]:
        return self.photo_pairs(clean, seed)


def _inside(pictures: Tensor, margin: int) -> Tensor:
    return pictures[..., margin:-margin, margin:-margin]


def _darken(pictures: Tensor, rng: BatchRng) -> Tensor:
    return pictures * rng.uniform(0.15, 0.6, len(pictures), 1, 1, 1)


def _soften(pictures: Tensor, rng: BatchRng) -> Tensor:
    """Mild: undoing more would ring, and would sharpen what the lens was meant to blur."""
    radius = rng.uniform(0.3, 0.6, len(pictures), 1, 1, 1)
    return blur(pictures, radius, radius, 2)


def _sharpen(pictures: Tensor, rng: BatchRng) -> Tensor:
    """Most cameras have done this already, and their halos must not grow."""
    each = (len(pictures), 1, 1, 1)
    radius = rng.uniform(0.6, 1.2, *each)
    return pictures + (pictures - blur(pictures, radius, radius, 3)) * rng.uniform(0.1, 0.7, *each)


def _add_noise(pictures: Tensor, rng: BatchRng) -> Tensor:
    return pictures + grain(pictures, rng, 0.002, 0.02)


def _compress(pictures: Tensor, rng: BatchRng) -> Tensor:
    return saved_as_jpeg(pictures, 100 - rng.log_uniform(3, 35, len(pictures)), rng)


def _photographed(pictures: Tensor, rng: BatchRng) -> Tensor:
    for share, effect in ((0.4, _soften), (0.4, _add_noise), (0.25, _sharpen), (0.8, _compress)):
        apply_to(rng.coin(share, len(pictures)), effect, pictures, rng)
    return pictures
