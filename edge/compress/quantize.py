"""Quantization-aware training with torchao PT2E, once for every target.

The result is plain weights and quantization parameters for each named point, not a traced graph,
so that it can be exported at any size and with any lowering of the sampler.

Training rounds the activations. The weights are rounded once, afterwards, so that their errors
cancel.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, fx
from torchao.quantization.pt2e import FakeQuantizeBase
from torchao.quantization.pt2e.quantize_pt2e import prepare_qat_pt2e
from torchao.quantization.pt2e.quantizer import QuantizationAnnotation, QuantizationSpec, Quantizer
from torchao.quantization.pt2e.quantizer.quantizer import Q_ANNOTATION_KEY

from edge.compress.calibrate import post_training, recalibrate
from edge.compress.channel_basis import change_bases
from edge.compress.importance import Batches, draw
from edge.compress.recipe import Quantizing
from edge.compress.sensitivity import sensitivities, without_fragile
from edge.compress.weight_rounding import round_weights
from edge.core.history import Sensitivity
from edge.nets.model import Model
from edge.nets.network import Network
from edge.nets.quantization import QParams, QParamsByPoint
from edge.tasks.synthesis.base import Difficulty
from edge.training.distributed import dist_context, from_leader
from edge.training.examples import Examples
from edge.training.loop import Curve, Trained, fit
from edge.training.schedule import Schedule

CALIBRATION_BATCHES, CALIBRATION_BATCH, CALIBRATION_PATCH = 48, 16, 96
BASIS_BATCHES, BASIS_STEPS = 12, 150
SENSITIVITY_BATCH, SENSITIVITY_PATCH = 32, 64


def quantize(student: Model, settings: Quantizing, examples: Examples, state_file: Path) -> Trained:
    batches = _calibration_batches(student, settings, examples)

    def choose_qparams() -> tuple[Model, tuple[Sensitivity, ...]]:
        net = student.network()
        change_bases(net, batches[:BASIS_BATCHES], min(settings.steps, BASIS_STEPS))
        int8 = post_training(Model.of(net), examples, settings.seed)
        qparams = recalibrate(int8.network(), int8.qparams, batches)
        patch = student.signature.padded(SENSITIVITY_PATCH)
        probes = draw(examples, 1, min(settings.steps, SENSITIVITY_BATCH), patch)
        measured = sensitivities(int8.network(), qparams, probes, settings.tolerance_db)
        return replace(int8, qparams=without_fragile(qparams, measured)), measured

    calibrated, measured = from_leader(choose_qparams)
    net, curve = _train_qat(calibrated, settings, examples, state_file, "Quantizing", "full")
    round_weights(net, calibrated.qparams, batches)
    return Trained(Model.of(net, calibrated.qparams), curve, measured)


def guard(int8: Model, settings: Schedule, examples: Examples, state_file: Path) -> Trained:
    """Trade a little of the gain on defects for leaving more of the clean pictures alone."""
    net, curve = _train_qat(int8, settings, examples, state_file, "Guarding", "guard")
    round_weights(net, int8.qparams, _calibration_batches(int8, settings, examples))
    return Trained(Model.of(net, int8.qparams), curve)


def _calibration_batches(model: Model, settings: Schedule, examples: Examples) -> Batches:
    count, patch = (
        min(settings.steps, CALIBRATION_BATCHES),
        model.signature.padded(CALIBRATION_PATCH // model.signature.scale),
    )
    return draw(examples, count, CALIBRATION_BATCH, patch)


def _train_qat(
    start: Model,
    settings: Schedule,
    examples: Examples,
    state_file: Path,
    label: str,
    difficulty: Difficulty,
) -> tuple[Network, Curve]:
    net = start.network()
    like, _ = examples.batch(dist_context().share_of(settings.batch), settings.patches[0], 0)
    prepared = prepare(net, start.qparams, like)
    curve = fit(
        prepared,
        examples,
        settings,
        state_file,
        label=label,
        mixed_precision=False,
        curriculum=[difficulty],
        traced_from=net,
    )
    net.load_state_dict(dict(prepared.named_parameters()))
    return net.cpu(), curve


def prepare(net: Network, qparams: QParamsByPoint, like: Tensor) -> fx.GraphModule:
    """The network with rounding in its forward pass, for batches of the size of `like`."""
    device = dist_context().device
    example = torch.zeros_like(like, device=device)
    example = example.contiguous(memory_format=torch.channels_last)
    graph = torch.export.export(net.to(device).requires_grad_(), (example,)).module()
    return prepare_qat_pt2e(graph, _PointQuantizer(qparams))


class _PointQuantizer(Quantizer):
    """Rounds at the network's points and nowhere else, which leaves the sampling in fp32."""

    def __init__(self, qparams: QParamsByPoint) -> None:
        super().__init__()
        self.qparams = qparams

    def annotate(self, model: fx.GraphModule) -> fx.GraphModule:
        for node in model.graph.nodes:
            if node.op != "call_function" or not node.meta.get("nn_module_stack"):
                continue
            owner, _ = list(node.meta["nn_module_stack"].values())[-1]
            if owner in self.qparams:
                rounding = _ActivationFakeQuantize.with_args(qparams=self.qparams[owner])
                node.meta[Q_ANNOTATION_KEY] = QuantizationAnnotation(
                    output_qspec=QuantizationSpec(torch.int8, rounding),
                    allow_implicit_sharing=False,
                    _annotated=True,
                )
        return model

    def validate(self, model: fx.GraphModule) -> None:
        wanted = len(self.qparams)
        found = sum(Q_ANNOTATION_KEY in node.meta for node in model.graph.nodes)
        if found != wanted:
            raise RuntimeError(f"Annotated {found} of the network's {wanted} int8 tensors.")


class _ActivationFakeQuantize(FakeQuantizeBase):
    """torchao's own fake quantizers do the same, at several times the cost on a CPU."""

    dtype = torch.int8

    def __init__(self, qparams: QParams, **_: Any) -> None:
        super().__init__()
        self.qparams = qparams

    def calculate_qparams(self, **_: Any) -> QParams:
        return self.qparams

    def forward(self, x: Tensor) -> Tensor:
        return _Round.apply(torch.nn.functional.hardtanh(x, *self.qparams.span), self.qparams.scale)


class _Round(torch.autograd.Function):
    """The gradient passes straight through."""

    @staticmethod
    def forward(context: Any, x: Tensor, scale: float) -> Tensor:
        return (x * (1 / scale)).round_().mul_(scale)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient, None
