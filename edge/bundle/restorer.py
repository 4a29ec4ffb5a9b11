"""Restoring pictures with a bundle."""

import os
from pathlib import Path

import numpy as np

from edge.bundle.manifest import Manifest
from edge.bundle.model import on_pixels
from edge.bundle.tiling import restore_tiled
from edge.console import logged_to
from edge.data.pixels import Pixels
from edge.errors import UsageError
from edge.targets import TARGETS


class Restorer:
    def __init__(self, bundle: Path | str, *, threads: int | None = None) -> None:
        bundle = Path(bundle)
        self.manifest = Manifest.read(bundle)
        path, target = self.manifest.model_file(bundle), TARGETS[self.manifest.target]
        target.require_runtime()
        with logged_to(Path(os.devnull)):
            session = target.part("run").load(path, threads or min(os.cpu_count() or 1, 4))
        self.source: str = session.source
        self._restore_tile = on_pixels(session, self.manifest.input.type)

    def __call__(self, picture: Pixels) -> Pixels:
        """[H, W, 3] bytes in RGB order, of any size."""
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
            raise UsageError(f"Give [H, W, 3] uint8 pixels, not {picture.shape} {picture.dtype}.")
        return restore_tiled(self.manifest.tiling, self._restore_tile, picture)
