"""Train the stem as if it saw whitened patches.

Neighbouring pixels are nearly equal, so plain gradients mostly move the stem's response to
brightness, and it learns fine detail slowly. The whitening folds into the weights afterwards.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import parametrize

from edge.nets.layers import Conv
from edge.nets.network import Network, to_signal
from edge.training.examples import Examples

_SOFTENING = 1e-2  # bounds the gain, and with it the range that int8 weights must span


class _Whitened(nn.Module):
    matrix: Tensor

    def __init__(self, matrix: Tensor) -> None:
        super().__init__()
        self.register_buffer("matrix", matrix, persistent=False)

    def forward(self, weight: Tensor) -> Tensor:
        with torch.autocast(weight.device.type, enabled=False):
            return (weight.flatten(1) @ self.matrix).view(weight.shape)

    def right_inverse(self, weight: Tensor) -> Tensor:
        return (weight.flatten(1) @ self.matrix.inverse()).view(weight.shape)


def patch_moments(net: Network, stem: Conv, examples: Examples) -> Tensor:
    """The second moments of what the stem reads."""
    signals = to_signal(examples.batch(256, net.signature.padded(64), seed=0)[0])
    patches = F.unfold(signals, stem.kernel_size, stride=8).transpose(1, 2).flatten(0, 1)
    return patches.T @ patches / len(patches)


@contextmanager
def whitened(net: Network, examples: Examples, *, fresh: bool) -> Iterator[None]:
    """A `fresh` stem's random weights become the whitened ones. Others keep their function."""
    if not (stem := net.stem_to_whiten()):
        yield
        return
    powers, axes = torch.linalg.eigh(patch_moments(net, stem, examples))
    whitening = _Whitened(axes * (powers.clamp(min=0) + _SOFTENING).rsqrt() @ axes.T)
    if fresh:
        stem.weight.data = whitening(stem.weight.data)
    parametrize.register_parametrization(stem, "weight", whitening)
    try:
        yield
    finally:
        parametrize.remove_parametrizations(stem, "weight")
