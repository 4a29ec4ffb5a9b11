"""When each of a bundle's files runs. The manifest carries these for the app code."""

from typing import Annotated

from msgspec import Meta

from edge.core.settings import Settings


class Trigger(Settings):
    """For one channel of the detector's map."""

    defect: str
    cells: Annotated[int, Meta(ge=1)]  # how many of the highest cells are averaged
    level: float  # that their mean must reach
    colour_level: float = 256  # a lower one, from which only the colours are corrected


class Rules(Settings):
    least_gain: float  # the mean size, in 256ths, under which the overview's gain is not applied
    least_regularity: float = 0  # nor is one that repeats itself less than this, of 1
    triggers: tuple[Trigger, ...] = ()  # the tile model runs only where one of them fires
    coarse_sides: tuple[int, ...] = ()  # it first runs on copies with about these longer sides
