"""Muon for the weight matrices, and AdamW for the rest."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn

from edge.nets.layers import Conv
from edge.nets.sampling.sampler import samplers
from edge.training.schedule import Schedule

Group = Literal["matrices", "offsets", "others"]
MATRIX_RATE = 4
OFFSET_RATE = 3  # gates get far larger gradients, and would leave the offsets at zero


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised (Jordan et al., 2024).

    `torch.optim.Muon` takes no convolution kernels and handles one matrix at a time, which costs
    as much as the rest of a small network's step.
    """

    def __init__(
        self, weights: Sequence[Tensor], lr: Tensor, decay: float, dtype: torch.dtype
    ) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": decay})
        self.dtype = dtype
        self.stacks = _stacks(weights)
        # Each output channel moves by the same length, whatever the layer's size.
        gains = [
            torch.full_like(each, max(len(each) / each[0].numel(), 1) ** 0.5) for each in weights
        ]
        self.gains = torch.cat([gain.flatten() for gain in gains])

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        weights, rate = group["params"], group["lr"]
        gradients = [_as_rows(weight.grad).flatten() for weight in weights]
        flat = torch.cat([*gradients, gradients[0].new_zeros(1)])
        momentum = self.state[weights[0]].setdefault("momentum", torch.zeros_like(flat))
        flat.lerp_(momentum.lerp_(flat, 0.1), 0.9)
        for places in self.stacks:
            flat.put_(places, orthogonal(flat.take(places), self.dtype))
        rows = list(map(_as_rows, weights))
        updates = (flat[:-1] * self.gains * rate).split([len(each) for each in gradients])
        torch._foreach_mul_(rows, 1 - rate * group["weight_decay"])
        torch._foreach_sub_(rows, list(map(Tensor.view_as, updates, rows, strict=True)))


def orthogonal(x: Tensor, dtype: torch.dtype) -> Tensor:
    """A stack of matrices, none taller than wide, with each singular value brought near 1."""
    x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(dtype)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.float()


def _as_rows(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1)  # the order in memory, channels last


def _stacks(weights: Sequence[Tensor]) -> list[Tensor]:
    """Where the matrices lie in one flat vector that ends in a zero, stacked to be done at once.

    A CPU stacks equal shapes. A GPU pays more for a launch than for zeros, so it pads all into one.
    """
    sizes = [weight.numel() for weight in weights]
    alike = defaultdict(list)
    for weight, places in zip(weights, torch.arange(sum(sizes)).split(sizes), strict=True):
        matrix = places.view(len(weight), -1)
        matrix = matrix.T if matrix.shape[0] > matrix.shape[1] else matrix
        alike[None if weight.is_cuda else matrix.shape].append(matrix)
    stacks = []
    for matrices in alike.values():
        sides = map(max, zip(*(matrix.shape for matrix in matrices), strict=True))
        stack = torch.full((len(matrices), *sides), sum(sizes))
        for padded, matrix in zip(stack, matrices, strict=True):
            padded[: matrix.shape[0], : matrix.shape[1]] = matrix
        stacks.append(stack.to(weights[0].device))
    return stacks


def parameter_groups(net: nn.Module) -> dict[str, Group]:
    """By each parameter's name. Muon would overdrive a head, which starts near zero."""
    found = samplers(net).values()
    offset_heads = [branch.head for sampler in found for branch in sampler.branches]
    heads: list[nn.Module] = [sampler.gate_head for sampler in found]
    heads += [each for each in net.modules() if isinstance(each, Conv) and each.is_output]
    groups: dict[str, Group] = {}
    for prefix, module in net.named_modules():
        for name, parameter in module.named_parameters(prefix, recurse=False):
            is_matrix = parameter.ndim == 4 and min(parameter.shape[:2]) > 3 and module not in heads
            groups[name] = (
                "offsets" if module in offset_heads else "matrices" if is_matrix else "others"
            )
    return groups


class Optimizers:
    """Both as one. Their rates are tensors, so that a replayed CUDA graph sees them change."""

    def __init__(
        self, net: nn.Module, groups: dict[str, Group], schedule: Schedule, dtype: torch.dtype
    ) -> None:
        matrices, others, offsets = (
            [each for name, each in net.named_parameters() if groups[name] == group]
            for group in ("matrices", "others", "offsets")
        )
        self.peaks = [factor * schedule.learning_rate for factor in (MATRIX_RATE, 1, OFFSET_RATE)]
        rates = [matrices[0].new_tensor(peak) for peak in self.peaks]
        self.parts = (
            Muon(matrices, rates[0], schedule.weight_decay, dtype),
            torch.optim.AdamW(
                [{"params": others, "lr": rates[1]}, {"params": offsets, "lr": rates[2]}],
                betas=(0.9, 0.99),
                weight_decay=schedule.other_decay,
                fused=True,
                capturable=matrices[0].is_cuda,
            ),
        )

    def run_at(self, share: float) -> None:
        """Of the peak rate."""
        groups = (group for part in self.parts for group in part.param_groups)
        for group, peak in zip(groups, self.peaks, strict=True):
            group["lr"].fill_(peak * share)

    def step(self) -> None:
        for part in self.parts:
            part.step()
            part.zero_grad()

    def state(self) -> list[Any]:
        return [part.state_dict()["state"] for part in self.parts]

    def restore(self, states: list[Any]) -> None:
        for part, state in zip(self.parts, states, strict=True):
            part.load_state_dict(part.state_dict() | {"state": state})
