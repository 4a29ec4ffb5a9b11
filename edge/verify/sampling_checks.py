"""Each sampler's own output, since a half-pixel slip in it raises no error anywhere else."""

import torch
from torch import Tensor, nn

from edge.bundle.manifest import Check
from edge.nets.model import Model
from edge.nets.network import Network
from edge.nets.sampling.sampler import PREDICTOR_WIDTH, Sampler, samplers
from edge.targets.backend import Backend, ExportConfig
from edge.targets.lower import lower
from edge.verify.file_checks import enforce
from edge.verify.layer_checks import export_and_run

PROBE_HEIGHT, PROBE_WIDTH = 22, 39  # not square, and a third of it within reach of a border
SAMPLING_LIMIT = 1e-3


class _SamplingAlone(nn.Module):
    def __init__(self, net: Network) -> None:
        super().__init__()
        self.net = net

    def forward(self, values: Tensor, cues: Tensor) -> tuple[Tensor, ...]:
        return tuple(sampler.sample(values, cues) for sampler in samplers(self.net).values())


@torch.no_grad()
def check_sampling(model: Model, target: Backend, config: ExportConfig) -> list[Check]:
    """On noise, where the least slip in a coordinate shows."""
    if not (found := samplers(model.module)):
        return []
    random = torch.Generator().manual_seed(0)
    values, cues = (
        torch.randn(1, channels, PROBE_HEIGHT, PROBE_WIDTH, generator=random)
        for channels in (next(iter(found.values())).values.out_channels, PREDICTOR_WIDTH)
    )
    module = _SamplingAlone(lower(model, config, target.exporter().weight_storage(config)))
    results, source = export_and_run(module, (values, cues), target, config)
    checks = []
    for (name, sampler), result in zip(found.items(), results, strict=True):
        error = (result - sampler.sample(values, cues)).abs().masked_fill(_ties(sampler, cues), 0)
        check = Check(
            name=f"Output of {name} in float, against PyTorch",
            value=float(error.nan_to_num(1e9).max()),
            unit="apart",
            limit=SAMPLING_LIMIT,
            source=source,
        )
        checks.append(enforce(check, f"The first layer that differs is {name}."))
    return checks


def _ties(sampler: Sampler, cues: Tensor) -> Tensor:
    """Positions where an offset lies so near a half that either rounding is right."""
    branch = sampler.branches[0]
    halves = (branch.unrounded(cues).frac().abs() - 0.5).abs() < 1e-4
    return halves.any(1, keepdim=True) & branch.whole
