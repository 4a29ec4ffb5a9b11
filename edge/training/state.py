"""What an interrupted run needs to go on."""

import io
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from edge.core.console import say
from edge.core.files import replacing
from edge.training.distributed import dist_context, from_leader
from edge.training.optimizers import Optimizers


@dataclass(frozen=True)
class State:
    path: Path
    net: nn.Module
    optimizers: Optimizers
    losses: Tensor  # one for each step of the schedule

    def save(self, steps: int) -> None:
        if not dist_context().leads:
            return
        saved = {
            "losses": self.losses[:steps].clone(),
            "net": self.net.state_dict(),
            "optimizers": self.optimizers.state(),
        }
        torch.save(saved, content := io.BytesIO())  # its own writer hides that a disk is full
        with replacing(self.path) as partial:
            partial.write_bytes(content.getvalue())

    def resume(self) -> int:
        """The number of steps that are already done."""
        if (saved := from_leader(self._read)) is None:
            return 0
        steps = len(saved["losses"])
        self.losses[:steps] = saved["losses"]
        self.net.load_state_dict(saved["net"])
        self.optimizers.restore(saved["optimizers"])
        say(f"Resuming from step {steps}.")
        return steps

    def _read(self) -> Any:
        if not self.path.exists():
            return None
        try:
            return torch.load(self.path, "cpu", weights_only=True)
        except RuntimeError, EOFError, OSError, pickle.UnpicklingError:
            say(f"{self.path} is damaged, so this stage starts again.")
            return None
