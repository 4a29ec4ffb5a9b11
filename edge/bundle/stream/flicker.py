"""The gain for each frame: that of the bands that drift, or else the overview network's."""

from functools import cache
from typing import NamedTuple

import numpy as np

from edge.bundle.passes import WHOLE, Gain, Passes, thumbnails
from edge.bundle.stream.bands import Bands, Wave
from edge.bundle.stream.harmonics import Array
from edge.bundle.stream.motion import Look, compare
from edge.bundle.stream.switch import Switch
from edge.core.pixels import Pixels

FEWEST_COLUMNS = 32  # in less, no motion can be found


class Sight:
    """All that is remembered of a frame."""

    def __init__(self, frame: Pixels, passes: Passes) -> None:
        self.size = frame.shape[:2]
        self.views = thumbnails(frame) if "overview" in passes.models else {}
        self.look = cache(lambda turned, views=self.views: Look(views[turned]))


class Drift(NamedTuple):
    wave: Wave
    turned: bool
    age: int = 0  # of the frame that it is wanted for


class Cut(Exception):
    """The frame belongs to another shot."""


class Flicker:
    """Of one shot. `follow` may run some frames ahead of `gain`."""

    def __init__(self, passes: Passes, first: Sight) -> None:
        self._passes, self._standing, self._last = passes, _Standing(passes), first
        self._bands: dict[bool, Bands] = {}  # by whether they are turned
        self._is_known = False

    def follow(self, sight: Sight) -> Drift | None:
        """Raises `Cut`."""
        before, self._last = self._last, sight
        if before.size != sight.size:
            raise Cut
        if not self._is_known and min(sight.size) >= FEWEST_COLUMNS:
            fresh = {turned: Bands(view.filled[0]) for turned, view in sight.views.items()}
            self._bands = fresh | self._bands
        changes = {
            turned: compare(before.look(turned), sight.look(turned)) for turned in self._bands
        }
        if changes and all(change.is_unrelated for change in changes.values()):
            raise Cut
        waves = {turned: self._bands[turned].follow(change) for turned, change in changes.items()}
        found = (Drift(wave, turned) for turned, wave in waves.items() if wave)
        drift = max(found, key=lambda drift: drift.wave.presence, default=None)
        self._is_known = drift is not None and drift.wave.presence * drift.wave.sureness == 1
        if drift and self._is_known:  # the other direction would only cost time
            self._bands = {drift.turned: self._bands[drift.turned]}
        return drift

    def gain(self, sight: Sight, drift: Drift | None) -> Gain | None:
        presence, sureness = drift.wave[:2] if drift else (0, 0)
        if presence * sureness == 1:
            self._standing, of_network = _Standing(self._passes), 0.0
        else:
            of_network = self._standing.follow(sight) * (1 - presence * sureness)
        standing, of_wave = self._standing, presence * (1 - of_network)
        if not of_network + of_wave:
            return None
        turned = drift.turned if drift and of_wave >= of_network else standing.turned
        view = sight.views[turned]
        values = of_network * standing.values if of_network and standing.turned == turned else 0
        if drift and drift.turned == turned:
            values = values + of_wave * drift.wave.gain(view.filled[0], drift.age)
        return Gain.of(np.rint(values).clip(-128, 127).astype(np.int16), view, turned=turned)


class _Standing:
    """The network's gain. Its errors vary with the scene, so they fade in a running mean."""

    def __init__(self, passes: Passes) -> None:
        self._passes, self._switch = passes, Switch()
        self.turned, self.values = False, np.zeros(0)

    def follow(self, sight: Sight) -> float:
        """Gives the share of `values` to apply."""
        gains = {way: self._passes.gain(view, turned=way) for way, view in sight.views.items()}
        found = self._passes.believed(gains.values())
        is_fresh = not self._switch.share or (found and found.turned != self.turned)
        share = self._switch.update(found is not None)
        if share:
            self.turned = found.turned if found else self.turned
            now: Array = gains[self.turned].values.swapaxes(0, int(self.turned)).astype(float)
            step = now - (now if is_fresh else self.values)
            # A large change is the bands' own, and is followed at once.
            rate = 2 * np.vdot(step, step) / (np.vdot(now, now) + 1)
            self.values = now - step * (1 - min(max(rate, 0.1), 1))
        return share / WHOLE
