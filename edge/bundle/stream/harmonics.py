"""A wave down a frame, as its period and the amplitudes of its harmonics."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.bundle.stream.motion import Change

Array = NDArray[Any]
HARMONICS = 5
FEWEST_CYCLES, SHORTEST_PERIOD = 1, 6  # in the frame, and in rows
LEAST_SHARE = 0.3  # of a series' power, for a peak of its spectrum to count


class Fit(NamedTuple):
    amplitudes: Array  # [harmonic, series]
    fitted: Array  # [series, row]
    unexplained: Array  # each series' mean square


def harmonics(cycles: float, rows: int) -> Array:
    """[harmonic, row]. Those that are too fine for the rows are zero."""
    waves = np.tile(np.exp(1j * cycles * _angles(rows)), (HARMONICS, 1)).cumprod(0)
    waves[int(rows / (2.5 * cycles)) :] = 0
    return waves


def fit(cycles: float, rows: int, series: Array, change: Change) -> Fit:
    """By least squares with a constant, over the change's rows and with their weights."""
    waves = harmonics(cycles, rows)[:, change.rows]
    basis = np.vstack([waves.real, -waves.imag, np.ones(waves.shape[1])])
    weighted = basis * change.weights
    # The ridge is for rows that the dark or the white hides.
    found = np.linalg.solve(weighted @ basis.T + 1e-4 * np.eye(len(basis)), weighted @ series.T)
    fitted = found.T @ basis
    amplitudes = found[:HARMONICS] + 1j * found[HARMONICS:-1]
    return Fit(amplitudes, fitted, (series - fitted) ** 2 @ change.weights)


def strongest_cycles(series: Array) -> float | None:
    """The lowest strong peak of the spectrum, since a harmonic can be stronger still."""
    cycles, waves = _candidates(len(series))
    series = (series - series.mean()).astype(np.float32)
    shares = np.square(waves @ series).reshape(2, -1).sum(0) / (series @ series)
    if shares.max() < LEAST_SHARE:
        return None
    at = int(np.argmax(shares >= max(shares.max() / 2, LEAST_SHARE)))
    while at + 1 < len(shares) and shares[at + 1] > shares[at]:
        at += 1
    return float(cycles[at]) if cycles[at] >= FEWEST_CYCLES else None


def _angles(rows: int) -> Array:
    """From the middle, where an error in the period moves the phase least."""
    return (np.arange(rows) - (rows - 1) / 2) * (2 * np.pi / rows)


@lru_cache(4)
def _candidates(rows: int) -> tuple[Array, Array]:
    """Their cycles, and all their cosines and then sines, with no mean and a length of one."""
    cycles = np.arange(4 * FEWEST_CYCLES - 1, 4 * rows // SHORTEST_PERIOD + 1) / 4
    phases = cycles[:, None] * _angles(rows)
    waves = np.vstack([np.cos(phases), np.sin(phases)])
    waves -= waves.mean(1, keepdims=True)
    return cycles, (waves / np.linalg.norm(waves, axis=1, keepdims=True)).astype(np.float32)
