"""Which pictures a bundle's page shows: the worst and the typical, each of another scene."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import median

import numpy as np
import skimage.data
from numpy.typing import NDArray

from edge.bundle.manifest import Manifest
from edge.bundle.passes import open_passes
from edge.core.pixels import Pixels, centre
from edge.core.quality import LABELLED, Pair, psnr
from edge.core.signature import Signature
from edge.reporting.evaluation import CLEAN
from edge.reporting.pages import SHOWN_SIDE
from edge.tasks import task_named
from edge.verify.samples import PHOTOS, SCENE_SIDE, sample_pairs

TYPICAL, WORST = "Typical", "Worst"
LABELS = (WORST, TYPICAL, "Worst of the other scenes", TYPICAL)  # in the order of choosing
SHARED_COLOURS = 0.7


@dataclass(frozen=True, eq=False)
class Example:
    kind: str
    before: Pixels  # of the result's size
    after: Pixels
    target: Pixels
    label: str = ""

    @classmethod
    def of(cls, pair: Pair, output: Pixels) -> Example:
        enlarged = Signature(scale=len(pair.target) // len(pair.input)).baseline(pair.input)
        return cls(pair.kind, enlarged, output, pair.target)

    @cached_property
    def scores(self) -> tuple[float, float]:
        return psnr(self.before, self.target), psnr(self.after, self.target)

    @property
    def merit(self) -> float:
        """Its gain, or against a model's picture, its likeness."""
        return self.scores[1] - self.scores[0] * (self.kind != LABELLED)

    @cached_property
    def scene(self) -> int:
        """Each defect is added to the same photo, and a model's labels of them differ."""
        return hash(self.target.tobytes())

    @cached_property
    def colours(self) -> NDArray[np.float64]:
        """The share of its pixels in each of 512 bins."""
        bins = (self.target[::4, ::4] // 32).reshape(-1, 3) @ [64, 8, 1]
        return np.bincount(bins, minlength=512) / len(bins)

    def resembles(self, other: Example) -> bool:
        """As two crops of one photo do."""
        return bool(np.minimum(self.colours, other.colours).sum() > SHARED_COLOURS)


def examples_for(
    bundle: Path, manifest: Manifest, pairs: list[Pair], outputs: list[Pixels]
) -> list[Example]:
    if manifest.role != "tile":  # its own output is a map, which shows nothing by itself
        passes = open_passes(bundle, manifest, 1)[0]
        return [Example.of(pair, passes(pair.input)) for pair in _whole_photos(manifest)]
    examples = list(map(Example.of, pairs, outputs, strict=True))
    is_ours = manifest.scored_on == "synthetic" and (manifest.task or manifest.tiling.scale == 1)
    if is_ours and len({each.scene for each in examples}) == 1:  # large tiles fill the check soon
        passes = open_passes(bundle, manifest, 1)[0]
        examples += [Example.of(pair, passes.tiled(pair.input)) for pair in _other_scenes(manifest)]
    return examples


def chosen(examples: list[Example]) -> list[Example]:
    """The typical ones come first."""
    middle, picked, left = median(each.merit for each in examples), list[Example](), examples
    for label in LABELS:
        if not left:
            break
        unlike = [each for each in left if not any(map(each.resembles, picked))]
        example = min(
            unlike or left, key=lambda x: abs(x.merit - middle) if label == TYPICAL else x.merit
        )
        picked.append(replace(example, label=label if len(examples) > 1 else "The check picture"))
        others = [each for each in left if each.scene != example.scene]
        # With one scene, its typical picture is still worth showing.
        left = others or [each for each in left if each is not example and label == WORST]
    return sorted(picked, key=lambda each: each.label != TYPICAL)


def _whole_photos(manifest: Manifest) -> Iterator[Pair]:
    synthesis = task_named(manifest.task).synthesis()
    for seed, name in enumerate(PHOTOS * 2):
        photo = centre(getattr(skimage.data, name)(), SHOWN_SIDE)
        yield from (pair for pair in synthesis.photo_pairs(photo, seed) if pair.kind != CLEAN)


def _other_scenes(manifest: Manifest) -> list[Pair]:
    """One pair from each sample photo but the first, with the kinds of defect in turn."""
    scenes: dict[bytes, list[Pair]] = {}
    for pair in sample_pairs(SCENE_SIDE, SCENE_SIDE, None, task=task_named(manifest.task)):
        scenes.setdefault(pair.target.tobytes(), []).append(pair)
    others = list(scenes.values())[1 : len(PHOTOS)]
    return [alike[number % len(alike)] for number, alike in enumerate(others)]
