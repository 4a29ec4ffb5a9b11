"""A teacher's pictures: checked against their inputs, and kept for a resumed run."""

import hashlib

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from edge.core.errors import BadLabel
from edge.core.files import cache_folder, replacing
from edge.core.pixels import Pixels, Restore

Floats = NDArray[np.float32]
BLOCK = 16  # px
# In levels.
FLAT = 4  # a picture with less contrast gives no scene to judge by
FAR = 30  # more than removing a defect moves a block's mean
BUSY, WILD = 25, 85  # RMS of fine detail: as much as a sharp texture has, and more than any


def remembered(restore: Restore, teacher_key: str) -> Restore:
    """Raises `BadLabel` for a picture on which the teacher fails."""

    def label(picture: Pixels) -> Pixels:
        name = hashlib.sha256(picture.tobytes() + repr(picture.shape).encode()).hexdigest()
        path = cache_folder() / "labels" / teacher_key[:32] / name[:32]
        if not path.exists() or path.stat().st_size != picture.size:
            with replacing(path) as partial:
                partial.write_bytes(restore(picture).tobytes())
        labelled = np.fromfile(path, np.uint8).reshape(picture.shape)
        if fault := label_fault(picture, labelled):
            raise BadLabel(fault)
        return labelled

    return label


def label_fault(picture: Pixels, label: Pixels) -> str | None:
    """What is plainly wrong, if anything. A change of noise, sharpness or exposure is not."""
    if min(picture.shape[:2]) < 2 * BLOCK:
        return None
    before, after = _block_means(picture), _block_means(label)
    if any(_has_burst(picture[..., colour], label[..., colour]) for colour in range(3)):
        return "the teacher adds a strong pattern"
    is_changed = np.abs(after - before).mean() > FAR or after.mean() < 0.4 * before.mean()
    scene, shown = before.mean(2), after.mean(2)
    # What is left of the noise that a model returns is dim, even where it follows the scene.
    is_lost = shown.std() < 0.1 * scene.std() or abs(correlation(scene, shown)) < 0.5
    if is_changed and is_lost and scene.std() > FLAT:
        return "the teacher's picture does not show the scene"
    return None


def correlation(first: Floats, second: Floats) -> float:
    first, second = first - first.mean(), second - second.mean()
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))


def detail(plane: Pixels | Floats) -> Floats:
    values = plane.astype(np.float32)
    return values - ndimage.uniform_filter(values, 5, axes=(0, 1))


def _has_burst(picture: Pixels, label: Pixels) -> bool:
    """Of one colour. Deblurring adds detail too, but only in places, and keeps blocks' means."""
    before, after = (means - means.mean() for means in map(_block_means, (picture, label)))
    gain = float(np.vdot(before, after) / (np.vdot(before, before) + before.size))
    has_moved = np.abs(after - gain * before) > FAR
    old, new = (np.sqrt(_block_means(detail(each) ** 2)) for each in (picture, label))
    added = new - 4 * max(gain, 1) * old
    is_busy = (added > BUSY) | ((new > WILD) & (new > 2 * max(gain, 1) * old))
    return bool((is_busy & has_moved).any() or added.max() > WILD or np.median(added) > BUSY / 2)


def _block_means(values: Pixels | Floats) -> Floats:
    rows, columns = (length // BLOCK for length in values.shape[:2])
    whole = values[: rows * BLOCK, : columns * BLOCK]
    return whole.reshape(rows, BLOCK, columns, BLOCK, *values.shape[2:]).mean((1, 3), np.float32)
