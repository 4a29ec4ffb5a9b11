"""Restormer as published (Zamir et al., CVPR 2022), with the released checkpoints' tensor names."""

from collections import OrderedDict
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edge.nets.published import ChannelNorm, Tensors, count_of, reflected

LEVELS = ("encoder_level1", "encoder_level2", "encoder_level3", "latent")


def _named(**modules: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(modules))


def _conv(
    inputs: int, outputs: int, side: int, groups: int = 1, *, bias: bool = False
) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, side, padding=side // 2, groups=groups, bias=bias)


class ChannelAttention(nn.Module):
    """MDTA: channels attend to channels, so the cost grows only with the area."""

    def __init__(self, width: int, heads: int, bias: bool) -> None:
        super().__init__()
        self.temperature = nn.Parameter(torch.ones(heads, 1, 1))
        self.qkv = _conv(width, 3 * width, 1, bias=bias)
        self.qkv_dwconv = _conv(3 * width, 3 * width, 3, 3 * width, bias=bias)
        self.project_out = _conv(width, width, 1, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        stacked = self.qkv_dwconv(self.qkv(x)).flatten(2)
        by_head = stacked.unflatten(1, (3, len(self.temperature), -1))
        # Sums over every pixel are too long for half precision.
        with torch.autocast(x.device.type, enabled=False):
            queries, keys, values = by_head.float().unbind(1)
            alike = F.normalize(queries, dim=-1) @ F.normalize(keys, dim=-1).mT
            attended = (alike * self.temperature).softmax(-1) @ values
        return self.project_out(attended.reshape(x.shape))


class GatedFeedForward(nn.Module):
    def __init__(self, width: int, hidden: int, bias: bool) -> None:
        super().__init__()
        self.project_in = _conv(width, 2 * hidden, 1, bias=bias)
        self.dwconv = _conv(2 * hidden, 2 * hidden, 3, 2 * hidden, bias=bias)
        self.project_out = _conv(hidden, width, 1, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        gate, value = self.dwconv(self.project_in(x)).chunk(2, 1)
        return self.project_out(F.gelu(gate) * value)


class Block(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int, bias: bool, norm_bias: bool) -> None:
        super().__init__()
        self.norm1 = _named(body=ChannelNorm(width, 1e-5, bias=norm_bias))
        self.attn = ChannelAttention(width, heads, bias)
        self.norm2 = _named(body=ChannelNorm(width, 1e-5, bias=norm_bias))
        self.ffn = GatedFeedForward(width, hidden, bias)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attn(self.norm1(x))
        return x + self.ffn(self.norm2(x))


class Restormer(nn.Module):
    """The defaults give the released shape."""

    def __init__(
        self,
        width: int = 48,
        blocks: Sequence[int] = (4, 6, 6, 8),
        heads: Sequence[int] = (1, 2, 4, 8),
        refinement: int = 4,
        *,
        colours: int = 3,
        expansion: float = 2.66,
        bias: bool = False,
        norm_bias: bool = True,
    ) -> None:
        super().__init__()
        self.colours = colours
        conv = partial(_conv, bias=bias)

        def stack(channels: int, count: int, heads: int) -> nn.Sequential:
            settings = (channels, heads, int(channels * expansion), bias, norm_bias)
            return nn.Sequential(*(Block(*settings) for _ in range(count)))

        self.patch_embed = _named(proj=_conv(colours, width, 3))
        for index, name in enumerate(LEVELS):
            self.add_module(name, stack(width << index, blocks[index], heads[index]))
        for index, level in enumerate((1, 2, 3)):
            channels = width << index
            down = nn.Sequential(_conv(channels, channels // 2, 3), nn.PixelUnshuffle(2))
            up = nn.Sequential(_conv(2 * channels, 4 * channels, 3), nn.PixelShuffle(2))
            # The top level keeps both halves of its concatenation.
            reduce = conv(2 * channels, channels, 1) if index else nn.Identity()
            decoder = stack(max(channels, 2 * width), blocks[index], heads[index])
            self.add_module(f"down{level}_{level + 1}", _named(body=down))
            self.add_module(f"up{level + 1}_{level}", _named(body=up))
            self.add_module(f"reduce_chan_level{level}", reduce)
            self.add_module(f"decoder_level{level}", decoder)
        self.refinement = stack(2 * width, refinement, heads[0])
        self.output = conv(2 * width, colours, 3)

    @classmethod
    def fitting(cls, tensors: Tensors) -> "Restormer":
        width, colours = tensors["patch_embed.proj.weight"].shape[:2]
        deepest, hidden = tensors["latent.0.ffn.project_out.weight"].shape[:2]
        return cls(
            width,
            [count_of(tensors, level) for level in LEVELS],
            [len(tensors[f"{level}.0.attn.temperature"]) for level in LEVELS],
            count_of(tensors, "refinement"),
            colours=colours,
            expansion=(hidden + 0.5) / deepest,  # rounds down to each level's own
            bias="output.bias" in tensors,
            norm_bias="latent.0.norm1.body.bias" in tensors,
        )

    def forward(self, picture: Tensor) -> Tensor:
        height, width = picture.shape[2:]
        picture, part = reflected(picture, 8), self.get_submodule
        x, skips = self.patch_embed(picture), []
        for level in (1, 2, 3):
            skips.append(part(f"encoder_level{level}")(x))
            x = part(f"down{level}_{level + 1}")(skips[-1])
        x = part("latent")(x)
        for level in (3, 2, 1):
            x = torch.cat([part(f"up{level + 1}_{level}")(x), skips.pop()], 1)
            x = part(f"decoder_level{level}")(part(f"reduce_chan_level{level}")(x))
        return (self.output(self.refinement(x)) + picture)[..., :height, :width]
