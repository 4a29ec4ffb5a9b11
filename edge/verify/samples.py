"""The pictures that a build is checked on."""

import math
from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np
import skimage.data

from edge.core.pixels import Pixels
from edge.core.quality import Pair, reduced_pair
from edge.tasks import task_named
from edge.tasks.task import Task

PHOTOS = ("coffee", "chelsea", "astronaut", "rocket")  # public domain or CC0
PIXELS = 12 * 256 * 256  # enough that rounding noise moves the mean PSNR by about 0.01 dB
FLOAT_PIXELS = 3 * 256 * 256  # a large network is slow, and in float it has no noise to average
SCENE_SIDE = 256
FEWEST_MAPS = 24  # a map has few values, and each decides much


def sample_pairs(
    height: int,
    width: int,
    own: list[Pair] | None,
    pixels: int | None = None,
    task: Task | None = None,
) -> list[Pair]:
    """Inputs of exactly this size: from the user's `own`, or sample photos with each defect."""
    task = task or task_named(None)
    if size := task.signature.size:
        return list(islice(_synthetic(task, max(size), max(size)), FEWEST_MAPS))
    wanted = min(math.ceil((pixels or PIXELS) / (height * width)), 384)
    scenes = (
        cycle(own) if own else _synthetic(task, max(height, SCENE_SIDE), max(width, SCENE_SIDE))
    )
    return [_fitted(pair, height, width, seed) for seed, pair in enumerate(islice(scenes, wanted))]


def reduced_samples(scale: int) -> list[Pair]:
    return [reduced_pair("reduced", getattr(skimage.data, name)(), scale) for name in PHOTOS]


def _fitted(pair: Pair, height: int, width: int, seed: int) -> Pair:
    scale = len(pair.target) // len(pair.input)
    return Pair(
        pair.kind,
        _fit(pair.input, height, width, seed),
        _fit(pair.target, height, width, seed, scale),
    )


def _synthetic(task: Task, height: int, width: int) -> Iterator[Pair]:
    photos, synthesis = [getattr(skimage.data, name)() for name in PHOTOS], task.synthesis()
    height, width = height * task.signature.scale, width * task.signature.scale
    for number, photo in enumerate(cycle(photos), 1):
        yield from synthesis.check_pairs(_fit(photo, height, width, number), number)


def _fit(picture: Pixels, height: int, width: int, seed: int, scale: int = 1) -> Pixels:
    """With a `scale`, the same part of a picture that is so many times as large."""
    height, width = height * scale, width * scale
    short = np.maximum((height - picture.shape[0], width - picture.shape[1]), 0)
    before = short // scale // 2 * scale  # a report shows the middle
    picture = np.pad(picture, [*zip(before, short - before, strict=True), (0, 0)], "symmetric")
    room = np.subtract(picture.shape[:2], (height, width)) // scale
    top, left = (room * np.random.default_rng(seed).uniform(0.3, 0.7, 2)).astype(int) * scale
    return picture[top : top + height, left : left + width].copy()
