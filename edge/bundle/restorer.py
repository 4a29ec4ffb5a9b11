"""Restoring pictures with a bundle."""

import os
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edge.bundle.manifest import Manifest, is_bundle
from edge.bundle.passes import open_passes
from edge.bundle.shipped import shipped_bundle
from edge.bundle.stream.frames import Stream
from edge.core.console import quiet_loading
from edge.core.errors import UsageError
from edge.core.files import AnyPath
from edge.core.pixels import Pixels, strips
from edge.core.signature import Signature
from edge.core.tiers import DEFAULT_TIER, TIERS
from edge.media.levels import corrected, to_pixels

MOST_THREADS = 4  # by default; each holds a tile's tensors


class Restorer:
    """Restores pictures with a shipped tier or with a bundle. Threads may share one.

    >>> restorer = Restorer("mid")
    >>> restorer("rainy.jpg").save("restored.jpg")
    """

    def __init__(
        self,
        bundle: AnyPath = DEFAULT_TIER,
        *,
        task: str | None = None,
        threads: int | None = None,
        strength: float = 1,
    ) -> None:
        """`bundle` is a folder or a tier's name. `strength` is the share of the correction."""
        if not 0 <= strength <= 1:
            raise UsageError(f"The strength {strength:g} must be from 0 to 1.")
        if threads is not None and threads < 1:
            raise UsageError(f"threads={threads} must be at least 1.")
        is_tier = bundle in TIERS and not is_bundle(Path(bundle))
        folder = shipped_bundle(str(bundle), task) if is_tier else Path(bundle)
        self.manifest, self.strength = Manifest.read(folder), strength
        if task and self.manifest.task not in (None, task):
            raise UsageError(
                f"{bundle} is for {self.manifest.task}, not {task}. Leave the task out."
            )
        threads = threads or min(os.cpu_count() or 1, MOST_THREADS)
        with quiet_loading():
            self._passes, self.source = open_passes(folder, self.manifest, threads)

    @overload
    def __call__(self, picture: NDArray[Any]) -> NDArray[Any]: ...
    @overload
    def __call__(self, picture: Image.Image | AnyPath) -> Image.Image: ...
    def __call__(self, picture: Any) -> Any:
        """An array gives one of its shape and type. A file or an image gives an upright image."""
        if not isinstance(picture, Image.Image | os.PathLike | str):
            return self._array(np.asarray(picture))
        from edge.media.images import from_image, image_info, to_image
        from edge.media.photos import made_upright, open_photo
        from edge.media.saving import as_restored

        if isinstance(picture, Image.Image):
            photo = made_upright(from_image(picture))
        else:
            photo = open_photo(Path(picture))
        restored = as_restored(photo, self._pixels(photo.pixels))
        image = to_image(restored.levels)
        image.info.update(image_info(restored).items())
        return image

    def stream(self) -> Stream:
        """For the frames of one clip or preview, which it restores without flicker.

        >>> stream = Restorer(task="flicker").stream()
        >>> restored = [stream(frame) for frame in frames]
        """
        return Stream(self._passes, self._finished)

    def _array(self, given: NDArray[Any]) -> NDArray[Any]:
        is_shaped = given.size and given.ndim in (2, 3) and np.atleast_3d(given).shape[2] <= 4
        if not is_shaped or given.dtype.name not in ("uint8", "uint16"):
            raise UsageError(
                f"Give uint8 or uint16 pixels as [H, W] or [H, W, 1 to 4], not {given.shape} "
                f"{given.dtype}."
            )
        if given.dtype == np.uint8 and given.shape[2:] == (3,):
            return self._pixels(given)
        levels = np.atleast_3d(given).astype(given.dtype.name)  # a copy, in this machine's order
        before = to_pixels(levels)
        levels = corrected(levels, before, self._pixels(before)).astype(given.dtype, copy=False)
        return levels.reshape(levels.shape[: given.ndim])

    def _pixels(self, pixels: Pixels) -> Pixels:
        return self._finished(pixels, self._passes(pixels))

    def _finished(self, pixels: Pixels, restored: Pixels) -> Pixels:
        if restored is pixels:
            return pixels.copy()
        if self.strength < 1:
            baseline = Signature(scale=self.manifest.tiling.scale).baseline(pixels)
            for rows in strips(*restored.shape[:2]):
                change = np.subtract(restored[rows], baseline[rows], dtype=np.float32)
                restored[rows] = np.rint(baseline[rows] + change * np.float32(self.strength))
        return restored
