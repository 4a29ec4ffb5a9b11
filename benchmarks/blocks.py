"""Quality per millisecond of each kind of block, after a short training run from nothing."""

import tempfile
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Annotated

from typer import Option

from benchmarks import timing
from benchmarks.contender import Contender
from edge import cli
from edge.bundle.model import on_pixels
from edge.bundle.tiling import OVERLAP, restore_tiled
from edge.compress.quantize import quantize
from edge.console import logged_to
from edge.data.examples import Examples
from edge.data.folders import DataFolder
from edge.quality import psnr_by_kind
from edge.recipe import Schedule, TeacherRecipe, read_recipe, shipped_recipe
from edge.targets import TARGETS
from edge.targets.lower import lower
from edge.training.teacher import train_teacher

BLOCKS = [("dense", 1), ("depthwise", 1), ("depthwise", 2)]


def command(
    data: Annotated[Path, Option(help="Clean photos, or pairs.")],
    steps: Annotated[int, Option(min=20)] = 2000,
) -> None:
    """Train the mid shape with each block, and score its LiteRT file on held-out pictures."""
    examples, mid = Examples(DataFolder(data)), read_recipe(shipped_recipe("mid"))
    target = TARGETS["tflite"]
    plan, export = target.plans["cpu"], target.part("export")
    scores = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for block, expansion in BLOCKS:
            contender = Contender("tflite", f"{block}, expansion {expansion}")
            path = contender.path(folder)
            path.parent.mkdir()
            shape = mid.network.model_copy(update={"block": block, "expansion": expansion})
            recipe = TeacherRecipe(network=shape, train=Schedule(steps=steps, batch=6))
            trained = train_teacher(recipe, examples, path.with_name("train.state"))
            short = mid.quantize.lasting(steps // 20)
            int8 = quantize(trained, short, examples, path.with_name("quantize.state"))
            with logged_to(folder / "export.log"):
                export.export_pictures(lower(int8, plan, export.form(plan)), 256, 256, plan, path)
                tile = on_pixels(target.part("run").load(path, 1), plan.picture)
            restore = partial(restore_tiled, restore=tile, tile=(256, 256), overlap=OVERLAP)
            scores[contender] = fmean(psnr_by_kind(examples.held_out, restore).values())
        for contender, ms in timing.milliseconds(list(scores), folder, 1).items():
            print(f"| {contender.model} | {scores[contender]:.2f} dB | {ms:.1f} ms |")


if __name__ == "__main__":
    cli.run(command)
