import json
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from statistics import median
from typing import Any

from executorch.backends.xnnpack.serialization.xnnpack_graph_serialize import XNNHeader
from executorch.exir import schema
from executorch.exir._serialize._flatbuffer import _flatc_decompile
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.exir.tensor import get_scalar_type
from executorch.runtime import Runtime

from edge.targets.executorch.run import as_tensors
from edge.targets.inspection import TRACED_RUNS, Arrays, Inspection, Op, OpRole, OpTimes, Value

ROLES: dict[str, OpRole] = {
    "Conv2d": "convolution",
    "DepthwiseConv2d": "convolution",
    "convolution": "convolution",
    "Tanh": "tanh",
    "tanh": "tanh",
    "index_select": "fetch",
    "grid_sampler_2d": "fetch",
}
XNNPACK_TYPES = {
    "quint8": "uint8",
    "fp32": "float32",
    "fp16": "float16",
    "qint8": "int8",
    "qcint8": "int8",
}
NO_TENSOR = 2**32 - 1


def inspect(path: Path) -> Inspection:
    program = deserialize_pte_binary(path.read_bytes()).program
    plan = program.execution_plan[0]
    ops: list[Op] = []
    for step, instruction in enumerate(plan.chains[0].instructions):
        call = instruction.instr_args
        if isinstance(call, schema.DelegateCall):
            blob = program.backend_delegate_data[
                plan.delegates[call.delegate_index].processed.index
            ]
            ops += _delegated(_read_xnnpack(blob.data), step, call.args)
        elif isinstance(call, schema.KernelCall):
            kind = plan.operators[call.op_index].name.removeprefix("aten::")
            # The last two are the out argument and the result, which are one tensor.
            inputs, outputs = (
                tuple(_tensors(plan, part)) for part in (call.args[:-2], call.args[-1:])
            )
            role = ROLES.get(kind, "other")
            ops.append(Op(f"{kind} #{step}", kind, role, inputs, outputs, "built-in kernel"))
    ops = list(_through_views(plan, ops))
    return Inspection(ops, ops, len(plan.delegates))


def time_ops(path: Path, threads: int, arrays: Arrays) -> OpTimes:
    """On the pool of threads that `run.load` set up."""
    program = Runtime.get().load_program(path, enable_etdump=True)
    method = program.load_method("forward")
    for _ in range(TRACED_RUNS):
        method.execute(as_tensors(arrays))
    with tempfile.TemporaryDirectory() as folder:
        program.write_etdump_result_to_file(f"{folder}/trace", f"{folder}/buffer")
        return read_trace(Path(folder, "trace").read_bytes())


def read_trace(content: bytes) -> OpTimes:
    """Events are nested, so only the innermost are counted."""
    from executorch.devtools import Inspector  # slow

    times = []
    for event in (
        each for block in Inspector(etdump_data=content).event_blocks for each in block.events
    ):
        kind = event.name.removeprefix("native_call_").partition(" #")[0]
        if event.perf_data and (event.is_delegated_op or event.name.startswith("native_call_")):
            unit = "XNNPACK" if event.is_delegated_op else "built-in kernel"
            times.append((kind, unit, median(event.perf_data.raw)))
    return times


def _through_views(plan: schema.ExecutionPlan, ops: list[Op]) -> Iterator[Op]:
    """A view has no instruction. It is a tensor that nothing writes, at another's address."""

    def address(value: Value) -> tuple[int, int] | None:
        place = isinstance(value.name, int) and plan.values[value.name].val.allocation_info
        return (place.memory_id, place.memory_offset) if place else None

    written = {value.name for op in ops for value in op.outputs}
    last_at: dict[object, Value] = {}
    for op in ops:
        inputs = (v if v.name in written else last_at.get(address(v), v) for v in op.inputs)
        yield replace(op, inputs=tuple(inputs))
        last_at |= {address(value): value for value in op.outputs if address(value)}


def _tensors(plan: schema.ExecutionPlan, indices: list[int]) -> Iterator[Value]:
    for index in indices:
        held = plan.values[index].val
        if isinstance(held, schema.TensorList):
            yield from _tensors(plan, held.items)
        elif isinstance(held, schema.Tensor):
            yield Value(index, str(get_scalar_type(held.scalar_type)).removeprefix("torch."))


def _read_xnnpack(blob: bytes) -> Any:
    header = XNNHeader.from_bytes(blob[: XNNHeader.EXPECTED_LENGTH])
    layout = files("executorch.backends.xnnpack.serialization") / "schema.fbs"
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, "graph.bin")
        binary.write_bytes(blob[header.flatbuffer_offset :][: header.flatbuffer_size])
        _flatc_decompile(folder, str(layout), str(binary))
        return json.loads(
            re.sub(rb"\binf\b", b"Infinity", binary.with_suffix(".json").read_bytes())
        )


def _delegated(graph: Any, step: int, arguments: list[int]) -> Iterator[Op]:
    values = {}
    for entry in graph["xvalues"]:
        tensor = entry["xvalue_union"].get("tensor_value", entry["xvalue_union"])
        number, outside = tensor["id_out"], tensor["external_id"]
        dtype = tensor["datatype"].removeprefix("xnn_datatype_")
        name = (step, number) if outside == NO_TENSOR else arguments[outside]
        values[number] = Value(name, XNNPACK_TYPES.get(dtype, dtype))
    for number, node in enumerate(graph["xnodes"]):
        kind, fields = node["xnode_union_type"].removeprefix("XNN"), node["xnode_union"]
        joined = int(kind[-1]) if kind.startswith("Concatenate") else None
        ends = sorted(key for key in fields if key.startswith("input") and key.endswith("_id"))
        yield Op(
            f"{kind} #{step}.{number}",
            kind,
            ROLES.get(kind, "other"),
            tuple(values[fields[key]] for key in ends[:joined]),
            (values[fields["output_id"]],),
            "XNNPACK",
        )
