"""Training a traced network to give the float model's pictures.

A published network has large weights that cancel, so a plain gradient step undoes more than it
mends. The optimizer therefore works in whitened coordinates, where a step of one length moves the
picture equally far in whichever direction it goes.
"""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from random import Random

import torch
from torch import Tensor
from torch.nn import functional as F

from edge.compress.importance import Batches
from edge.compress.traced.curvature import input_moments, slope_moments
from edge.compress.traced.pictures import Pictures
from edge.core.console import progress
from edge.nets.layers import LEVEL
from edge.nets.quantization import QParams, QParamsByPoint
from edge.nets.traced.network import TracedNetwork
from edge.nets.traced.program import TracedConv
from edge.training.distributed import DistContext
from edge.training.optimizers import orthogonal

CPU = DistContext(torch.device("cpu"), 0, 1)
PATCHES_PER_STEP = 4
USES = 3  # of each patch, since the float network takes as long over it as a step does
FRESH_STEPS, MOST_KEPT_PIXELS = 50, 2_000_000
WARM_UP_STEPS, CURVE_POINTS = 10, 60
FLOOR = (1.0 * LEVEL) ** 2  # below it, a patch's error no longer counts for more
STEPS_PER_BASIS, PATCHES_PER_BASIS, PLACES_PER_BASIS = 400, 32, 10_000
DAMPING = 1e-3
MUON_SIZE = 0.25  # of each value of a step, which is about that of Adam's
STUMBLE, STUMBLE_STEPS = 1.6, 20  # a loss that is so many times its best, for so long
MOST_WHITENED = 1200  # inputs of a layer. With more, whitening would take longer than the step


def shown(signal: Tensor) -> Tensor:
    """What lies beyond black and white never reaches the picture."""
    return signal.clamp(-128 * LEVEL, 127 * LEVEL)


class _Whitened:
    """A convolution's weights and bias, as `start + left @ moved @ right.mT` for each group."""

    def __init__(self, conv: TracedConv, slopes: Tensor, inputs: Tensor | None) -> None:
        self.conv, self.start = conv, self._joined(conv, conv.weight, conv.offsets).detach()
        self.gradients = [torch.zeros_like(each) for each in (conv.weight, conv.offsets)]
        conv.weight.grad, conv.offsets.grad = self.gradients
        self.left, self.right = _whitening(slopes), None
        if inputs is None:
            self.left /= ((slopes.float() @ self.start) * self.start).sum().sqrt()
        else:
            self.right = _whitening_about_mean(inputs)
        self.moved, self.momentum, self.power = (torch.zeros_like(self.start) for _ in range(3))

    @staticmethod
    def _joined(conv: TracedConv, weight: Tensor, bias: Tensor) -> Tensor:
        return torch.cat([weight.flatten(1), bias[:, None]], 1).unflatten(0, (conv.groups, -1))

    def read_gradient(self, seen: int) -> None:
        gradient = self._joined(self.conv, *self.gradients).nan_to_num_(0, 0, 0)
        gradient = self.left.mT @ (gradient if self.right is None else gradient @ self.right)
        self.momentum.lerp_(gradient, 0.1)
        self.power.lerp_(gradient.square_(), max(1 / seen, 0.01))
        self.conv.zero_grad(set_to_none=False)

    def adam_step(self, length: float, usual_power: float) -> None:
        """Where whitening misses a steep direction, the gradient's power shows it."""
        steepness = (self.power / usual_power).clamp_(min=1)
        self.moved.addcdiv_(self.momentum, (self.power * steepness).sqrt_() + 1e-30, value=-length)
        self._write()

    def muon_step(self, length: float, dtype: torch.dtype) -> None:
        """Far from the best weights, it gets there sooner than Adam's, which also stumbles."""
        rows, columns = self.momentum.shape[1:]
        turn = int(rows > columns)
        direction = orthogonal(self.momentum.swapaxes(1, 1 + turn), dtype).swapaxes(1, 1 + turn)
        self.moved.add_(direction, alpha=-length * MUON_SIZE * math.sqrt(max(rows, columns)))
        self._write()

    def undo(self) -> None:
        self.moved.zero_()
        self._write()

    @torch.no_grad()
    def _write(self) -> None:
        moved = self.moved if self.right is None else self.moved @ self.right.mT
        rows = (self.start + self.left @ moved).flatten(0, 1)
        self.conv.weight.copy_(rows[:, :-1].view(self.conv.weight.shape))
        self.conv.offsets.copy_(rows[:, -1])


def _whitening(moments: Tensor) -> Tensor:
    """`w.mT @ moments @ w` is near the identity, but for directions in which little is seen."""
    powers = moments.diagonal(dim1=1, dim2=2)
    sizes = (powers + DAMPING * powers.mean() + 1e-30).sqrt()[:, :, None]
    values, vectors = torch.linalg.eigh(moments / sizes / sizes.mT)
    return (vectors / sizes / (values.clamp(min=0) + DAMPING).sqrt()[:, None]).float()


def _whitening_about_mean(moments: Tensor) -> Tensor:
    """The bias makes up for what a change of the weights does to the mean."""
    mean = moments[:, -1:, :-1]
    spread = _whitening(moments[:, :-1, :-1] - 0.9999 * mean.mT @ mean)
    result = F.pad(torch.cat([spread, -mean.float() @ spread], 1), (0, 1))
    result[:, -1, -1] = 1
    return result


def _whitened(net: TracedNetwork, batches: Batches) -> list[_Whitened]:
    convs = list(net.program.convs.values())
    narrow = [conv for conv in convs if conv.weight[0].numel() <= MOST_WHITENED]
    slopes, inputs = (
        slope_moments(net, batches),
        input_moments(net, narrow, batches, PLACES_PER_BASIS),
    )
    return [_Whitened(conv, slopes[conv], inputs.get(conv)) for conv in convs]


