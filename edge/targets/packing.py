"""Int8 convolutions in the shapes that CPU kernels run fastest. The integers stay the same.

With channels last, neighbouring pixels can be read as one pixel of more channels, and written as
one, at no cost. A kernel that would waste most of its registers on 3 inputs or 24 outputs then
fills them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx
from torch.nn import functional as F

from edge.nets.quantization import ops
from edge.targets.int8_graph import DEQUANTIZE, QUANTIZE, Builder, aten, map_constants, tidy

FUSED_ACTIVATIONS = (aten.relu.default, aten.hardtanh.default)
TILE = 16  # output channels that a kernel computes at once, on x86 and on Arm
# Costs, in multiply-adds of a whole tile, as measured in each runtime on x86.
TILE_COST, SLICE_COST, PADDING_COST, SLOW_PATH = 50, 80, 4, 2
LEAST_GAIN = 1.04
# A kernel keeps a pointer for each tap of each position of one picture in the batch.
MOST_POINTERS, POINTERS_PER_STRIP = 2_500_000, 100_000
HAS_STRIPS = "has_strips"  # a key of the module's meta


class Kernels(NamedTuple):
    """What a runtime's fast int8 convolution wants."""

    depth: int  # input channels that it reads at once
    is_strict: bool  # it takes only whole multiples of `depth`, and at least a tile of outputs


XNNPACK = Kernels(8, is_strict=False)
MLAS = Kernels(4, is_strict=True)  # ONNX Runtime's


class Packing(NamedTuple):
    read: int = 1  # pixels of a row that are read as one
    written: int = 1
    spare: int = 0  # output channels that are computed and dropped


