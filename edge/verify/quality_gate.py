"""Whether a faithful file is also a useful one."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from edge.bundle.manifest import Check
from edge.core.errors import CheckFailed
from edge.core.pixels import Pixels, Restore
from edge.core.quality import LABELLED, Limits, Pair, estimated_loss, mean_square
from edge.core.signature import Signature
from edge.verify.picture_checks import mean_psnr

# Good enlargements gain under 3 dB over bicubic, so their error is at least their correction.
ENLARGEMENT_WEIGHT = 2


class Trial(NamedTuple):
    """Pairs that were made from clean photos, so that the loss is measured and not estimated."""

    pairs: list[Pair]
    original: list[Pixels]


@dataclass(frozen=True)
class Gate:
    limits: Limits
    original: list[Pixels] | None  # the pairs, by the model that was compressed
    checkpoint: Path | None = None  # where the trained model is kept
    trial: Trial | None = None

    def enforce(
        self,
        signature: Signature,
        pairs: list[Pair],
        outputs: list[Pixels],
        source: str,
        load_file: Callable[[], Restore],
    ) -> list[Check]:
        baselines = [signature.baseline(pair.input) for pair in pairs]
        checks, (least, most) = [], self.limits
        kept = f" The trained model is kept in {self.checkpoint}." * bool(self.checkpoint)
        more = "Train for longer with --steps, or give more --data. " * bool(self.checkpoint)
        if pairs[0].kind != LABELLED:
            gain = mean_psnr(pairs, outputs) - mean_psnr(pairs, baselines)
            baseline = "the input" if signature.scale == 1 else "a bicubic enlargement"
            if not gain >= least:
                raise CheckFailed(
                    f"The file gains {gain:.2f} dB over {baseline}, and must gain {least:g}. "
                    f"{more or 'Check --range and --bgr. '}To accept it, lower --min-gain.{kept}"
                )
            name = f"PSNR lost against {baseline}"
            checks.append(Check(name=name, value=-gain, unit="dB", limit=-least, source=source))
        if self.original is None:
            return checks
        name, estimated = "PSNR lost against the original model", ""
        if self.trial:
            made, original = self.trial
            tried = list(map(load_file(), (pair.input for pair in made)))
            lost = mean_psnr(made, original) - mean_psnr(made, tried)
            name += f", on {made[0].kind} photos"
        elif pairs[0].kind == LABELLED:
            weight = ENLARGEMENT_WEIGHT if signature.scale > 1 else 1
            lost = fmean(
                estimated_loss(mean_square(got, wanted), weight * mean_square(baseline, wanted))
                for got, wanted, baseline in zip(outputs, self.original, baselines, strict=True)
            )
            name, estimated = f"{name}, estimated without targets", "an estimated "
        else:
            lost = mean_psnr(pairs, self.original) - mean_psnr(pairs, outputs)
        if not lost <= most:
            raise CheckFailed(
                f"The file loses {estimated}{lost:.2f} dB against the model that it compresses, "
                f"and may lose {most:g}. {more}To accept it, raise --max-loss.{kept}"
            )
        return [*checks, Check(name=name, value=lost, unit="dB", limit=most, source=source)]
