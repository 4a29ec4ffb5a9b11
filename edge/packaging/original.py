"""The model before compression, and its time and the file's on this host, for a verdict."""

import hashlib
import json
import platform
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import fmean

import torch

from edge.bundle.manifest import HostTime, Original
from edge.bundle.sessions import on_pixels
from edge.bundle.tiling import Tiling, restore_tiled
from edge.compress.teachers.given import GivenTeacher
from edge.core.files import cache_folder, replacing
from edge.core.pixels import Pixels, Restore
from edge.core.quality import LABELLED, Pair, psnr
from edge.core.signature import Signature
from edge.nets.checkpoints import load_shipped, shipped_checkpoint
from edge.nets.model import Model
from edge.nets.reference import reference
from edge.targets.backend import Backend
from edge.tasks.task import Task
from edge.training.distributed import dist_context

FLOAT_BYTES = 4
MOST_RUNS, ENOUGH_MS = 5, 500
LONGEST_SIDE = 1024  # a wide network's tensors for more would fill the memory
IN_PYTORCH = "PyTorch on this host's CPU"


def shipped_original(task: Task, name: str, made: Model, pairs: list[Pair]) -> Original | None:
    """The earliest of `made`'s float stages that is shipped. `name` is its shipped model's."""
    stages = {stage.key for stage in made.history}
    for earlier in (task.teacher_recipe, f"{name}-float"):
        model = load_shipped(earlier) if shipped_checkpoint(earlier).is_file() else None
        if model and not model.qparams and model.history[-1].key in stages:
            return original_of(earlier, pairs, model=model)
    return None


def original_of(
    name: str,
    pairs: list[Pair],
    *,
    model: Model | None = None,
    given: GivenTeacher | None = None,
    outputs: list[Pixels] | None = None,
) -> Original:
    """Of the user's `given` model, or of one of ours. With both, `model` is its trace.

    `outputs` are its pictures for the pairs, where they are at hand. Each tier has the same
    original, so the result is cached.
    """
    if given:
        key, parameters = given.model.weight_hash if given.model else given.key, given.parameters
    else:
        assert model
        key, parameters = model.weight_hash, model.parameter_count
    digest = hashlib.sha256(repr((name, key, pairs[0].input.shape, platform.node())).encode())
    for pair in pairs:
        digest.update(pair.kind.encode() + pair.input.tobytes() + pair.target.tobytes())
    path = cache_folder() / "originals" / digest.hexdigest()[:32]
    with suppress(FileNotFoundError, ValueError):
        return Original.parse(json.loads(path.read_bytes()))

    size, source = FLOAT_BYTES * parameters, IN_PYTORCH
    if model:
        restore, baseline = _in_tiles(model, pairs[0].input), model.signature.baseline
    else:
        assert given
        restore, baseline = given.restore, Signature(scale=given.restore.convention.scale).baseline
        if given.model and dist_context().device.type != "cpu":
            source = "PyTorch on this host's GPU"
        elif not parameters and (file := Path(given.restore.name)).suffix.lower() == ".onnx":
            size, source = file.stat().st_size, "ONNX Runtime on all of this host's cores"
    first, milliseconds = _timed(restore, pairs[0].input)
    gain = None
    if pairs[0].kind != LABELLED:
        outputs = outputs or [first, *(restore(pair.input) for pair in pairs[1:])]
        gain = _mean_gain(pairs, outputs, baseline)
    original = Original(
        name=name,
        key=key[:16],
        parameters=parameters or None,
        bytes=size or None,
        gain_db=gain,
        time=HostTime(ms=milliseconds, source=source),
    )
    with replacing(path) as partial_file:
        partial_file.write_text(original.as_json(), encoding="utf-8")
    return original


def host_time(
    model: Model, target: Backend, accelerator: str, path: Path, picture: Pixels
) -> HostTime:
    """The saved file's, where this host has its runtime and unit. Otherwise the network's."""
    if accelerator == "cpu" and (target.name != "coreml" or sys.platform == "darwin"):
        session = target.load(path, 1)
        restore, source = on_pixels(session, target.configs[accelerator].picture), session.source
    else:
        restore, source = reference(model, int8_activations=False), f"{IN_PYTORCH}, in float"
    return HostTime(ms=_timed(restore, picture)[1], source=source)


def _mean_gain(pairs: list[Pair], outputs: list[Pixels], baseline: Restore) -> float:
    """As a manifest's: each kind of picture counts alike."""
    gains: dict[str, list[float]] = {}
    for (kind, picture, target), output in zip(pairs, outputs, strict=True):
        gains.setdefault(kind, []).append(psnr(output, target) - psnr(baseline(picture), target))
    return fmean(map(fmean, gains.values()))


def _in_tiles(model: Model, like: Pixels) -> Restore:
    signature, restore = model.signature, reference(model)
    if signature.size or like[..., 0].size <= LONGEST_SIDE**2:
        return restore
    height, width = (min(side, LONGEST_SIDE) for side in like.shape[:2])
    overlap = min(signature.overlap, height // 4, width // 4)
    tiling = Tiling(height, width, overlap, signature.multiple, signature.scale)
    return partial(restore_tiled, tiling, restore)


def _timed(restore: Restore, picture: Pixels) -> tuple[Pixels, float]:
    """The fastest of a few runs on one thread. CPU time leaves out other programs' work."""
    threads, times = torch.get_num_threads(), list[float]()
    torch.set_num_threads(1)
    try:
        while len(times) < MOST_RUNS and sum(times) < ENOUGH_MS:
            wall, cpu = time.perf_counter(), time.process_time()
            output = restore(picture)
            times.append(1000 * min(time.perf_counter() - wall, time.process_time() - cpu))
    finally:
        torch.set_num_threads(threads)
    return output, min(times)
