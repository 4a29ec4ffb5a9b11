"""What each part of the method gives, scored on exported files."""

import tempfile
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Annotated

import numpy as np
from typer import Option

from benchmarks import timing
from benchmarks.cases import scores, synthetic
from benchmarks.contender import Contender
from benchmarks.exports import export_stock
from benchmarks.variants import variants
from edge.bundle.sessions import on_pixels
from edge.compress.calibrate import post_training
from edge.compress.pipeline import Pipeline
from edge.compress.recipe import read_recipe, shipped_recipe
from edge.core import cli
from edge.core.console import logged_to, progress
from edge.core.pixels import Pixels, Restore, centre
from edge.core.quality import Pair
from edge.nets.model import Model
from edge.nets.network import to_levels, to_signal
from edge.targets import TARGETS
from edge.targets.lower import export_file
from edge.tasks import task_named

SIDE = 256


def _float_file(name: str, model: Model, folder: Path) -> Restore:
    contender = Contender("onnx", name, "stock")
    path = contender.path(folder)
    path.parent.mkdir()
    export_stock(contender, model.network(), path)
    session = TARGETS["onnx"].load(path, 1)

    def restore(tile: Pixels) -> Pixels:
        (signal,) = session.run([to_signal(tile.astype(np.float32).transpose(2, 0, 1)[None])])
        return np.rint(to_levels(signal[0])).clip(0, 255).astype(np.uint8).transpose(1, 2, 0)

    return restore


def _int8_file(name: str, model: Model, folder: Path) -> Restore:
    target, path = TARGETS["tflite"], Contender("tflite", name).path(folder)
    config = target.configs["cpu"]
    path.parent.mkdir()
    export_file(model, target, config, SIDE, SIDE, path)
    return on_pixels(target.load(path, 1), config.picture)


def command(
    data: Annotated[Path, Option(help="A folder with photos/train and photos/val.")],
) -> None:
    """Train each variant that is not cached, and print a Markdown table of mean PSNR in dB."""
    pipeline, mid = (
        Pipeline(data / "photos/train", task_named(None)),
        read_recipe(shipped_recipe("mid")),
    )
    assert pipeline.examples
    rounded = partial(post_training, examples=pipeline.examples, seed=mid.quantize.seed)
    trained = {name: stage.result() for name, stage in variants(pipeline).items()}
    stages = pipeline.stages(mid)
    student, final = (stages[name].result() for name in ("antialias", "quantize"))
    pairs = [
        Pair(kind, centre(before, SIDE), centre(target, SIDE))
        for kind, before, target in synthetic(data / "photos/val")
    ]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        with logged_to(folder / "export.log"):
            files = {
                name: _float_file(name, model, folder)
                for name, model in (trained | {"mid, float": student}).items()
            }
            files["mid, int8 after training"] = _int8_file("ptq", rounded(student), folder)
            files["mid, as shipped"] = _int8_file("qat", final, folder)
            for name, model in trained.items():
                _int8_file(name, rounded(model), folder)
        timed = timing.milliseconds([Contender("tflite", name) for name in trained], folder, 1)
    first = next(iter(timed.values()))
    times = {contender.model: f"{ms / first:.2f}" for contender, ms in timed.items()}
    kinds = list(dict.fromkeys(pair.kind for pair in pairs))
    print("| | Time |", " | ".join(kinds), "|\n|---|---:" + "|---:" * len(kinds) + "|")
    for name in progress(list(files), "Scoring"):
        scored = scores(pairs, files[name])
        cells = (f"{fmean(scored[kind]):.2f}" for kind in kinds)
        print(f"| {name} | {times.get(name, '')} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    cli.run(command)
