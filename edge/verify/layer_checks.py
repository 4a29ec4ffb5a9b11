"""Checks of single layers, exported through the same converter and run in the same runtime."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edge.core.files import named_when_full
from edge.core.pixels import Pixels
from edge.nets.model import Model
from edge.nets.network import Network, to_signal
from edge.nets.reference import reference_net
from edge.targets.backend import Backend, ExportConfig
from edge.targets.lower import lower

LAYER_LIMIT = 0.05  # of the layer's own spread


def export_and_run(
    module: nn.Module, inputs: tuple[Tensor, ...], target: Backend, config: ExportConfig
) -> tuple[list[Tensor], str]:
    with tempfile.TemporaryDirectory() as folder, named_when_full(folder):
        path = Path(folder, target.file_name)
        target.exporter().export_tensors(module.eval(), inputs, config, path)
        session = target.load(path, 1)
        results = session.run([tensor.numpy() for tensor in inputs])
        return [torch.tensor(result) for result in results], session.source


class _EveryLayer(nn.Module):
    def __init__(self, net: Network) -> None:
        super().__init__()
        self.net = net
        self.names: list[str] = []

    def forward(self, levels: Tensor) -> tuple[Tensor, ...]:
        results: dict[str, Tensor] = {}

        def keep(name: str) -> Callable[[nn.Module, object, Tensor], None]:
            # Halved, so that the output is a float tensor of its own, and cannot overflow fp16.
            return lambda layer, inputs, result: results.update({name: result * 0.5})

        hooks = [
            layer.register_forward_hook(keep(name))
            for name, layer in self.net.layers_to_compare().items()
        ]
        self.net(to_signal(levels))
        for hook in hooks:
            hook.remove()
        self.names[:] = results
        return tuple(results.values())


@torch.no_grad()
def locate_difference(model: Model, target: Backend, config: ExportConfig, picture: Pixels) -> str:
    """Export again with every layer as an output, and name the first that is off."""
    levels = torch.from_numpy(picture).float().permute(2, 0, 1)[None]
    levels = F.interpolate(
        levels, model.signature.size or tuple(map(model.signature.padded, (128, 192)))
    ).contiguous()
    storage = target.exporter().weight_storage(config)
    results, _ = export_and_run(
        _EveryLayer(lower(model, config, storage)), (levels,), target, config
    )
    defined = _EveryLayer(reference_net(model, int8_activations=config.activations == "int8"))
    defined.net.fold()
    for wanted, result, name in zip(defined(levels), results, defined.names, strict=True):
        if not (result - wanted).square().mean().sqrt() <= LAYER_LIMIT * wanted.std():
            return f"The first layer that differs is {name}."
    return "Every layer agrees when exported alone, so the fault is at the file's input or output."
