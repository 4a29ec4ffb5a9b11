"""Profiles: what to build for a class of device, and its budgets."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from edge.core.errors import UsageError
from edge.core.files import AnyPath, shipped
from edge.core.settings import Settings
from edge.devices.record import Model
from edge.packaging.request import width_and_height

Limit = Annotated[float, Meta(gt=0)]


class Profile(Settings):
    device: Literal["host", "android", "ios"] = "host"
    target: str
    accelerator: str = "cpu"
    threads: Annotated[int, Meta(ge=1, le=64)] = 1
    tile: str = "256x256"
    max_latency_ms: Limit | None = None  # for one tile
    max_memory_mb: Limit | None = None

    def check_fits(self, model: Model, advice: str) -> None:
        """Its budgets mean nothing for another variant or size."""
        built = model.target, model.accelerator, (model.width, model.height)
        if built != (self.target, self.accelerator, width_and_height(self.tile)):
            raise UsageError(f"{advice} to build {self.target}, {self.accelerator}, {self.tile}.")


def read_profile(profile: AnyPath) -> Profile:
    """A shipped profile by its name, or a .toml file by its path."""
    if (name := str(profile)).lower().endswith(".toml"):
        return Profile.from_toml(Path(name))
    known = {path.stem: path for path in sorted(shipped("profiles").glob("*.toml"))}
    if name not in known:
        raise UsageError(f"There is no profile '{name}'. Use {', '.join(known)}, or a .toml file.")
    return Profile.from_toml(known[name])
