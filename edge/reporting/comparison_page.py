"""A comparison as one page that loads nothing."""

from collections import defaultdict
from typing import Any

from edge.bundle.manifest import PICTURES
from edge.reporting import latency_plots, tables
from edge.reporting.comparison import DeviceRows, TaskRows
from edge.reporting.contenders import Contender
from edge.reporting.pages import address, render

MOST_EXAMPLES = 2  # for each task


def comparison_page(tasks: list[TaskRows]) -> str:
    return render(
        "comparison.html",
        tasks=tasks,
        tables=tables,
        examples=_examples,
        matrix=_matrix,
        plots=_plots,
    )


def _plots(device: DeviceRows) -> dict[str, str]:
    """By their descriptions. One point is no comparison."""
    plots = {}
    if device.scored_alike and len(rows := device.scored_alike[0]) > 1:
        plots["Quality against latency"] = latency_plots.quality_against_latency(rows)
    if any(row.record.sustained for row in device.rows):
        plots["Latency during a sustained run"] = latency_plots.sustained(device)
    return {description: address(png) for description, png in plots.items()}


def _matrix(task: TaskRows) -> dict[str, Any]:
    """The fastest row of each model, by device and runtime."""
    lines: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    for device in task.devices:
        for row in device.rows:
            line, title = lines[device.label, row.runtime], row.contender.title
            if title not in line or row is device.recommended:
                line[title] = tables.frame_cell(row), row is device.recommended
    titles = dict.fromkeys(each.title for each in task.contenders if each.records)
    return {"titles": list(titles), "lines": lines}


def _examples(task: TaskRows) -> list[tuple[Contender, list[str]]]:
    """Each picture once, by a model that is recommended if one shows it."""
    advised = {device.recommended.contender for device in task.devices if device.recommended}
    examples: dict[bytes, tuple[Contender, list[str]]] = {}
    for each in sorted(task.contenders, key=lambda each: each not in advised):
        files = [each.bundle[0] / name for name in PICTURES] if each.bundle else []
        if files and all(file.is_file() for file in files):
            before, after = (file.read_bytes() for file in files)
            examples.setdefault(before, (each, [address(before), address(after)]))
    return list(examples.values())[:MOST_EXAMPLES]
