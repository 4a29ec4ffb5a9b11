"""Restormer as published (Zamir et al., CVPR 2022), with the released checkpoints' tensor names."""

from collections import OrderedDict
from functools import partial
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edge.nets.groups import Coupling, Part
from edge.nets.layers import Conv, Upsample
from edge.nets.published.folded import Attending, Gated, QuantizedInput, conv_with, fold_conv
from edge.nets.published.network import SAMPLING_LEVEL, ChannelNorm, Published, Tensors, count_of
from edge.nets.published.reductions import Reductions
from edge.nets.restormer.shape import RestormerShape

LEVELS = ("encoder_level1", "encoder_level2", "encoder_level3", "latent")


def _named(**modules: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(modules))


def _conv(
    inputs: int, outputs: int, side: int, groups: int = 1, *, bias: bool = False
) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, side, padding=side // 2, groups=groups, bias=bias)


def _around(index: int) -> tuple[str, ...]:
    """The names of a level's way down, way up, reduction and decoder."""
    level = index + 1
    ways = f"down{level}_{level + 1}", f"up{level + 1}_{level}"
    return *ways, f"reduce_chan_level{level}", f"decoder_level{level}"


class ChannelAttention(nn.Module):
    """MDTA: channels attend to channels, so the cost grows only with the area."""

    def __init__(self, width: int, heads: int, bias: bool) -> None:
        super().__init__()
        self.temperature = nn.Parameter(torch.ones(heads, 1, 1))
        self.qkv = _conv(width, 3 * width, 1, bias=bias)
        self.qkv_dwconv = _conv(3 * width, 3 * width, 3, 3 * width, bias=bias)
        self.project_out = _conv(width, width, 1, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        stacked = self.qkv_dwconv(self.qkv(x))
        # Sums over every pixel are too long for half precision.
        with torch.autocast(x.device.type, enabled=False):
            queries, keys, values = stacked.float().chunk(3, 1)
            attended = Reductions().attend(queries, keys, values, self.temperature)
        return self.project_out(attended)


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
    def __init__(self, width: int, heads: int, shape: RestormerShape) -> None:
        super().__init__()
        self.norms = [ChannelNorm(width, 1e-5, bias=shape.norm_bias) for _ in range(2)]
        self.norm1 = _named(body=self.norms[0])
        self.attn = ChannelAttention(width, heads, shape.bias)
        self.norm2 = _named(body=self.norms[1])
        self.ffn = GatedFeedForward(width, int(width * shape.expansion), shape.bias)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attn(self.norm1(x))
        return x + self.ffn(self.norm2(x))

    def folded(self) -> nn.Module:
        attn, ffn, (first, second) = self.attn, self.ffn, (norm.folded() for norm in self.norms)
        attending = Attending(first, [attn.qkv, attn.qkv_dwconv], 3, fold_conv(attn.project_out))
        attending.at(attn.temperature, attn.qkv.in_channels)
        gated = Gated(second, [ffn.project_in, ffn.dwconv], 2, fold_conv(ffn.project_out))
        return nn.Sequential(attending, gated.gated_by(nn.GELU()))

    def couple(self, coupling: Coupling, name: str, stream: list[Part]) -> None:
        count, width = len(self.attn.temperature), self.attn.qkv.in_channels
        heads = [Part(f"{name}.head.{head}", width // count) for head in range(count)]
        hidden = [Part(f"{name}.hidden", self.ffn.project_out.in_channels)]
        for norm in ("norm1", "norm2"):
            coupling.follow(f"{name}.{norm}.body", stream)
        coupling.link(f"{name}.attn.qkv", stream, heads * 3)
        coupling.follow(f"{name}.attn.qkv_dwconv", heads * 3)
        coupling.link(f"{name}.attn.project_out", heads, stream)
        coupling.link(f"{name}.ffn.project_in", stream, hidden * 2)
        coupling.follow(f"{name}.ffn.dwconv", hidden * 2)
        coupling.link(f"{name}.ffn.project_out", hidden, stream)


class Restormer(Published):
    STEM, ENDING = "patch_embed.proj", "output"

    def __init__(self, shape: RestormerShape) -> None:
        super().__init__(shape)
        self.width = width = shape.width
        conv = partial(_conv, bias=shape.bias)

        def stack(channels: int, count: int, index: int) -> nn.Sequential:
            heads = shape.heads[index]
            return nn.Sequential(*(Block(channels, heads, shape) for _ in range(count)))

        self.patch_embed = _named(proj=_conv(shape.colours, width, 3))
        for index, name in enumerate(LEVELS):
            self.add_module(name, stack(width << index, shape.blocks[index], index))
        for index in range(3):
            channels = width << index
            down = nn.Sequential(_conv(channels, channels // 2, 3), nn.PixelUnshuffle(2))
            up = nn.Sequential(_conv(2 * channels, 4 * channels, 3), nn.PixelShuffle(2))
            # The top level keeps both halves of its concatenation.
            reduce = conv(2 * channels, channels, 1) if index else nn.Identity()
            decoder = stack(max(channels, 2 * width), shape.blocks[index], index)
            modules = _named(body=down), _named(body=up), reduce, decoder
            for name, module in zip(_around(index), modules, strict=True):
                self.add_module(name, module)
        self.refinement = stack(2 * width, shape.refinement, 0)
        self.output = conv(2 * width, shape.colours, 3)

    @staticmethod
    def shape_of(tensors: Tensors) -> RestormerShape:
        width, colours = tensors["patch_embed.proj.weight"].shape[:2]
        deepest, hidden = tensors["latent.0.ffn.project_out.weight"].shape[:2]
        usual = RestormerShape().expansion
        return RestormerShape.parse(
            {
                "width": width,
                "blocks": [count_of(tensors, level) for level in LEVELS],
                "heads": [len(tensors.get(f"{level}.0.attn.temperature", [1])) for level in LEVELS],
                "refinement": count_of(tensors, "refinement"),
                "colours": colours,
                # Either rounds down to each level's own.
                "expansion": usual if int(deepest * usual) == hidden else (hidden + 0.5) / deepest,
                "bias": "output.bias" in tensors,
                "norm_bias": "latent.0.norm1.body.bias" in tensors,
            }
        )

    def residual(self, picture: Tensor) -> Tensor:
        part = self.get_submodule
        x, skips = self.patch_embed(picture), []
        for index in range(3):
            x = part(LEVELS[index])(x)
            skips.append(self.encoder_sampler(x) if index == SAMPLING_LEVEL else x)
            x = part(_around(index)[0])(skips[-1])
        x = part("latent")(x)
        for index in (2, 1, 0):
            _, up, reduce, decoder = map(part, _around(index))
            x = reduce(self._joined(up(x), skips.pop()))
            x = decoder(self.decoder_sampler(x) if index == SAMPLING_LEVEL else x)
        return self.output(self.refinement(x))

    def _joined(self, first: Tensor, second: Tensor) -> Tensor:
        if not self.is_folded:
            return torch.cat([first, second], 1)
        # Converters give all parts of a concatenation one part's quantization parameters.
        half = first.shape[1]
        return F.pad(first, (0, 0, 0, 0, 0, half)) + F.pad(second, (0, 0, 0, 0, half, 0))

    def fold_body(self) -> None:
        part = self.get_submodule
        for name, block in list(self.named_modules()):
            if isinstance(block, Block):
                self.set_submodule(name, block.folded())
        for index in range(3):
            down, up, reduce, _ = _around(index)
            self.set_submodule(
                down, QuantizedInput(_strided(self.get_parameter(f"{down}.body.0.weight")))
            )
            self.set_submodule(up, QuantizedInput(Upsample(fold_conv(part(f"{up}.body.0")))))
            if index:
                self.set_submodule(reduce, QuantizedInput(fold_conv(part(reduce))))

    def couple(self, coupling: Coupling) -> None:
        # A pixel unshuffle makes four channels of each, so below the top they go in fours.
        streams = {LEVELS[0]: [Part(LEVELS[0], self.width)]}
        streams |= {LEVELS[at]: [Part(LEVELS[at], (self.width << at) // 4, 4)] for at in (1, 2, 3)}
        deeper = streams["latent"]
        for index in (2, 1, 0):
            down, up, reduce, decoder = _around(index)
            skip, (below,) = streams[LEVELS[index]], streams[LEVELS[index + 1]]
            coupling.link(f"{down}.body.0", skip, [below._replace(run=1)])
            raised = Part(up, self.width << index)
            coupling.link(f"{up}.body.0", deeper, [raised._replace(run=4)])
            deeper = streams[decoder] = [Part(decoder, raised.size)] if index else [raised, *skip]
            if index:
                coupling.link(reduce, [raised, *skip], deeper)
            if index == SAMPLING_LEVEL:
                self.couple_samplers(coupling, skip, deeper)
        streams["refinement"] = deeper
        coupling.link("patch_embed.proj", [], streams[LEVELS[0]])
        coupling.link("output", deeper, [])
        for name, block in self.named_modules():
            if isinstance(block, Block):
                block.couple(coupling, name, streams[name.split(".")[0]])


def _strided(kernel: Tensor) -> Conv:
    """A 3x3 convolution and the pixel unshuffle behind it, as one 4x4 of stride 2."""
    shifted = [F.pad(kernel, (x, 1 - x, y, 1 - y)) for y, x in product((0, 1), repeat=2)]
    weight = torch.stack(shifted, 1).flatten(0, 1)
    return conv_with(weight, weight.new_zeros(len(weight)), stride=2)
