"""One model's scores on one folder, as `edge evaluate` gives them and `edge report` reads them."""

from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import Self

from edge.core.settings import Settings
from edge.devices.record import Model, Moment

FORMAT = 1
SUFFIX = ".evaluation.json"
CLEAN = "clean"  # the kind with nothing to gain


class Scores(Settings):
    """PSNR is in dB. Luma is BT.601, as papers report it, and SSIM is of luma."""

    input_psnr: float
    psnr: float
    gain: float
    input_luma_psnr: float
    luma_psnr: float
    luma_gain: float
    input_ssim: float
    ssim: float


class Quality(Scores):
    """Means over the pictures of one kind."""

    pictures: int


class PictureScores(Scores):
    picture: str  # its input's path within the folder
    kind: str

    @property
    def merit(self) -> float:
        """The worst picture gains least. Of clean ones, it is changed most."""
        return self.psnr if self.kind == CLEAN else self.gain


class Evaluation(Settings):
    format: int = FORMAT
    measured: Moment
    model: Model
    source: str  # what ran the file
    data: str  # the folder's name
    key: str  # the same for the same pictures with the same defects
    synthetic: bool  # whether the inputs were made from clean photos
    results: dict[str, Quality]  # "pairs", "reduced", or each defect, "all three" and "clean"
    worst: tuple[PictureScores, ...]  # of each kind, the worst first
    pictures: tuple[PictureScores, ...]

    @classmethod
    def of(
        cls, pictures: list[PictureScores], worst: int, fingerprint: str, **facts: object
    ) -> Self:
        results, lowest = {}, []
        for kind in dict.fromkeys(each.kind for each in pictures):
            alike = [each for each in pictures if each.kind == kind]
            means = {key: fmean(getattr(x, key) for x in alike) for key in Scores.__struct_fields__}
            results[kind] = Quality(pictures=len(alike), **means)
            lowest += sorted(alike, key=lambda each: each.merit)[:worst]
        # The inputs' scores tell one synthesis, or one scale, from another.
        key = "-".join([fingerprint, *(f"{each.input_psnr:.2f}" for each in results.values())])
        found = {"key": key, "results": results, "worst": lowest, "pictures": pictures}
        return cls.parse({"measured": datetime.now(UTC)} | found | facts)

    def mean(self, score: str) -> float:
        """Over the kinds that have a defect."""
        return fmean(getattr(each, score) for kind, each in self.results.items() if kind != CLEAN)

    def as_text(self) -> str:
        return self.as_json(indent=2, nulls=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.from_json(path, FORMAT, "Evaluate again.")
