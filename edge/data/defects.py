"""Which defects a picture gets."""

import io
from collections.abc import Iterator

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from edge.data.banding import add_banding
from edge.data.chance import Chance
from edge.data.moire import add_moire
from edge.data.photos import Pixels
from edge.data.rain import add_rain
from edge.quality import Pair

# In the order that light meets them.
DEFECTS = {"rain": add_rain, "moire": add_moire, "banding": add_banding}
SHARES = torch.tensor([0.5, 0.27, 0.23])
CLEAN_SHARE = 0.1
COMPRESSED_SHARE = 0.15


def degrade(clean: Tensor, chance: Chance, progress: float) -> Tensor:
    """[B, 3, H, W] in 0..255. Single defects come first, then pairs, then all three."""
    count = len(clean)
    most = 1 + min(int(progress * 3), 2)
    several = chance.coin(0.2, count) * chance.uniform(1, most, count).ceil().sub(1)
    wanted = (1 + several) * ~chance.coin(CLEAN_SHARE, count)
    order = torch.multinomial(SHARES.expand(count, -1), len(SHARES), generator=chance.generator)
    chosen = order.argsort(1) < wanted[:, None]
    degraded = clean / 255
    for column, add in enumerate(DEFECTS.values()):
        if (rows := chosen[:, column]).any():
            degraded[rows] = add(degraded[rows], chance)
    degraded = (degraded * 255).round()
    for row in (chance.coin(COMPRESSED_SHARE, count) & (wanted > 0)).nonzero().flatten():
        degraded[row] = _compress(degraded[row], 75 + chance.index(22))
    return degraded


def _compress(levels: Tensor, quality: int) -> Tensor:
    file = io.BytesIO()
    Image.fromarray(levels.byte().permute(1, 2, 0).numpy()).save(file, "JPEG", quality=quality)
    return torch.from_numpy(np.array(Image.open(file))).permute(2, 0, 1)


def each_defect(clean: Pixels, seed: int) -> Iterator[Pair]:
    """The photo with each defect alone, for scoring."""
    picture = torch.from_numpy(clean).permute(2, 0, 1)[None] / 255
    for name, add in DEFECTS.items():
        degraded = add(picture, Chance(seed))[0].mul(255).round().byte()
        yield Pair(name, degraded.permute(1, 2, 0).contiguous().numpy(), clean)
