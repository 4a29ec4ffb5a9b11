"""Muon for the weight matrices, and AdamW for the rest."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from edge.recipe import Schedule

MATRIX_RATE = 4
OFFSET_RATE = 3  # gates get far larger gradients, and would leave the offsets at zero


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised (Jordan et al., 2024).

    `torch.optim.Muon` takes no convolution kernels and handles one matrix at a time, which costs
    as much as the rest of a small network's step.
    """

    def __init__(self, weights: list[Tensor], lr: float, decay: float, dtype: torch.dtype) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        by_shape = defaultdict(list)
        for weight in group["params"]:
            by_shape[weight.shape].append(weight)
        for weights in by_shape.values():
            gradients = torch.stack([_as_rows(weight.grad) for weight in weights]).flatten(2)
            state = self.state[weights[0]]
            momentum = state.setdefault("momentum", torch.zeros_like(gradients))
            updates = self._orthogonal(gradients.lerp_(momentum.lerp_(gradients, 0.1), 0.9))
            # Each output channel moves by the same length, whatever the layer's size.
            updates = updates * (group["lr"] * max(updates.shape[1] / updates.shape[2], 1) ** 0.5)
            for weight, update in zip(map(_as_rows, weights), updates, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape))

    def _orthogonal(self, x: Tensor) -> Tensor:
        if x.shape[1] > x.shape[2]:
            return self._orthogonal(x.mT).mT
        x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(self.dtype)
        for _ in range(5):
            gram = x @ x.mT
            x = torch.baddbmm(
                x, gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
            )
        return x


def _as_rows(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1)  # the order in memory, channels last


def optimizers_for(
    net: nn.Module, schedule: Schedule, dtype: torch.dtype
) -> list[torch.optim.Optimizer]:
    matrices: list[Tensor] = []
    offsets: list[Tensor] = []
    others: list[Tensor] = []
    for name, parameter in net.named_parameters():
        if ".scales." in name:
            offsets.append(parameter)
        elif parameter.ndim == 4 and parameter.shape[1] > 3 and "head." not in name:
            matrices.append(parameter)
        else:
            others.append(parameter)
    rate = schedule.learning_rate
    groups: list[dict[str, Any]] = [
        {"params": others},
        {"params": offsets, "lr": OFFSET_RATE * rate},
    ]
    return [
        Muon(matrices, MATRIX_RATE * rate, schedule.weight_decay, dtype),
        torch.optim.AdamW(
            groups, rate, betas=(0.9, 0.99), weight_decay=schedule.other_decay, fused=True
        ),
    ]
