"""A traced program as a `Network`, so that it is exported and verified like our own."""

import hashlib

import numpy as np
import torch
from torch import Tensor, fx, nn

from edge.core.signature import Signature
from edge.nets.layers import Block, Rewrites
from edge.nets.network import Network
from edge.nets.shape import Shape
from edge.nets.traced.export_rewrites import rewrite
from edge.nets.traced.program import Program


class TracedShape(Shape, tag="traced"):
    found: Signature

    @property
    def signature(self) -> Signature:
        return self.found


class _Traced(Block):
    def __init__(self, program: Program) -> None:
        super().__init__()
        self.program = program

    def rewrite_for_export(self, rewrites: Rewrites) -> None:
        rewrite(self.program, rewrites)


class TracedNetwork(Network):
    """It takes one picture at a time, of the size that it was traced at."""

    ADDS_INPUT = False

    def __init__(self, program: Program, signature: Signature) -> None:
        size = program.nodes[0].meta["shape"][2:]
        super().__init__(TracedShape(found=signature._replace(size=size)))
        self.traced = _Traced(program)
        # Stands for the graph and its constants in the hash of the weights.
        self.register_buffer(
            "digest", torch.tensor(list(_digest(program.graph)), dtype=torch.int32)
        )
        self._compared = {
            node.meta["module"] or str(node.target): str(node.target)
            for node in reversed(program.convs)
        }

    @property
    def program(self) -> Program:
        return self.traced.program

    def with_program(self, program: Program) -> TracedNetwork:
        return TracedNetwork(program, self.signature)

    def point_nodes(self) -> dict[str, fx.Node]:
        """By the name of the point at which each ends."""
        layers = (node for node in self.program.nodes if node.op == "call_module")
        return {self.program.point_at(node): node for node in layers}

    def body(self, signal: Tensor) -> Tensor:
        return self.program(signal)

    def layers_to_compare(self) -> dict[str, nn.Module]:
        return {label: self.program.layers[name] for label, name in self._compared.items()}


def _digest(graph: fx.Graph) -> bytes:
    digest = hashlib.sha256()

    def add(value: object) -> None:
        is_array = isinstance(value, Tensor | np.ndarray)
        digest.update(np.asarray(value).tobytes() if is_array else str(value).encode())

    for node in graph.nodes:
        fx.node.map_aggregate((node.meta.get("name"), node.meta.get("shape"), node.args), add)
    return digest.digest()
