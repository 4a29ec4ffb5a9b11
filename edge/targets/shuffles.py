"""Pixel shuffles that move whole runs of bytes, channels last, at rank 4.

As converters spell them, they move single values at rank 6, which GPUs refuse.
"""

from operator import itemgetter
from typing import Any, Literal

import torch
from torch import fx

from edge.targets.int8_graph import (
    DEQUANTIZE,
    QUANTIZE,
    Builder,
    aten,
    has_fixed_weights,
    map_constants,
    tidy,
)

ELEMENTWISE = (QUANTIZE, DEQUANTIZE, aten.add.Tensor, aten.relu.default, aten.hardtanh.default)


def shuffle_by_rows(module: fx.GraphModule, way: Literal["slices", "transpose"]) -> fx.GraphModule:
    """XNNPACK is faster at the transpose. ONNX Runtime is not, and GPUs want a batch of one."""
    for node in module.graph.find_nodes(op="call_function", target=aten.pixel_shuffle.default):
        source, scale = node.args
        *_, depth, height, width = source.meta["val"].shape
        if source.meta["val"].shape != (1, depth, height, width):
            continue
        build, run = Builder(node), depth // scale
        convolutions = _makers(source, source.meta["val"].shape)
        order = torch.arange(depth).view(-1, scale**2).T.flatten()
        for conv in convolutions:
            map_constants(module, conv, itemgetter(order))
        cells = build.permute(source, 0, 2, 3, 1)
        if not convolutions:
            cells = build.reshape(cells, 1, height * width, depth // scale**2, scale**2)
            cells = build.reshape(build.permute(cells, 0, 1, 3, 2), 1, height, width, depth)
        if way == "slices":
            parts = [build.slice(cells, 3, at, at + run) for at in range(0, depth, run)]
            rows = build(aten.cat.default, parts, 2)
        else:
            rows = build.permute(build.reshape(cells, height, width, scale, run), 0, 2, 1, 3)
        pixels = build.reshape(rows, 1, height * scale, width * scale, depth // scale**2)
        node.target, node.args = aten.permute.default, (pixels, [0, 3, 1, 2])
    return tidy(module)


def _makers(node: Any, shape: torch.Size) -> list[fx.Node]:
    """The convolutions that give a tensor, if they could give its channels in another order."""
    if len(node.users) > 1 or node.meta["val"].shape != shape:
        return []
    if node.target is aten.conv2d.default:
        return [node] if node.args[6:] in ((), (1,)) and has_fixed_weights(node) else []
    if node.target not in ELEMENTWISE:
        return []
    found = [_makers(each, shape) for each in node.all_input_nodes]
    return [conv for each in found for conv in each] if all(found) else []
