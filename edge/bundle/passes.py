"""A photo through a bundle's files: the overview, coarse copies, and then the tiles.

The Kotlin, Swift and C++ in a bundle do the same, with the same integers.
"""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.bundle.manifest import Manifest, ModelEntry
from edge.bundle.sessions import SessionPool
from edge.bundle.tiling import Tiling, restore_tiled
from edge.core.pixels import Pixels, Restore
from edge.core.resampling import Correction, Factors, add_enlarged, multiply_enlarged, reduce
from edge.core.rules import Rules, Trigger
from edge.core.signature import NEUTRAL, OVERVIEW, Role
from edge.core.views import Thumbnail, mosaic, thumbnail
from edge.targets import TARGETS

FEWEST_ROWS = 96  # in less, a few bands cannot be told from the scene
WHOLE = 16  # a share of a correction is in 16ths


class Shares(NamedTuple):
    """Of the tile model's correction."""

    colour: int
    brightness: int


class Gain(NamedTuple):
    """In 256ths above one, and the way up that the photo is."""

    values: Correction
    factors: Factors
    turned: bool

    @classmethod
    def of(cls, values: Correction, view: Thumbnail, *, turned: bool) -> Gain:
        """From values that are the way up that the thumbnail is."""
        factors = view.factors[0], view.factors[1] * OVERVIEW.cell[1]
        if turned:
            values, factors = values.swapaxes(0, 1).copy(), factors[::-1]
        return cls(values, factors, turned)

    @property
    def size(self) -> float:
        return float(np.abs(self.values).mean())

    @property
    def regularity(self) -> float:
        """How well its green repeats itself, from 0 to 1. Flicker does, and a scene seldom.

        Any smooth gain resembles itself at short lags, so they count only after one that differs.
        """
        green = self.values[..., 1].swapaxes(0, int(self.turned)).astype(np.float64, order="C")
        rows, lags = len(green), np.arange(1, len(green) // 2)
        spectrum = np.square(abs(np.fft.rfft(green, 2 * rows, 0))).sum(1)
        products = np.rint(np.fft.irfft(spectrum)[lags])  # which are whole numbers
        powers = np.vecdot(green, green).cumsum()
        likeness = 2 * products / np.maximum(powers[-1] - powers[lags - 1] + powers[-1 - lags], 1)
        return float((likeness * np.logical_or.accumulate(likeness < 0)).max(initial=0))


class Passes:
    """Safe to call from any thread. A picture that needs no work comes back as the same array."""

    def __init__(
        self, models: Mapping[Role, Restore], tiling: Tiling, rules: Rules | None, threads: int = 1
    ) -> None:
        self.models, self.tiling, self.rules, self.threads = models, tiling, rules, threads

    def __call__(self, picture: Pixels) -> Pixels:
        return self.restore(picture, self.flicker(picture), lambda _, shares: shares)

    def restore(
        self, picture: Pixels, gain: Gain | None, steadied: Callable[[int, Shares], Shares]
    ) -> Pixels:
        """`steadied` has the last word on the detector's shares for the copy of each factor."""
        work = picture

        def writable() -> Pixels:
            return np.empty(picture.shape, np.uint8) if work is picture else work

        if gain:
            multiply_enlarged(picture, gain.values, gain.factors, work := writable())
        if "tile" not in self.models:
            return work
        for factor in coarse_factors(self.rules, max(picture.shape[:2])):
            small = reduce(work, (factor, factor))
            if remedy := self.remedy(steadied(factor, self.shares(small))):
                correction = np.subtract(self.tiled(small, remedy), small, dtype=np.int16)
                out = writable()
                add_enlarged(work, correction, (factor, factor), out)
                work = out
        remedy = self.remedy(steadied(1, self.shares(work)))
        return self.tiled(work, remedy) if remedy else work

    def tiled(self, picture: Pixels, remedy: Restore | None = None) -> Pixels:
        remedy = remedy or self.models["tile"]
        if self.threads == 1:
            return restore_tiled(self.tiling, remedy, picture)
        with ThreadPoolExecutor(self.threads) as workers:
            return restore_tiled(self.tiling, remedy, picture, workers.map)

    def flicker(self, picture: Pixels) -> Gain | None:
        if "overview" not in self.models:
            return None
        views = thumbnails(picture).items()
        return self.believed(self.gain(view, turned=turned) for turned, view in views)

    def gain(self, view: Thumbnail, *, turned: bool) -> Gain:
        levels = self.models["overview"](view.pixels)
        levels = levels[: view.filled[0], : -(-view.filled[1] // OVERVIEW.cell[1])]
        return Gain.of(levels.astype(np.int16) - NEUTRAL, view, turned=turned)

    def believed(self, gains: Iterable[Gain]) -> Gain | None:
        """Bands run across the picture or down it, so the larger of the two gains is taken."""
        best = max(gains, key=lambda gain: gain.size, default=None)
        if not best or not self.rules or best.size < self.rules.least_gain:
            return None
        return best if best.regularity >= self.rules.least_regularity else None

    def shares(self, picture: Pixels) -> Shares:
        """By the detector's evidence.

        If it is weak, pixels keep their brightness, where texture lies, so a mistake costs little.
        """
        if "detector" not in self.models or not self.rules:
            return Shares(WHOLE, WHOLE)
        triggers = self.rules.triggers
        levels = evidence(self.models["detector"](mosaic(picture)), triggers)
        found = list(zip(levels, triggers, strict=True))
        if any(level >= trigger.level for level, trigger in found):
            return Shares(WHOLE, WHOLE)
        return Shares(WHOLE * any(level >= trigger.colour_level for level, trigger in found), 0)

    def remedy(self, shares: Shares) -> Restore | None:
        """What each tile is to get."""
        if shares == (WHOLE, WHOLE):
            return self.models["tile"]
        return partial(in_part, self.models["tile"], shares) if any(shares) else None


def in_part(model: Restore, shares: Shares, tile: Pixels) -> Pixels:
    change = np.subtract(model(tile), tile, dtype=np.int16)
    brightness = (change[..., 0] + change[..., 1] + change[..., 2] + 1) // 3
    change *= shares.colour
    change += (brightness * (shares.brightness - shares.colour) + WHOLE // 2)[..., None]
    return (change // WHOLE + tile).clip(0, 255).astype(np.uint8)


def thumbnails(picture: Pixels) -> dict[bool, Thumbnail]:
    """By whether it is turned, for each way that bands could be told in."""
    ways = (turned for turned in (False, True) if picture.shape[turned] >= FEWEST_ROWS)
    return {turned: thumbnail(picture, turned=turned) for turned in ways}


def evidence(levels: Pixels, triggers: tuple[Trigger, ...]) -> list[float]:
    """For each defect, the mean of its highest cells."""
    ranked = np.sort(levels.reshape(-1, 3), 0)
    return [float(ranked[-each.cells :, channel].mean()) for channel, each in enumerate(triggers)]


def coarse_factors(rules: Rules | None, longer_side: int) -> list[int]:
    """Large rain and broad fringes look to the tile model like its own, once they are reduced."""
    sides = rules.coarse_sides if rules else ()
    nearest = ((2 * longer_side + side) // (2 * side) for side in sides)
    return [factor for factor in dict.fromkeys(nearest) if factor > 1]


def open_passes(bundle: Path, manifest: Manifest, threads: int) -> tuple[Passes, str]:
    """And what runs them, in the manifest's words."""
    files, target = manifest.model_files(bundle), TARGETS[manifest.target]
    target.require_runtime()
    # Tiles side by side use the cores better than threads within one tile do.
    sessions, within = (threads, 1) if target.sessions_run_in_parallel else (1, threads)

    def pool(path: Path, entry: ModelEntry) -> SessionPool:
        return SessionPool(partial(target.load, path, within), entry.input.type, sessions)

    pools = {entry.role: pool(path, entry) for path, entry in files.items()}
    return Passes(pools, manifest.tiling, manifest.rules, sessions), pools[manifest.role].source
