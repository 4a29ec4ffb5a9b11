"""Every shipped model in Qualcomm's compiler and emulator. It needs the qnn extra."""

import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edge.bundle.manifest import Check
from edge.core import cli
from edge.core.console import logged_to
from edge.core.errors import UsageError
from edge.core.tiers import TIERS
from edge.nets.checkpoints import load_shipped
from edge.nets.reference import reference
from edge.packaging.request import width_and_height
from edge.targets import TARGETS
from edge.targets.lower import export_file
from edge.tasks import TRAINED_TASKS
from edge.verify.npu_checks import check_emulated
from edge.verify.samples import sample_pairs

ONNX = TARGETS["onnx"]
EVERY_TASK = [each for task in TRAINED_TASKS.values() for each in (task, *task.helpers)]
SHIPPED = {task.model_name(tier): task for task in EVERY_TASK for tier in TIERS}


def emulated(name: str, accelerator: str, size: str, folder: Path) -> list[Check]:
    """A build's checks on the NPU, without its others. A model that has one size keeps it."""
    model, task, config = load_shipped(name), SHIPPED[name], ONNX.configs[accelerator]
    height, width = task.signature.size or width_and_height(size)[::-1]
    inputs = [pair.input for pair in sample_pairs(height, width, None, task=task)]
    export_file(model, ONNX, config, height, width, path := folder / ONNX.file_name)
    wanted = list(map(reference(model, int8_activations=config.activations == "int8"), inputs))
    baselines = list(map(model.signature.baseline, inputs))
    return check_emulated(path, ONNX.emulators(config), inputs, baselines, wanted)[0]


def command(
    models: Annotated[list[str] | None, Argument(help="By default, every shipped one.")] = None,
    accelerator: Annotated[str, Option(help="npu or npu16.")] = "npu",
    size: Annotated[str, Option(help="The tile's WxH.")] = "256x256",
) -> None:
    """Print each model's partitions, and the error in its residual, on each Hexagon."""
    if not (emulators := ONNX.emulators(ONNX.configs[accelerator])):
        raise UsageError('This needs x86-64 Linux, and: pip install -e ".[qnn]"')
    headings = [f"{each.name}: {what}" for each in emulators for what in ("partitions", "error")]
    print(f"| Model | {' | '.join(headings)} |\n|---|{'---:|' * len(headings)}")
    for name in models or SHIPPED:
        with tempfile.TemporaryDirectory() as folder, logged_to(Path(folder, "export.log")):
            checks = emulated(name, accelerator, size, Path(folder))
        print(f"| {name} | {' | '.join(f'{each.value:.2g}' for each in checks)} |", flush=True)


if __name__ == "__main__":
    cli.run(command)
