"""Whether a target takes a traced network's ops, found by converting them before any training."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, fx, nn

from edge.bundle.sessions import on_pixels
from edge.core.errors import UsageError
from edge.nets.model import Model
from edge.nets.traced.channels import CURVED, HOMOGENEOUS, LINEAR
from edge.nets.traced.export_rewrites import bicubic_scale
from edge.nets.traced.network import TracedNetwork
from edge.nets.traced.points import ARITHMETIC, MOVES
from edge.nets.traced.program import aten
from edge.targets.backend import Backend, ExportConfig
from edge.targets.lower import export_file
from edge.verify.layer_checks import export_and_run

# Every target takes these at rank 4, so a network that has no others needs no trial.
USUAL = (ARITHMETIC | MOVES | LINEAR | HOMOGENEOUS | CURVED) - {aten.adaptive_avg_pool2d.default}
USUAL |= {aten.div.Tensor, aten.mean.dim, aten.pad.default, aten.sqrt.default}


def check_ops(net: TracedNetwork, target: Backend, config: ExportConfig) -> None:
    unusual = [node for node in net.program.nodes if _is_unusual(node)]
    if not unusual or not (failure := _failure_of_whole(net, target, config)):
        return
    with torch.no_grad():
        values = net.program.values(torch.rand(net.program.nodes[0].meta["shape"]))
    kinds = {(node.target, len(node.meta["shape"])): node for node in reversed(unusual)}
    for node in sorted(kinds.values()):
        piece = _Piece(node)
        try:
            examples = tuple(values[each].contiguous() for each in piece.inputs)
            export_and_run(piece, examples, target, config)
        except Exception as error:  # the converters' errors have no common base
            place = (
                f"the module {node.meta['module']}" if node.meta["module"] else "its own forward"
            )
            rank = len(node.meta["shape"])
            op = f"{node.target} at rank {rank}" if rank > 4 else node.target
            raise UsageError(
                f"The {target.name} target cannot take {op}, "
                f"which the network calls in {place}: {_reason(error)}. Write that step with other "
                "ops, or choose another --target."
            ) from None
    raise failure


def _is_unusual(node: fx.Node) -> bool:
    is_usual = node.target in USUAL and len(node.meta["shape"]) == 4
    return node.op == "call_function" and not (is_usual or bicubic_scale(node))


def _failure_of_whole(
    net: TracedNetwork, target: Backend, config: ExportConfig
) -> Exception | None:
    """A converter can take a run of ops although it refuses one of them alone."""
    size = net.signature.size
    assert size
    with tempfile.TemporaryDirectory() as folder:
        try:
            export_file(Model(net), target, config, *size, path := Path(folder, target.file_name))
            on_pixels(target.load(path, 1), config.picture)(np.full((*size, 3), 128, np.uint8))
        except Exception as error:
            return error
        for emulator in target.emulators(config):
            emulator.run(path, [])
    return None


def _reason(error: Exception) -> str:
    while error.__cause__ and isinstance(error.__cause__, Exception):
        error = error.__cause__
    return str(error).strip().partition("\n")[0][:160].rstrip(". ") or type(error).__name__


class _Piece(nn.Module):
    """An op, with as many of its neighbours as it needs to take and return floats."""

    def __init__(self, node: fx.Node) -> None:
        super().__init__()
        while not _is_float(node):
            node = next(iter(node.users))
        steps, inputs = [node], dict[fx.Node, None]()
        for step in steps:
            inputs |= dict.fromkeys(filter(_is_float, step.all_input_nodes))
            steps += [each for each in step.all_input_nodes if each not in (*inputs, *steps)]
        self.steps: list[Any] = sorted(steps)
        self.inputs = list(inputs)

    def forward(self, *given: Tensor) -> tuple[Tensor]:
        values = dict(zip(self.inputs, given, strict=True))
        for step in self.steps:
            args, kwargs = fx.map_arg((step.args, step.kwargs), values.__getitem__)
            values[step] = step.target(*args, **kwargs)
        return (values[self.steps[-1]],)


def _is_float(node: fx.Node) -> bool:
    return bool(node.meta["dtype"] == torch.float32)
