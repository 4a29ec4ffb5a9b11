"""Checks of a file in an NPU's own compiler and emulator."""

from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from edge.bundle.manifest import Check
from edge.core.pixels import Pixels
from edge.core.quality import mean_square
from edge.targets.backend import Emulated, Emulator
from edge.verify.file_checks import enforce
from edge.verify.picture_checks import RESIDUAL_LIMIT, residual_error

EMULATED_PIXELS = 256 * 256  # for each generation; an emulator is a thousand times as slow as a CPU
NOT_COMPILED = (
    "Qualcomm's compiler and emulator: the file was not compiled for the NPU. "
    "On x86-64 Linux, install the qnn extra and build again."
)
WHY_IT_DIFFERS = (
    "The file is right on the CPU, but the NPU rounds otherwise and computes floats in fp16. "
    "Where the activations are int8, try --accelerator npu16."
)


def check_emulated(
    path: Path,
    emulators: Sequence[Emulator],
    inputs: list[Pixels],
    baselines: list[Pixels],
    wanted: list[Pixels],
) -> tuple[list[Check], list[Emulated]]:
    """Each generation is given other pictures, so that more of them are seen."""
    count = min(max(3 * EMULATED_PIXELS // inputs[0].size, 1), len(inputs))
    order = cycle(_typical_first(baselines, wanted))
    checks, results = [], []
    for emulator in emulators:
        chosen = list(islice(order, count))
        given, before, after = ([each[at] for at in chosen] for each in (inputs, baselines, wanted))
        results.append(result := emulator.run(path, given))
        whole = Check(
            name=f"Partitions on {emulator.name}, with no fallback to the CPU",
            value=result.partitions,
            unit="partitions",
            limit=1,
            source="Qualcomm's compiler",
        )
        right = Check(
            name=f"Error in the residual on {emulator.name}",
            value=residual_error(before, after, result.outputs),
            unit="of its size",
            limit=RESIDUAL_LIMIT,
            source=f"Qualcomm's emulator on this host, on {count} of the check pictures",
        )
        checks += [enforce(whole), enforce(right, WHY_IT_DIFFERS)]
    return checks, results


def _typical_first(baselines: list[Pixels], wanted: list[Pixels]) -> list[int]:
    """The limit is a share of the residual, so a few pictures must have the whole set's."""
    residuals = np.array(list(map(mean_square, baselines, wanted, strict=True)))
    return np.abs(np.sqrt(residuals) - np.sqrt(residuals.mean())).argsort(kind="stable").tolist()
