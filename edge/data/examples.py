"""Training batches and held-out pairs from a data folder."""

from functools import cached_property

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from edge.console import progress
from edge.data.chance import Chance
from edge.data.defects import degrade, each_defect
from edge.data.folders import DataFolder, Entry
from edge.data.photos import Pixels
from edge.quality import Pair

HELD_OUT_SIDE = 512
# A network sees little more than a patch, so larger photos only cost memory.
LONGEST_CLEAN_SIDE = 1024


class Examples:
    def __init__(self, data: DataFolder) -> None:
        self.data = data
        self._training, self._held_out = data.split()

    @cached_property
    def _pictures(self) -> list[Pixels]:
        """Each is [1 or 2, H, W, 3]: the input, if there is one, and the target."""
        pictures = []
        for entry in progress(self._training, "Reading photos"):
            pictures += self._read(entry)
        return pictures

    def _read(self, entry: Entry) -> list[Pixels]:
        pictures = entry.read()
        if self.data.paired:
            return [np.stack(pictures)]
        photo, sizes = Image.fromarray(pictures[0]), []
        # At half size a photo has the fine detail that is most easily mistaken for a defect.
        for side in (LONGEST_CLEAN_SIDE, min(max(photo.size), LONGEST_CLEAN_SIDE) // 2 + 1):
            photo.thumbnail((side, side), Image.Resampling.LANCZOS)
            sizes.append(np.array(photo)[None])
        return sizes

    @cached_property
    def held_out(self) -> list[Pair]:
        pairs = []
        for seed, entry in enumerate(self._held_out):
            pictures = [_centre(picture, HELD_OUT_SIDE) for picture in entry.read()]
            if self.data.paired:
                pairs.append(Pair("pairs", *pictures))
            else:
                pairs += each_defect(pictures[0], seed)
        return pairs

    def batch(
        self, count: int, patch: int, seed: int, progress: float = 1
    ) -> tuple[Tensor, Tensor]:
        """Inputs and targets, [count, 3, patch, patch] in 0..255. The seed decides them."""
        random = np.random.default_rng(seed)
        crops = np.stack([self._crop(patch, random) for _ in range(count)], 1)
        pictures = torch.from_numpy(crops).permute(0, 1, 4, 2, 3).float()
        if self.data.paired:
            return pictures[0], pictures[1]
        chance = Chance(int(random.integers(2**31)))
        clean = _vary_tone(pictures[0].contiguous(), chance)
        return degrade(clean, chance, progress), clean

    def _crop(self, patch: int, random: np.random.Generator) -> Pixels:
        picture = self._pictures[random.integers(len(self._pictures))]
        short = np.maximum(patch - np.array(picture.shape[1:3]), 0)
        if short.any():
            picture = np.pad(picture, ((0, 0), (0, short[0]), (0, short[1]), (0, 0)), "reflect")
        top, left = (random.integers(side - patch + 1) for side in picture.shape[1:3])
        crop = picture[:, top : top + patch, left : left + patch]
        return crop[:, :, :: random.choice((-1, 1))][..., random.permutation(3)]


def _vary_tone(clean: Tensor, chance: Chance) -> Tensor:
    """Gamma, contrast, and the odd grey picture."""
    each = (len(clean), 1, 1, 1)
    varied = 255 * (clean / 255) ** chance.log_uniform(0.7, 1.4, *each)
    mean = varied.mean((2, 3), keepdim=True)
    varied = mean + (varied - mean) * chance.uniform(0.7, 1.2, *each)
    varied = torch.where(chance.coin(0.1, *each), varied.mean(1, keepdim=True), varied)
    return torch.where(chance.coin(0.5, *each), varied, clean).clamp(0, 255).round()


def _centre(picture: Pixels, side: int) -> Pixels:
    top, left = (max(length - side, 0) // 2 for length in picture.shape[:2])
    return picture[top : top + side, left : left + side].copy()
