"""Choosing each activation's quantization parameters."""

from functools import partial

import torch
from torch import Tensor, nn

from edge.compress.importance import Batches, activations_and_slopes
from edge.nets.layers import GATE_STEP, LEVEL, QuantPoint
from edge.nets.model import Model
from edge.nets.network import to_signal
from edge.nets.quantization import QParams, QParamsByPoint, points
from edge.training.examples import Examples

_FIXED = {"gate": QParams(GATE_STEP, 0), "picture": QParams(LEVEL, 0)}
BINS = 2048
PICTURES, PATCH = 96, 96


def post_training(student: Model, examples: Examples, seed: int) -> Model:
    """The same function, with quantization parameters that suit the training data."""
    levels, _ = examples.batch(
        PICTURES, student.signature.padded(PATCH // student.signature.scale), seed
    )
    net = student.network()
    net.fold()
    return Model.of(net, calibrate(net, to_signal(levels)))


@torch.no_grad()
def calibrate(net: nn.Module, signals: Tensor) -> QParamsByPoint:
    qparams: QParamsByPoint = {}

    def observe(name: str, point: QuantPoint, inputs: object, values: Tensor) -> None:
        low, high = min(float(values.min()), -1e-3), max(float(values.max()), 1e-3)
        low = 0 if point.kind == "relu" else low
        counts = values.histc(BINS, low, high) / values.numel()
        qparams[name] = _FIXED.get(point.kind) or least_error(counts, low, high, point)

    hooks = [
        point.register_forward_hook(partial(observe, name)) for name, point in points(net).items()
    ]
    net(signals)
    for hook in hooks:
        hook.remove()
    return qparams


def recalibrate(net: nn.Module, qparams: QParamsByPoint, batches: Batches) -> QParamsByPoint:
    """Recalibrates each activation's range, weighting errors by their effect on the output.

    Clipping a value that hardly reaches the output is then cheap, and buys finer steps.
    """
    rounded = {name: point for name, point in points(net).items() if name in qparams}
    fitted = {name: point for name, point in rounded.items() if point.kind not in _FIXED}
    if not fitted:
        return qparams
    spans = {name: (2 * low, 2 * high) for name in fitted for low, high in [qparams[name].span]}
    counts = {name: torch.zeros(BINS) for name in fitted}
    for name, values, slopes in activations_and_slopes(net, list(fitted), batches):
        low, high = spans[name]
        bins = ((values - low) * (BINS / (high - low))).long().clamp(0, BINS - 1)
        counts[name] += bins.flatten().bincount(slopes.square().flatten(), BINS)
    return qparams | {
        name: least_error(counts[name] / counts[name].sum(), *spans[name], point)
        for name, point in fitted.items()
        if counts[name].any()
    }


def least_error(counts: Tensor, low: float, high: float, point: QuantPoint) -> QParams:
    centres = low + (torch.arange(BINS) + 0.5) * (high - low) / BINS
    if point.kind == "correction":
        # Whole levels, so that adding them to the input is exact. Only the window is chosen,
        # from the middle outwards, so that a tie leaves room on both sides.
        bottoms = torch.tensor(sorted(range(-223, -31), key=lambda n: abs(n + 128))) * LEVEL
        tops = bottoms + 255 * LEVEL
    else:
        shares = torch.linspace(1, 0.2, 25)
        bottoms, tops = torch.cartesian_prod(low * shares, high * shares).T
    clipped = centres - centres.clamp(bottoms[:, None], tops[:, None])
    scales = (tops - bottoms) / 255
    best = (clipped.square() @ counts + scales.square() / 12).argmin()
    return QParams(float(scales[best]), -128 - round(float(bottoms[best] / scales[best])))
