"""ONNX Runtime's profile files."""

import json
from collections import defaultdict
from statistics import median

from edge.core.errors import UsageError
from edge.targets.inspection import OpTimes
from edge.targets.onnx import hexagon


def read_trace(content: bytes) -> OpTimes:
    try:
        events = json.loads(content)
    except ValueError:
        raise UsageError("ONNX Runtime's profile is cut short. Is the storage full?") from None
    times = defaultdict(list)
    for event in events:
        if event["cat"] == "Node" and event["name"].endswith("_kernel_time"):
            kind, provider = event["args"]["op_name"], event["args"]["provider"]
            unit = provider.removesuffix("ExecutionProvider")
            if provider == hexagon.PROVIDER:  # the whole graph is one node, named by a hash
                kind, unit = "QNN graph", hexagon.UNIT
            times[event["name"], kind, unit].append(event["dur"] / 1000)
    return [(kind, unit, median(each)) for (_, kind, unit), each in times.items()]
