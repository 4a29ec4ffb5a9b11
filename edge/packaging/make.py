"""From a model to a verified bundle."""

from collections.abc import Callable
from copy import replace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge.bundle.manifest import FORMAT, Manifest, Original, Search
from edge.bundle.sessions import on_pixels
from edge.bundle.tiling import overlap_for
from edge.core.pixels import Pixels
from edge.core.quality import Pair
from edge.nets.model import Model
from edge.nets.sampling.offsets import Offsets
from edge.packaging.app_code import write_app_code
from edge.packaging.entries import add_helper, export_verified, tool_versions
from edge.packaging.original import host_time
from edge.packaging.staging import hashes_in, staged
from edge.targets.backend import Backend
from edge.tasks.task import Task
from edge.verify.quality_gate import Gate

# Is given the folder, the manifest, the check pairs, the file's outputs for them, and the offsets.
WriteReport = Callable[[Path, Manifest, list[Pair], list[Pixels], list[Offsets]], None]


@dataclass(frozen=True)
class ExportJob:
    """What every bundle of one tier is made from."""

    tier: str
    model: Model
    recipe: dict[str, Any]
    pairs: list[Pair]  # to check on; their size is the model's
    offsets: list[Offsets]
    search: Search | None = None
    task: Task | None = None  # whose helpers and rules the bundle gets
    name: str | None = None
    gate: Gate | None = None
    warnings: tuple[str, ...] = ()
    original: Original | None = None


def make_bundle(
    job: ExportJob, target: Backend, accelerator: str, bundle: Path, write_report: WriteReport
) -> Manifest:
    config, signature, task = target.configs[accelerator], job.model.signature, job.task
    with staged(bundle) as folder:
        path = folder / target.file_name
        entry, verdict = export_verified(job.model, job.pairs, target, config, path)
        if job.gate:
            passed = job.gate.enforce(
                signature,
                job.pairs,
                verdict.outputs,
                entry.scores[0].source,
                lambda: on_pixels(target.load(path, 1), config.picture),
            )
            entry = replace(entry, checks=(*entry.checks, *passed))
        helpers = task.helpers if task else ()
        manifest = Manifest(
            **entry.fields(),
            format=FORMAT,
            task=task.name if task else None,
            name=job.name,
            tier=job.tier,
            target=target.name,
            accelerator=accelerator,
            overlap=overlap_for(entry.input.height, entry.input.width, signature.overlap),
            alignment=signature.multiple,
            passes=tuple(add_helper(each, target, config, folder) for each in helpers),
            rules=task.rules if task else None,
            recipe=job.recipe,
            tools=tool_versions(target, config),
            not_run=("Any phone.", *verdict.not_run),
            warnings=(*job.warnings, *(each.collapse for each in job.offsets if each.collapse)),
            search=job.search,
            original=job.original,
            parameters=job.model.parameter_count,
            time=host_time(job.model, target, accelerator, path, job.pairs[0].input),
            files={},
        )
        write_report(folder, manifest, job.pairs, verdict.outputs, job.offsets)
        write_app_code(folder, manifest, target)
        manifest = replace(manifest, files=hashes_in(folder, manifest))
        manifest.write(folder)
    return manifest
