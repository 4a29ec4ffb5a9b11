"""A bundle's `report.html`: one file that loads nothing."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from edge.bundle.manifest import PICTURES, Manifest, ModelEntry
from edge.core.history import StageRecord
from edge.core.pixels import Pixels
from edge.core.quality import Pair
from edge.nets.sampling.offsets import Offsets
from edge.reporting import latency_plots, plots
from edge.reporting.examples import Example, chosen, examples_for
from edge.reporting.pages import address, embedded, render, shown_png
from edge.tasks import TASKS


def write_report(
    bundle: Path,
    manifest: Manifest,
    pairs: list[Pair],
    outputs: list[Pixels],
    offsets: list[Offsets],
) -> None:
    examples = examples_for(bundle, manifest, pairs, outputs)
    (bundle / "report.html").write_text(bundle_page(manifest, examples, offsets), encoding="utf-8")
    typical = chosen(examples)[0]
    for name, shown in zip(PICTURES, (typical.before, typical.after), strict=True):
        (bundle / name).write_bytes(shown_png(shown))


def comparable_series(stages: Sequence[StageRecord]) -> list[list[StageRecord]]:
    """The same photos with another synthesis are other pictures, and their inputs score so."""
    runs = groupby(stages, lambda x: (x.data, {k: round(v, 2) for k, v in x.input_psnr.items()}))
    return [list(run) for _, run in runs]


def _loss_plot(entry: ModelEntry) -> str | None:
    trained = [stage for stage in entry.stages if stage.losses]
    return address(plots.loss_curves(trained)) if trained else None


def bundle_page(manifest: Manifest, examples: list[Example], offsets: list[Offsets]) -> str:
    # Spectra are averaged, so they need one size.
    alike = [each for each in examples if each.target.shape == examples[0].target.shape]
    pairs = [Pair(each.kind, each.before, each.target) for each in alike]
    return render(
        "bundle.html",
        manifest=manifest,
        task=TASKS.get(manifest.task or ""),
        examples=chosen(examples),
        picture_count=len(examples),
        embedded=embedded,
        series=comparable_series,
        offsets=offsets,
        loss_plots={entry.role: _loss_plot(entry) for entry in manifest.entries.values()},
        search_plot=manifest.search and address(latency_plots.search(manifest.search)),
        offset_plot=offsets and address(plots.offset_maps(offsets)),
        spectrum_plot=address(plots.error_spectra(pairs, [each.after for each in alike])),
    )
