"""Training batches and held-out pairs from a data folder."""

import copy
from collections.abc import Iterator
from functools import cached_property
from random import Random

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from edge.core.console import progress, say
from edge.core.errors import BadLabel, UsageError
from edge.core.pixels import Pixels, Restore, centre
from edge.core.quality import LABELLED, Pair, psnr
from edge.datasets.alignment import misalignment
from edge.datasets.folders import DataFolder, Entry
from edge.datasets.pairing import listed
from edge.datasets.pool import Pool, Shelf
from edge.datasets.rng import CPU, BatchRng
from edge.tasks.synthesis.augment import shuffle_colours, swap_scenes
from edge.tasks.synthesis.base import Difficulty
from edge.tasks.task import Task

HELD_OUT_SIDE = 512


class Examples:
    def __init__(
        self,
        data: DataFolder,
        task: Task | None,
        label: Restore | None = None,
        *,
        grey: bool = False,
        scale: int = 1,
    ) -> None:
        """Clean photos get the `task`'s defects. Without a task, `label` gives their targets."""
        self.data, self._grey, self._scale = data, grey, scale
        self.task = task if data.kind == "photos" else None
        self.is_labelled = data.kind != "pairs" and not self.task
        if self.is_labelled and not label:
            raise UsageError(
                f"{data.folder} holds inputs alone. Add their targets in target/, "
                "or give edge.build a --teacher to label them."
            )
        self._synthesis = self.task and self.task.synthesis()
        self.score = self._synthesis.score if self._synthesis else psnr
        self.chroma_weight = self._synthesis.chroma_weight if self._synthesis else 1
        self._label = label if self.is_labelled else None
        self._teacher = label
        self._guide: Restore | None = None
        self.can_be_guided = data.kind == "pairs" and bool(label)
        self._training, self._held_out = data.split(self._is_sound)
        self._pools: dict[torch.device, Pool] = {}

    def guided(self) -> Examples:
        """Each target in its batches has the teacher's picture as three more channels."""
        guided = copy.copy(self)
        guided._guide, guided._pools = self._teacher, {}
        vars(guided).pop("_pool", None)
        return guided

    def _with_guide(self, pair: list[Pixels]) -> list[Pixels]:
        try:
            return [*pair, self._guide(pair[0])] if self._guide else pair
        except BadLabel:  # the true target stands in
            return [*pair, pair[1]]

    def _read(self, entries: list[Entry]) -> Iterator[list[Pixels]]:
        """Goes through all of them before it refuses any, so that one message names every fault."""
        problems, misaligned, mislabelled = [], [], []
        for entry in progress(entries, "Labelling photos" if self._label else "Reading photos"):
            try:
                pictures = entry.read(self._scale)
            except UsageError as problem:
                problems.append(str(problem))
                continue
            if len(pictures) == 2 and (fault := misalignment(*self._in_one_size(pictures))):
                misaligned.append(f"{entry.paths[0]} ({fault})")
            elif not problems:
                try:
                    yield [*pictures, self._label(pictures[0])] if self._label else pictures
                except BadLabel as failure:
                    mislabelled.append(f"{entry.paths[0]} ({failure})")
        if problems:
            raise UsageError(listed(problems, "\n"))
        _leave_out(
            misaligned,
            len(entries),
            refusal="These do not line up with their targets",
            advice="Align or remove them.",
            reason="they do not line up with their targets",
        )
        _leave_out(
            mislabelled,
            len(entries),
            refusal="The teacher fails on most of the pictures",
            advice="Give it pictures like those that it was trained on.",
            reason="the teacher fails on them",
        )

    def _is_sound(self, entry: Entry) -> bool:
        try:
            pictures = entry.read(self._scale)
            if self._label:
                self._label(pictures[0])
        except UsageError:
            return False
        return len(pictures) == 1 or not misalignment(*self._in_one_size(pictures))

    def _in_one_size(self, pictures: list[Pixels]) -> list[Pixels]:
        """The input's pixels are repeated, so that one crop serves it and its targets."""
        small, *targets = pictures
        return [small.repeat(self._scale, 0).repeat(self._scale, 1), *targets]

    @cached_property
    def _pool(self) -> Pool:
        read = self._read(self._training)
        if self._synthesis:
            return self._synthesis.scenes(Image.fromarray(photo) for (photo,) in read)
        shelf = Shelf(9 if self._guide else 6)
        numbers = [shelf.add(np.dstack(self._in_one_size(self._with_guide(pair)))) for pair in read]
        return shelf.pool([(len(numbers), numbers)])

    @cached_property
    def held_out(self) -> list[Pair]:
        if not self._held_out:  # none is sound, and reading them says why
            _ = self._pool
        pairs: list[Pair] = []
        for seed, whole in enumerate(self._read(self._held_out)):
            if self._synthesis:
                pairs += self._synthesis.model_pairs(centre(whole[0], HELD_OUT_SIDE), seed)
            else:
                pairs.append(_centred(Pair(LABELLED if self._label else "pairs", *whole)))
        if self._grey:
            return [Pair(kind, greyed(before), greyed(target)) for kind, before, target in pairs]
        return pairs

    def batch(
        self,
        count: int,
        patch: int,
        seed: int,
        difficulty: Difficulty = "full",
        device: torch.device = CPU,
        swap_share: float = 0,
    ) -> tuple[Tensor, Tensor]:
        """Inputs and targets, [count, 3, H, W] in 0..255. The seed decides them."""
        if device not in self._pools:
            self._pools[device] = self._pool.to(device)
        # Hashed, because the CPU's generator reads only a seed's low 32 bits.
        rng = BatchRng(Random(seed).getrandbits(63), device)
        pool = self._pools[device]
        if self._synthesis:
            inputs, targets = self._synthesis.batch(pool, count, patch, rng, difficulty)
        else:
            scale = self._scale
            crops = pool.crops(count, patch * scale, rng, turned=False, grid=scale)
            if scale == 1 and (swapped := round(count * swap_share)):
                scenes = pool.crops(swapped, patch, rng, turned=True)[:, 3:6]
                swap_scenes(crops, scenes, rng)
            inputs, targets = shuffle_colours(crops, rng).tensor_split([3], 1)
            inputs = inputs[..., ::scale, ::scale]
        return (_grey(inputs), _grey(targets)) if self._grey else (inputs, targets)


def _centred(pair: Pair) -> Pair:
    scale, small = len(pair.target) // len(pair.input), centre(pair.input, HELD_OUT_SIDE)
    top, left = np.subtract(pair.input.shape[:2], small.shape[:2]) // 2 * scale
    height, width = np.multiply(small.shape[:2], scale)
    return Pair(pair.kind, small, pair.target[top : top + height, left : left + width])


def _leave_out(faulty: list[str], total: int, *, refusal: str, advice: str, reason: str) -> None:
    """Names them, and stops the run if they are most of the pictures."""
    if len(faulty) > total / 2:
        raise UsageError(f"{refusal}: {listed(faulty)}. {advice}")
    if faulty:
        say(f"Left out, since {reason}: {listed(faulty)}.")


def _grey(levels: Tensor) -> Tensor:
    return levels.unflatten(1, (-1, 3)).mean(2).round().repeat_interleave(3, 1)


def greyed(picture: Pixels) -> Pixels:
    return np.rint(picture.mean(2, np.float32, keepdims=True)).astype(np.uint8).repeat(3, 2)
