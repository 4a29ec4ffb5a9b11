"""Which defects a picture gets."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from edge.data.banding import add_banding
from edge.data.chance import Chance
from edge.data.filters import Effect, apply_to
from edge.data.jpeg import compress
from edge.data.moire import add_moire
from edge.data.pixels import Pixels
from edge.data.rain import add_rain
from edge.quality import Pair

# In the order that light meets them.
DEFECTS: dict[str, Effect] = {"rain": add_rain, "moire": add_moire, "banding": add_banding}
COMPRESSED_SHARE = 0.3


class Mix(NamedTuple):
    shares: tuple[float, ...]  # of each defect
    at_once: tuple[float, ...]  # the shares of pictures with 0, 1, 2 and 3 defects
    streaked: float = 0  # the share whose scene gets a fine texture, which must be kept


FULL = Mix((0.3, 0.4, 0.3), (0.1, 0.72, 0.11, 0.07))
# Single defects come first, then pairs, then all three.
CURRICULUM = (
    Mix((0.36, 0.3, 0.34), (0.1, 0.9, 0, 0)),
    Mix((0.33, 0.35, 0.32), (0.1, 0.72, 0.18, 0)),
    FULL,
)
GUARDED = Mix(FULL.shares, (0.25, 0.62, 0.08, 0.05), streaked=0.15)


def degrade(clean: Tensor, chance: Chance, mix: Mix) -> tuple[Tensor, Tensor]:
    """Inputs and targets in 0..255, from [B, 3, H, W] in 0..1."""
    count = len(clean)
    wanted = clean.new_tensor(mix.at_once).multinomial(count, True, generator=chance.generator)
    shares = clean.new_tensor(mix.shares).expand(count, -1)
    chosen = shares.multinomial(3, generator=chance.generator).argsort(1) < wanted[:, None]
    degraded = clean.clone()
    for column, add in enumerate(DEFECTS.values()):
        apply_to(chosen[:, column], add, degraded, chance)
    both = torch.cat([degraded, clean], 1)
    apply_to(chance.coin(COMPRESSED_SHARE, count), _compress_both, both, chance)
    both.mul_(255).round_()
    return both[:, :3], both[:, 3:]


def _compress_both(both: Tensor, chance: Chance) -> Tensor:
    """The target too, so that a clean JPEG is left as it is."""
    quality, shift = 99 - chance.log_uniform(2, 35, len(both)), int(chance.uniform(0, 16))
    pictures = both.view(-1, 3, *both.shape[2:])
    return compress(pictures, quality.repeat_interleave(2), shift).reshape(both.shape)


def each_defect(clean: Pixels, seed: int) -> Iterator[Pair]:
    """The photo with each defect alone, for scoring."""
    for name in DEFECTS:
        yield Pair(name, with_defects([name], clean, seed), clean)


def every_case(clean: Pixels, seed: int) -> Iterator[Pair]:
    """Each defect alone, all three together, and none."""
    yield from each_defect(clean, seed)
    yield Pair("all three", with_defects(list(DEFECTS), clean, seed), clean)
    yield Pair("clean", clean, clean)


def with_defects(names: list[str], clean: Pixels, seed: int) -> Pixels:
    picture, chance = torch.from_numpy(clean).permute(2, 0, 1)[None] / 255, Chance(seed)
    for name in names:
        picture = DEFECTS[name](picture.contiguous(), chance)
    return picture[0].mul(255).round().byte().permute(1, 2, 0).contiguous().numpy()
