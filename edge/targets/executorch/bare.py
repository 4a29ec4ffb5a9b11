"""Anyone's .pte file."""

from pathlib import Path

import torch

from edge.targets.backend import Session
from edge.targets.bare import Interface, ScaleAndZero
from edge.targets.executorch import run
from edge.targets.inspection import Arrays

CHANNELS_LAST = [0, 2, 3, 1]


def interfaces(path: Path) -> list[Interface]:
    """A file stores a free size as its bound, and does not say which axes are free."""
    from executorch.exir import schema
    from executorch.exir._serialize._program import deserialize_pte_binary
    from executorch.exir.tensor import get_scalar_type

    def qparams(end: str) -> ScaleAndZero | None:
        """The passes that make a file's ends integers store them as constant methods."""
        if not (scale := plans.get(f"{end}_scale")) or not (zero := plans.get(f"{end}_zp")):
            return None
        return scale.values[0].val.double_val, zero.values[0].val.int_val

    def described(tensor: schema.Tensor) -> Interface:
        is_free = tensor.shape_dynamism != schema.TensorShapeDynamism.STATIC
        return Interface(
            shape=tuple(None if is_free and side > 3 else side for side in tensor.sizes),
            dtype=str(get_scalar_type(tensor.scalar_type)).removeprefix("torch."),
            largest=tuple(tensor.sizes) if is_free else None,
            is_strided=list(tensor.dim_order) == CHANNELS_LAST,
            input_qparams=qparams("input0"),
            output_qparams=tuple(qparams(f"output{n}") for n in range(len(plan.outputs))),
        )

    program = deserialize_pte_binary(path.read_bytes()).program
    plans = {each.name.removeprefix("forward_"): each for each in program.execution_plan}
    plan = plans["forward"]
    return [described(plan.values[index].val) for index in plan.inputs]


def load(path: Path, interface: Interface, threads: int) -> Session:
    def tensors(arrays: Arrays) -> list[torch.Tensor]:
        if not interface.is_strided:
            return run.as_tensors(arrays)
        return [run.as_tensors([arrays[0].transpose(CHANNELS_LAST)])[0].permute(0, 3, 1, 2)]

    session = run.load(path, threads, tensors)

    def guarded(arrays: Arrays) -> Arrays:
        nonlocal session
        try:
            return session.run(arrays)
        except RuntimeError:  # a method that stopped halfway takes no more inputs
            session = run.load(path, threads, tensors)
            raise

    return Session(guarded, session.source)


def with_shape(path: Path, shape: tuple[int, ...], copy: Path) -> Path:
    """It cannot be changed. A phone's runner takes a free size at its bound."""
    return path
