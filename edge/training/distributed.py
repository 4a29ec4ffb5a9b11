"""Where training runs: on a CPU or a GPU, alone or as one of `torchrun`'s processes."""

import atexit
import gc
import os
from collections.abc import Callable
from datetime import timedelta
from functools import cache
from importlib import import_module
from typing import NamedTuple, cast

import torch
from torch import distributed

# The others wait while the leader reads photos or scores a stage.
PATIENCE = timedelta(hours=2)


class DistContext(NamedTuple):
    device: torch.device
    rank: int
    processes: int

    @property
    def leads(self) -> bool:
        """Only the leader reads and writes results, so machines need share no disk."""
        return self.rank == 0

    @property
    def fast_dtype(self) -> torch.dtype:
        """bfloat16 where the hardware has it. Emulated, it is far slower than fp32."""
        if self.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = torch.cpu.get_capabilities().get("avx512_bf16", False)
        return torch.bfloat16 if native else torch.float32

    def share_of(self, batch: int) -> int:
        """A recipe's batch is that of all the processes together."""
        return -(-batch // self.processes)

    def autocast(self, wanted: bool = True) -> torch.autocast:
        halved = wanted and self.fast_dtype == torch.bfloat16
        return torch.autocast(self.device.type, torch.bfloat16, halved, cache_enabled=False)


@cache
def dist_context() -> DistContext:
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if not distributed.is_torchelastic_launched():
        return DistContext(device, 0, 1)
    # Imported later, it would keep the group alive, whose threads can then abort the exit.
    import_module("torch.distributed.nn")
    distributed.init_process_group(timeout=PATIENCE)
    atexit.register(_leave)
    return DistContext(device, distributed.get_rank(), distributed.get_world_size())


def _leave() -> None:
    gc.collect()  # DDP's cycles hold the group too
    distributed.destroy_process_group()


def from_leader[T](work: Callable[[], T]) -> T:
    """Run `work` in the leader alone, and give every process its result."""
    place = dist_context()
    result = [work() if place.leads else None]
    if place.processes > 1:
        distributed.broadcast_object_list(result)
    return cast(T, result[0])
