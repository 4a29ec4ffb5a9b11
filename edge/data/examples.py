"""Training batches and held-out pairs from a data folder."""

from functools import cached_property
from random import Random

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from edge.console import progress
from edge.data.augment import shuffle_colours, vary
from edge.data.chance import CPU, Chance
from edge.data.defects import degrade, every_case
from edge.data.folders import DataFolder
from edge.data.lookalikes import render_lookalike
from edge.data.photos import Pixels
from edge.data.pool import Pool
from edge.data.screens import render_screen
from edge.quality import Pair

HELD_OUT_SIDE = 512
# A network sees little more than a patch, so larger photos only cost memory.
LONGEST_CLEAN_SIDE = 1024
# When smaller, a photo has the fine detail that is most easily mistaken for a defect.
SHARE_BY_SCALE = {1: 0.42, 0.7: 0.22, 0.5: 0.18}
SCREEN_SHARE, LOOKALIKE_SHARE = 0.09, 0.09
MOST_RENDERED = 96  # of each kind


class Examples:
    def __init__(self, data: DataFolder) -> None:
        self.data = data
        self._training, self._held_out = data.split()
        self._pools: dict[torch.device, Pool] = {}

    @cached_property
    def _pool(self) -> Pool:
        read = (entry.read() for entry in progress(self._training, "Reading photos"))
        if self.data.paired:
            pairs = [np.dstack(pair) for pair in read]
            return Pool.of(pairs, [1.0] * len(pairs))
        photos = [_scaled(Image.fromarray(pictures[0]), 1) for pictures in read]
        random, count = Random(0), min(len(photos), MOST_RENDERED)
        kinds = [
            *(
                (share, [_scaled(each, scale) for each in photos])
                for scale, share in SHARE_BY_SCALE.items()
            ),
            (SCREEN_SHARE, [render_screen(photos, random) for _ in range(count)]),
            (
                LOOKALIKE_SHARE,
                [render_lookalike(each, random) for each in random.sample(photos, count)],
            ),
        ]
        return Pool.of(
            [np.asarray(picture) for _, pictures in kinds for picture in pictures],
            [share / len(pictures) for share, pictures in kinds for _ in pictures],
        )

    @cached_property
    def held_out(self) -> list[Pair]:
        pairs = []
        for seed, entry in enumerate(self._held_out):
            pictures = [_centre(picture, HELD_OUT_SIDE) for picture in entry.read()]
            if self.data.paired:
                pairs.append(Pair("pairs", *pictures))
            else:
                pairs += every_case(pictures[0], seed)
        return pairs

    def batch(
        self, count: int, patch: int, seed: int, progress: float = 1, device: torch.device = CPU
    ) -> tuple[Tensor, Tensor]:
        """Inputs and targets, [count, 3, patch, patch] in 0..255. The seed decides them."""
        if device not in self._pools:
            self._pools[device] = self._pool.to(device)
        # Hashed, because the CPU's generator reads only a seed's low 32 bits.
        chance = Chance(Random(seed).getrandbits(63), device)
        crops = self._pools[device].crops(count, patch, chance, turned=not self.data.paired)
        if self.data.paired:
            crops = shuffle_colours(crops, chance)
            return crops[:, :3], crops[:, 3:]
        return degrade(vary(crops.div_(255), chance), chance, progress)


def _scaled(photo: Image.Image, scale: float) -> Image.Image:
    side = max(round(min(max(photo.size), LONGEST_CLEAN_SIDE) * scale), 1)
    smaller = photo.copy()
    smaller.thumbnail((side, side), Image.Resampling.LANCZOS)
    return smaller


def _centre(picture: Pixels, side: int) -> Pixels:
    top, left = (max(length - side, 0) // 2 for length in picture.shape[:2])
    return picture[top : top + side, left : left + side].copy()
