"""From an int8 checkpoint to the module that a converter is given."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from edge.nets.layers import Block, Rewrites
from edge.nets.model import Model
from edge.nets.network import Network
from edge.nets.quantization import (
    PICTURE_QPARAMS,
    WeightStorage,
    quantize_activations,
    quantize_weights,
)
from edge.targets.backend import Backend, ExportConfig
from edge.targets.int16 import quantize_activations_16

Step = Callable[[Tensor], Tensor]


def lower(model: Model, config: ExportConfig, storage: WeightStorage) -> Network:
    """The same function, in the ops that suit the variant."""
    net = model.network()
    net.fold()
    rewrites = Rewrites(config.lowering, config.is_fp16)
    for module in net.requires_grad_(False).modules():
        if isinstance(module, Block):
            module.rewrite_for_export(rewrites)
    quantize_weights(net, model.qparams, storage)
    if config.activations == "int8":
        quantize_activations(net, PICTURE_QPARAMS | model.qparams)
    elif config.activations == "int16":
        quantize_activations_16(net, PICTURE_QPARAMS | model.qparams)
    return net


def export_file(
    model: Model, target: Backend, config: ExportConfig, height: int, width: int, path: Path
) -> None:
    exporter = target.exporter()
    net = lower(model, config, exporter.weight_storage(config))
    exporter.export_pictures(net, height, width, config, path)


class Pictures(nn.Module):
    """The network for pictures of any size. `enter` and `leave` convert to and from its signal."""

    def __init__(self, net: Network, enter: Step, leave: Step, *, channels_last: bool) -> None:
        super().__init__()
        self.net, self.enter, self.leave = net, enter, leave
        self.channels_last = channels_last
        self.eval()

    def forward(self, picture: Tensor) -> Tensor:
        padded = signal = self.net.picture(self.enter(picture))
        axes = (1, 2) if self.channels_last else (2, 3)
        for axis in axes:
            padded = _reflected(padded, axis, self.net.signature.padded(signal.shape[axis]))
        # The skip stays in the picture's own layout, since transposing three channels is slow.
        if self.channels_last:
            result = self.net.body(padded.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        else:
            result = self.net.body(padded)
        sides = self.net.signature.output_size(*(signal.shape[axis] for axis in axes))
        for axis, side in zip(axes, sides, strict=True):
            if result.shape[axis] > side:
                result = _cut(result, axis, 0, side)
        return self.leave(self.net.restored(signal + result if self.net.ADDS_INPUT else result))


def _reflected(x: Tensor, axis: int, length: int) -> Tensor:
    """Reflection from slices, because no delegate takes an int8 reflection pad."""
    side = x.shape[axis]
    lines = np.pad(np.arange(side), (0, length - side), "reflect")[side:].tolist()
    if not lines:
        return x
    parts = [_cut(x, axis, line, line + 1) for line in lines]
    while len(parts) > 1:  # XNNPACK joins at most four at once
        parts = [*parts[:-4], torch.cat(parts[-4:], axis)]
    return torch.cat([x, parts[0]], axis)


def _cut(x: Tensor, axis: int, start: int, stop: int) -> Tensor:
    return torch.ops.aten.slice.Tensor(x, axis, start, stop)
