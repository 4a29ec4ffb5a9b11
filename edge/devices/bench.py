"""What every device offers: the interface behind `edge.profile` and `--max-latency`."""

import time
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from edge.bundle.manifest import Picture
from edge.core.console import say
from edge.devices.record import Conditions, DeviceFacts
from edge.targets.bare import Interface
from edge.targets.measuring import Bench

COOLING_SECONDS, POLL_SECONDS = 600, 5


class Job(NamedTuple):
    model: Path
    target: str
    accelerator: str
    picture: Picture
    threads: int
    bare: Interface | None = None  # of a file that was not built here


class Device:
    facts: DeviceFacts

    def check(self, job: Job) -> None:
        """Raises `UsageError` if the job cannot run here. The model need not exist yet."""
        raise NotImplementedError

    def bench(self, job: Job) -> AbstractContextManager[Bench]:
        raise NotImplementedError

    def conditions(self) -> Conditions | None:
        return None

    def cool(self) -> Conditions | None:
        now = self.conditions()
        if now and now.is_hot:
            say(f"The phone is hot ({now}). Waiting up to {COOLING_SECONDS // 60} minutes.")
        deadline = time.monotonic() + COOLING_SECONDS
        while now and now.is_hot and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            now = self.conditions()
        return now
