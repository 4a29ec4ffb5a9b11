"""A deblurring bundle on kernels that it never met, and on sharp photos.

The kernels are written apart from the training synthesis. Exits 1 unless it is fit to ship.
"""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from scipy.signal import fftconvolve

from benchmarks.cases import Sets, photos
from benchmarks.goals import Goals, print_and_check
from edge.bundle.restorer import Restorer
from edge.core import cli
from edge.core.pixels import Pixels
from edge.core.quality import Pair, psnr, psnr_by_kind

Points = NDArray[np.complex128]  # where a point of light lands, in pixels
REACH, POINTS, GAMMA, NOISE_LEVELS = 10, 20_000, 2.2, 1
SHARP = {"sharp photos": "photos/val", "sharp city photos": "clean-hard"}


def _line(random: Generator) -> Points:
    return np.linspace(0, random.uniform(5, 13), POINTS) * 1j ** random.uniform(0, 2)


def _tremor(random: Generator) -> Points:
    """An arc of an ellipse, with a faster wobble on it."""
    turns = np.linspace(0, random.uniform(1.5, 3.5), POINTS) + random.uniform(0, math.tau)
    arc = random.uniform(3, 6) * (np.cos(turns) + 1j * random.uniform(0, 0.7) * np.sin(turns))
    return (arc + 0.5 * np.exp(4j * turns)) * 1j ** random.uniform(0, 4)


def _hexagon(random: Generator) -> Points:
    corners = random.uniform(1.5, 4) * np.exp(1j * (np.arange(3) * math.tau / 3 + random.random()))
    weights = random.random((POINTS, 3))
    weights[np.arange(POINTS), random.integers(3, size=POINTS)] = 0  # three rhombi make one
    return weights @ corners


def _gaussian(random: Generator) -> Points:
    return random.normal(0, random.uniform(1, 2), (POINTS, 2)) @ [1, 1j]


SPREADS: dict[str, Callable[[Generator], Points]] = {
    "straight motion": _line,
    "tremor": _tremor,
    "hexagonal aperture": _hexagon,
    "Gaussian": _gaussian,
}
GOALS: Goals = {f"{kind}, gain": (2, 100) for kind in SPREADS}
GOALS |= {f"{kind}, mean": (45, 100) for kind in SHARP}


def blurred_cases(sharp: Pixels, seed: int) -> Iterator[Pair]:
    random, edges = np.random.default_rng(seed), np.arange(-REACH, REACH + 2) - 0.5
    light = np.pad((sharp / 255) ** GAMMA, [(REACH, REACH)] * 2 + [(0, 0)], "reflect")
    for kind, spread in SPREADS.items():
        points = (points := spread(random)) - points.mean()
        kernel = gaussian_filter(np.histogram2d(points.imag, points.real, edges)[0], 0.3)
        blurred = fftconvolve(light, kernel[..., None] / kernel.sum(), "valid", (0, 1))
        levels = random.normal(255 * blurred.clip(0) ** (1 / GAMMA), NOISE_LEVELS)
        yield Pair(kind, np.rint(levels).clip(0, 255).astype(np.uint8), sharp)


def command(bundle: Path, data: Sets) -> None:
    """Print a Markdown table, in dB."""
    restorer, numbered = Restorer(bundle), enumerate(photos(data / "photos/val"))
    pairs = [pair for seed, sharp in numbered for pair in blurred_cases(sharp, seed)]
    before, after = (psnr_by_kind(pairs, each) for each in (lambda picture: picture, restorer))
    column = {f"{kind}, gain": after[kind] - before[kind] for kind in SPREADS}
    for kind, folder in SHARP.items():
        scores = [psnr(restorer(sharp), sharp) for sharp in photos(data / folder)]
        column |= {f"{kind}, mean": fmean(scores), f"{kind}, worst": min(scores)}
    print_and_check({"dB": column}, {"dB": GOALS})


if __name__ == "__main__":
    cli.run(command)
