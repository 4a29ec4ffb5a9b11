"""Follows bands that drift, from the change between frames alone.

Bands are a wave down the frame, so each harmonic has a complex amplitude. The change between two
frames gives that amplitude's step, with no trace of the scene. A lamp's strength is steady, so the
steps go round a circle, and the way from its centre to the last of them is the amplitude itself.
"""

from typing import NamedTuple

import numpy as np

from edge.bundle.stream.harmonics import (
    FEWEST_CYCLES,
    HARMONICS,
    Array,
    Fit,
    fit,
    harmonics,
    strongest_cycles,
)
from edge.bundle.stream.motion import Change

MEMORY = 64  # frames
KEPT, KEPT_LONG = 0.8, 0.93  # of a running sum, from frame to frame
NOISE = 0.001**2  # the least mean square that a fit is taken to leave
ZONES = 6  # down the frame, that each have their own depth of bands


def ramp(value: float, low: float, high: float) -> float:
    return min(max(float(value - low) / (high - low), 0), 1)


class Wave(NamedTuple):
    """The bands in one frame. Each amplitude is given in grey, and then in each colour."""

    presence: float  # from 0 to 1: whether there are drifting bands
    sureness: float  # and whether enough of the circle has been seen
    roundness: float  # how far its points are from a line, over their noise
    cycles: float  # in the frame
    amplitudes: Array  # [harmonic, 4]
    chords: Array  # [age - 1, harmonic, 4]: to here, from the amplitudes of earlier frames
    shifts: Array  # [age - 1]: of the scene since then, as a share of the frame
    depths: Array  # [zone, place], as a share of the amplitudes

    def gain(self, rows: int, age: int = 0) -> Array:
        """[row, place, colour] in 256ths above one, for this frame or one before it."""
        amplitudes = self.amplitudes[:, 1:]
        if age:
            turns = _turns(self.cycles, self.shifts[age - 1])
            amplitudes = (amplitudes - self.chords[age - 1, :, 1:]) / turns
        wave = (harmonics(self.cycles, rows).T @ amplitudes).real
        wave -= np.square(abs(amplitudes)).sum(0) / 4  # so that the light's mean is one
        zone = ((np.arange(rows) + 0.5) * ZONES / rows - 0.5).clip(0, ZONES - 1)
        depths = (1 - abs(zone[:, None] - np.arange(ZONES))).clip(0) @ self.depths
        return 256 * np.expm1(-depths[..., None] * wave[:, None])


class Bands:
    """Of one shot, in one direction."""

    def __init__(self, rows: int) -> None:
        self._recent = np.zeros(rows)  # the running sum of changes, in which a slow drift shows
        self._track: _Track | None = None

    def follow(self, change: Change) -> Wave | None:
        rows, weights = np.arange(len(self._recent)), change.weights
        self._recent = KEPT * np.interp(rows + change.shift, rows, self._recent, 0, 0)
        self._recent[change.rows] += change.profile[0] - change.profile[0] @ weights
        recent = self._recent[change.rows]
        power = (recent - recent @ weights) ** 2 @ weights
        if not (self._track and self._track.presence) and power > 0.003**2:
            cycles = strongest_cycles(self._recent)
            if cycles and not (self._track and abs(cycles - self._track.cycles) < 0.5):
                self._track = _Track(cycles, len(rows))
        if self._track and not self._track.follow(change, recent, power):
            self._track = None
        return self._track.wave() if self._track and self._track.presence else None


