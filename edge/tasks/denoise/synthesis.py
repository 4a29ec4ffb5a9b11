"""Pairs for denoising, from clean photos and a simulated camera."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from edge.core.pixels import Pixels
from edge.core.quality import Pair
from edge.datasets.pool import Pool
from edge.datasets.rng import BatchRng
from edge.tasks.denoise.sensor import add_sensor_noise
from edge.tasks.synthesis.augment import add_mesh, vary
from edge.tasks.synthesis.base import Difficulty, Synthesis, as_batch, as_pixels
from edge.tasks.synthesis.camera import saved_as_jpeg
from edge.tasks.synthesis.filters import apply_to

CLEAN_SHARE, WHITE_NOISE_SHARE = 0.18, 0.06
# A camera's own pixels hold far less detail than those of a photo that has been reduced.
SHARE_BY_ENLARGEMENT = {1: 0.3, 1.5: 0.25, 2.2: 0.27, 3.3: 0.18}
LEVELS = {"dusk": 6, "night": 16}  # of raw noise, for scoring


class NoiseSynthesis(Synthesis):
    rendered_weight = 0.5

    def batch(
        self, scenes: Pool, count: int, patch: int, rng: BatchRng, difficulty: Difficulty
    ) -> tuple[Tensor, Tensor]:
        is_clean = rng.coin(CLEAN_SHARE, count)
        clean = _soft_patches(scenes, patch, is_clean, rng)
        apply_to(rng.uniform(0, 1, count) < torch.where(is_clean, 0.25, 0.03), add_mesh, clean, rng)
        apply_to(rng.coin(0.3, count) & ~is_clean, _underexposed, clean, rng)
        apply_to(rng.coin(0.25, count) & is_clean, _compressed, clean, rng)
        noisy, is_white = clean.clone(), rng.coin(WHITE_NOISE_SHARE, count)
        apply_to(~is_clean & ~is_white, _photographed, noisy, rng)
        apply_to(~is_clean & is_white, _add_white_noise, noisy, rng)
        inputs = noisy.clamp_(0, 1).mul_(255).round_()
        return inputs, torch.where(is_clean.view(-1, 1, 1, 1), inputs, clean * 255)

    def photo_pairs(self, clean: Pixels, seed: int) -> Iterator[Pair]:
        yield from self.check_pairs(clean, seed)
        yield Pair("clean", clean, clean)

    def check_pairs(self, clean: Pixels, seed: int) -> Iterator[Pair]:
        rng = BatchRng(seed)
        for kind, level in LEVELS.items():
            noisy = add_sensor_noise(as_batch(clean), torch.tensor(level), rng)
            yield Pair(kind, as_pixels(saved_as_jpeg(noisy, torch.tensor([92]), rng) * 255), clean)


def _soft_patches(scenes: Pool, patch: int, is_clean: Tensor, rng: BatchRng) -> Tensor:
    """Those that stay clean are mostly sharp, since fine texture is what looks like noise."""
    count = len(is_clean)
    shares = torch.tensor(list(SHARE_BY_ENLARGEMENT.values()), device=rng.device)
    chosen = shares.multinomial(count, True, generator=rng.generator)
    chosen[is_clean & rng.coin(0.8, count)] = 0
    patches = torch.empty(count, 3, patch, patch, device=rng.device)
    for number, factor in enumerate(SHARE_BY_ENLARGEMENT):
        if drawn := int((rows := chosen == number).sum()):
            crops = vary(scenes.crops(drawn, round(patch / factor), rng, turned=True) / 255, rng)
            patches[rows] = F.interpolate(crops, patch, mode="bicubic") if number else crops
    return patches.clamp_(0, 1)


def _underexposed(pictures: Tensor, rng: BatchRng) -> Tensor:
    return pictures * rng.uniform(0.2, 0.9, len(pictures), 1, 1, 1)


def _compressed(pictures: Tensor, rng: BatchRng) -> Tensor:
    count = len(pictures)
    quality = torch.where(
        rng.coin(0.5, count), rng.uniform(70, 85, count), rng.uniform(85, 98, count)
    )
    return saved_as_jpeg(pictures, quality, rng)


def _photographed(pictures: Tensor, rng: BatchRng) -> Tensor:
    each = (len(pictures), 1, 1, 1)
    # Mostly around ISO 3200, with tails toward base ISO and toward a dark night.
    levels = (rng.log_uniform(1.5, 16, *each) * rng.log_uniform(2, 60, *each)).sqrt()
    noisy = add_sensor_noise(pictures, levels, rng)
    apply_to(rng.coin(0.65, len(noisy)), _compressed, noisy, rng)
    return noisy


def _add_white_noise(pictures: Tensor, rng: BatchRng) -> Tensor:
    """As in a scan, or a picture that has been reduced: in colour, or in brightness alone."""
    each = (len(pictures), 1, 1, 1)
    noise = rng.normal(1, *pictures.shape)
    noise = torch.where(rng.coin(0.3, *each), noise[:, :1], noise)
    room = torch.minimum(pictures, 1 - pictures) + 0.01  # so that clipping moves no mean
    return pictures + (noise * rng.log_uniform(0.015, 0.12, *each)).clamp(-room, room)
