"""What training minimises."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edge.core.signature import LOGITS_PER_LEVEL
from edge.nets.layers import LEVEL, WHITE, in_fp32
from edge.nets.network import to_levels
from edge.nets.sampling.penalties import Penalties
from edge.tasks.synthesis.jpeg import TO_YCBCR
from edge.training.distributed import dist_context
from edge.training.schedule import FLOOR_DB, Schedule

HIGH_BAND = 0.125  # cycles per pixel
STRONG_EDGE = 0.05 * WHITE  # per pixel


def floored_error(output: Tensor, target: Tensor, floor_db: float = FLOOR_DB) -> Tensor:
    """Each picture's mean square. Without a floor, clean samples would outweigh all others."""
    return (output - target).square().mean((1, 2, 3)) + WHITE**2 * 10 ** (-floor_db / 10)


def log_mse(output: Tensor, target: Tensor, floor_db: float = FLOOR_DB) -> Tensor:
    """Mean PSNR, up to sign and scale."""
    return floored_error(output, target, floor_db).log().mean()


def charbonnier(output: Tensor, target: Tensor) -> Tensor:
    return (((output - target) / WHITE).square() + 1e-3**2).sqrt().mean()


def spectrum(output: Tensor, target: Tensor) -> Tensor:
    """Log amplitude in the high band, where faint leftover stripes stand out."""
    height, width = output.shape[2:]
    down = torch.fft.fftfreq(height, device=output.device)[:, None]
    high = down.hypot(torch.fft.rfftfreq(width, device=output.device)) > HIGH_BAND
    mine, wanted = (
        torch.view_as_real(torch.fft.rfft2(each / WHITE, norm="ortho"))
        .square()
        .sum(-1)
        .add(1e-8)
        .sqrt()
        .log1p()
        for each in (output, target)
    )
    return ((mine - wanted).abs() * high).mean() / high.float().mean()


def gradient_direction(output: Tensor, target: Tensor) -> Tensor:
    """One minus the cosine between the two gradients, where the target has an edge."""
    mine, wanted = _sobel(output), _sobel(target)
    strong = wanted.square().sum(0) > STRONG_EDGE**2
    apart = 1 - F.cosine_similarity(mine, wanted, 0, eps=STRONG_EDGE / 10)
    return (apart * strong).sum() / (strong.sum() + 1)


def _sobel(pictures: Tensor) -> Tensor:
    def along_rows(x: Tensor) -> Tensor:
        slope = x[..., 2:] - x[..., :-2]
        return (slope[:, 2:] + 2 * slope[:, 1:-1] + slope[:, :-2]) / 8

    brightness = pictures.mean(1)
    return torch.stack([along_rows(brightness), along_rows(brightness.mT).mT])


def cross_entropy(output: Tensor, target: Tensor) -> Tensor:
    """For a map of evidence, whose target is white where the answer is yes."""
    odds = output.float() * (LOGITS_PER_LEVEL / LEVEL)
    return F.binary_cross_entropy_with_logits(odds, to_levels(target) / 255)


TERMS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    each.__name__: each
    for each in (log_mse, charbonnier, spectrum, gradient_direction, cross_entropy)
}


class Objective(nn.Module):
    """A network and its loss as one module, to be compiled or shared between machines."""

    def __init__(self, net: nn.Module, schedule: Schedule, chroma_weight: float = 1) -> None:
        super().__init__()
        mixing = TO_YCBCR[:1].lerp(torch.eye(3), chroma_weight).T.to(dist_context().device)
        self.error_mixing = None if chroma_weight == 1 else mixing
        self.net, self.penalties = net, Penalties()
        self.weights = {name: weight for name, weight in schedule.loss.fields().items() if weight}
        terms = TERMS | {"log_mse": partial(log_mse, floor_db=schedule.loss_floor_db)}
        self.terms = {name: term for name, term in terms.items() if name in self.weights}

    def forward(self, signal: Tensor, target: Tensor) -> Tensor:
        output = self.net(signal)
        if self.error_mixing is not None:
            with in_fp32(output):
                error = (output - target).movedim(1, -1) @ self.error_mixing
            output = target + error.movedim(-1, 1)
        terms = [self.weights[name] * term(output, target) for name, term in self.terms.items()]
        return torch.stack(terms + self.penalties.take(self.weights)).sum()
