"""What a camera does to the whole picture.

It is done to an input and its target alike, so that a network learns to leave it alone. Done to
the input only, it would teach the network to soften whatever is crisp or grainy.
"""

from functools import partial

import torch
from torch import Tensor

from edge.datasets.rng import BatchRng
from edge.tasks.synthesis.filters import apply_to, blur
from edge.tasks.synthesis.jpeg import compress


def photographed(degraded: Tensor, clean: Tensor, rng: BatchRng) -> tuple[Tensor, Tensor]:
    """Inputs and targets in whole levels, from two [B, 3, H, W] in 0..1."""
    pairs = torch.stack([degraded, clean], 1)
    for share, effect in EFFECTS:
        apply_to(rng.coin(share, len(pairs)), effect, pairs, rng)
    inputs, targets = pairs.clamp_(0, 1).mul_(255).round_().unbind(1)
    return inputs, targets


def _sharpen(pairs: Tensor, rng: BatchRng, *, radii: tuple[float, float], most: float) -> Tensor:
    """An unsharp mask, on brightness alone."""
    each = (len(pairs), 1, 1, 1)
    brightness, radius = pairs.mean(2), rng.log_uniform(*radii, *each)
    detail = brightness - blur(brightness, radius, radius, round(2 * radii[1]))
    return pairs + (detail * rng.uniform(0.1, most, *each))[:, :, None]


def grain(pictures: Tensor, rng: BatchRng, least: float, most: float) -> Tensor:
    """Sensor noise: mostly in brightness, and less in the dark once the tone curve is applied."""
    count, _, height, width = pictures.shape
    each = (count, 1, 1, 1)
    noise = rng.normal(1, count, 3, height, width) * rng.uniform(0, 0.6, *each)
    noise += rng.normal(1, count, 1, height, width)
    return noise * (pictures + 0.5) * rng.log_uniform(least, most, *each)


def saved_as_jpeg(pictures: Tensor, quality: Tensor, rng: BatchRng) -> Tensor:
    """The blocks start at the corner, as in a camera's own file, or anywhere, as in a crop."""
    return compress(pictures.clamp(0, 1), quality, max(int(rng.uniform(-16, 16)), 0))


def _add_grain(pairs: Tensor, rng: BatchRng) -> Tensor:
    return pairs + grain(pairs[:, 1], rng, 0.003, 0.028)[:, None]


def _compress(pairs: Tensor, rng: BatchRng) -> Tensor:
    quality, shift = 99 - rng.log_uniform(2, 35, len(pairs)), int(rng.uniform(0, 16))
    pictures = pairs.flatten(0, 1).clamp(0, 1)
    return compress(pictures, quality.repeat_interleave(2), shift).reshape(pairs.shape)


# Each with the share of the pictures that get it. They work on [B, 2, 3, H, W].
EFFECTS = (
    (0.2, _add_grain),
    (0.2, partial(_sharpen, radii=(0.55, 1.5), most=1.1)),
    (0.08, partial(_sharpen, radii=(2, 3.5), most=0.5)),
    (0.25, _compress),
)
