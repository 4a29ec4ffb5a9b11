"""From an int8 checkpoint to a verified bundle."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from edge.bundle.file_checks import placement
from edge.bundle.manifest import FORMAT, Manifest, ModelFile, Picture
from edge.bundle.staging import staged
from edge.bundle.tiling import overlap_for
from edge.bundle.verify import verify
from edge.nets.checkpoints import Checkpoint
from edge.quality import Pair
from edge.reporting.bundle_page import bundle_page
from edge.targets import Target
from edge.targets.lower import lower
from edge.training.offsets import Offsets


@dataclass(frozen=True)
class Source:
    """What every bundle of one tier is made from."""

    tier: str
    checkpoint: Checkpoint
    recipe: dict[str, Any]
    pairs: list[Pair]  # to check on; their size is the model's
    offsets: list[Offsets]


def make_bundle(source: Source, target: Target, accelerator: str, bundle: Path) -> Manifest:
    plan, export = target.plans[accelerator], target.part("export")
    height, width = source.pairs[0].input.shape[:2]
    picture = Picture(
        type=plan.picture,
        layout=None if plan.picture == "image" else "NHWC",
        name="picture",
        width=width,
        height=height,
    )
    with staged(bundle) as folder:
        path = folder / target.file_name
        export.export_pictures(
            lower(source.checkpoint, plan, export.form(plan)), height, width, plan, path
        )
        verdict = verify(path, source.checkpoint, target, plan, source.pairs)
        tools = ("edge-restore", "torch", "torchao", *target.libraries.values())
        manifest = Manifest(
            format=FORMAT,
            tier=source.tier,
            target=target.name,
            accelerator=accelerator,
            model=ModelFile.of(path),
            input=picture,
            output=picture.model_copy(update={"name": "restored"}),
            overlap=overlap_for(height, width),
            alignment=source.checkpoint.shape.multiple,
            lowering=plan.lowering,
            activations=plan.activations,
            recipe=source.recipe,
            weight_hash=source.checkpoint.weight_hash,
            stages=source.checkpoint.history,
            tools={name: version(name) for name in tools},
            partitions=verdict.inspection.partitions,
            placement=placement(verdict.inspection),
            scores=tuple(verdict.scores),
            checks=tuple(verdict.checks),
            not_run=("Any phone.", *verdict.not_run),
            warnings=tuple(each.collapse for each in source.offsets if each.collapse),
        )
        manifest.write(folder)
        page = bundle_page(manifest, source.pairs, verdict.outputs, source.offsets)
        (folder / "report.html").write_text(page, encoding="utf-8")
    return manifest
