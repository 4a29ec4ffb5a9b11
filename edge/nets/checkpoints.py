"""Checkpoints: a model's weights as safetensors, with all else about it in the header."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from edge.core.errors import UsageError
from edge.core.files import replacing, shipped
from edge.core.history import StageRecord
from edge.core.settings import Settings
from edge.nets.architectures import AnyShape
from edge.nets.header import KEY, stored_header
from edge.nets.model import Model
from edge.nets.network import Network
from edge.nets.quantization import QParams
from edge.tasks import DEFAULT_TASK

FORMAT = 4


class _Header(Settings):
    format: int
    shape: AnyShape
    grids: dict[str, QParams]  # the quantization parameters, under the name that they are stored by
    history: tuple[StageRecord, ...]
    task: str | None = None

    def blank_network(self) -> Network:
        net = self.shape.build()
        if self.grids:
            net.fold()
        return net


def save_checkpoint(model: Model, path: Path, *, in_fp16: bool = False) -> None:
    weights = {name: each.half() if in_fp16 else each for name, each in model.weights.items()}
    fields = {"shape": model.shape, "grids": model.qparams, "history": model.history}
    header = _Header.parse(fields | {"format": FORMAT, "task": model.task})
    with replacing(path) as partial:
        partial.write_bytes(save(weights, {KEY: header.as_json()}))


def load_checkpoint(path: Path) -> Model:
    if (stored := stored_header(path)) is None:
        raise UsageError(
            f"{path} is not a whole checkpoint from edge.train. Copy or train it again."
        )
    weights = load_file(path)
    header = _Header.from_stored(stored, path, FORMAT, "Copy or train it again.")
    with torch.device("meta"):  # a header may ask for more memory than the file's tensors take
        expected = header.blank_network().state_dict()
    if _shapes(weights) != _shapes(expected):
        raise UsageError(f"{path} holds tensors that do not fit its own shape. Train it again.")
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise UsageError(f"{path} holds NaN or infinite weights. Use an earlier checkpoint.")
    net = header.blank_network()
    net.load_state_dict(weights)
    return Model(net.eval(), header.grids, header.history, _task_of(header))


def load_shipped(name: str) -> Model:
    return load_checkpoint(shipped_checkpoint(name))


def shipped_checkpoint(name: str) -> Path:
    return shipped("models") / f"{name}.safetensors"


def _task_of(header: _Header) -> str | None:
    """Earlier formats knew one synthesis, and scored a model on rain exactly when it used it."""
    if header.format <= 3 and header.history and "rain" in header.history[-1].psnr:
        return DEFAULT_TASK
    return header.task


def _shapes(weights: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in weights.items()}
