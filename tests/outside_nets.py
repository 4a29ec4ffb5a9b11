"""Small networks of the kinds that people publish, written as their authors would."""

import torch
from torch import nn
from torch.nn import functional as F


def conv(inputs, outputs, side=3, **options):
    return nn.Conv2d(inputs, outputs, side, padding=side // 2, **options)


class Splits(nn.Module):
    """Distils features through channel splits, gates them from a pooled copy, and enlarges."""

    def __init__(self, width=16, scale=3):
        super().__init__()
        half, self.scale = width // 2, scale
        self.head, self.first, self.second = conv(3, width), conv(width, width), conv(half, half)
        self.fuse, self.squeeze = conv(width, width, 1), nn.Conv2d(width, 8, 3, 2)
        self.gate, self.tail = conv(8, width, 1), conv(width, 3 * scale**2)
        self.act = nn.PReLU(half)

    def forward(self, x):
        stream = self.head(x - 0.45)
        kept, rest = F.leaky_relu(self.first(stream), 0.05, inplace=True).chunk(2, 1)
        mixed = self.fuse(torch.cat([kept, self.act(self.second(rest))], 1))
        pooled = F.max_pool2d(self.squeeze(mixed), 3, 3)
        pooled = F.interpolate(pooled, x.shape[2:], mode="bilinear")
        stream = stream + mixed * torch.sigmoid(self.gate(pooled))
        detail = F.pixel_shuffle(self.tail(stream), self.scale) * 0.3
        return detail + F.interpolate(x, scale_factor=self.scale, mode="bicubic")


class UNet(nn.Module):
    """Strided, depthwise and transposed convolutions, batch norms, and an unshuffled input."""

    def __init__(self, width=16):
        super().__init__()
        self.stem = nn.Sequential(conv(12, width), nn.BatchNorm2d(width), nn.ReLU(inplace=True))
        self.down = nn.Conv2d(width, 2 * width, 3, 2, 1, padding_mode="reflect")
        self.block = nn.Sequential(
            nn.Conv2d(2 * width, 2 * width, 3, padding="same", dilation=2, groups=2 * width),
            nn.SiLU(),
            conv(2 * width, 2 * width, 1),
        )
        self.up = nn.ConvTranspose2d(2 * width, width, 4, 2, 1)
        self.tail = conv(2 * width, 3)

    def forward(self, x):
        near = self.stem(F.pixel_unshuffle(x, 2))
        far = self.down(near)
        far += self.block(far)
        both = torch.cat([near, self.up(far.relu())], 1)
        return (x - 0.4 * self.tail(F.interpolate(both, scale_factor=2))).clamp(0, 1)


class Curves(nn.Module):
    """Brightens with tanh curves, and returns them too."""

    def __init__(self):
        super().__init__()
        self.first, self.second, self.third = conv(3, 8), conv(8, 8), conv(16, 9)

    def forward(self, x):
        first = self.first(x).relu()
        curves = torch.tanh(self.third(torch.cat([first, self.second(first).relu()], 1)))
        for curve in torch.split(curves, 3, dim=1):
            x = x + curve * (torch.pow(x, 2) - x)
        return curves, x


class Recurrent(nn.Module):
    """One convolutional LSTM cell, unrolled."""

    def __init__(self, width=8):
        super().__init__()
        self.enter, self.gates = conv(6, width), conv(2 * width, 4 * width)
        self.leave, self.width = conv(width, 3), width

    def forward(self, picture):
        x = picture
        hidden = cell = torch.zeros(len(x), self.width, *x.shape[2:])
        for _ in range(2):
            features = self.enter(torch.cat([picture, x], 1)).relu()
            add, keep, new, show = self.gates(torch.cat([features, hidden], 1)).chunk(4, 1)
            cell = keep.sigmoid() * cell + add.sigmoid() * new.tanh()
            hidden = show.sigmoid() * cell.tanh()
            x = picture + self.leave(hidden)
        return x


class Attention(nn.Module):
    """Attention between channels, on a stream in the hundreds, whose squares overflow fp16."""

    def __init__(self, width=8):
        super().__init__()
        self.embed, self.norm = conv(3, width), nn.LayerNorm(width)
        self.qkv, self.project = conv(width, 3 * width, 1), conv(width, width, 1)
        self.excite = nn.Sequential(nn.AdaptiveAvgPool2d(1), conv(width, width, 1), nn.Sigmoid())
        self.linear, self.tail = nn.Linear(width, width), conv(width, 3)

    def forward(self, x):
        stream = self.embed(x) * 1000
        normal = F.gelu(self.linear(self.norm(stream.permute(0, 2, 3, 1)))).permute(0, 3, 1, 2)
        q, k, v = (each.reshape(1, 2, 4, -1) for each in self.qkv(normal).chunk(3, 1))
        alike = F.normalize(q, dim=-1) @ F.normalize(k, dim=-1).transpose(-2, -1)
        mixed = self.project((alike.softmax(-1) @ v).view(normal.shape))
        return x + self.tail(stream + 1000 * mixed * self.excite(mixed)) / 5000


class Grey(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(conv(1, 16), nn.ReLU(), conv(16, 16), nn.ReLU(), conv(16, 1))

    def forward(self, x):
        return x - self.body(x)


class Gated(nn.Module):
    """A long skip, a gate that is nearly shut, a gate that is joined, and a channel's contrast."""

    def __init__(self, width=48):
        super().__init__()
        self.head = nn.Sequential(nn.ReflectionPad2d(1), nn.Conv2d(3, width, 3))
        self.body = nn.Sequential(
            *(each for _ in range(8) for each in (conv(width, width), nn.LeakyReLU(0.9)))
        )
        self.squeeze, self.shut = nn.Conv2d(width, 8, 2, 2), conv(8, width, 1)
        self.mask, self.excite = conv(width, 8, 1), nn.Linear(8, width)
        self.merge, self.tail = conv(width + 8, width, 1), conv(width, 12)
        self.shut.bias.data -= 5
        self.squeeze.bias.data[0] = -100  # a dead channel, whose deviation has no slope

    def forward(self, x):
        first = self.head(x)
        deep = first + self.body(first)
        small = self.squeeze(deep).relu()
        shut = self.shut(F.interpolate(small, scale_factor=2, mode="bilinear")).sigmoid()
        contrast = (small - small.mean((2, 3), keepdim=True)).pow(2).mean((2, 3)).pow(0.5)
        deep = deep * shut * (100 * self.excite(contrast).sigmoid())[:, :, None, None]
        last = first + self.merge(torch.cat([deep, self.mask(deep).sigmoid()], 1))
        detail = 0.3 * F.pixel_shuffle(self.tail(last), 2)
        return {"picture": detail + F.interpolate(x, scale_factor=2, mode="bilinear")}


KINDS = {each.__name__: each for each in (Splits, UNet, Curves, Recurrent, Attention, Grey, Gated)}


def made(kind, **options):
    torch.manual_seed(0)
    net = KINDS[kind](**options)
    for norm in (each for each in net.modules() if isinstance(each, nn.BatchNorm2d)):
        for values in (norm.weight.data, norm.running_var):
            values.uniform_(0.5, 2)
        norm.running_mean.normal_(0, 0.1)
    return net.eval()
