"""The plots of a bundle's report, as PNG files."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge.core.history import StageRecord
from edge.core.pixels import Pixels
from edge.core.quality import Pair
from edge.nets.sampling.offsets import Offsets
from edge.nets.sampling.sampler import OFFSET_BOUND
from edge.reporting.figures import as_png, new_figure

SPECTRUM_SIDE = 256
SPECTRUM_DB = (-5, 40)  # over the error of one level of white noise


def loss_curves(stages: Sequence[StageRecord]) -> bytes:
    figure = new_figure(1, len(stages))
    for axes, stage in zip(figure.axes, stages, strict=True):
        steps = (np.arange(len(stage.losses)) + 0.5) * stage.steps / len(stage.losses)
        axes.plot(steps, stage.losses)
        axes.set(title=stage.name, xlabel="step")
        axes.locator_params(nbins=4)
    figure.axes[0].set_ylabel("loss")
    return as_png(figure)


def offset_maps(scales: Sequence[Offsets]) -> bytes:
    figure = new_figure(len(scales), len(scales[0].histograms))
    panels = ((scale, *item) for scale in scales for item in scale.histograms.items())
    extent = (-OFFSET_BOUND, OFFSET_BOUND, OFFSET_BOUND, -OFFSET_BOUND)
    for axes, (scale, kind, histograms) in zip(figure.axes, panels, strict=True):
        axes.imshow(np.log10(histograms.mean(0) + 1e-4), "magma", vmin=-4, vmax=-1.3, extent=extent)
        axes.set_title(f"{kind}\n{scale.name}", fontsize=8)
    return as_png(figure)


def error_spectra(pairs: Sequence[Pair], outputs: Sequence[Pixels]) -> bytes:
    kinds = list(dict.fromkeys(pair.kind for pair in pairs))
    figure = new_figure(2, len(kinds))
    panels = iter(figure.axes)
    for label, pictures in (("before", [pair.input for pair in pairs]), ("after", outputs)):
        for kind, axes in zip(kinds, panels, strict=False):
            matched = zip(pictures, pairs, strict=True)
            powers = [error_power(got, pair.target) for got, pair in matched if pair.kind == kind]
            decibels = 10 * np.log10(np.mean(powers, 0) + 1e-3)
            image = axes.imshow(decibels, "magma", extent=(-0.5, 0.5, 0.5, -0.5))
            image.set_clim(*SPECTRUM_DB)
            axes.set(title=f"{kind}, {label}", xticks=(-0.4, 0, 0.4), yticks=(-0.4, 0, 0.4))
    figure.colorbar(image, ax=figure.axes, shrink=0.6, label="dB")
    return as_png(figure)


def error_power(picture: Pixels, target: Pixels) -> NDArray[np.float64]:
    """By frequency, with zero in the centre. White noise gives its variance everywhere."""
    corner = np.s_[:SPECTRUM_SIDE, :SPECTRUM_SIDE]
    error = picture[corner].astype(np.float32) - target[corner]
    window = np.outer(*map(np.hamming, error.shape[:2]))[..., None]
    power = np.abs(np.fft.fft2(error * window, axes=(0, 1))) ** 2 / np.square(window).sum()
    return np.fft.fftshift(power.mean(2))
