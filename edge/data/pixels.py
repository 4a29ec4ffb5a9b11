"""8-bit pictures as arrays."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]  # [H, W, 3]
Restore = Callable[[Pixels], Pixels]


def centre(picture: Pixels, side: int) -> Pixels:
    top, left = (max(length - side, 0) // 2 for length in picture.shape[:2])
    return picture[top : top + side, left : left + side].copy()
