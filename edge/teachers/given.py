"""The file that `--teacher` names."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import skimage.data
import torch

from edge.data.photos import Restore, centre
from edge.errors import UsageError
from edge.nets.checkpoints import Checkpoint, is_checkpoint
from edge.nets.reference import reference
from edge.teachers.onnx_model import load_onnx
from edge.teachers.pictures import Floats, ForeignModel
from edge.teachers.released import load_released
from edge.training.machines import here


@dataclass(frozen=True)
class GivenTeacher:
    key: str
    restore: Restore
    parameters: int  # 0 where the file does not say
    checkpoint: Checkpoint | None = None  # of our own network, which can be pruned


def open_teacher(path: Path) -> GivenTeacher:
    _refuse_stand_ins(path)
    if is_checkpoint(path):
        own = Checkpoint.load(path)
        key = own.history[-1].key + own.weight_hash
        return GivenTeacher(key, reference(own), own.parameter_count, own)
    if path.suffix.lower() == ".pt2":
        raise UsageError(
            f"{path} was not opened, because loading a .pt2 can run code from it. "
            "Export the model with torch.onnx.export, and give the .onnx."
        )
    model, parameters = (load_onnx(path), 0) if path.suffix.lower() == ".onnx" else _released(path)
    # Meets the model's faults before the long work. An ONNX model's weights may also lie beside it.
    sample = model(centre(skimage.data.astronaut(), 64))
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    if not parameters:
        digest.update(sample.tobytes())
    return GivenTeacher(digest.hexdigest(), model, parameters)


def _released(path: Path) -> tuple[ForeignModel, int]:
    device = here().device
    net = load_released(path).to(device)

    def run(planes: Floats) -> Floats:
        with torch.autocast(device.type, enabled=False):
            return net(torch.from_numpy(planes).to(device)).cpu().numpy()

    return ForeignModel(path, run, net.colours), sum(each.numel() for each in net.parameters())


def _refuse_stand_ins(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(512).lower()
    if b"<html" in start or b"<!doctype" in start:
        raise UsageError(f"{path} is a web page, not a model. Download the file that it links to.")
    if start.startswith(b"version https://git-lfs"):
        raise UsageError(f"{path} is a Git LFS pointer, not a model. Run: git lfs pull")
