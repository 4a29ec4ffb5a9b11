"""Made-up clips, and how much they flicker."""

import numpy as np
import skimage.data


def panning(count, step=(0, 2), size=(192, 256), photo=None):
    """`step` is in rows and columns a frame."""
    photo = skimage.data.coffee() // 5 * 4 if photo is None else photo
    (height, width), (down, across) = size, step
    photo = np.pad(
        photo, ((0, height + count * down), (0, width + count * across), (0, 0)), "symmetric"
    )
    return [photo[n * down :, n * across :][:height, :width].copy() for n in range(count)]


def lit(frames, period, phases, depth=0.13):
    """With bands across them. `phases` has one for each frame, or is the drift in radians."""
    phases = np.arange(len(frames)) * phases if np.isscalar(phases) else phases
    angles = np.arange(len(frames[0]), dtype=np.float32)[:, None, None] * (2 * np.pi / period)
    return [
        (frame * (1 + np.float32(depth) * np.sin(angles + float(phase))) + 0.5)
        .clip(0, 255)
        .astype(np.uint8)
        for frame, phase in zip(frames, phases, strict=True)
    ]


def row_means(frame):
    return frame.reshape(len(frame), -1).sum(1, np.int32) / frame[0].size


def swing(frames, clean):
    """In levels: the standard deviation over time of a row's error, averaged over the rows."""
    errors = [row_means(one) - row_means(other) for one, other in zip(frames, clean, strict=True)]
    return float(np.std(errors, 0).mean())
