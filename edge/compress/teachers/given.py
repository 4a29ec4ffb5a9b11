"""The model that `--teacher` names."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import skimage.data
import torch
from torch import nn

from edge.compress.teachers.exported import load_exported
from edge.compress.teachers.live import model_of_module
from edge.compress.teachers.onnx_model import load_onnx
from edge.compress.teachers.pictures import Floats, ForeignModel
from edge.compress.teachers.source import ModelSource, Stated
from edge.core.errors import UsageError
from edge.core.files import AnyPath
from edge.core.pixels import Pixels, centre
from edge.nets.checkpoints import load_checkpoint
from edge.nets.foreign.formats import refuse_other_formats
from edge.nets.foreign.recognised import load_recognised
from edge.nets.foreign.user_code import build_module, maker_in
from edge.nets.header import stored_header
from edge.nets.model import Model
from edge.nets.network import AnySize
from edge.nets.reference import reference_net
from edge.nets.traced.convention import Convention
from edge.training.distributed import dist_context

GRAPHS = {".onnx": load_onnx, ".pt2": load_exported}


@dataclass(frozen=True)
class GivenTeacher:
    key: str
    restore: ForeignModel
    parameters: int  # 0 where the file does not say
    model: Model | None = None  # where we know the architecture, and so can prune it


def open_teacher(source: ModelSource | AnyPath, scale: int = 1) -> GivenTeacher:
    """Refuses a model that cannot teach a tier of this scale."""
    given = open_model(source)
    if given.restore.fault:
        raise UsageError(given.restore.fault)
    if (theirs := given.restore.convention.scale) != scale:
        raise UsageError(
            f"{source} {_enlarges(theirs)}, and the tier {_enlarges(scale)}. "
            "Name a --task of its scale, or compress the network itself, with --int8 or --as-is."
        )
    return given


def _enlarges(scale: int) -> str:
    return f"enlarges {scale} times" if scale > 1 else "returns a picture of its input's size"


def open_model(source: ModelSource | AnyPath) -> GivenTeacher:
    source = source if isinstance(source, ModelSource) else ModelSource(source)
    if source.text is None:
        return _of_module(source, _live(source))
    if maker := maker_in(source.text):
        return _of_module(source, build_module(maker, source.weights))
    path = Path(source.text)
    if source.weights:
        raise UsageError(f"--weights goes with a class, as in my_net.py:Net. {path} has its own.")
    refuse_other_formats(path)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    if load := GRAPHS.get(path.suffix.lower()):
        model = load(path, source.stated)
        # Its weights may lie beside it.
        digest.update(_tried(model).tobytes())
        return GivenTeacher(digest.hexdigest(), model, _count(model.module))
    known = load_checkpoint(path) if stored_header(path) else load_recognised(path)
    if isinstance(known, nn.Module):
        return _of_module(source, known)
    tiled = _in_tiles(path, known)
    if source.stated != Stated():  # then it is not the network as published
        assert tiled.module
        return _of_module(source, tiled.module)
    key = known.history[-1].key + known.weight_hash if known.history else digest.hexdigest()
    return GivenTeacher(key, tiled, known.parameter_count, known)


def _live(source: ModelSource) -> nn.Module:
    module = source.model
    if isinstance(module, torch.export.ExportedProgram):
        raise UsageError("Give the module itself, or the .pt2 file that torch.export.save writes.")
    if not isinstance(module, nn.Module):
        raise UsageError(f"A {source} is not a model. Give a torch.nn.Module, or a file's path.")
    if source.weights:
        raise UsageError("A live module has its own weights. Load them with load_state_dict.")
    return module


def _of_module(source: ModelSource, module: nn.Module) -> GivenTeacher:
    model = model_of_module(str(source), module, source.stated)
    assert model.module
    digest = hashlib.sha256(_tried(model).tobytes())
    for name, tensor in model.module.state_dict().items():
        if not tensor.isfinite().all():
            raise UsageError(f"{source} has NaN or infinite weights in {name}.")
        digest.update(tensor.numpy().tobytes())
    return GivenTeacher(digest.hexdigest(), model, _count(model.module))


def _count(module: nn.Module | None) -> int:
    return sum(each.numel() for each in module.parameters()) if module else 0


def _in_tiles(path: Path, model: Model) -> ForeignModel:
    if model.is_folded:
        raise UsageError(f"{path} is already quantized. Give the float checkpoint.")
    if model.signature.role != "tile":
        raise UsageError(f"{path} gives a map, not a picture, so it teaches nothing. Leave it out.")
    device = dist_context().device
    net = AnySize(reference_net(model)).requires_grad_(False).to(device)

    def run(planes: Floats) -> Floats:
        with torch.autocast(device.type, enabled=False):
            return net(torch.from_numpy(planes).to(device)).cpu().numpy()

    convention = Convention(model.signature.channels, scale=model.signature.scale)
    tiled = ForeignModel(str(path), run, convention, module=net)
    _tried(tiled)
    return tiled


def _tried(model: ForeignModel) -> Pixels:
    """Meets the model's faults before the long work."""
    return model(centre(skimage.data.astronaut(), 64))
