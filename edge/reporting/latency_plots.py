"""The plots of measured latency."""

from collections import defaultdict
from typing import Any

from edge.bundle.manifest import Search
from edge.reporting.comparison import DeviceRows, Row
from edge.reporting.figures import as_png, new_figure

BESIDE: dict[str, Any] = {
    "xytext": (0, 5),
    "textcoords": "offset points",
    "ha": "center",
    "fontsize": 8,
}


def search(found: Search) -> bytes:
    figure = new_figure(1, 1, wide=2)
    (axes,) = figure.axes
    for label, each in (*enumerate(found.trials, 1), ("trained", found.chosen)):
        axes.plot(each.ms, each.psnr, "o", color="C1" if each is found.chosen else "C0")
        axes.annotate(str(label), (each.ms, each.psnr), **BESIDE)
    axes.axvline(found.budget_ms, color="grey", linestyle="--", label="budget")
    axes.margins(0.15)
    axes.set(xlabel="ms", ylabel="PSNR, dB", xlim=0)
    axes.legend(loc="lower left")
    return as_png(figure)


def quality_against_latency(rows: list[Row]) -> bytes:
    """Their gains are from the same pictures."""
    figure, lines = new_figure(1, 1, wide=2), defaultdict(list)
    (axes,) = figure.axes
    for row in rows:
        lines[row.runtime].append(point := (row.frame_ms, row.gain_db or 0))
        axes.annotate(row.contender.title, point, **BESIDE)
    for runtime, points in lines.items():
        axes.plot(*zip(*sorted(points), strict=True), "o", label=runtime)
    axes.margins(0.2)
    axes.set(xlabel="ms for a 1080p frame", ylabel=f"gain, dB\n{rows[0].scored_on}".strip(), xlim=0)
    axes.legend(fontsize=8)
    return as_png(figure)


def sustained(device: DeviceRows) -> bytes:
    figure = new_figure(1, 1, wide=2)
    (axes,) = figure.axes
    for row in device.rows:
        if row.record.sustained:
            points = ((window.seconds, window.median_ms) for window in row.record.sustained)
            axes.plot(*zip(*points, strict=True), ".-", label=row.name)
    axes.margins(y=0.5)
    axes.set(xlabel="seconds of running", ylabel="ms for a tile", xlim=0, ylim=0)
    axes.legend(fontsize=8)
    return as_png(figure)
