"""NAFNet as published (Chen et al., ECCV 2022), with the released checkpoints' tensor names."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edge.nets.published import ChannelNorm, Tensors, count_of, reflected


def simple_gate(x: Tensor) -> Tensor:
    first, second = x.chunk(2, dim=1)
    return first * second


class NAFBlock(nn.Module):
    """The paper's `baseline` has GELU for the gate, and squeeze-excite attention."""

    def __init__(self, width: int, expansions: tuple[int, int], baseline: bool) -> None:
        super().__init__()
        spatial, hidden = (width * expansion for expansion in expansions)
        self.gate: Callable[[Tensor], Tensor] = F.gelu if baseline else simple_gate
        halves = 1 if baseline else 2
        self.norm1 = ChannelNorm(width, 1e-6)
        self.conv1 = nn.Conv2d(width, spatial, 1)
        self.conv2 = nn.Conv2d(spatial, spatial, 3, padding=1, groups=spatial)
        pool, half = nn.AdaptiveAvgPool2d(1), spatial // 2
        self.se, self.sca = None, None
        if baseline:
            squeeze, excite = nn.Conv2d(spatial, half, 1), nn.Conv2d(half, spatial, 1)
            self.se = nn.Sequential(pool, squeeze, nn.ReLU(), excite, nn.Sigmoid())
        else:
            self.sca = nn.Sequential(pool, nn.Conv2d(half, half, 1))
        self.conv3 = nn.Conv2d(spatial // halves, width, 1)
        self.beta = nn.Parameter(torch.zeros(1, width, 1, 1))
        self.norm2 = ChannelNorm(width, 1e-6)
        self.conv4 = nn.Conv2d(width, hidden, 1)
        self.conv5 = nn.Conv2d(hidden // halves, width, 1)
        self.gamma = nn.Parameter(torch.zeros(1, width, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        mixed, attention = self.gate(self.conv2(self.conv1(self.norm1(x)))), self.se or self.sca
        assert attention
        x = x + self.conv3(mixed * attention(mixed)) * self.beta
        return x + self.conv5(self.gate(self.conv4(self.norm2(x)))) * self.gamma


class NAFNet(nn.Module):
    """The defaults give NAFNet-32 in its denoising shape, which is the speed baseline."""

    def __init__(
        self,
        width: int = 32,
        encoder: Sequence[int] = (2, 2, 4, 8),
        middle: int = 12,
        decoder: Sequence[int] = (2, 2, 2, 2),
        *,
        colours: int = 3,
        expansions: tuple[int, int] = (2, 2),
        baseline: bool = False,
    ) -> None:
        super().__init__()
        self.colours = colours

        def blocks(channels: int, count: int) -> nn.Sequential:
            return nn.Sequential(*(NAFBlock(channels, expansions, baseline) for _ in range(count)))

        widths = [width << level for level in range(len(encoder))]
        self.intro = nn.Conv2d(colours, width, 3, padding=1)
        self.encoders = nn.ModuleList(map(blocks, widths, encoder))
        self.downs = nn.ModuleList(nn.Conv2d(w, 2 * w, 2, 2) for w in widths)
        self.middle_blks = blocks(2 * widths[-1], middle)
        self.ups = nn.ModuleList(
            nn.Sequential(nn.Conv2d(2 * w, 4 * w, 1, bias=False), nn.PixelShuffle(2))
            for w in reversed(widths)
        )
        self.decoders = nn.ModuleList(map(blocks, reversed(widths), decoder))
        self.ending = nn.Conv2d(width, colours, 3, padding=1)

    @classmethod
    def fitting(cls, tensors: Tensors) -> "NAFNet":
        width, colours = tensors["intro.weight"].shape[:2]
        levels = range(count_of(tensors, "downs"))
        block = next(name for name in tensors if name.endswith(".beta")).removesuffix("beta")
        spatial, hidden = (tensors[f"{block}conv{n}.weight"].shape for n in (1, 4))
        return cls(
            width,
            [count_of(tensors, f"encoders.{level}") for level in levels],
            count_of(tensors, "middle_blks"),
            [count_of(tensors, f"decoders.{level}") for level in levels],
            colours=colours,
            expansions=(spatial[0] // spatial[1], hidden[0] // hidden[1]),
            baseline=f"{block}se.1.weight" in tensors,
        )

    def forward(self, picture: Tensor) -> Tensor:
        height, width = picture.shape[2:]
        picture = reflected(picture, 1 << len(self.downs))
        x = self.intro(picture)
        skips = []
        for encoder, down in zip(self.encoders, self.downs, strict=True):
            skips.append(encoder(x))
            x = down(skips[-1])
        x = self.middle_blks(x)
        for up, decoder in zip(self.ups, self.decoders, strict=True):
            x = decoder(up(x) + skips.pop())
        return (self.ending(x) + picture)[..., :height, :width]
