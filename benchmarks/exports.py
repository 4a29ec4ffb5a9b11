"""Exporting the files that the speed benchmark times."""

from copy import replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.baselines import BASELINES
from benchmarks.contender import Contender
from benchmarks.own_models import STOCK
from edge.core.console import logged_to
from edge.nets.checkpoints import load_shipped
from edge.nets.model import Model
from edge.nets.nafnet.network import NAFNet
from edge.nets.nafnet.shape import NAFNetShape
from edge.nets.network import AnySize
from edge.nets.quantization import points
from edge.targets import TARGETS
from edge.targets.backend import ExportConfig, Exporter
from edge.targets.lower import Pictures, export_file, lower


def export(contender: Contender, folder: Path) -> None:
    path = contender.path(folder)
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    with logged_to(path.with_name("export.log")):
        if contender.model == "NAFNet-32":
            _nafnet(contender, path)
        elif contender.model in BASELINES:
            torch.manual_seed(0)
            net, sample = BASELINES[contender.model]().eval(), torch.rand(contender.input[0])
            STOCK[contender.runtime](net, [sample], path)
        else:
            _tier(contender, path)


def multiply_adds(models: list[str]) -> dict[str, int]:
    """In their convolutions at 256x256, as defined and not as packed for a kernel."""
    counts = {}
    for name in models:
        net = BASELINES[name]() if name in BASELINES else load_shipped(name).network()
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            net(torch.zeros(1, 3, 256, 256))
        counts[name] = counter.get_total_flops() // 2
    return counts


def _nafnet(contender: Contender, path: Path) -> None:
    torch.manual_seed(0)
    net = NAFNet(NAFNetShape())
    for name, parameter in net.named_parameters():
        # Left at zero and one, converters fold these away, and whole blocks with them.
        if "norm" in name or name.endswith(("beta", "gamma")):
            nn.init.normal_(parameter, 0, 0.1)
    if contender.variant == "stock":
        return export_stock(contender, AnySize(net), path)
    target, size = TARGETS[contender.runtime], (contender.height, contender.width)
    export_file(Model.of(net), target, target.configs["cpu"], *size, path)


def _tier(contender: Contender, path: Path) -> None:
    model = load_shipped(f"{contender.model}")
    if contender.variant == "stock":
        return export_stock(contender, model.network(), path)
    target = TARGETS[contender.runtime]
    config, exporter = target.configs["cpu"], target.exporter()
    if contender.variant == "float":
        return _float(contender, model, replace(config, activations="float"), exporter, path)
    if contender.variant == "no sampling":
        (shape,) = model.shape.lighter_variants()
        net = shape.build()
        net.load_state_dict(model.weights, strict=False)
        model = Model.of(net, {name: model.qparams[name] for name in points(net)})
    elif contender.variant != "shipped":
        config = replace(config, lowering=contender.variant)  # type: ignore[arg-type]
    export_file(model, target, config, contender.height, contender.width, path)


def _float(
    contender: Contender, model: Model, config: ExportConfig, exporter: Exporter, path: Path
) -> None:
    net = lower(model, config, "float")
    module = Pictures(net, nn.Identity(), nn.Identity(), channels_last=True)
    exporter.export_tensors(module, (_example(contender),), config, path)


def _example(contender: Contender) -> Tensor:
    return torch.zeros(contender.input[0])


def export_stock(contender: Contender, net: nn.Module, path: Path) -> None:
    """Each converter as its own quick-start calls it: fp32, channels first."""
    net, example = net.eval(), (_example(contender),)
    if contender.runtime == "tflite":
        import litert_torch

        litert_torch.convert(net, example).export(str(path))
    elif contender.runtime == "executorch":
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
        from executorch.exir import to_edge_transform_and_lower

        program = torch.export.export(net, example)
        lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
        path.write_bytes(lowered.to_executorch().buffer)
    else:
        torch.onnx.export(net, example, path, external_data=False)
