"""Matplotlib figures, without its global state."""

import io

import matplotlib
from matplotlib.figure import Figure

PANEL_INCHES = 2.6


def new_figure(rows: int, columns: int, wide: int = 1) -> Figure:
    size = (wide * columns * PANEL_INCHES + 0.6, rows * PANEL_INCHES)
    figure = Figure(size, layout="constrained")
    figure.subplots(rows, columns)
    return figure


def as_png(figure: Figure) -> bytes:
    for text in figure.findobj(matplotlib.text.Text):
        text.set_parse_math(False)  # a name may hold a dollar sign
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100, metadata={"Software": None})
    return file.getvalue()
