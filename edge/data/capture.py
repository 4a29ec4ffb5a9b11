"""Photographing a screen: sub-pixels, perspective, a Bayer sensor, and the camera's processing."""

import math
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from edge.data.chance import Chance, pixel_grid
from edge.data.filters import add_grain, apply_to, blur, sharpen, unit_spread

BAYER = torch.tensor([[0, 1], [1, 2]])
RED_BLUE = torch.tensor([[1.0, 2, 1], [2, 4, 2], [1, 2, 1]]) / 4
GREEN = torch.tensor([[0.0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4
DEMOSAIC = torch.stack([RED_BLUE, GREEN, RED_BLUE])[:, None]


def screen_through_sensor(like: Tensor, chance: Chance) -> Tensor:
    """How a white screen's light varies in the photo. [B, 3, H, W], about zero."""
    count, _, height, width = like.shape
    each = (count, 1, 1, 1)
    # The photo is resized without filtering, by a ratio that is not whole.
    ratios = chance.log_uniform(0.7, 1.7, 2).tolist()
    cells = [
        math.ceil(side * ratio / 2) + 1 for side, ratio in zip((height, width), ratios, strict=True)
    ]
    colours = BAYER.to(like.device).repeat(1, 1, *cells)
    raw = _screen(colours, count, chance)

    sites = colours == torch.arange(3, device=like.device).view(1, 3, 1, 1)
    seen = F.conv2d(raw * sites, DEMOSAIC.to(like), groups=3)
    # Cameras keep the finest detail as brightness, and smooth colour.
    brightness = seen.mean(1, keepdim=True)
    detail = (raw[..., 1:-1, 1:-1] - brightness) * chance.uniform(-0.3, 0.8, *each).relu()
    seen = F.interpolate(
        torch.cat([seen - brightness, brightness + detail], 1), (height, width), mode="bilinear"
    )
    smoothing = chance.log_uniform(0.3, 1.5, *each)
    return unit_spread(blur(seen[:, :3], smoothing, smoothing, 2) + seen[:, 3:])


def _screen(colours: Tensor, count: int, chance: Chance) -> Tensor:
    """What each site of the sensor sees of the sub-pixels of its own colour."""
    each = (count, 1, 1, 1)
    # A grid aliases most when its pitch nears that of the sensor's pixels, or of its colour cells.
    near = torch.where(chance.coin(0.55, *each), 0.5, 1.0)
    beat, direction = 1 / chance.log_uniform(4, 50, *each), chance.angle(*each)
    along, aside = near + beat * direction.cos(), beat * direction.sin()
    x, y = pixel_grid(colours)
    lean = chance.normal(1, 2, *each) * beat * chance.uniform(0, 0.005, *each)
    depth = 1 + (lean[0] * x + lean[1] * y).clamp(-0.5, 0.5)
    u, v = (along * x + aside * y) / depth * math.tau, (along * y - aside * x) / depth * math.tau
    turned = chance.coin(0.3, *each)
    u, v = torch.where(turned, v, u) + chance.angle(*each), torch.where(turned, u, v)

    stripe = u + colours * (math.tau / 3) * chance.uniform(0.3, 1.4, *each).clamp(max=1)
    focus = chance.uniform(0, 0.7, *each)  # how much of each further harmonic the lens passes
    stripes = stripe.cos() + focus * (2 * stripe).cos_()
    gaps = (v + chance.angle(*each)).cos_() * chance.uniform(0, 1, *each)
    return stripes + gaps + stripes * gaps * focus


def camera_finish(pictures: Tensor, chance: Chance) -> Tensor:
    """Noise, sharpening and local contrast, which the picture on the screen did not have."""
    count, local_contrast = len(pictures), partial(sharpen, radii=(2, 3.5), most=0.4)
    for share, effect in (
        (0.75, _resampled),
        (0.85, sharpen),
        (0.6, local_contrast),
        (0.85, add_grain),
    ):
        apply_to(chance.coin(share, count), effect, pictures, chance)
    return pictures


def _resampled(pictures: Tensor, chance: Chance) -> Tensor:
    """The screen's pixels fall unevenly on the photo's, which leaves edges ragged."""
    count, _, height, width = pictures.shape
    size = chance.uniform(0.1, 0.5, count, 1, 1, 1)
    padded = F.pad(pictures, (1, 1, 1, 1), "replicate")
    across, down = chance.normal(1, count, 1, 1, width), chance.normal(1, count, 1, height, 1)
    moved = torch.addcmul(
        pictures, padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2], across * size / 2
    )
    return moved.addcmul_(padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1], down * size / 2)
