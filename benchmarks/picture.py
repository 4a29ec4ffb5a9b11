"""The README's picture: a synthetic defect above, and the mid tier's result below."""

from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageDraw, ImageFont

from edge.bundle.restorer import Restorer
from edge.core import cli
from edge.tasks import TASKS

SIDE, GAP, CAPTION = 260, 4, 26
# The task, the kind of pair, the photo, and the part that is shown as its left, top and side.
COLUMNS = {
    "Rain": ("patterns", "rain", "rocket", (190, 90, 260)),
    "Flicker": ("flicker", "flicker", "coffee", (100, 0, 400)),
    "Noise": ("denoise", "night", "astronaut", (160, 55, 130)),
    "Zoom, 2 times": ("zoom2", "bicubic reduction", "astronaut", (110, 320, 130)),
    "Zoom, 3 times": ("zoom3", "bicubic reduction", "rocket", (100, 230, 130)),
}


def command(out: Path = Path("docs/before-after.jpg"), seed: int = 2) -> None:
    """Zoom's upper row is a bicubic enlargement."""
    sheet = Image.new("RGB", (len(COLUMNS) * (SIDE + GAP) - GAP, CAPTION + 2 * SIDE + GAP), "white")
    for number, (title, (task, kind, photo, (left, top, side))) in enumerate(COLUMNS.items()):
        pairs = TASKS[task].synthesis().photo_pairs(getattr(skimage.data, photo)(), seed)
        given, restorer = next(p.input for p in pairs if p.kind == kind), Restorer(task=task)
        after, x = Image.fromarray(np.asarray(restorer(given))), number * (SIDE + GAP)
        before = Image.fromarray(given).resize(after.size, Image.Resampling.BICUBIC)
        for row, picture in enumerate((before, after)):
            part = picture.crop((left, top, left + side, top + side))
            how = Image.Resampling.NEAREST if side < SIDE else Image.Resampling.LANCZOS
            sheet.paste(part.resize((SIDE, SIDE), how), (x, CAPTION + row * (SIDE + GAP)))
        ImageDraw.Draw(sheet).text((x + 2, 2), title, "black", ImageFont.load_default(17))
    sheet.save(out, quality=90, subsampling=0)


if __name__ == "__main__":
    cli.run(command)
