"""A training step as a CUDA graph. These networks are so small that launches outlast the work."""

from collections.abc import Callable

import torch
from torch import Tensor

Step = Callable[[Tensor, Tensor], Tensor]
PLAIN_STEPS = 3  # in which kernels are compiled and chosen, and the optimizers make their state


class Replayed:
    """Records `step` again whenever the batch's shape changes."""

    def __init__(self, step: Step) -> None:
        self.step, self.stream = step, torch.cuda.Stream()
        self.inputs: list[Tensor] = []

    def __call__(self, *batch: Tensor) -> Tensor:
        if not self.inputs or self.inputs[0].shape != batch[0].shape:
            self.inputs, self.calls = [torch.empty_like(each) for each in batch], 0
            self.graph = torch.cuda.CUDAGraph()
        torch._foreach_copy_(self.inputs, batch)
        self.calls += 1
        if self.calls <= PLAIN_STEPS:
            return self._plain()
        if self.calls == PLAIN_STEPS + 1:
            with torch.cuda.graph(self.graph, stream=self.stream):
                self.result = self.step(*self.inputs)
        self.graph.replay()
        return self.result

    def _plain(self) -> Tensor:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            result = self.step(*self.inputs)
        torch.cuda.current_stream().wait_stream(self.stream)
        return result
