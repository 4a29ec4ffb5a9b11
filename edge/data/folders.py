"""What a `--data` folder holds: clean photos, or pairs in `input/` and `target/`."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from edge.data.photos import Pixels, photos_in, read_pixels
from edge.errors import UsageError


@dataclass(frozen=True)
class Entry:
    target: Path
    input: Path | None = None  # absent where defects are synthesised

    @property
    def paths(self) -> tuple[Path, ...]:
        return (self.input, self.target) if self.input else (self.target,)

    def read(self) -> list[Pixels]:
        """The input, if there is one, and the target."""
        pictures = [read_pixels(path) for path in self.paths]
        if pictures[0].shape != pictures[-1].shape:
            sizes = " and ".join(f"{each.shape[1]}x{each.shape[0]}" for each in pictures)
            raise UsageError(f"{self.input} and its target are {sizes}. A pair needs one size.")
        return pictures


class DataFolder:
    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder. Give --data a folder of photos.")
        self.folder = folder
        inside = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
        self.paired = "input" in inside or "target" in inside
        if not self.paired:
            # Photos in sub-folders might be damaged ones, which must not be learned as clean.
            self.entries = [Entry(path) for path in photos_in(folder) if path.parent == folder]
        elif "input" in inside and "target" in inside:
            self.entries = _match(inside["input"], inside["target"])
        else:
            raise UsageError(f"{folder} needs both input/ and target/ to hold pairs.")
        if not self.entries:
            raise UsageError(
                f"{folder} holds no photos. Put clean photos directly in it, "
                "or pairs in input/ and target/."
            )

    @cached_property
    def fingerprint(self) -> str:
        """Of the contents, so that a moved or copied folder is the same data."""
        digest = hashlib.sha256(b"pairs" if self.paired else b"photos")
        for path in (path for entry in self.entries for path in entry.paths):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:16]

    def split(self) -> tuple[list[Entry], list[Entry]]:
        """Entries to train on, and those held out: one in twenty, and at most 16."""
        if len(self.entries) < 2:
            raise UsageError(f"{self.folder} needs at least two pictures: one is held out.")
        held = self.entries[:: max(20, len(self.entries) // 16 + 1)]
        return [entry for entry in self.entries if entry not in held], held


def _match(inputs: Path, targets: Path) -> list[Entry]:
    left, right = _by_name(inputs), _by_name(targets)
    if unmatched := [str((left | right)[name]) for name in sorted(left.keys() ^ right.keys())]:
        raise UsageError(
            f"{len(unmatched)} pictures have no partner of the same name: "
            f"{', '.join(unmatched[:5])}. Add the partners or remove these."
        )
    return [Entry(right[name], left[name]) for name in sorted(left)]


def _by_name(folder: Path) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in photos_in(folder):
        name = path.relative_to(folder).with_suffix("").as_posix().casefold()
        if named.setdefault(name, path) != path:
            raise UsageError(f"{named[name]} and {path} share a name. Keep one of them.")
    return named
