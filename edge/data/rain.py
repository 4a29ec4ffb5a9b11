"""Rain: curved streaks in layers of depth."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from edge.data.chance import Chance

MARGIN = 32  # streaks may be centred this far outside, so that some cross the edge
DENSEST = 1 / 220  # streaks per pixel in the farthest layer
STEPS = 56  # points along a streak
# Far, middle and near layers.
LENGTH = torch.tensor([0.55, 0.85, 1.2]).view(1, 3, 1, 1)
BRIGHTNESS = torch.tensor([0.5, 0.85, 1.0]).view(1, 3, 1, 1)
DENSITY = torch.tensor([1.0, 0.6, 0.35]).view(1, 3, 1, 1)
SPREAD = torch.tensor([0.4, 0.6, 0.9]).view(1, 3)


def add_rain(clean: Tensor, chance: Chance) -> Tensor:
    """`clean` is [B, 3, H, W] in 0..1."""
    count, _, height, width = clean.shape
    spread = SPREAD * chance.log_uniform(0.7, 1.45, count, 1) * chance.uniform(0.85, 1.15, count, 3)
    layers = _widen(_streaks(count, height, width, chance), spread)
    rain = layers.sum(1, keepdim=True) * chance.strength(0.2, 0.7, count)
    rain = rain * (1 + chance.normal(0.05, count, 3, 1, 1) * chance.coin(0.3, count, 1, 1, 1))
    # Most drops only add light. Some also hide what is behind them.
    hiding = chance.uniform(0, 1, count, 1, 1, 1) * chance.coin(0.3, count, 1, 1, 1)
    return (clean + rain * (1 - hiding * clean)).clamp(0, 1)


def _streaks(count: int, height: int, width: int, chance: Chance) -> Tensor:
    """One-pixel lines, [count, 3 layers, H, W]."""
    most = math.ceil((height + 2 * MARGIN) * (width + MARGIN) * DENSEST)
    scene, drop = (count, 1, 1, 1), (count, 3, most, 1)
    present = chance.uniform(0, 1, *drop) < DENSITY * chance.log_uniform(0.12, 1, *scene)
    scatter = chance.normal(1, *drop) * chance.log_uniform(0.01, 0.12, *scene)
    angle = (chance.uniform(-0.6, 0.6, *scene) + scatter)[present][:, None]
    length = LENGTH * chance.uniform(18, 52, *scene) * chance.uniform(0.55, 1.3, *drop)
    length = length[present][:, None]
    brightness = (BRIGHTNESS * chance.log_uniform(0.2, 1.1, *drop))[present][:, None]
    layer = torch.arange(count * 3).view(count, 3, 1, 1).expand(drop)[present][:, None]

    each = (len(layer), 1)
    t = torch.linspace(-0.5, 0.5, STEPS)
    along = t * length
    bend = (0.25 - t * t) * length * chance.normal(0.03, *each)  # a quadratic Bézier curve
    x = chance.uniform(-MARGIN / 2, width + MARGIN / 2, *each) + along * angle.sin()
    y = chance.uniform(-MARGIN, height + MARGIN, *each) + along * angle.cos()
    x, y = x + bend * angle.cos(), y - bend * angle.sin()
    # Motion blur fades both ends over a share of the length, and a drop wobbles as it falls.
    fade = ((0.5 - t.abs()) / chance.uniform(0.05, 0.5, *each)).clamp(max=1)
    wobble = (t * chance.uniform(3, 25, *each) + chance.angle(*each)).sin()
    light = brightness * fade * (1 + wobble * chance.uniform(0, 0.45, *each)) * length / STEPS

    # Bilinear splats, on a canvas whose rim catches what falls outside.
    x, y = x.clamp(-1, width) + 1, y.clamp(-1, height) + 1
    stride = width + 3
    corner = ((layer * (height + 3) + y.long()) * stride + x.long()).flatten()
    canvas = torch.zeros(count * 3 * (height + 3) * stride)
    for row, share_y in ((0, 1 - y.frac()), (stride, y.frac())):
        for column, share_x in ((0, 1 - x.frac()), (1, x.frac())):
            canvas.scatter_add_(0, corner + row + column, (light * share_y * share_x).flatten())
    return canvas.view(count, 3, height + 3, stride)[..., 1:-2, 1:-2]


def _widen(lines: Tensor, spread: Tensor) -> Tensor:
    """Width and defocus: a Gaussian whose peak stays 1."""
    kernel = (-0.5 * (torch.arange(-3.0, 4) / spread.reshape(-1, 1)) ** 2).exp()
    kernel = kernel / kernel.sum(1, keepdim=True).sqrt()
    kernel = (kernel[:, :, None] * kernel[:, None, :])[:, None]
    planes = lines.reshape(1, -1, *lines.shape[2:])
    return F.conv2d(planes, kernel, padding=3, groups=len(kernel)).view(lines.shape)