class _Track:
    """The evidence for bands of one period."""

    def __init__(self, cycles: float, rows: int) -> None:
        self.cycles, self._rows = cycles, rows
        self.presence = self._sureness = self._roundness = 0.0
        self._information = self._power = self._unexplained = 0.0
        self._amplitudes = np.zeros((HARMONICS, 4), complex)
        self._chords = np.zeros((0, HARMONICS, 4), complex)
        self._shifts = self._variances = np.zeros(0)
        self._sums = np.zeros((3, ZONES, 1))

    def follow(self, change: Change, recent: Array, power: float) -> bool:
        """False once the bands are lost."""
        self._tune(recent[None], change)
        found = fit(self.cycles, self._rows, np.vstack([change.profile, recent]), change)
        self._power = KEPT_LONG * self._power + power + NOISE
        self._unexplained = KEPT_LONG * self._unexplained + found.unexplained[4] + NOISE
        explained = 1 - self._unexplained / self._power
        if explained < 0.5 or not self._step(found, change.shift / self._rows):
            return False
        self._sums = KEPT * self._sums + self._zone_sums(change, found.fitted[0])
        product, wave, apart = self._sums.sum(1)
        # A thing that moves leaves a smooth change too, but only in its own columns.
        agreement = 1 - np.minimum(abs(product) / (wave + 1e-9), 1).mean()
        # One swell down the frame could be anything, unless it is most of what changed.
        is_plain = ramp(wave.sum() / (wave.sum() + apart.sum() + 1e-9), 0.25, 0.4)
        evidence = ramp(explained, 0.7, 0.85) * ramp(agreement, 0.3, 0.45)
        evidence *= max(ramp(self.cycles, 1.7, 1.9), is_plain)
        reach = ramp(abs(self._chords[:, 0, 0]).max(), 0.02, 0.04)
        self.presence = max(self.presence, reach * evidence)
        return True

    def wave(self) -> Wave:
        product, wave, apart = self._sums
        depths = (1 + product / (wave + 0.1 * apart + 0.02)).clip(0, 2)
        known = self.presence, self._sureness, self._roundness
        return Wave(*known, self.cycles, self._amplitudes, self._chords, self._shifts, depths)

    def _tune(self, recent: Array, change: Change) -> None:
        """Newton's step for the period, which counts for less as earlier frames add up."""
        self._information *= KEPT_LONG
        for _ in range(1 if self._information else 3):
            low, middle, high = (
                fit(self.cycles + offset, self._rows, recent, change).unexplained[0]
                for offset in (-0.03, 0, 0.03)
            )
            curvature, noise = max(low + high - 2 * middle, 1e-12), middle + NOISE
            step = 0.03 * (low - high) / 2 / (curvature + self._information * noise)
            self.cycles = max(self.cycles + min(max(step, -0.1), 0.1), FEWEST_CYCLES)
        self._information += curvature / noise

    def _step(self, found: Fit, shift: float) -> bool:
        """False if it leaves the circle, as when the lamp goes off."""
        steps, turns = found.amplitudes[:, :4], _turns(self.cycles, shift)
        variance = 0.0003**2 + 0.05 * found.unexplained[0] + (0.02 * abs(steps[0, 0])) ** 2
        radius = abs(self._amplitudes[0, 0])
        jump = abs(abs(self._amplitudes[0, 0] * turns[0, 0] + steps[0, 0]) - radius)
        if len(self._chords) > 2 and jump > max(0.4 * radius, 0.035) + 4 * variance**0.5:
            return False
        self._chords = np.concatenate([steps[None], self._chords[: MEMORY - 1] * turns + steps])
        self._variances = np.append(0, self._variances[: MEMORY - 1]) + variance
        self._shifts = np.append(0, self._shifts[: MEMORY - 1]) + shift
        self._amplitudes, self._roundness = _centres(self._chords, self._variances)
        lengths = abs(self._chords[:2, 0, 0])
        # Bands that swap places in each frame draw a line, and its middle is the centre.
        swaps = lengths[-1] < lengths[0] / 3 and lengths[0] > 0.05
        self._sureness = max(self._sureness, 1 if swaps else ramp(self._roundness, 1, 4))
        return bool(abs(self._amplitudes[0, 0]) < 0.7)

    def _zone_sums(self, change: Change, fitted: Array) -> Array:
        """To fit each zone to the whole, since daylight weakens the bands in part of a frame."""
        wave = (fitted - fitted @ change.weights).astype(np.float32)
        apart = (change.cells - fitted.astype(np.float32)[:, None]).clip(-0.4, 0.4)
        trusted = apart * change.trust
        zones = (
            np.arange(ZONES)[:, None] == np.arange(self._rows)[change.rows] * ZONES // self._rows
        )
        sums = zones * wave @ trusted, zones * wave**2 @ change.trust, zones @ (trusted * apart)
        return np.stack(sums).astype(float) @ change.places


def _turns(cycles: float, shift: float) -> Array:
    """[harmonic, 1]: what a shift of the frame does to each amplitude."""
    return np.exp(2j * np.pi * cycles * shift * np.arange(1, HARMONICS + 1))[:, None]


def _centres(chords: Array, variances: Array) -> tuple[Array, float]:
    """Kåsa's fit of each circle, and the main one's roundness.

    Along a direction that the points leave open, the centre stays as near as it can.
    """
    x, y = chords.real, chords.imag
    half = (x * x + y * y) / 2
    terms = np.stack([x * x, x * y, y * y, x * half, y * half])
    xx, xy, yy, xh, yh = np.tensordot(terms, 1 / variances / len(variances), (1, 0))
    least = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
    xx, yy = xx + 0.1, yy + 0.1
    return (yy * xh - xy * yh + 1j * (xx * yh - xy * xh)) / (xx * yy - xy * xy), least[0, 0]
