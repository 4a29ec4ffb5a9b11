"""Frames through a bundle's passes, with what earlier frames of the shot have shown."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from edge.bundle.passes import Passes, Shares
from edge.bundle.stream.flicker import Cut, Drift, Flicker, Sight
from edge.bundle.stream.switch import Switch
from edge.core.errors import UsageError
from edge.core.pixels import Pixels

FRAMES_AHEAD, PIXELS_AHEAD = 32, 70_000_000
ROUND_ENOUGH = 50  # beyond this, a later frame's wave is no better than a frame's own


class _Shot:
    def __init__(self, passes: Passes, first: Sight) -> None:
        self.flicker = Flicker(passes, first)
        self._switches = defaultdict[int, tuple[Switch, Switch]](lambda: (Switch(), Switch()))

    def steadied(self, factor: int, shares: Shares) -> Shares:
        colour, brightness = self._switches[factor]
        return Shares(colour.update(shares.colour > 0), brightness.update(shares.brightness > 0))


class _Seen(NamedTuple):
    frame: Pixels
    sight: Sight
    shot: _Shot
    drift: Drift | None


class Stream:
    """From `Restorer.stream()`. Give it one clip's frames in order, upright, from one thread."""

    def __init__(self, passes: Passes, finish: Callable[[Pixels, Pixels], Pixels]) -> None:
        self._passes, self._finish = passes, finish
        self._shot: _Shot | None = None
        self.shots = 0  # that it has seen begin

    def __call__(self, frame: Pixels) -> Pixels:
        """Restores a frame at once, as a preview needs."""
        seen = self._see(_checked(frame))
        return self._restored(seen, seen.drift)

    def clip(self, frames: Iterable[Pixels]) -> Iterator[Pixels]:
        """Reads ahead, so that the frames before bands are recognised lose them too."""
        if "overview" not in self._passes.models:
            yield from map(self, frames)
            return
        waiting = deque[_Seen]()

        def oldest() -> Pixels:
            shot = waiting[0].shot
            reaching = (
                seen.drift._replace(age=age)
                for age, seen in enumerate(waiting)
                if seen.shot is shot and seen.drift and len(seen.drift.wave.chords) >= age
            )
            best = max(reaching, key=_merit, default=None)
            return self._restored(waiting.popleft(), best)

        for seen in map(self._see, map(_checked, frames)):
            is_known = seen.drift and _merit(seen.drift) == ROUND_ENOUGH
            # A decoder may fill the same array with its next frame.
            waiting.append(seen if is_known else seen._replace(frame=seen.frame.copy()))
            most = 0 if is_known else min(FRAMES_AHEAD, 3 * PIXELS_AHEAD // seen.frame.size)
            while len(waiting) > most:
                yield oldest()
        while waiting:
            yield oldest()

    def reset(self) -> None:
        """The next frame starts a new shot."""
        self._shot = None

    def _see(self, frame: Pixels) -> _Seen:
        sight = Sight(frame, self._passes)
        with suppress(Cut):
            if self._shot:
                return _Seen(frame, sight, self._shot, self._shot.flicker.follow(sight))
        self._shot, self.shots = _Shot(self._passes, sight), self.shots + 1
        return _Seen(frame, sight, self._shot, None)

    def _restored(self, seen: _Seen, drift: Drift | None) -> Pixels:
        frame, sight, shot, _ = seen
        gain = shot.flicker.gain(sight, drift)
        return self._finish(frame, self._passes.restore(frame, gain, shot.steadied))


def _merit(drift: Drift) -> float:
    return drift.wave.presence * min(drift.wave.roundness + drift.wave.sureness, ROUND_ENOUGH)


def _checked(frame: Pixels) -> Pixels:
    frame = np.asarray(frame)
    if frame.dtype != np.uint8 or frame.shape[2:] != (3,) or not frame.size:
        raise UsageError(f"Give a frame as uint8 RGB, [H, W, 3], not {frame.shape} {frame.dtype}.")
    return frame
