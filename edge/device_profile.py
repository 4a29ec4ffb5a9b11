"""Profiles: what to build for a class of device."""

from pathlib import Path

from edge.errors import UsageError
from edge.files import shipped
from edge.settings import Settings


class Profile(Settings):
    target: str
    accelerator: str = "cpu"
    tile: str = "256x256"


def read_profile(name: str) -> Profile:
    """A shipped profile by its name, or a .toml file by its path."""
    if name.lower().endswith(".toml"):
        return Profile.from_toml(Path(name))
    known = {path.stem: path for path in sorted(shipped("profiles").glob("*.toml"))}
    if name not in known:
        raise UsageError(f"There is no profile '{name}'. Use {', '.join(known)}, or a .toml file.")
    return Profile.from_toml(known[name])
