"""Whether dynamic sampling earns its time in the overview network, where reach matters most."""

import tempfile
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

from typer import Option

from benchmarks import cases, timing
from benchmarks.contender import Contender
from edge.bundle.sessions import on_pixels
from edge.compress.calibrate import post_training
from edge.compress.pipeline import Pipeline
from edge.compress.recipe import TeacherRecipe
from edge.core import cli
from edge.core.console import logged_to
from edge.core.quality import psnr
from edge.core.signature import OVERVIEW
from edge.targets import TARGETS
from edge.targets.lower import export_file
from edge.tasks import task_named

NETWORKS: dict[str, dict[str, Any]] = {
    "sampling": {"sampling": "bilinear", "spacing": 3},
    "more blocks": {"encoder": (2, 2, 2), "middle": 4, "decoder": (2, 2, 2)},
}
SCHEDULE = {"batch": 16, "learning_rate": 1.5e-3, "weight_decay": 0.02, "loss_floor_db": 28}


def command(
    data: Annotated[Path, Option(help="A folder with photos/train and photos/val.")],
    steps: Annotated[int, Option(help="For each network.")] = 700,
) -> None:
    """Train both, and print a Markdown table of their int8 files' time and gain in LiteRT."""
    task, target = task_named("flicker"), TARGETS["tflite"]
    pipeline, config = Pipeline(data / "photos/train", task), target.configs["cpu"]
    assert pipeline.examples
    assert OVERVIEW.size
    pairs = [
        pair
        for seed, clean in enumerate(cases.photos(data / "photos/val"))
        for pair in task.synthesis().check_pairs(clean, seed)
    ]
    gains = {}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name, shape in NETWORKS.items():
            network, train = shape | {"architecture": "overview"}, SCHEDULE | {"steps": steps}
            recipe = TeacherRecipe.checked({"network": network, "train": train}, name)
            model = post_training(pipeline.teacher(recipe).result(), pipeline.examples, 0)
            contender = Contender(target.name, name, "shipped", *OVERVIEW.size[::-1])
            path = contender.path(folder)
            path.parent.mkdir()
            with logged_to(folder / "export.log"):
                export_file(model, target, config, *OVERVIEW.size, path)
            run = on_pixels(target.load(path, 1), config.picture)
            gains[contender] = fmean(
                psnr(run(view), gain) - psnr(OVERVIEW.baseline(view), gain)
                for _, view, gain in pairs
            )
        times = timing.milliseconds(list(gains), folder, 1)
    print("| | Time | Error of the gain map, lowered by |\n|---|---:|---:|")
    for contender, gain in gains.items():
        print(f"| {contender.model} | {times[contender]:.2f} ms | {gain:.2f} dB |")


if __name__ == "__main__":
    cli.run(command)
