"""A camera's noise, followed from the sensor to the finished picture.

Demosaicing, white balance and the colour matrix are linear, so the noise goes through them by
itself. The clean photo then stands for what the same camera would give without noise.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from edge.datasets.rng import BatchRng
from edge.tasks.synthesis.filters import blur

BAYER = torch.tensor([[[1.0, 0], [0, 0]], [[0, 1], [1, 0]], [[0, 0], [0, 1]]])
MID_GREY = 0.18


def add_sensor_noise(clean: Tensor, levels: Tensor, rng: BatchRng) -> Tensor:
    """[B, 3, H, W] in 0..1. `levels` is each picture's raw noise at mid grey, in 8-bit levels."""
    count, _, height, width = clean.shape
    each = (count, 1, 1, 1)
    toe, gamma = rng.log_uniform(0.03, 0.25, *each), rng.uniform(1.9, 2.6, *each)
    black = (toe / (1 + toe)) ** gamma
    light = ((clean + toe) / (1 + toe)) ** gamma - black

    def developed(light: Tensor) -> Tensor:
        return (light.relu() + black) ** (1 / gamma) * (1 + toe) - toe

    gains = rng.log_uniform(1.2, 2.8, count, 3, 1, 1)
    gains[:, 1] = 1
    sites = _bayer_sites(height, width, rng)
    signal = (light / gains * sites).sum(1, keepdim=True).relu()
    read = rng.log_uniform(0.002, 0.1, *each)  # the light at which read noise equals shot noise
    deviation = ((signal + read) / (MID_GREY + read)).sqrt() * levels / 300
    noise = _demosaic(deviation * rng.normal(1, count, 1, height, width), sites, rng) * gains
    noise = _processed(noise, clean, rng)
    # Highlights roll off, and their noise with them.
    noise *= 1 - rng.uniform(0, 0.9, *each) * clean.clamp(0, 1).square()
    noisy, mirrored = (developed(light + sign * noise).clamp_(0, 1) for sign in (1, -1))
    return _with_mean_of(clean, noisy, (noisy + mirrored) / 2)


def _with_mean_of(clean: Tensor, noisy: Tensor, expected: Tensor) -> Tensor:
    """The tone curve and clipping move the noise's mean, and a network must learn no such shift."""
    wanted, mean = (F.avg_pool2d(each, 4, ceil_mode=True) for each in (clean, expected))
    toward_black = (1 - wanted / (mean + 1e-6)).relu()
    toward_white = (1 - (1 - wanted) / (1 - mean + 1e-6)).relu()
    shares = F.interpolate(torch.cat([toward_black, toward_white], 1), clean.shape[2:])
    return noisy - noisy * shares[:, :3] + (1 - noisy) * shares[:, 3:]


def _bayer_sites(height: int, width: int, rng: BatchRng) -> Tensor:
    """[3, H, W]: where each colour is measured, in any of the four layouts."""
    down, across = (int(each) for each in rng.uniform(0, 2, 2))
    sites = BAYER.to(rng.device).tile(1, height // 2 + 1, width // 2 + 1)
    return sites[:, down : down + height, across : across + width]


def _demosaic(raw: Tensor, sites: Tensor, rng: BatchRng) -> Tensor:
    """Green with a gradient correction, and then the differences of red and blue from it."""
    is_green = sites[1:2]
    detail = raw - _cross_mean(raw, 2)
    between = _cross_mean(raw, 1) + detail * rng.uniform(0, 0.6, len(raw), 1, 1, 1)
    green = between.lerp(raw, is_green)
    apart = F.pad((raw - green) * sites[::2], (1, 1, 1, 1), "reflect")
    apart = apart[..., 1:-1] + (apart[..., :-2] + apart[..., 2:]) / 2
    apart = apart[:, :, 1:-1] + (apart[:, :, :-2] + apart[:, :, 2:]) / 2
    return torch.cat([green + apart[:, :1], green, green + apart[:, 1:]], 1)


def _cross_mean(x: Tensor, step: int) -> Tensor:
    """Of the four pixels that lie `step` away."""
    padded, inner = F.pad(x, (step,) * 4, "reflect"), slice(step, -step)
    down = padded[:, :, : -2 * step, inner] + padded[:, :, 2 * step :, inner]
    return (down + padded[:, :, inner, : -2 * step] + padded[:, :, inner, 2 * step :]) / 4


def _processed(noise: Tensor, clean: Tensor, rng: BatchRng) -> Tensor:
    """The colour matrix, and the camera's own smoothing and sharpening."""
    each = (len(noise), 1, 1, 1)
    luma = 0.3 * noise[:, :1] + 0.59 * noise[:, 1:2] + 0.11 * noise[:, 2:]
    chroma = (noise - luma) * rng.log_uniform(0.5, 1.7, *each)
    radius = rng.log_uniform(0.45, 2, *each)  # at half size, which costs a quarter
    blotches = blur(F.avg_pool2d(chroma, 2, ceil_mode=True), radius, radius, 4)
    blotches = F.interpolate(blotches, noise.shape[2:], mode="bilinear")
    chroma = blotches.lerp(chroma, rng.uniform(-2.5, 1, *each).relu())

    radius = rng.uniform(0.2, 0.85, *each)
    luma = blur(luma, radius, radius, 2)
    radius = rng.uniform(0.7, 1.8, *each)
    smooth = blur(luma, radius, radius, 3)
    brightness = clean[:, 1:2]
    edges = F.avg_pool2d((brightness - _cross_mean(brightness, 2)).abs(), 3, 1, 1)
    spared = (edges * rng.uniform(0, 30, *each)).clamp_(max=1)  # smoothing stops at edges
    kept = rng.uniform(0.1, 1.4, *each)
    detail = (luma - smooth) * (kept + (1 - kept).relu() * spared)
    # What stands out is taken for an edge, and stays as a speckle.
    spread = detail.square().mean((1, 2, 3), keepdim=True) + 1e-12
    speckled = detail * (detail.square() / (detail.square() + 2 * spread))
    return smooth + detail.lerp(1.6 * speckled, rng.uniform(-1, 1, *each).relu()) + chroma
