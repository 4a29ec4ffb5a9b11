"""Pictures with other channels than RGB, for training a network that takes them."""

from pathlib import Path

import numpy as np

from edge.data.photos import SUFFIXES, Photo
from edge.data.pixels import Pixels
from edge.errors import UsageError

PLANE_SUFFIXES = SUFFIXES | {".npy"}


def read_planes(path: Path, count: int) -> Pixels:
    try:
        planes = (
            np.load(path) if path.suffix.lower() == ".npy" else np.array(Photo.open(path).image)
        )
    except (ValueError, EOFError):
        raise UsageError(f"{path} is cut short, or is not a plain NumPy array.") from None
    if planes.shape[2:] != (count,) or planes.dtype != np.uint8:
        raise UsageError(
            f"{path} holds {planes.shape} {planes.dtype}. The network needs [H, W, {count}] uint8."
        )
    return planes


def greyed(picture: Pixels) -> Pixels:
    return np.rint(picture.mean(2, np.float32, keepdims=True)).astype(np.uint8).repeat(3, 2)
