from pathlib import Path

import torch
from executorch.extension.pybindings import portable_lib
from executorch.runtime import Runtime

from edge.targets.facts import Arrays, Session


def load(path: Path, threads: int) -> Session:
    """ExecuTorch has one pool of threads for the process, so a new count ends earlier sessions."""
    if portable_lib._threadpool_get_thread_count() != threads:
        portable_lib._unsafe_reset_threadpool(threads)
    # By path: given bytes, the runtime does not keep them alive.
    method = Runtime.get().load_program(path).load_method("forward")

    def run(arrays: Arrays) -> Arrays:
        # The runtime reads the layout from the strides, even those of an axis of length one.
        tensors = [torch.from_numpy(array.ravel()).view(array.shape) for array in arrays]
        return [result.numpy() for result in method.execute(tensors)]

    return Session(run, "ExecuTorch on this host's CPU")
