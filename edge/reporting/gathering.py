"""Finding bundles, records and evaluations in folders."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from edge.bundle.manifest import FILE_NAME, Manifest, is_bundle
from edge.core.errors import UsageError
from edge.devices.record import SUFFIX as RECORD
from edge.devices.record import Record
from edge.reporting.evaluation import SUFFIX as EVALUATION
from edge.reporting.evaluation import Evaluation
from edge.targets.bare import SUFFIXES


@dataclass
class Gathered:
    bundles: dict[Path, Manifest] = field(default_factory=dict)
    records: list[Record] = field(default_factory=list)
    evaluations: list[Evaluation] = field(default_factory=list)


def gather(paths: Sequence[Path]) -> Gathered:
    found = Gathered()
    for file in {file.resolve(): file for path in paths for file in _files(path)}.values():
        if file.name == FILE_NAME:
            found.bundles[file.parent] = Manifest.read(file.parent)
        elif file.name.endswith(EVALUATION):
            found.evaluations.append(Evaluation.read(file))
        else:
            found.records += Record.read_all(file)
    return found


def _files(path: Path) -> list[Path]:
    """Folders are searched in depth. A build in progress is hidden, and so is left out."""
    if not path.exists():
        raise UsageError(f"{path} does not exist. Give bundles, records or their folders.")
    if not path.is_dir():
        if path.suffix.lower() in SUFFIXES:
            raise UsageError(f"{path} is a model. Give it to edge.profile, and its record here.")
        return [path]
    patterns = FILE_NAME, f"*{RECORD}", f"*{EVALUATION}"
    found = [
        each
        for each in sorted(each for pattern in patterns for each in path.rglob(pattern))
        if not any(part.startswith(".") for part in each.relative_to(path).parts)
        and (each.name != FILE_NAME or _is_whole_bundle(each.parent))
    ]
    if not found:
        raise UsageError(f"{path} holds no bundles or records. Run edge.build or edge.profile.")
    return found


def _is_whole_bundle(folder: Path) -> bool:
    """The copy of a manifest among an app's assets lists no files."""
    return is_bundle(folder) and bool(Manifest.read(folder).files)
