"""Choosing a network for a latency budget, by measuring."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product
from typing import Any

from msgspec import ValidationError

from edge.core.errors import UsageError
from edge.nets.shape import Shape

WIDTH_SHARES = (1 / 6, 1 / 4, 1 / 3, 1 / 2, 2 / 3, 5 / 6, 1)
DEPTH_SHARES = (1, 0.6, 0.25)


def widest_fits(
    ceiling: Shape,
    like: Shape,
    budget_ms: float,
    latency: Callable[[Shape], float],
    room: float = 1,
) -> list[Shape]:
    """For each depth, and for `like` and each lighter variant, the widest network that fits.

    None is wider or deeper than `ceiling`. All but the smallest use only `room` of the budget.
    """
    ladders = [
        list(dict.fromkeys(_ladder(ceiling, variant, depth)))
        for variant, depth in product((like, *like.lighter_variants()), DEPTH_SHARES)
    ]
    smallest, aim = ladders[-1][0], budget_ms * room
    if (least := latency(smallest)) > budget_ms:
        raise UsageError(
            f"Nothing fits {budget_ms:g} ms: the smallest network takes {least:.2f} ms. "
            "Raise the budget, or give a smaller --size."
        )
    fits, known = [], 0
    for number, ladder in enumerate(ladders):
        # What fitted with more blocks fits with fewer, and need not be timed again.
        first = known if number % len(DEPTH_SHARES) else 0
        known = bisect_right(ladder, aim, first, key=latency)
        fits += ladder[:known][-1:]
    return [shape for shape in dict.fromkeys(fits) if latency(shape) <= aim] or [smallest]


def _ladder(ceiling: Shape, like: Shape, depth: float) -> Iterator[Shape]:
    counts = {
        key: _each(getattr(ceiling, key), lambda n: math.ceil(n * depth)) for key in like.DEPTHS
    }
    key = like.WIDTHS[0]
    for share in WIDTH_SHARES:
        widths = _each(getattr(ceiling, key), lambda width: _narrowed(width, share))  # noqa: B023
        with suppress(ValidationError):  # such as a width that the heads do not divide
            yield like.parse(like.fields() | counts | {key: widths})


def _narrowed(width: int, share: float) -> int:
    """To a multiple that int8 kernels fill."""
    multiple = 8 if width * share > 14 else 4
    return min(max(round(width * share / multiple), 1) * multiple, width)


def _each(values: Any, change: Callable[[int], int]) -> Any:
    return tuple(map(change, values)) if isinstance(values, tuple) else change(values)
