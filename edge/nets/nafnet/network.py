"""NAFNet as published (Chen et al., ECCV 2022), with the released checkpoints' tensor names."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edge.nets.groups import Coupling, Part
from edge.nets.layers import Upsample
from edge.nets.nafnet.shape import NAFNetShape
from edge.nets.published.folded import Gated, QuantizedInput, fold_conv
from edge.nets.published.network import SAMPLING_LEVEL, ChannelNorm, Published, Tensors, count_of


def simple_gate(x: Tensor) -> Tensor:
    first, second = x.chunk(2, dim=1)
    return first * second


class NAFBlock(nn.Module):
    """The paper's `baseline` has GELU for the gate, and squeeze-excite attention."""

    def __init__(self, width: int, shape: NAFNetShape) -> None:
        super().__init__()
        spatial, hidden = (width * expansion for expansion in shape.expansions)
        self.gate: Callable[[Tensor], Tensor] = F.gelu if shape.baseline else simple_gate
        self.halves = 1 if shape.baseline else 2
        self.norm1 = ChannelNorm(width, 1e-6)
        self.conv1 = nn.Conv2d(width, spatial, 1)
        self.conv2 = nn.Conv2d(spatial, spatial, 3, padding=1, groups=spatial)
        pool, half = nn.AdaptiveAvgPool2d(1), spatial // 2
        self.se, self.sca = None, None
        if shape.baseline:
            squeeze, excite = nn.Conv2d(spatial, half, 1), nn.Conv2d(half, spatial, 1)
            self.se = nn.Sequential(pool, squeeze, nn.ReLU(), excite, nn.Sigmoid())
        else:
            self.sca = nn.Sequential(pool, nn.Conv2d(half, half, 1))
        self.conv3 = nn.Conv2d(spatial // self.halves, width, 1)
        self.beta = nn.Parameter(torch.zeros(1, width, 1, 1))
        self.norm2 = ChannelNorm(width, 1e-6)
        self.conv4 = nn.Conv2d(width, hidden, 1)
        self.conv5 = nn.Conv2d(hidden // self.halves, width, 1)
        self.gamma = nn.Parameter(torch.zeros(1, width, 1, 1))

    @property
    def attention(self) -> nn.Sequential:
        either = self.se or self.sca
        assert either
        return either

    def forward(self, x: Tensor) -> Tensor:
        mixed = self.gate(self.conv2(self.conv1(self.norm1(x))))
        x = x + self.conv3(mixed * self.attention(mixed)) * self.beta
        return x + self.conv5(self.gate(self.conv4(self.norm2(x)))) * self.gamma

    def folded(self) -> nn.Module:
        activation = nn.GELU() if self.se else nn.Identity()
        first, second = (
            fold_conv(self.conv3, scale=self.beta),
            fold_conv(self.conv5, scale=self.gamma),
        )
        spatial = Gated(self.norm1.folded(), [self.conv1, self.conv2], self.halves, first)
        pointwise = Gated(self.norm2.folded(), [self.conv4], self.halves, second)
        return nn.Sequential(
            spatial.gated_by(activation, self.attention[1:]), pointwise.gated_by(activation)
        )

    def couple(self, coupling: Coupling, name: str, stream: list[Part]) -> None:
        mixed = [Part(f"{name}.mixed", self.conv3.in_channels)]
        hidden = [Part(f"{name}.hidden", self.conv5.in_channels)]
        for layer in ("norm1", "beta", "norm2", "gamma"):
            coupling.follow(f"{name}.{layer}", stream)
        coupling.link(f"{name}.conv1", stream, mixed * self.halves)
        coupling.follow(f"{name}.conv2", mixed * self.halves)
        if self.se:
            squeezed = [Part(f"{name}.squeezed", self.conv3.in_channels // 2)]
            coupling.link(f"{name}.se.1", mixed, squeezed)
            coupling.link(f"{name}.se.3", squeezed, mixed)
        else:
            coupling.link(f"{name}.sca.1", mixed, mixed)
        coupling.link(f"{name}.conv3", mixed, stream)
        coupling.link(f"{name}.conv4", stream, hidden * self.halves)
        coupling.link(f"{name}.conv5", hidden, stream)


class NAFNet(Published):
    STEM, ENDING = "intro", "ending"

    def __init__(self, shape: NAFNetShape) -> None:
        super().__init__(shape)

        def blocks(channels: int, count: int) -> nn.Sequential:
            return nn.Sequential(*(NAFBlock(channels, shape) for _ in range(count)))

        self.widths = [shape.width << level for level in range(len(shape.encoder) + 1)]
        widths = self.widths[:-1]
        self.intro = nn.Conv2d(shape.colours, shape.width, 3, padding=1)
        self.encoders = nn.ModuleList(map(blocks, widths, shape.encoder, strict=True))
        self.downs = nn.ModuleList(nn.Conv2d(w, 2 * w, 2, 2) for w in widths)
        self.middle_blks = blocks(self.widths[-1], shape.middle)
        self.ups = nn.ModuleList(
            nn.Sequential(nn.Conv2d(2 * w, 4 * w, 1, bias=False), nn.PixelShuffle(2))
            for w in reversed(widths)
        )
        self.decoders = nn.ModuleList(map(blocks, reversed(widths), shape.decoder, strict=True))
        self.ending = nn.Conv2d(shape.width, shape.colours, 3, padding=1)

    @staticmethod
    def shape_of(tensors: Tensors) -> NAFNetShape:
        width, colours = tensors["intro.weight"].shape[:2]
        levels = range(count_of(tensors, "downs"))
        block = next(name for name in tensors if name.endswith(".beta")).removesuffix("beta")
        spatial, hidden = (tensors[f"{block}conv{n}.weight"].shape for n in (1, 4))
        found = NAFNetShape(
            width=width,
            encoder=tuple(count_of(tensors, f"encoders.{level}") for level in levels),
            middle=count_of(tensors, "middle_blks"),
            decoder=tuple(count_of(tensors, f"decoders.{level}") for level in levels),
            colours=colours,
            expansions=(spatial[0] // spatial[1], hidden[0] // hidden[1]),
            baseline=f"{block}se.1.weight" in tensors,
        )
        return NAFNetShape.parse(found.as_values())  # which holds it to the limits

    def residual(self, picture: Tensor) -> Tensor:
        x, skips = self.intro(picture), []
        for level, (encoder, down) in enumerate(zip(self.encoders, self.downs, strict=True)):
            x = encoder(x)
            skips.append(self.encoder_sampler(x) if level == SAMPLING_LEVEL else x)
            x = down(skips[-1])
        x = self.middle_blks(x)
        for up, decoder in zip(self.ups, self.decoders, strict=True):
            x = up(x) + skips.pop()
            x = decoder(self.decoder_sampler(x) if len(skips) == SAMPLING_LEVEL else x)
        return self.ending(x)

    def fold_body(self) -> None:
        for name, block in list(self.named_modules()):
            if isinstance(block, NAFBlock):
                self.set_submodule(name, block.folded())
        for level, (down, up) in enumerate(zip(self.downs, self.ups, strict=True)):
            self.downs[level] = QuantizedInput(fold_conv(down))
            self.ups[level] = QuantizedInput(Upsample(fold_conv(up.get_submodule("0"))))

    def couple(self, coupling: Coupling) -> None:
        streams = {width: [Part(f"stream.{at}", width)] for at, width in enumerate(self.widths)}
        coupling.link("intro", [], streams[self.widths[0]])
        coupling.link("ending", streams[self.widths[0]], [])
        for level, width in enumerate(self.widths[:-1]):
            coupling.link(f"downs.{level}", streams[width], streams[2 * width])
            shuffled = [streams[width][0]._replace(run=4)]
            coupling.link(f"ups.{len(self.ups) - 1 - level}.0", streams[2 * width], shuffled)
            if level == SAMPLING_LEVEL:
                self.couple_samplers(coupling, streams[width], streams[width])
        for name, block in self.named_modules():
            if isinstance(block, NAFBlock):
                block.couple(coupling, name, streams[block.conv1.in_channels])
