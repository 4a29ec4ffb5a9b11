import shutil
from functools import lru_cache
from pathlib import Path
from typing import Any

import coremltools as ct
import numpy as np
import torch
from torch import Tensor, nn

from edge.nets.network import Network, to_levels, to_signal
from edge.nets.quantization import WeightStorage
from edge.targets.backend import ExportConfig
from edge.targets.coreml.program import UNITS_KEY
from edge.targets.int8_graph import trace
from edge.targets.lower import Pictures


def weight_storage(config: ExportConfig) -> WeightStorage:
    return "int8"


def export_pictures(
    net: Network, height: int, width: int, config: ExportConfig, path: Path
) -> None:
    # Rounded here, because how Core ML turns floats into an image is not documented.
    module = Pictures(
        net, to_signal, lambda signal: to_levels(signal).round().clamp(0, 255), channels_last=False
    )
    example = torch.zeros(1, 3, height, width)
    _convert(
        module,
        (example,),
        config,
        path,
        inputs=[ct.ImageType("picture", example.shape, color_layout=ct.colorlayout.RGB)],
        outputs=[ct.ImageType("restored", color_layout=ct.colorlayout.RGB)],
        compute_precision=_precision(config),
    )


def export_tensors(
    module: nn.Module, examples: tuple[Tensor, ...], config: ExportConfig, path: Path
) -> None:
    """For checks in float: the pictures' precision where it has fp32 coordinates, else all fp32."""
    precision = _precision(config) if config.has_coordinates else ct.precision.FLOAT32
    _convert(
        module,
        examples,
        config,
        path,
        inputs=[ct.TensorType(shape=example.shape, dtype=np.float32) for example in examples],
        outputs=[ct.TensorType(dtype=np.float32) for _ in module(*examples)],
        compute_precision=precision,
    )


def _convert(
    module: nn.Module,
    examples: tuple[Tensor, ...],
    config: ExportConfig,
    path: Path,
    **options: Any,
) -> None:
    # The default decompositions turn grid_sample into an op that the converter lacks.
    program = torch.export.export(trace(module, examples), examples).run_decompositions({})
    model = ct.convert(
        program, minimum_deployment_target=ct.target.iOS17, skip_model_load=True, **options
    )
    model.user_defined_metadata[UNITS_KEY] = config.compute_units
    model.save(str(path))
    for file in path.rglob("*.mlmodel"):  # it began as a temporary file, for its owner alone
        shutil.copymode(path / "Manifest.json", file)
    (path / "executorch_debug_handle_mapping.json").unlink()  # as large as the weights


def _precision(config: ExportConfig) -> Any:
    if not config.has_coordinates:
        return ct.precision.FLOAT16
    return ct.transform.FP16ComputePrecision(op_selector=lambda op: not is_sampling(op))


@lru_cache(4096)  # or a long run of blocks without convolutions would take exponential time
def is_sampling(op: Any) -> bool:
    """From the heads that share their input with one that feeds tanh, to the next convolution."""
    if op.op_type == "conv":
        heads = (each for each in op.x.child_ops if each.op_type == "conv")
        return any(user.op_type == "tanh" for head in heads for user in head.outputs[0].child_ops)
    return any(value.op and is_sampling(value.op) for value in op.get_flattened_inputs())
