"""One model to one verified file, with its entry for the manifest."""

import hashlib
import json
import shutil
from copy import replace
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from edge.bundle.manifest import ModelEntry, ModelFile, Picture
from edge.core.files import cache_folder, named_when_full, replacing
from edge.core.quality import Pair, Scorer, psnr
from edge.core.tiers import DEFAULT_TIER
from edge.nets.checkpoints import load_shipped
from edge.nets.model import Model
from edge.nets.sampling.sampler import samplers
from edge.targets.backend import Backend, ExportConfig
from edge.targets.lower import export_file
from edge.tasks.task import Task
from edge.verify.file_checks import placement
from edge.verify.samples import sample_pairs
from edge.verify.verdict import Verdict, verify


def tool_versions(target: Backend, config: ExportConfig) -> dict[str, str]:
    names = ("edge-restore", "torch", "torchao", *target.tools(config))
    return {name: version(name) for name in names}


def export_verified(
    model: Model,
    pairs: list[Pair],
    target: Backend,
    config: ExportConfig,
    path: Path,
    score: Scorer = psnr,
) -> tuple[ModelEntry, Verdict]:
    """At the size of the pairs' inputs."""
    height, width = pairs[0].input.shape[:2]
    with named_when_full(path):
        export_file(model, target, config, height, width, path)
    verdict = verify(path, model, target, config, pairs, score)
    output = Picture.of(config.picture, *model.signature.output_size(height, width)[::-1])
    entry = ModelEntry(
        role=model.signature.role,
        model=ModelFile.of(path),
        input=Picture.of(config.picture, width, height),
        output=replace(output, name="restored"),
        lowering=config.lowering if samplers(model.module) else "none",
        weights="int8" if model.qparams else "float",
        activations=config.activations if model.qparams else "float",
        weight_hash=model.weight_hash,
        stages=model.history,
        partitions=verdict.inspection.partitions,
        placement=placement(verdict.inspection),
        scores=tuple(verdict.scores),
        checks=tuple(verdict.checks),
    )
    return entry, verdict


def add_helper(task: Task, target: Backend, config: ExportConfig, bundle: Path) -> ModelEntry:
    """A helper's file is the same for every tier and size, so it is exported and verified once."""
    model = load_shipped(task.model_name(DEFAULT_TIER))
    key = repr((model.weight_hash, target.name, config, tool_versions(target, config))).encode()
    folder = cache_folder() / "helpers" / hashlib.sha256(key).hexdigest()[:16]
    path = (folder / target.file_name).with_stem(task.signature.role)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (entry := _stored_entry(path)):
            assert task.signature.size
            pairs = sample_pairs(*task.signature.size, None, task=task)
            entry, _ = export_verified(model, pairs, target, config, path, task.synthesis().score)
            with replacing(path.with_suffix(".json")) as partial:
                partial.write_text(entry.as_json(), encoding="utf-8")
        (shutil.copytree if path.is_dir() else shutil.copyfile)(path, bundle / path.name)
    return entry


def _stored_entry(path: Path) -> ModelEntry | None:
    try:
        entry = ModelEntry.parse(json.loads(path.with_suffix(".json").read_bytes()))
        return entry if entry.model == ModelFile.of(path) else None
    except FileNotFoundError, ValueError:
        return None
