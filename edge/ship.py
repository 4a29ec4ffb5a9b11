"""For maintainers: refresh `models/` with the results of the shipped recipes."""

import shutil
import tempfile
from copy import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from edge.build import build
from edge.bundle.manifest import Manifest
from edge.bundle.shipped import TILE, shipped_bundle
from edge.core import cli
from edge.core.tiers import TIERS, choose
from edge.tasks import TRAINED_TASKS
from edge.tasks.task import Task


def command(
    data: Annotated[
        Path | None, Option(help="The training photos. Without them, nothing is trained.")
    ] = None,
    tier: Annotated[str, Option(help="high, mid, low or all.")] = "all",
    task: Annotated[str, Option(help="One task, or all.")] = "all",
) -> None:
    """Run whichever stages have changed, and store their results and LiteRT files in models/."""
    tiers = choose("--tier", tier, TIERS)
    chosen = [TRAINED_TASKS[name] for name in choose("--task", task, tuple(TRAINED_TASKS))]
    for each in {part.name: part for whole in chosen for part in (*whole.helpers, whole)}.values():
        for name, own_tier in {each.model_name(tier): tier for tier in tiers}.items():
            if data:
                _store_checkpoints(each, name, data)
            if each.name in TRAINED_TASKS:
                _store_bundle(each, own_tier)


def _store_checkpoints(task: Task, name: str, data: Path) -> None:
    from edge.compress.pipeline import Pipeline
    from edge.compress.recipe import read_any_recipe, shipped_recipe
    from edge.nets.checkpoints import save_checkpoint, shipped_checkpoint

    stages = Pipeline(data, task).stages(read_any_recipe(shipped_recipe(name)))
    in_order = list(stages.values())
    files = {f"{name}-float": in_order[list(stages).index("quantize") - 1], name: in_order[-1]}
    if "prune" in stages:
        files[task.teacher_recipe] = stages["teacher"]
    for file, stage in files.items():
        shipped_checkpoint(file).parent.mkdir(exist_ok=True)
        # The float ones are only trained on from, so half precision saves room at no cost.
        save_checkpoint(stage.result(), shipped_checkpoint(file), in_fp16=file != name)


def _store_bundle(task: Task, tier: str) -> None:
    """Only what `edge restore` reads."""
    folder = shipped_bundle(tier, task.name)
    with tempfile.TemporaryDirectory() as out:
        size = None if task.signature.size else TILE
        (built,) = build(tier, "tflite", task=task.name, size=size, out=out)
        manifest = Manifest.read(built)
        folder.mkdir(parents=True, exist_ok=True)
        for path in manifest.model_files(built):
            shutil.copyfile(path, folder / path.name)
    replace(manifest, files={}).write(folder)


if __name__ == "__main__":
    cli.run(command)
