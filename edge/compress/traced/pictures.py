"""What a `--data` folder gives a traced network: patches to learn on, and pictures to check."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor

from edge.compress.teachers.pictures import ForeignModel
from edge.core.console import progress, say
from edge.core.errors import UsageError
from edge.core.pixels import Pixels, centre
from edge.core.quality import LABELLED, Pair, psnr, reduced_pair
from edge.datasets.folders import DataFolder, Entry
from edge.datasets.pool import Pool, Shelf
from edge.datasets.rng import BatchRng
from edge.nets.network import to_signal
from edge.training.examples import greyed

MOST_PICTURES, LONGEST_SIDE = 400, 1024  # a short training sees no more
DARK_SHARE, REDUCED_SHARE, NOISY_SHARE = 0.08, 0.5, 0.8
NOISE_LEVELS = (50, 25, 15, 8)  # standard deviations that published denoisers are trained for


class Pictures:
    def __init__(self, folder: Path, model: ForeignModel) -> None:
        self.data, self._model, self._scale = DataFolder(folder), model, model.convention.scale
        self._training, self._held_out = self.data.split(self._is_sound)
        if not self._held_out:
            self.data.entries[0].read(self._scale)  # which says why

    def _is_sound(self, entry: Entry) -> bool:
        try:
            return bool(entry.read(self._scale))
        except UsageError:
            return False

    @cached_property
    def held_out(self) -> list[Pair]:
        """Without true targets, each input stands in for its own."""
        is_grey, kind = self._model.convention.colours == 1, self.data.kind
        read = (entry.read(self._scale) for entry in self._held_out)
        whole = ([greyed(each) if is_grey else each for each in pictures] for pictures in read)
        return [Pair("pairs" if kind == "pairs" else LABELLED, each[0], each[-1]) for each in whole]

    @property
    def degraded(self) -> list[Pair]:
        """Held-out photos with true targets, where it is known what the model undoes."""
        photos = [pair.input for pair in self.held_out] if self.data.kind == "photos" else []
        if self._scale > 1:
            return [reduced_pair("reduced", photo, self._scale) for photo in photos]
        return [
            Pair("noisy", self._noisy(each, self._noise), each) for each in photos if self._noise
        ]

    def _noisy(self, photo: Pixels, level: int) -> Pixels:
        shape = (*photo.shape[:2], self._model.convention.colours)
        noise = np.random.default_rng(0).normal(0, level, shape)
        return np.rint(photo + noise).clip(0, 255).astype(np.uint8)

    def _inputs(self) -> Iterator[Pixels]:
        chosen = Random(0).sample(self._training, min(len(self._training), MOST_PICTURES))
        for entry in progress(chosen, "Reading photos"):
            yield centre(entry.read(self._scale)[0], LONGEST_SIDE)

    @cached_property
    def _pool(self) -> Pool:
        shelf, whole, reduced = Shelf(3), [], []
        for picture in self._inputs():
            whole.append(shelf.add(picture))
            if self._scale > 1 and self.data.kind == "photos":  # small pictures are full of detail
                reduced.append(shelf.add(reduced_pair("", picture, self._scale).input))
        return shelf.pool([(1 - REDUCED_SHARE, whole), (REDUCED_SHARE, reduced)])

    @cached_property
    def _noise(self) -> int:
        """The noise that the model removes best, if it is a denoiser and the photos have none.

        Calibrated on clean photos alone, it would clip the very noise that it is there to find.
        """
        if self.data.kind != "photos" or self._scale > 1:
            return 0
        clean = centre(self.held_out[0].input, 96)

        def gain(level: int) -> float:
            noisy = self._noisy(clean, level)
            return psnr(self._model(noisy), clean) - psnr(noisy, clean)

        gains = {level: gain(level) for level in NOISE_LEVELS}
        if gains[best := max(gains, key=gains.__getitem__)] < 5:
            return 0
        say(f"{self._model.name} removes noise, so most patches get some, of {best} levels.")
        return best

    def patches(self, count: int, size: tuple[int, int], seed: int) -> list[Tensor]:
        """Signals, each [1, 3, *size]. The seed decides them."""
        rng, each = BatchRng(seed), (count, 1, 1, 1)
        levels = self._pool.crops(count, size, rng, turned=False)
        levels *= torch.where(rng.coin(DARK_SHARE, *each), rng.uniform(0.1, 0.5, *each), 1)
        if self._model.convention.colours == 1:
            levels = levels.mean(1, keepdim=True)
        if self._noise:
            levels += rng.normal(self._noise, *levels.shape) * rng.coin(NOISY_SHARE, *each)
        signals = to_signal(levels.round().clamp(0, 255)).expand(-1, 3, -1, -1)
        return list(signals.contiguous(memory_format=torch.channels_last).split(1))
