"""Pairs for deblurring, from sharp photos."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from edge.core.pixels import Pixels
from edge.core.quality import Pair
from edge.datasets.pool import Pool
from edge.datasets.rng import BatchRng
from edge.tasks.deblur.kernels import REACH, defocus, motion
from edge.tasks.synthesis.augment import shuffle_colours
from edge.tasks.synthesis.base import Difficulty, Synthesis, as_batch, as_pixels
from edge.tasks.synthesis.camera import grain, saved_as_jpeg
from edge.tasks.synthesis.filters import apply_to

Kernels = Callable[[int, BatchRng], Tensor]
KERNELS: dict[str, Kernels] = {"motion": motion, "defocus": defocus}
SHARP_SHARE, MOTION_SHARE = 0.15, 0.5
GAMMA = 2.2


class BlurSynthesis(Synthesis):
    rendered_weight = 0.35

    def batch(
        self, scenes: Pool, count: int, patch: int, rng: BatchRng, difficulty: Difficulty
    ) -> tuple[Tensor, Tensor]:
        sharp = scenes.crops(count, patch + 2 * REACH, rng, turned=True) / 255
        apply_to(rng.coin(0.3, count), shuffle_colours, sharp, rng)
        blurred, lot = sharp.clone(), rng.uniform(0, 1, count)
        apply_to(lot < MOTION_SHARE, partial(_blurred, motion), blurred, rng)
        is_defocused = (lot >= MOTION_SHARE) & (lot < 1 - SHARP_SHARE)
        apply_to(is_defocused, partial(_blurred, defocus), blurred, rng)
        inputs, targets = (_inside(each).mul(255).round() for each in (blurred, sharp))
        return inputs, targets

    def photo_pairs(self, clean: Pixels, seed: int) -> Iterator[Pair]:
        yield from self.check_pairs(clean, seed)
        yield Pair("clean", clean, clean)

    def check_pairs(self, clean: Pixels, seed: int) -> Iterator[Pair]:
        padded, rng = F.pad(as_batch(clean), (REACH,) * 4, "replicate"), BatchRng(seed)
        for kind, kernels in KERNELS.items():
            yield Pair(kind, as_pixels(_inside(_blurred(kernels, padded, rng)) * 255), clean)


def _inside(pictures: Tensor) -> Tensor:
    return pictures[..., REACH:-REACH, REACH:-REACH]


def _blurred(kernels: Kernels, sharp: Tensor, rng: BatchRng) -> Tensor:
    """Light is blurred, and the sensor's noise comes after. The margin wraps around."""
    count, size = len(sharp), sharp.shape[2:]
    spectrum = torch.fft.rfft2(sharp**GAMMA) * torch.fft.rfft2(kernels(count, rng), size)
    blurred = torch.fft.irfft2(spectrum, size).roll((-REACH, -REACH), (2, 3)).relu() ** (1 / GAMMA)
    blurred += grain(blurred, rng, 0.001, 0.01)
    apply_to(rng.coin(0.5, count), _compressed, blurred, rng)
    return blurred.clamp_(0, 1)


def _compressed(pictures: Tensor, rng: BatchRng) -> Tensor:
    return saved_as_jpeg(pictures, rng.uniform(85, 98, len(pictures)), rng)
