"""How the light on each row changed between two frames, once the camera's motion is taken out."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edge.core.signature import OVERVIEW
from edge.core.views import Thumbnail

Floats = NDArray[np.float32]
POOLED_ROWS = 8  # in the first search, which makes its cells about square
REACH = 6  # of each search, in its cells
STEEPEST_EDGE = 0.25  # so that one bright thing does not decide the motion
OUTLIER = 0.04  # a cell that differs from its row by this counts half
REFINEMENTS = (0.5, 0.2, 0.1)  # the same for each step, since misalignment makes outliers at first


class Look:
    """A thumbnail, blurred along its rows, since they are too coarse to be shifted otherwise."""

    def __init__(self, view: Thumbnail) -> None:
        levels = view.pixels[: view.filled[0], : view.filled[1]].transpose(2, 0, 1)
        planes = np.empty((4, *view.filled), np.float32)
        planes[:3] = levels
        # The dark is noisy, and white is clipped. Each still counts a little, so rows have means.
        brightest = planes[:3].max(0)
        planes[3] = (np.minimum(brightest - 4, 250 - brightest) / 30).clip(0.01, 1)
        planes = planes @ _blur(view.filled[1])
        self.colours, self.trust = planes[:3] + 1, planes[3]
        # In logarithms, a band adds the same to each cell of a row, and so leaves its edges alone.
        self.light = np.log(self.colours.sum(0))
        self.edges = np.diff(self.light).clip(-STEEPEST_EDGE, STEEPEST_EDGE)
        count, columns = len(self.edges) // POOLED_ROWS, self.edges.shape[1]
        self.pooled = self.edges[: count * POOLED_ROWS].reshape(count, -1, columns).sum(1)


@cache
def _blur(columns: int) -> Floats:
    sources = np.pad(np.eye(columns, dtype=np.float32), ((0, 0), (2, 2)), "edge")
    return (sliding_window_view(sources, 5, 1) @ [1, 4, 6, 4, 1] / 16).astype(np.float32)


class Change(NamedTuple):
    """Over the cells that both frames show. Row y shows what row y + `shift` did."""

    shift: float
    rows: slice
    places: NDArray[np.bool_]  # [column, place]: which of the gain's places each column is in
    cells: Floats  # [rows, columns]
    trust: Floats  # of each cell
    profile: Floats  # [4, rows]: in grey and in each colour, without what moved in the row
    weights: NDArray[np.float64]  # of the rows, which add up to one
    is_unrelated: bool


def compare(before: Look, now: Look) -> Change:
    down, across = _motion(before, now)
    rows, columns, old = _moved(before.colours, down, across)
    new, light, grey = now.colours[:, rows, columns], now.light[rows, columns], old.sum(0)
    cells = light - np.log(grey)
    weights = trust = np.minimum(now.trust[rows, columns], _moved(before.trust, down, across)[2])
    for _ in range(2):
        apart = _centred(cells, weights)
        weights = _agreeing(apart, trust, OUTLIER)
    spread = np.vdot(np.abs(_centred(light, trust)), trust)
    is_unrelated = np.vdot(np.abs(apart), trust) > 0.6 * spread + 0.02 * trust.sum()
    sums = np.stack([np.vecdot(each, weights) for each in (new, old)])
    sums = np.concatenate([sums.sum(1, keepdims=True), sums], 1)
    profile, totals = np.log(sums[0] / sums[1]), weights.sum(1).astype(float)
    place_of = np.arange(now.light.shape[1]) // OVERVIEW.cell[1]
    places = place_of[columns, None] == np.arange(place_of[-1] + 1)
    totals /= totals.sum()
    return Change(down, rows, places, cells, trust, profile, totals, bool(is_unrelated))


def _motion(before: Look, now: Look) -> tuple[float, float]:
    """A search to the nearest cell, and then Lucas and Kanade's steps."""
    reach = min(REACH, len(now.pooled) // 4), min(REACH, now.pooled.shape[1] // 5)
    coarse, aside = _best_shift(before.pooled, now.pooled, (0, 0), reach)
    start = coarse * POOLED_ROWS, aside
    down, across = map(float, _best_shift(before.edges, now.edges, start, (REACH, 0)))
    light = now.light
    slopes = np.zeros((2, *light.shape), np.float32)
    slopes[0, 1:-1], slopes[1, :, 1:-1] = light[2:] - light[:-2], light[:, 2:] - light[:, :-2]
    slopes = _centred(slopes * np.float32(0.5), now.trust)
    for outlier in REFINEMENTS:
        rows, columns, moved = _moved(before.light, down, across)
        trust, own = now.trust[rows, columns], slopes[:, rows, columns].reshape(2, -1)
        apart = _centred(light[rows, columns] - moved, trust)
        weighted = own * _agreeing(apart, trust, outlier).ravel()
        # The ridge keeps a blank scene still.
        step = np.linalg.solve(weighted @ own.T + 0.01 * np.eye(2), weighted @ apart.ravel())
        down, across = down + float(step[0].clip(-1, 1)), across + float(step[1].clip(-1, 1))
    return down, across


def _best_shift(
    before: Floats, now: Floats, start: tuple[int, int], reach: tuple[int, int]
) -> tuple[int, int]:
    """With the least absolute difference. Of shifts that do about as well, the nearest."""
    own, searched = [], []
    for length, first, most in zip(now.shape, start, reach, strict=True):
        low, high = max(most - first, 0), length - max(most + first, 0)
        own.append(slice(low, high))
        searched.append(slice(low + first - most, high + first + most))
    inner = now[*own]
    apart = sliding_window_view(before[*searched], inner.shape) - inner
    costs = np.abs(apart, out=apart).reshape(*apart.shape[:2], -1).mean(2)
    down, across = np.ogrid[-reach[0] : reach[0] + 1, -reach[1] : reach[1] + 1]
    costs = (costs + 1e-4) * (1 + 0.01 * (abs(down) + abs(across)))
    row, column = divmod(int(costs.argmin()), costs.shape[1])
    return start[0] + row - reach[0], start[1] + column - reach[1]


def _moved(planes: Floats, down: float, across: float) -> tuple[slice, slice, Floats]:
    """Each cell's value from that far away, for the rows and columns that have one."""
    top, left = math.floor(down), math.floor(across)
    height, width = planes.shape[-2:]
    rows = slice(max(-top, 0), height - max(top + 1, 0))
    columns = slice(max(-left, 0), width - max(left + 1, 0))
    part = planes[..., rows.start + top : rows.stop + top + 1, :]
    part = part[..., :-1, :] + (part[..., 1:, :] - part[..., :-1, :]) * (down - top)
    part = part[..., columns.start + left : columns.stop + left + 1]
    return rows, columns, part[..., :-1] + (part[..., 1:] - part[..., :-1]) * (across - left)


def _centred(cells: Floats, weights: Floats) -> Floats:
    return cells - (np.vecdot(cells, weights) / weights.sum(1))[..., None]


def _agreeing(apart: Floats, trust: Floats, outlier: float) -> Floats:
    return trust * outlier**2 / (outlier**2 + apart * apart)
