"""A traced graph with its layers.

Constants lie in the nodes' arguments. Defaults are spelt out, so each argument has a fixed place.
"""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, fx, nn

from edge.nets.layers import Conv
from edge.nets.quantization import FakeQuantize
from edge.nets.sampling.lowerings import constant

aten = torch.ops.aten
LAYERS = "traced.program.layers"  # where a network holds its program's layers
Factors = NDArray[np.float64]  # one number, or [1, C, 1, 1]


class TracedConv(Conv):
    """A convolution, with the ReLU that follows it, if any."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        stride: tuple[int, int] = (1, 1),
        padding: tuple[int, int] = (0, 0),
        dilation: tuple[int, int] = (1, 1),
        groups: int = 1,
    ) -> None:
        with torch.device("meta"):
            super().__init__(groups, groups, stride=stride, padding=padding, groups=groups)
        self.dilation, self.rectifies = dilation, False
        self.set_weights(weight, weight.new_zeros(len(weight)) if bias is None else bias)

    def set_weights(self, weight: Tensor, bias: Tensor) -> None:
        """Never in place, since the steps of a recurrent cell share their tensors."""
        self.weight, self.bias = nn.Parameter(weight.detach()), nn.Parameter(bias.detach())
        self.out_channels, self.in_channels = len(weight), weight.shape[1] * self.groups
        self.kernel_size = tuple(weight.shape[2:])

    @property
    def offsets(self) -> Tensor:
        """The bias, which it always has."""
        return self.get_parameter("bias")

    @property
    def limits_pairs(self) -> bool:
        return self.groups == 1

    def per_input(self, values: Tensor) -> Tensor:
        """One value for each input channel, shaped to multiply the weights."""
        rows = values.reshape(self.groups, -1).repeat_interleave(len(self.weight) // self.groups, 0)
        return rows[:, :, None, None]

    def forward(self, x: Tensor) -> Tensor:
        if self.input_scale and not torch.compiler.is_exporting():
            result = self._of_integers(x, self.input_scale)
        else:
            result = self._conv_forward(x, self.rounded_weight(self.weight), self.bias)
        return self.point(result.relu() if self.rectifies else result)

    def _of_integers(self, x: Tensor, scale: float) -> Tensor:
        """With a runtime's own arithmetic. A value that rounds otherwise upsets later layers."""
        assert self.weight_steps is not None
        assert isinstance(self.point, FakeQuantize)
        scales = self.weight_steps.view(-1, 1, 1)
        weight, bias = self.weight / scales[..., None], self.offsets / (scale * scales.flatten())
        sums = self._conv_forward((x / scale).round(), weight.round(), bias.round())
        step = torch.tensor(self.point.qparams.scale)
        return (sums * (scales * scale / step)).round() * step


def affine(x: Tensor, gain: Factors, offset: Factors) -> Tensor:
    """The one form of arithmetic with constants, so that runs of it merge and fold."""

    def operand(values: Factors) -> Tensor | float:
        if x.ndim == 4 and torch.compiler.is_exporting():
            # For an operand of another rank, ExecuTorch would leave channels last and return.
            return constant(values.reshape(1, -1, 1, 1), x)
        return values.item() if values.size == 1 else constant(values, x)

    x = x if np.allclose(gain, 1, 0, 1e-6) else x * operand(gain)
    return x if np.allclose(offset, 0, 0, 1e-12) else x + operand(offset)


class _Interpreter(fx.Interpreter):
    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        # The root of a dead channel's variance has no slope, and would make every other one NaN.
        if target in (aten.sqrt.default, aten.pow.Tensor_Scalar) and args[0].requires_grad:
            args[0].register_hook(lambda slope: slope.nan_to_num(0, 0, 0))
        return super().call_function(target, args, kwargs)


class Program(nn.Module):
    """Each node's `meta` has its `shape`, the `module` that it came from, and a `name`.

    Names are the same at any size of the picture, so layers and plans pass between two traces.
    """

    def __init__(self) -> None:
        super().__init__()
        self.graph, self.layers = fx.Graph(), nn.ModuleDict()

    def forward(self, x: Tensor) -> Tensor:
        return _Interpreter(self.layers, graph=self.graph).run(x)

    def values(self, x: Tensor) -> dict[fx.Node, Any]:
        """What each node gives."""
        interpreter = fx.Interpreter(self.layers, False, self.graph)
        interpreter.run(x)
        return interpreter.env

    @property
    def nodes(self) -> list[fx.Node]:
        return list(self.graph.nodes)

    @property
    def result(self) -> fx.Node:
        return source_of(self.graph.output_node())

    @property
    def convs(self) -> dict[fx.Node, TracedConv]:
        return {node: conv for node in self.graph.nodes if (conv := self.conv_at(node))}

    def named(self, name: str) -> fx.Node:
        return next(node for node in self.graph.nodes if node.meta.get("name") == name)

    def conv_at(self, node: fx.Node) -> TracedConv | None:
        layer = self.layers[str(node.target)] if node.op == "call_module" else None
        return layer if isinstance(layer, TracedConv) else None

    def point_at(self, layer: fx.Node) -> str:
        """Its name among a network's modules."""
        return f"{LAYERS}.{layer.target}{'.point' if self.conv_at(layer) else ''}"

    def add(
        self,
        step: Callable[..., Any] | nn.Module,
        args: tuple[Any, ...],
        like: fx.Node,
        name: str,
    ) -> fx.Node:
        """A node right after its first argument, with the shape and the module of `like`."""
        with self.graph.inserting_before(args[0].next):
            if isinstance(step, nn.Module):
                self.layers[name] = step
                node = self.graph.call_module(name, args)
            else:
                node = self.graph.call_function(step, args)
        node.meta = like.meta | {"name": name}
        return node

    def tidy(self) -> None:
        for node in reversed(self.nodes):
            if not node.users and node.op not in ("placeholder", "output"):
                if node.op == "call_module":
                    del self.layers[str(node.target)]
                self.graph.erase_node(node)

    def copy(self) -> Program:
        """With weights of its own for each layer."""
        result = copy.deepcopy(self)
        for conv in result.convs.values():
            conv.set_weights(conv.weight.clone(), conv.offsets.clone())
        return result


def source_of(node: fx.Node) -> fx.Node:
    return node.all_input_nodes[0]


def multiplies(program: Program, conv: fx.Node) -> int:
    weights = program.layers[str(conv.target)].get_parameter("weight")
    return weights.numel() * math.prod(conv.meta["shape"][2:])


def only_user(node: fx.Node) -> fx.Node | None:
    return next(iter(node.users)) if len(node.users) == 1 else None
