import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import torch
from executorch.extension.pybindings import _C, portable_lib
from executorch.kernels import quantized  # noqa: F401  (registers its kernels)
from executorch.runtime import Runtime

from edge.targets.backend import Session
from edge.targets.inspection import Arrays

_ONE_AT_A_TIME = Lock()  # every session shares the pool, and XNNPACK's workspace
_GET_PAL_IMPL = "_ZN10executorch7runtime12get_pal_implEv"  # from runtime/platform/platform.h
_EMIT_LOG_MESSAGE = 4  # its place among the function pointers of a PalImpl


@contextmanager
def _without_log() -> Iterator[None]:
    """The runtime logs through its platform table, and its Python binding has no log level."""
    get_table = getattr(ctypes.CDLL(_C.__file__), _GET_PAL_IMPL, None)
    if not get_table:  # a build that hides its symbols
        yield
        return
    get_table.restype = ctypes.POINTER(ctypes.c_void_p)
    table, ignore = get_table(), ctypes.CFUNCTYPE(None)(lambda: None)
    usual, table[_EMIT_LOG_MESSAGE] = table[_EMIT_LOG_MESSAGE], ctypes.cast(ignore, ctypes.c_void_p)
    try:
        yield
    finally:
        table[_EMIT_LOG_MESSAGE] = usual


@lru_cache(maxsize=1)
def _pool(threads: int) -> object:
    """The process has one pool of threads. A method loaded under an earlier one must not run."""
    with _without_log():  # of each file in which it looks for the processor's name
        portable_lib._unsafe_reset_threadpool(threads)
    return object()


def as_tensors(arrays: Arrays) -> list[torch.Tensor]:
    """The runtime reads the layout from the strides, even those of an axis of length one."""
    return [torch.from_numpy(array.ravel()).view(array.shape) for array in arrays]


def load(
    path: Path, threads: int, tensors: Callable[[Arrays], list[torch.Tensor]] = as_tensors
) -> Session:
    @lru_cache(maxsize=1)
    def method(pool: object) -> Any:
        # By path: given bytes, the runtime does not keep them alive.
        return Runtime.get().load_program(path).load_method("forward")

    def run(arrays: Arrays) -> Arrays:
        with _ONE_AT_A_TIME:
            return [each.numpy() for each in method(_pool(threads)).execute(tensors(arrays))]

    with _ONE_AT_A_TIME:
        method(_pool(threads))
    return Session(run, "ExecuTorch on this host's CPU")