@dataclass(frozen=True)
class Geometry:
    """Of a dense convolution. Pairs are rows, then columns."""

    inputs: int
    outputs: int
    kernel: tuple[int, int]
    stride: tuple[int, int]
    padding: tuple[int, int]
    size: tuple[int, int]  # of the input

    @property
    def output_size(self) -> tuple[int, int]:
        return self.size[0] // self.stride[0], self.size[1] // self.stride[1]

    @property
    def tiles_its_input(self) -> bool:
        axes = zip(self.kernel, self.stride, self.padding, self.size, strict=True)
        return all(taps == step + 2 * pad and not side % step for taps, step, pad, side in axes)

    def taps_across(self, packing: Packing) -> int:
        return math.ceil((self.kernel[1] + (packing.written - 1) * self.stride[1]) / packing.read)

    def packings(self) -> Iterator[Packing]:
        for read, written in product((1, 2, 4), repeat=2):
            if not (written * self.stride[1] % read or self.output_size[1] % written):
                yield Packing(read, written)
        yield Packing(spare=max(-self.outputs % 4, TILE - self.outputs))

    def cost(self, packing: Packing, kernels: Kernels) -> float:
        """For one output pixel."""
        inputs, outputs = packing.read * self.inputs, packing.written * self.outputs + packing.spare
        taps = self.kernel[0] * self.taps_across(packing)
        tile = TILE_COST + taps * (inputs + -inputs % kernels.depth)
        is_slow = inputs % kernels.depth or outputs % kernels.depth or outputs < TILE
        cost = math.ceil(outputs / TILE) * tile / packing.written
        cost *= SLOW_PATH if kernels.is_strict and is_slow else 1
        padding = PADDING_COST * self.inputs * math.prod(self.stride) / 3
        return cost + SLICE_COST * (packing.spare > 0) + padding * (packing.read > 1)

    def best_packing(self, kernels: Kernels) -> Packing:
        best = min(self.packings(), key=lambda each: self.cost(each, kernels))
        is_worthwhile = self.cost(best, kernels) * LEAST_GAIN < self.cost(Packing(), kernels)
        return best if is_worthwhile else Packing()

    def strips(self, packing: Packing) -> int:
        """At 1080p the pointers would take more memory than the tensors do."""
        rows, columns = self.output_size
        pointers = rows * columns // packing.written * self.kernel[0] * self.taps_across(packing)
        if pointers <= MOST_POINTERS or self.kernel == (1, 1):
            return 1
        fewest = pointers / POINTERS_PER_STRIP
        counts = [n for n in range(1, rows // self.kernel[0] + 1) if not rows % n]
        return next((count for count in counts if count >= fewest), max(counts, default=1))


def pack_convolutions(module: fx.GraphModule, kernels: Kernels) -> fx.GraphModule:
    for conv in module.graph.find_nodes(op="call_function", target=aten.conv2d.default):
        if (result := _int8_result(conv)) and (geometry := _geometry(conv)):
            packing = geometry.best_packing(kernels)
            strips = geometry.strips(packing)
            if packing != Packing() or strips > 1:
                _pack_weights(module, conv, geometry, packing)
                _pack_input(conv, geometry, packing, strips)
                _unpack(result, geometry, packing)
            if strips > 1:
                module.meta[HAS_STRIPS] = True
    return tidy(module)


def _int8_result(conv: Any) -> fx.Node | None:
    if conv.args[1].target is not ops.dequantize_per_channel.default:
        return None
    node = conv
    while len(node.users) == 1:
        (node,) = node.users
        if node.target is DEQUANTIZE:
            return node
        if node.target not in (QUANTIZE, *FUSED_ACTIVATIONS):
            break
    return None


def _geometry(conv: Any) -> Geometry | None:
    given = conv.normalized_arguments(None, normalize_to_only_use_kwargs=True).kwargs
    batch, _, *size = given["input"].meta["val"].shape
    if len(size) != 2:
        return None
    outputs, inputs, *kernel = given["weight"].meta["val"].shape
    pairs = (kernel, given["stride"], given["padding"], size)
    geometry = Geometry(inputs, outputs, *((each[0], each[-1]) for each in pairs))
    is_plain = {batch, given["groups"], *given["dilation"]} == {1}
    return geometry if is_plain and geometry.tiles_its_input else None


def _pack_weights(module: fx.GraphModule, conv: Any, geometry: Geometry, packing: Packing) -> None:
    width = geometry.taps_across(packing) * packing.read

    def spread(kernel: Tensor) -> Tensor:
        starts = (pixel * geometry.stride[1] for pixel in range(packing.written))
        wide = torch.cat([F.pad(kernel, (at, width - at - kernel.shape[3])) for at in starts])
        return wide.unflatten(3, (-1, packing.read)).permute(0, 4, 1, 2, 3).flatten(1, 2)

    def packed(held: Tensor) -> Tensor:
        held = spread(held) if held.ndim == 4 else held.repeat(packing.written)
        return torch.cat([held, *[held[:1]] * packing.spare])

    map_constants(module, conv, packed)


def _pack_input(conv: Any, geometry: Geometry, packing: Packing, strips: int) -> None:
    step = packing.written * geometry.stride[1] // packing.read
    x, (weight, bias) = conv.args[0], (*conv.args, None)[1:3]
    stride = [geometry.stride[0], step]
    if packing.read == strips == 1:
        conv.args = (x, weight, bias, stride, list(geometry.padding))
        return
    (height, width), (halo, left), channels = geometry.size, geometry.padding, geometry.inputs
    positions = geometry.output_size[1] // packing.written
    columns = (positions - 1) * step + geometry.taps_across(packing)
    right = columns * packing.read - width - left
    build, tall = Builder(conv), height // strips
    # Padded as flat rows, since a pad of pixels copies them one at a time.
    rows = build.reshape(build.permute(x, 0, 2, 3, 1), strips, tall, width * channels)
    if strips > 1 and halo:
        ends, starts = build.slice(rows, 1, tall - halo, tall), build.slice(rows, 1, 0, halo)
        above = build.pad(build.slice(ends, 0, 0, strips - 1), 0, 0, 0, 0, 1, 0)
        below = build.pad(build.slice(starts, 0, 1, strips), 0, 0, 0, 0, 0, 1)
        rows = build(aten.cat.default, [above, rows, below], 1)
    sides = (left * channels, right * channels, *[halo * (strips == 1)] * 2)
    rows = build.pad(rows, *sides) if any(sides) else rows
    pixels = build.reshape(rows, strips, tall + 2 * halo, columns, packing.read * channels)
    conv.args = (build.permute(pixels, 0, 3, 1, 2), weight, bias, stride, [0, 0])


def _unpack(result: fx.Node, geometry: Geometry, packing: Packing) -> None:
    users, build = list(result.users), Builder(result.next)
    pixels = build.permute(result, 0, 2, 3, 1)
    if packing.spare:
        pixels = build.slice(pixels, 3, 0, geometry.outputs)
    pixels = build.reshape(pixels, 1, *geometry.output_size, geometry.outputs)
    unpacked = build.permute(pixels, 0, 3, 1, 2)
    unpacked.meta["val"] = result.meta["val"]
    for user in users:
        user.replace_input_with(result, unpacked)
