"""What a sample of the pictures shows: the same scenes twice, or two halves that are a pair.

Names can be unfamiliar, and pairs must never pass for clean photos.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Literal

import numpy as np
from PIL import Image
from scipy import ndimage

from edge.core.errors import UsageError
from edge.core.pixels import Pixels, centre
from edge.datasets.alignment import SIDE, Plane, brightness, shift
from edge.datasets.names import words
from edge.media.photos import read_pixels

Half = Literal["left", "right", "top", "bottom"]
OPPOSITE: dict[Half, Half] = {"left": "right", "right": "left", "top": "bottom", "bottom": "top"}

THUMBNAIL = 64
ALIKE = 0.5  # correlation of thumbnails' detail. Unrelated photos stay under about 0.3
FEWEST_PROBES = 6
MOST_PIXELS, MOST_PICTURES = 20_000_000, 200  # read after those probes


@dataclass(frozen=True)
class Glimpse:
    shape: tuple[int, ...]
    detail: Plane  # of a thumbnail, as a unit vector; zero where the picture is flat
    middle: Pixels

    @classmethod
    def of(cls, picture: Pixels) -> Glimpse:
        small = Image.fromarray(picture).resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BOX)
        plane = brightness(np.asarray(small))
        detail = ndimage.gaussian_filter(plane, 0.7) - ndimage.gaussian_filter(plane, 2.5)
        # So that one strong edge, such as a horizon or a frame, does not decide.
        detail = np.tanh(detail / (detail.std() + 0.1))
        return cls(picture.shape, _unit(detail), centre(picture, SIDE))

    def is_twin_of(self, other: Glimpse) -> bool:
        """The same scene in the same place. A copy is not, nor the next shot of a burst."""
        return bool(
            self.shape == other.shape
            and self.detail @ other.detail > ALIKE
            and not np.array_equal(self.middle, other.middle)
            and not shift(self.middle, other.middle)
        )


def half_of(picture: Pixels, half: Half) -> Pixels:
    height, width = (max(length // 2, 1) for length in picture.shape[:2])
    where: dict[Half, tuple[slice, ...]] = {
        "left": np.s_[:, :width],
        "right": np.s_[:, -width:],
        "top": np.s_[:height, :],
        "bottom": np.s_[-height:, :],
    }
    return np.ascontiguousarray(picture[where[half]])


def show_other_scenes(pairs: Sequence[tuple[Path, Path]]) -> bool:
    """Whether most of a few pairs plainly have nothing in common."""
    unlike = []
    for pair in Random(0).sample(pairs, min(len(pairs), 5)):
        first, second = (
            Glimpse.of(each) if each is not None else None for each in map(_read, pair)
        )
        if first and second and first.detail.any() and second.detail.any():
            unlike.append(first.detail @ second.detail < ALIKE / 2)
    return bool(sum(unlike) > len(unlike) / 2)


class Sample:
    """Some of `photos`, each with the pictures of `nearby` that would be its partner."""

    def __init__(self, photos: Sequence[Path], nearby: Sequence[Path]) -> None:
        self._glimpses: dict[Path, Glimpse] = {}
        self._halves: list[dict[Half, Glimpse]] = []
        self._probes: list[Path] = []
        pixels = 0
        for number, group in enumerate(_likely_pairs(photos, nearby)):
            if number >= FEWEST_PROBES and (
                pixels > MOST_PIXELS or len(self._glimpses) > MOST_PICTURES
            ):
                break
            for path in group:
                if path not in self._glimpses and (picture := _read(path)) is not None:
                    self._glimpses[path] = Glimpse.of(picture)
                    pixels += picture.size // 3
                    if len(self._halves) < 2 * FEWEST_PROBES:
                        self._halves.append({h: Glimpse.of(half_of(picture, h)) for h in OPPOSITE})
            if group[0] in self._glimpses:
                self._probes.append(group[0])

    def twins(self) -> tuple[Path, Path] | None:
        """An example, if a good share of the pictures have another version."""
        found = []
        for path in sorted(self._probes):
            own = self._glimpses[path]
            others = (other for other, each in self._glimpses.items() if own.is_twin_of(each))
            if twin := next(others, None):
                found.append((path, twin))
        return found[0] if len(found) > len(self._probes) / 3 else None

    def twin_halves(self) -> Half | None:
        """`left` or `top`, if most pictures hold the same scene there and in the other half."""
        for half in ("left", "top"):
            alike = [each[half].is_twin_of(each[OPPOSITE[half]]) for each in self._halves]
            if sum(alike) > len(alike) / 2:
                return half
        return None

    def damaged_half(self, first: Half) -> Half | None:
        """The half that has something added to the other, if the pictures agree on it."""
        votes = Counter(
            half
            for each in self._halves
            for half in (first, OPPOSITE[first])
            if _is_overlaid(each[half].middle, each[OPPOSITE[half]].middle)
        )
        if len(votes) == 1 and votes.total() > len(self._halves) / 2:
            return next(iter(votes))
        return None


def _is_overlaid(picture: Pixels, base: Pixels) -> bool:
    """Whether `picture` is `base` with rain, noise or the like, which owes nothing to the scene.

    Blur, compression and exposure change a picture most at its own edges, and so fail both ways.
    """
    over, under = (
        plane - ndimage.gaussian_filter(plane, 2) for plane in map(brightness, (picture, base))
    )
    added = over - under
    where_added, edges = (ndimage.gaussian_filter(np.abs(each), 2) for each in (added, under))
    return bool(
        _unit(added) @ _unit(over) > 0.1 + 2 * abs(_unit(added) @ _unit(under))
        and _unit(where_added) @ _unit(edges) < 0.25
    )


def _likely_pairs(photos: Sequence[Path], nearby: Sequence[Path]) -> Iterator[list[Path]]:
    """Each photo in random order, then its neighbours and those with the most similar names."""
    by_word = defaultdict(list)
    for path in nearby:
        for word in set(words(path.stem)):
            by_word[word].append(path)
    count = len(photos)
    for at in Random(0).sample(range(count), count):
        own = set(words(photos[at].stem))
        shared = [by_word[word] for word in sorted(own) if len(by_word[word]) > 1]
        similar = [path for path in min(shared, key=len, default=[])[:500] if path != photos[at]]
        similar.sort(key=lambda path: -len(own.intersection(words(path.stem))))
        yield [*(photos[(at + step) % count] for step in (0, 1, -1, count // 2)), *similar[:2]]


def _unit(plane: Plane) -> Plane:
    centred = (plane - plane.mean()).ravel()
    length = np.linalg.norm(centred)
    return centred / length if length > 1e-2 else np.zeros_like(centred)


def _read(path: Path) -> Pixels | None:
    try:
        return read_pixels(path)
    except UsageError:  # named later, with all the others that cannot be read
        return None
