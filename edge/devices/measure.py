"""From a bundle and a device to a record."""

from collections.abc import Iterator
from copy import replace
from datetime import UTC, datetime
from importlib.metadata import version
from time import monotonic

import numpy as np

from edge.bundle.manifest import Manifest, ModelEntry
from edge.bundle.sessions import on_pixels
from edge.core.console import say
from edge.core.errors import CheckFailed, UsageError
from edge.core.signature import Signature
from edge.devices.bench import Device, Job
from edge.devices.record import Agreement, Model, Pass, Record, Window
from edge.packaging.self_test import banded_photo
from edge.targets import TARGETS
from edge.targets.backend import Session
from edge.targets.inspection import Arrays
from edge.targets.measuring import Bench
from edge.verify.picture_checks import RESIDUAL_LIMIT, residual_error

WINDOW_SECONDS = 10
PASS_SECONDS = 1  # at most, for each further file: they are small


def measurements(
    device: Device,
    job: Job,
    model: Model,
    manifest: Manifest | None,  # a bare file has none
    seconds: float,
    sustained_minutes: float,
) -> Iterator[Record]:
    """The same record, fuller each time, so that an interrupted run keeps what it has."""
    before = device.cool()
    with device.bench(job) as bench:
        timing = bench.time(seconds)
        record = Record(
            measured=datetime.now(UTC).replace(microsecond=0),
            device=device.facts,
            model=model,
            original=manifest.original if manifest else None,
            threads=job.threads if job.accelerator == "cpu" and job.target != "coreml" else None,
            cores=bench.cores,
            tools={"edge-restore": version("edge-restore")} | bench.tools,
            timing=timing,
            before=before,
        )
        yield record
        after, detail = device.conditions(), bench.detail()
        agreement = _agreement(bench, job, manifest) if manifest else None
        record = replace(record, after=after, detail=detail, agreement=agreement)
        yield record
    for name, entry in list(manifest.entries.items())[1:] if manifest else ():
        further = job._replace(model=job.model.with_name(name), picture=entry.input)
        with device.bench(further) as bench:
            timing, detail = bench.time(min(seconds, PASS_SECONDS)), bench.detail()
            agreement = _agreement(bench, further, entry)
        measured = Pass(role=entry.role, timing=timing, detail=detail, agreement=agreement)
        record = replace(record, passes=(*(record.passes or ()), measured))
        yield record
    for window in _sustained(device, job, 60 * sustained_minutes) if sustained_minutes else ():
        record = replace(record, sustained=(*(record.sustained or ()), window))
        yield record


def _sustained(device: Device, job: Job, total: float) -> Iterator[Window]:
    with device.bench(job) as bench:
        started = monotonic()
        while monotonic() - started < total:
            median = bench.time(min(WINDOW_SECONDS, total / 5)).median_ms
            elapsed, now = monotonic() - started, device.conditions()
            say(f"  {elapsed:4.0f} of {total:.0f} s: {median:.2f} ms  {now or ''}".rstrip())
            yield Window(seconds=round(elapsed, 1), median_ms=median, conditions=now)


class _NoOutput(Exception):
    pass


def _agreement(bench: Bench, job: Job, entry: ModelEntry) -> Agreement | None:
    """GPUs go wrong without an error."""
    given, height, width = entry.input, entry.output.height, entry.output.width

    def run(arrays: Arrays) -> Arrays:
        if (output := bench.output(arrays[0])) is None:
            raise _NoOutput
        if output.size != height * width * 3:
            raise UsageError(f"The device gave {output.size} of {height * width * 3} values.")
        return [output.reshape(1, height, width, 3)]

    picture = banded_photo(given.height, given.width)
    try:
        there = on_pixels(Session(run, "the device"), given.type)(picture)
    except _NoOutput:
        return None
    except CheckFailed:  # NaN
        there = np.zeros((height, width, 3), np.uint8)
    cell = max(given.height // height, 1), max(given.width // width, 1)
    signature = Signature(entry.role, scale=max(width // given.width, 1), cell=cell)
    on_host = on_pixels(TARGETS[job.target].load_reference(job.model), given.type)(picture)
    error = residual_error([signature.baseline(picture)], [on_host], [there])
    return Agreement(error=error, limit=RESIDUAL_LIMIT)
