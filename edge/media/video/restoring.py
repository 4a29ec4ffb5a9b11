"""A clip through a function of its frames."""

import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from edge.core.console import progress
from edge.core.files import writing_new
from edge.core.pixels import Pixels
from edge.media.video.frames import Converter
from edge.media.video.saving import save_clip
from edge.media.video.source import open_clip

# Gives a frame for each frame, and may read ahead. Each call starts afresh.
RestoreFrames = Callable[[Iterable[Pixels]], Iterable[Pixels]]


class RestoredClip(NamedTuple):
    path: Path
    left_out: list[str]
    middle: tuple[Pixels, Pixels]  # that frame, before and after


def restore_clip(path: Path, restore: RestoreFrames, wanted: Path) -> RestoredClip:
    """Under `wanted` or the next free name. A clip that needs no work is copied."""
    with open_clip(path) as source:
        converter, middle = Converter(source.video, source.first), list[tuple[Pixels, Pixels]]()

        def restored(
            frames: Iterator[av.VideoFrame], label: str
        ) -> Iterator[tuple[av.VideoFrame, Pixels, Pixels]]:
            waiting = deque[tuple[av.VideoFrame, Pixels]]()

            def given() -> Iterator[Pixels]:
                for frame in frames:
                    waiting.append((frame, converter.pixels(frame)))
                    yield waiting[-1][1]

            steps = progress(range(source.frame_count), f"{label} {path.name}")
            for number, after in enumerate(restore(given())):
                next(steps, None)
                frame, before = waiting.popleft()
                if number <= source.frame_count // 2:
                    middle[:] = [(before, after)]
                yield frame, before, after

        def change(frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
            return (converter.corrected(*each) for each in restored(frames, "Restoring"))

        # Encoding is most of the work and loses a little, so first see whether anything changes.
        scale = next(
            (
                len(after) // len(before)
                for _, before, after in restored(source.frames(), "Checking")
                if not np.array_equal(before, after)
            ),
            None,
        )
        if scale:
            return RestoredClip(*save_clip(source, change, scale, wanted), middle[0])
    with writing_new(wanted) as new:
        shutil.copyfile(path, new.partial)
    return RestoredClip(new.path, [], middle[0])
