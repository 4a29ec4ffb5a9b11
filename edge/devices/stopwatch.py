"""Timing the candidates of a latency search."""

import hashlib
import tempfile
from pathlib import Path

import torch

from edge.bundle.manifest import Picture
from edge.compress.calibrate import calibrate
from edge.core.console import converting, say
from edge.core.files import cache_folder, replacing
from edge.devices.bench import Device, Job
from edge.nets.model import Model
from edge.nets.shape import Shape
from edge.targets import TARGETS
from edge.targets.lower import export_file
from edge.targets.measuring import Timing

SECONDS = 2
ATTEMPTS = 3


class DeviceStopwatch:
    """Times networks as exported files, through the interface that `edge.profile` uses."""

    def __init__(
        self,
        device: Device,
        target: str,
        accelerator: str,
        picture: Picture,
        threads: int,
        log: Path,
    ) -> None:
        self.device, self.log, self.device_label = device, log, device.facts.label
        self.job = Job(Path(TARGETS[target].file_name), target, accelerator, picture, threads)
        self.setting = repr((self.job, device.facts))
        device.check(self.job)

    def trained(self, model: Model) -> float:
        target, picture = TARGETS[self.job.target], self.job.picture
        with tempfile.TemporaryDirectory() as folder:
            job = self.job._replace(model=folder / self.job.model)
            with converting(self.log):
                config = target.configs[job.accelerator]
                export_file(model, target, config, picture.height, picture.width, job.model)
            self.device.cool()
            with self.device.bench(job) as bench:
                timings = [bench.time(SECONDS)]
                while len(timings) < ATTEMPTS and _was_disturbed(timings[-1]):
                    timings.append(bench.time(SECONDS))
        return min(timing.median_ms for timing in timings)

    def untrained(self, shape: Shape) -> float:
        """Kept, so that a resumed build makes the same choice."""
        name = hashlib.sha256(repr((shape, self.job, self.device.facts)).encode()).hexdigest()
        path = cache_folder() / "timings" / name[:32]
        try:
            return float(path.read_text())
        except FileNotFoundError, ValueError:
            milliseconds = self.trained(_with_random_weights(shape))
        say(f"  {milliseconds:.2f} ms: {shape.describe()}")
        with replacing(path) as partial:
            partial.write_text(repr(milliseconds))
        return milliseconds


def _was_disturbed(timing: Timing) -> bool:
    return (timing.p95_ms or 0) > 1.3 * timing.median_ms


def _with_random_weights(shape: Shape) -> Model:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        net, side = shape.build(), shape.signature.padded(64)
        for parameter in net.parameters():  # converters fold zeros away, and whole blocks with them
            parameter.data += 0.02 * torch.randn_like(parameter)
        net.fold()
        return Model.of(net, calibrate(net, torch.randn(1, 3, side, side)))
