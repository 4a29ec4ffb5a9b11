"""Checks that read the saved file's graph."""

from collections import Counter
from collections.abc import Hashable

from edge.bundle.manifest import Check, Placement
from edge.core.errors import CheckFailed
from edge.targets.inspection import Inspection, Op

SOURCE = "read from the saved file"
NARROW_FLOATS = ("float16", "bfloat16")


def enforce(check: Check, detail: str = "") -> Check:
    if not check.value <= check.limit:
        figure = f"{check.value:.4g} {check.unit}, and at most {check.limit:g} is allowed"
        raise CheckFailed(f"{check.name}: {figure}. {detail}".strip())
    return check


def _none_of(name: str, offenders: list[Op]) -> Check:
    check = Check(name=name, value=len(offenders), unit="ops", limit=0, source=SOURCE)
    return enforce(check, f"The first is '{offenders[0].name}'." if offenders else "")


def check_coordinates(ops: list[Op], scales: int) -> Check:
    """Follow the offsets from each head, through the indices and weights, to the samples."""
    makers = {value.name: op for op in ops for value in op.outputs}
    followed: list[Op] = []
    coordinates: set[Hashable] = set()
    samples: set[Hashable] = set()
    fetches = 0
    for op in ops:
        inputs, outputs = ({value.name for value in side} for side in (op.inputs, op.outputs))
        if op.role == "tanh":
            head = makers[op.inputs[0].name]
            followed.append(head)
            while head.role != "convolution":
                head = makers[head.inputs[0].name]
                followed.append(head)
        if op.role == "tanh" or inputs & coordinates:
            followed.append(op)
            fetches += op.role == "fetch"
            (samples if op.role == "fetch" or inputs & samples else coordinates).update(outputs)
        elif inputs & samples and op.role != "convolution":
            samples |= outputs
    if fetches != scales:
        raise CheckFailed(f"Offsets reach {fetches} sampling ops in the file, and not {scales}.")

    def is_narrow(op: Op) -> bool:
        return any(
            value.dtype in NARROW_FLOATS
            or (value.name in coordinates and value.dtype not in ("float32", "int32", "int64"))
            for value in op.inputs + op.outputs
        )

    return _none_of("Sampling coordinates below fp32", list(filter(is_narrow, followed)))


def check_int8_convolutions(
    ops: list[Op], unit: str, wanted: int, precision: str = "int8"
) -> Check:
    found = sum(
        op.role == "convolution" and (op.precision, op.unit) == (precision, unit) for op in ops
    )
    name = f"Convolutions not in {precision} on {unit}, the sampling heads excepted"
    return enforce(Check(name=name, value=abs(wanted - found), unit="ops", limit=0, source=SOURCE))


def check_no_fp32(ops: list[Op]) -> Check:
    """Core ML converts its images to and from fp32, so a cast at each end is left."""
    return _none_of(
        "Ops in fp32", [op for op in ops if op.precision == "float32" and op.kind != "cast"]
    )


def placement(inspection: Inspection) -> tuple[Placement, ...]:
    counts = Counter((op.kind, op.precision, op.unit) for op in inspection.placed)
    return tuple(
        Placement(op=kind, precision=precision, unit=unit, count=count)
        for (kind, precision, unit), count in counts.most_common()
    )
