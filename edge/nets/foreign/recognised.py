"""A bare checkpoint: one of the families that we have, or any that spandrel recognises."""

import inspect
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from edge.core.console import say
from edge.core.errors import UsageError
from edge.nets.foreign.released import NotPublished, load_released
from edge.nets.foreign.state_dicts import NothingFits, StateDict, find_weights
from edge.nets.model import Model


class _Described(nn.Module):
    """Spandrel's descriptor knows each architecture's range and padding."""

    def __init__(self, descriptor: Any) -> None:
        super().__init__()
        self.descriptor, self.net = descriptor, descriptor.model

    def forward(self, picture: Tensor) -> Tensor:
        # Without its decorator, since inference mode cannot be traced.
        return inspect.unwrap(type(self.descriptor).__call__)(self.descriptor, picture)


def load_recognised(path: Path) -> Model | nn.Module:
    try:
        return load_released(path)
    except NotPublished as refusal:
        advice = f"{refusal} Name its class: --model my_net.py:Net --weights {path}"
    if not find_spec("spandrel"):
        raise UsageError(f"{advice}, or let spandrel try: pip install 'edge-restore[spandrel]'")
    try:
        import spandrel
    except (ImportError, RuntimeError) as error:  # torchvision must come from torch's own index
        raise UsageError(f"{advice}. Spandrel might know it, but fails to load: {error}") from None

    def is_known(tensors: StateDict) -> bool:
        return any(each.architecture.detect(tensors) for each in spandrel.MAIN_REGISTRY)

    try:
        tensors = find_weights(path, is_known, "a network that spandrel knows")
    except NothingFits:
        raise UsageError(f"{advice}. Spandrel does not know it either.") from None
    try:
        descriptor = spandrel.MAIN_REGISTRY.load(dict(tensors))
    except Exception as error:  # each architecture's loader fails in its own way
        raise UsageError(f"{advice}. Spandrel cannot load it either: {error}") from None
    if not isinstance(descriptor, spandrel.ImageModelDescriptor):
        raise UsageError(f"{path} also takes a mask. A model takes one picture.")
    say(f"{path}: spandrel recognises it as {descriptor.architecture.name}.")
    return _Described(descriptor)
