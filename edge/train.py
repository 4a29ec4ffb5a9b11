"""Train a teacher."""

from pathlib import Path
from typing import Annotated

from typer import Option

from edge.core import cli
from edge.core.console import say
from edge.core.errors import UsageError
from edge.core.files import AnyPath
from edge.tasks.option import TaskOption

DEFAULT_OUT = Path("build/teacher.safetensors")


def train(
    data: AnyPath,
    out: AnyPath = DEFAULT_OUT,
    *,
    task: str | None = None,
    recipe: AnyPath | None = None,
    steps: int | None = None,
) -> Path:
    """Train a float network, and return its checkpoint. The same call resumes an interrupted run.

    >>> train("my-photos", "teacher.safetensors", steps=2000)
    PosixPath('teacher.safetensors')
    """
    from edge.compress.recipe import read_teacher_recipe, shipped_recipe
    from edge.tasks import task_named

    wanted, out = task_named(task), Path(out)
    recipe = Path(recipe or shipped_recipe(wanted.teacher_recipe))
    settings = read_teacher_recipe(recipe).with_steps(steps)
    if out.suffix != ".safetensors" or out.is_dir():
        raise UsageError(f"--out {out} must name a .safetensors file.")
    out.parent.mkdir(parents=True, exist_ok=True)

    from edge.compress.pipeline import Pipeline
    from edge.nets.checkpoints import load_checkpoint, save_checkpoint
    from edge.nets.sampling.offsets import learned_offsets
    from edge.training.distributed import dist_context

    pipeline = Pipeline(Path(data), wanted, signature=settings.network.signature)
    stage = pipeline.teacher(settings)
    if dist_context().leads and out.exists() and load_checkpoint(out).history[-1].key != stage.key:
        raise UsageError(f"{out} holds another teacher. Remove it, or choose another --out.")
    teacher = stage.result()
    if dist_context().leads and pipeline.examples:
        save_checkpoint(teacher, out)
        for offsets in learned_offsets(teacher, pipeline.examples.held_out):
            if offsets.collapse:
                say(offsets.collapse)
    return out


def command(
    data: Annotated[Path, Option(help="Clean photos, or pairs in input/ and target/.")],
    out: Annotated[Path, Option(help="The checkpoint to write.")] = DEFAULT_OUT,
    task: TaskOption = None,
    recipe: Annotated[Path | None, Option(help="A teacher recipe.")] = None,
    steps: Annotated[int | None, Option(min=1, help="Steps, in place of the recipe's.")] = None,
) -> None:
    """Train a teacher, for edge.build --teacher."""
    print(train(data, out, task=task, recipe=recipe, steps=steps))


if __name__ == "__main__":
    cli.run(command)
