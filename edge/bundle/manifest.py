"""`manifest.json`: what a bundle's model takes, how it was made, and what was checked."""

import hashlib
import json
from copy import replace
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, Literal

from msgspec import Meta

from edge.bundle.tiling import Tiling
from edge.core.errors import UsageError
from edge.core.files import AnyPath
from edge.core.history import StageRecord
from edge.core.quality import LABELLED
from edge.core.rules import Rules
from edge.core.settings import Settings
from edge.core.signature import Role
from edge.targets import TARGETS

FORMAT = 4
FILE_NAME = "manifest.json"
PICTURES = ("before.png", "after.png")
# Where a score's inputs and targets came from: our defects, the user's pairs, or a model's labels.
ScoredOn = Literal["synthetic", "pairs", "labels"]


class Picture(Settings):
    name: str
    type: Literal["uint8", "float32", "image"]  # 0..255, 0..1, or a Core ML image
    layout: Literal["NHWC"] | None
    colours: Literal["RGB"] = "RGB"
    width: Annotated[int, Meta(ge=1)]
    height: Annotated[int, Meta(ge=1)]

    @classmethod
    def of(cls, kind: Literal["uint8", "float32", "image"], width: int, height: int) -> Picture:
        layout: Literal["NHWC"] | None = None if kind == "image" else "NHWC"
        return cls(name="picture", type=kind, layout=layout, width=width, height=height)


class ModelFile(Settings):
    bytes: int
    sha256: str

    @classmethod
    def of(cls, path: Path) -> ModelFile:
        parts = sorted(filter(Path.is_file, path.rglob("[!.]*"))) if path.is_dir() else [path]
        content = b"".join(part.read_bytes() for part in parts)
        return cls(bytes=len(content), sha256=hashlib.sha256(content).hexdigest())


class Placement(Settings):
    op: str
    precision: str
    unit: str
    count: int


class Check(Settings):
    name: str
    value: float
    unit: str
    limit: float  # the most that `value` may be
    source: str  # how the figure was obtained


class Score(Settings):
    """Mean PSNR over the check pictures of one kind."""

    kind: str
    input: float
    qat: float
    file: float
    source: str


class Candidate(Settings):
    network: str
    ms: float
    psnr: float  # on the held-out pictures, in PyTorch


class Search(Settings):
    budget_ms: float
    device: str
    trials: tuple[Candidate, ...]  # each after a short training
    chosen: Candidate


class HostTime(Settings):
    """One run on one thread of the computer that made the bundle."""

    ms: float
    source: str


class Original(Settings):
    """The model before compression, on the bundle's check pictures."""

    name: str
    key: str  # the same in every bundle that was made from it
    parameters: int | None = None
    bytes: int | None = None  # of its weights in float32, or of its ONNX file
    gain_db: float | None = None  # none where its own pictures are the targets
    time: HostTime


class ModelEntry(Settings):
    """One exported file, with what was checked."""

    role: Role = "tile"
    model: ModelFile
    input: Picture
    output: Picture
    lowering: str
    weights: Literal["int8", "float"]
    activations: str
    weight_hash: str
    stages: tuple[StageRecord, ...]
    partitions: int | None
    placement: tuple[Placement, ...]
    scores: tuple[Score, ...]
    checks: tuple[Check, ...]

    @property
    def gain_db(self) -> float:
        return fmean(score.file - score.input for score in self.scores)

    @property
    def scored_on(self) -> ScoredOn:
        known: dict[str, ScoredOn] = {"pairs": "pairs", LABELLED: "labels"}
        return known.get(self.scores[0].kind, "synthetic")


class Manifest(ModelEntry):
    """Its own entry is that of `model.*`."""

    format: int
    task: str | None = None  # none for a model that learnt from the user's own pairs
    name: str | None = None  # what reports call the model, in its tier's place
    tier: str
    target: str
    accelerator: str
    overlap: Annotated[int, Meta(ge=0)]  # between tiles, each of which is the size of the input
    alignment: Annotated[int, Meta(ge=1)]  # tiles start at multiples of it
    passes: tuple[ModelEntry, ...] = ()  # further files, each named after its role
    rules: Rules | None = None
    recipe: dict[str, Any]
    tools: dict[str, str]
    not_run: tuple[str, ...]  # where the file has not been run
    warnings: tuple[str, ...]
    search: Search | None
    original: Original | None = None
    parameters: int | None = None
    time: HostTime | None = None
    files: dict[str, str]  # the SHA-256 of all else that was built
    checksum: str = ""  # the SHA-256 of this file with the checksum left empty

    @property
    def title(self) -> str:
        return self.name or " ".join(filter(None, (self.task or self.implied_task, self.tier)))

    @property
    def implied_task(self) -> str | None:
        """For a model that has none of ours: its enlargement, its pairs, or its original's name."""
        if self.task:
            return None
        has_pairs = self.scored_on == "pairs" and self.stages
        pairs = f"pairs-{self.stages[-1].data[:6]}" if has_pairs else None
        original = self.original.name if self.original else self.name
        return zoom_task(self.tiling.scale) or pairs or original

    @property
    def entries(self) -> dict[str, ModelEntry]:
        """Every model, by its file's name."""
        if self.target not in TARGETS:
            raise UsageError(f"This release lacks the bundle's target, '{self.target}'. Upgrade.")
        own = Path(TARGETS[self.target].file_name)
        return {own.name: self} | {own.with_stem(each.role).name: each for each in self.passes}

    @property
    def total_bytes(self) -> int:
        return sum(each.model.bytes for each in (self, *self.passes))

    def model_files(self, bundle: Path) -> dict[Path, ModelEntry]:
        found = {bundle / name: entry for name, entry in self.entries.items()}
        for path, entry in found.items():
            if not path.exists() or ModelFile.of(path) != entry.model:
                raise UsageError(f"{path} is not the file that was verified. Build it again.")
        return found

    def model_file(self, bundle: Path) -> Path:
        return next(iter(self.model_files(bundle)))

    @property
    def tiling(self) -> Tiling:
        scale = max(self.output.width // self.input.width, 1)
        return Tiling(self.input.height, self.input.width, self.overlap, self.alignment, scale)

    def write(self, bundle: Path) -> None:
        def content(checksum: str) -> bytes:
            return replace(self, checksum=checksum).as_json(indent=2).encode()

        checksum = hashlib.sha256(content("") + b"\n").hexdigest()
        (bundle / FILE_NAME).write_bytes(content(checksum) + b"\n")

    @classmethod
    def read(cls, bundle: AnyPath) -> Manifest:
        if not is_bundle(bundle := Path(bundle)):
            raise UsageError(
                f"{bundle} is not a bundle: it has no whole {FILE_NAME} from edge.build. "
                "Give a folder that edge.build made, such as build/mid/tflite."
            )
        return cls.from_json(bundle / FILE_NAME, FORMAT, "Build the bundle again.")


def zoom_task(scale: int) -> str | None:
    return f"zoom{scale}" if scale > 1 else None


def is_bundle(folder: Path) -> bool:
    """Web apps, extensions and other tools have a manifest.json too."""
    try:
        return json.loads((folder / FILE_NAME).read_bytes()).keys() >= {"format", "weight_hash"}
    except FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, AttributeError:
        return False


def is_edited(bundle: Path, manifest: Manifest) -> bool:
    """Whether its manifest.json has changed since the build. Format 3 cannot tell."""
    content = (bundle / FILE_NAME).read_bytes().replace(manifest.checksum.encode(), b"")
    return manifest.checksum not in ("", hashlib.sha256(content).hexdigest())
