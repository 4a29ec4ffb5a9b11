"""The tasks that users can name. Each is one package."""

from edge.core.errors import UsageError
from edge.tasks import deblur, denoise, flicker, patterns, zoom
from edge.tasks.task import Task

TASKS = {
    task.name: task
    for task in (patterns.TASK, flicker.TASK, denoise.TASK, zoom.TWICE, zoom.THRICE, deblur.TASK)
}
TRAINED_TASKS = {name: task for name, task in TASKS.items() if task.ships_models}
DEFAULT_TASK = patterns.TASK.name


def task_named(name: str | None) -> Task:
    if (name := name or DEFAULT_TASK) not in TASKS:
        raise UsageError(f"--task {name} is unknown. Use one of {', '.join(TASKS)}.")
    return TASKS[name]
