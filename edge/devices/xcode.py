"""A performance report saved in Xcode, as a record. Apple publishes no schema for it."""

import json
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

from edge.bundle.manifest import Manifest
from edge.core.errors import UsageError
from edge.devices.record import DeviceFacts, Model, Record
from edge.targets import TARGETS
from edge.targets.measuring import Detail, Timing, by_kind, shares

UNITS = {"cpu": "CPU", "gpu": "GPU", "neuralEngine": "NPU"}
COMPUTE_UNITS = {0: "CPU_ONLY", 1: "CPU_AND_GPU", 2: "ALL", 3: "CPU_AND_NE"}  # as in MLComputeUnits
RAN_ON = {"CPU_ONLY": "cpu", "CPU_AND_GPU": "gpu", "CPU_AND_NE": "npu"}


def imported(report: Path, manifest: Manifest) -> Record:
    path = report / "report.json" if report.is_dir() else report
    if manifest.target != "coreml":
        raise UsageError(f"An Xcode report goes with a coreml bundle, and not {manifest.target}.")
    try:
        content = json.loads(path.read_bytes())
        _check_model(path, content["modelMetadata"], manifest)
        results, phone = content["deviceResults"], content["deviceInfo"]
        loads, runs = ([1000 * s for s in results[key]["samples"]] for key in ("load", "predict"))
        timing = Timing.of(runs, loads[0], runs[0])  # each round starts cold
        on_mac = "mac" in str(phone["deviceType"]).lower()
        model, system = phone["modelName"], phone["osNameAndVersionWithoutBuildNumber"]
        kind = "host" if on_mac else "ios"
        facts = DeviceFacts.parse({"kind": kind, "model": model, "os": system})
        used = COMPUTE_UNITS[content["computeUnit"]]
        detail = _detail(results.get("modelStructure", {}), median(runs))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(
            f"{path} is not an Xcode performance report in the layout that is known ({error!r})."
        ) from None
    wanted = TARGETS["coreml"].configs[manifest.accelerator].compute_units
    mismatch = f"The report was made on the compute units {used}, and the app uses {wanted}."
    return Record(
        measured=datetime.fromtimestamp(int(path.stat().st_mtime), UTC),
        device=facts,
        model=Model.of(manifest),
        original=manifest.original,
        tools={
            "edge-restore": version("edge-restore"),
            "Xcode report": str(content.get("jsonVersion")),
        },
        ran_on=RAN_ON.get(used),
        fallback=None if used == wanted else mismatch,
        timing=timing,
        detail=detail,
    )


def _check_model(path: Path, metadata: Any, manifest: Manifest) -> None:
    """The report holds no hash, so this is as much as can be told."""
    (described,) = json.loads(metadata["rawMetadata"])
    for side, picture in (("input", manifest.input), ("output", manifest.output)):
        (end,) = described[f"{side}Schema"]
        mine = picture.as_values("name", "width", "height")
        if any(str(end.get(key, value)) != str(value) for key, value in mine.items()):
            raise UsageError(f"{path} is for a model with another {side} than model.mlpackage's.")


def _detail(structure: Any, median_ms: float) -> Detail:
    if "program" not in structure:
        return Detail()
    ops = [
        (
            op["operatorName"].rpartition(".")[2],
            UNITS[next(iter(op["deviceUsage"]["preferred"]["deviceType"]))],
            op["cost"]["weight"] * median_ms if "cost" in op else None,
        )
        for op in structure["program"]["_0"]["functions"]["main"]["block"]["operations"]
        if "deviceUsage" in op
    ]
    return Detail(ops=by_kind(ops) or None, ops_estimated=True, units=shares(op[1] for op in ops))
