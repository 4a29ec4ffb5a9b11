"""Scores of 8-bit pictures."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from statistics import fmean
from typing import NamedTuple

import numpy as np

from edge.core.pixels import Pixels, Restore, strips

_LUMA = np.array([65.481, 128.553, 24.966], np.float32) / 255  # BT.601, 16 to 235
IDENTICAL_DB = 100.0  # stands for infinity, which JSON cannot hold
LABELLED = "teacher-labelled"  # the kind of a pair whose target is a model's picture
SSIM_WINDOW = 11
# Mean squares in levels: that of 30 dB, which is usual for a restoration, and that of 39 dB.
USUAL_ERROR, LEAST_ERROR = 65.0, 8.0


Scorer = Callable[[Pixels, Pixels], float]  # of an output against its target, in dB


class Pair(NamedTuple):
    kind: str
    input: Pixels
    target: Pixels


class Limits(NamedTuple):
    """Of the quality gate, in dB."""

    min_gain: float  # over the baseline
    max_loss: float  # against the model that is compressed


def mean_square(picture: Pixels, target: Pixels) -> float:
    return float(np.square(picture.astype(np.float32) - target).mean(dtype=np.float64))


def estimated_loss(added: float, correction: float = math.inf) -> float:
    """The PSNR that a model loses to an added error, where no true targets say how good it is.

    Its own error is taken to be half of its correction, within usual bounds. All are mean squares.
    """
    return 10 * math.log10(1 + added / min(max(correction / 2, LEAST_ERROR), USUAL_ERROR))


def reduced_pair(kind: str, photo: Pixels, scale: int) -> Pair:
    """As super-resolution papers make them."""
    from PIL import Image

    height, width = (max(side // scale, 1) for side in photo.shape[:2])
    target = np.pad(photo, ((0, scale), (0, scale), (0, 0)), "edge")[
        : height * scale, : width * scale
    ]
    small = Image.fromarray(target).resize((width, height), Image.Resampling.BICUBIC)
    return Pair(kind, np.array(small), target)


def psnr(picture: Pixels, target: Pixels, *, luma: bool = False) -> float:
    error = picture.astype(np.float32) - target
    power = float(np.square(error @ _LUMA if luma else error).mean(dtype=np.float64))
    return min(10 * math.log10(255**2 / power), IDENTICAL_DB) if power else IDENTICAL_DB


def ssim(picture: Pixels, target: Pixels) -> float:
    """Of luma, with Wang and others' Gaussian window, as restoration papers report it."""
    from skimage.metrics import structural_similarity

    if np.array_equal(picture, target):
        return 1.0
    if any(short := [max(SSIM_WINDOW - side, 0) for side in target.shape[:2]]):
        padding = (0, short[0]), (0, short[1]), (0, 0)
        picture, target = (np.pad(each, padding, "symmetric") for each in (picture, target))
    means, weights = [], []
    for rows in strips(len(target) - SSIM_WINDOW + 1, target.shape[1]):  # of the windows' tops
        lumas = (
            x[rows.start : rows.stop + SSIM_WINDOW - 1] @ _LUMA + 16 for x in (picture, target)
        )
        options = {"data_range": 255, "gaussian_weights": True, "use_sample_covariance": False}
        means.append(structural_similarity(*lumas, **options))
        weights.append(rows.stop - rows.start)
    return fmean(means, weights)


def psnr_by_kind(pairs: Iterable[Pair], restore: Restore, score: Scorer = psnr) -> dict[str, float]:
    scores = defaultdict(list)
    for pair in pairs:
        scores[pair.kind].append(score(restore(pair.input), pair.target))
    return {kind: fmean(values) for kind, values in scores.items()}