def fit_to(
    teacher: TracedNetwork,
    net: TracedNetwork,
    qparams: QParamsByPoint,
    pictures: Pictures,
    steps: int,
    rate: float,
    label: str,
) -> tuple[float, ...]:
    """In place, with rounding at the points that `qparams` names. Gives the loss curve.

    A step moves the picture by about `rate` times the error that is left. If the loss runs away,
    the last steps are undone and the rate is halved.
    """
    size = net.signature.size
    assert size
    lessons, losses = _lessons(teacher, pictures, steps), torch.zeros(steps)
    is_halved = _bears_bfloat16(net, qparams, with_pictures(teacher, pictures.patches(8, size, 4)))
    left, count = math.inf, sum(each.numel() for each in net.requires_grad_().parameters())
    since, recent, fast_dtype = STEPS_PER_BASIS, 0.0, CPU.fast_dtype
    numbers = progress(range(steps), label, lambda: f" (error {recent:.2f} levels)")
    for step in numbers:
        if since == STEPS_PER_BASIS:
            patches = pictures.patches(min(PATCHES_PER_BASIS, 4 * steps), size, 500 + step)
            layers, since = _whitened(net, with_pictures(net, patches)), 0
        with rounding_at(net, qparams):
            for signal, target in next(lessons):
                with torch.autocast("cpu", torch.bfloat16, is_halved):
                    output = net(signal)
                loss = (_errors(output.float(), target) + FLOOR).sqrt().sum()
                (loss := loss / LEVEL / PATCHES_PER_STEP).backward()
                losses[step] += loss.detach().nan_to_num(255, 255)
        since += 1
        recent = float(losses[max(step - 100, 0) : step + 1].mean())
        left = min(recent, 2 * float(losses[0]) if step < WARM_UP_STEPS else left)
        if since > STUMBLE_STEPS and losses[step - STUMBLE_STEPS : step].mean() > STUMBLE * left:
            for layer in layers:
                layer.undo()
            since, rate = STEPS_PER_BASIS, rate / 2
            continue
        for layer in layers:
            layer.read_gradient(since)
        length = rate * min(since / WARM_UP_STEPS, 1) * (1 - step / steps) * left / math.sqrt(count)
        usual = float(torch.cat([layer.power.flatten()[::17] for layer in layers]).median())
        for layer in layers:
            if qparams:
                layer.adam_step(length, usual + 1e-30)
            else:
                layer.muon_step(length, fast_dtype)
    net.requires_grad_(False).zero_grad()
    return tuple(
        round(float(each.mean()), 4) for each in losses.tensor_split(min(CURVE_POINTS, steps))
    )


@torch.no_grad()
def with_pictures(net: TracedNetwork, patches: list[Tensor]) -> Batches:
    return [(each.requires_grad_(), net(each)) for each in patches]


@torch.no_grad()
def _bears_bfloat16(net: TracedNetwork, qparams: QParamsByPoint, batches: Batches) -> bool:
    """It is faster where the CPU has it, but its own error must not drown the one to mend."""

    def error(is_halved: bool) -> float:
        with rounding_at(net, qparams), torch.autocast("cpu", torch.bfloat16, is_halved):
            return sum(float(_errors(net(signal), shown(target))) for signal, target in batches)

    return CPU.fast_dtype == torch.bfloat16 and (error(True) < 1.5 * error(False))


@torch.no_grad()
def _lessons(teacher: TracedNetwork, pictures: Pictures, steps: int) -> Iterator[Batches]:
    """For each step, patches and the teacher's pictures of them."""
    size, random = teacher.signature.size, Random(0)
    assert size
    kept = deque[Batches](maxlen=max(MOST_KEPT_PIXELS // math.prod(size) // PATCHES_PER_STEP, 1))
    are_stacked = _takes_stacks(teacher, pictures.patches(PATCHES_PER_STEP, size, 5))
    for step in range(steps):
        if step < FRESH_STEPS or not step % USES:
            patches = pictures.patches(PATCHES_PER_STEP, size, 1000 + step)
            stacks = [torch.cat(patches)] if are_stacked else patches
            kept.append([(each, shown(teacher(each))) for each in stacks])
            yield kept[-1]
        else:
            yield random.choice(kept)


def _takes_stacks(net: TracedNetwork, patches: list[Tensor]) -> bool:
    """It was traced for one picture, but most take several, and are then faster."""
    alone = torch.cat([net(each) for each in patches])
    try:
        together = net(torch.cat(patches))
    except RuntimeError:
        return False
    return together.shape == alone.shape and together.allclose(alone, atol=0.1 * LEVEL)


def _errors(output: Tensor, target: Tensor) -> Tensor:
    """Of each patch. Where both are black or both white, there is none."""
    is_beyond = (shown(output) == target).detach()
    return (output - target).masked_fill(is_beyond, 0).square().mean((1, 2, 3))


@contextmanager
def rounding_at(net: TracedNetwork, qparams: QParamsByPoint) -> Iterator[None]:
    with ExitStack() as hooks:
        for name, own in qparams.items():
            hooks.enter_context(net.get_submodule(name).register_forward_hook(partial(_round, own)))
        yield


def _round(qparams: QParams, module: object, inputs: object, values: Tensor) -> Tensor:
    clipped = F.hardtanh(values, *qparams.span)
    clipped.data.mul_(1 / qparams.scale).round_().mul_(qparams.scale)  # unseen by the gradient
    return clipped
