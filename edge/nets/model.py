"""A model: a network, its quantization parameters, and how it was made."""

import copy
import hashlib
import json
from dataclasses import dataclass, field

import torch
from safetensors.torch import save
from torch import Tensor

from edge.core.history import StageRecord
from edge.core.signature import Signature
from edge.nets.network import Network
from edge.nets.quantization import QParamsByPoint
from edge.nets.shape import Shape


@dataclass(frozen=True)
class Model:
    module: Network  # never changed; `network` gives a copy to work on
    qparams: QParamsByPoint = field(default_factory=dict)  # none until quantization, which folds
    history: tuple[StageRecord, ...] = ()
    task: str | None = None  # whose synthesis it learnt; none for the user's own pairs

    @classmethod
    def of(cls, net: Network, qparams: QParamsByPoint | None = None) -> Model:
        module = copy.deepcopy(net).to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        return cls(module.requires_grad_().eval(), qparams or {})

    def network(self) -> Network:
        """A new float network with these weights."""
        return copy.deepcopy(self.module)

    @property
    def shape(self) -> Shape:
        return self.module.shape

    @property
    def signature(self) -> Signature:
        return self.module.signature

    @property
    def is_folded(self) -> bool:
        return bool(self.qparams) and self.module.FOLDS

    @property
    def weights(self) -> dict[str, Tensor]:
        # Cloned, since `contiguous` leaves a 1x1 kernel's strides as they were.
        state = self.module.state_dict()
        return {
            name: each.clone(memory_format=torch.contiguous_format) for name, each in state.items()
        }

    @property
    def weight_hash(self) -> str:
        qparams = json.dumps(self.qparams, sort_keys=True).encode()
        return hashlib.sha256(save(self.weights) + qparams).hexdigest()

    @property
    def parameter_count(self) -> int:
        return sum(each.numel() for each in self.module.parameters())
