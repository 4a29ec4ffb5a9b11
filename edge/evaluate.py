"""Quality of an exported file on a folder of pictures."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edge.core import cli
from edge.core.console import progress, say
from edge.core.errors import CheckFailed, UsageError
from edge.core.files import AnyPath
from edge.devices.options import Bgr, Name, Range, Task
from edge.tasks import TASKS, task_named

if TYPE_CHECKING:
    from edge.core.pixels import Pixels, Restore
    from edge.core.quality import Pair
    from edge.devices.record import Model
    from edge.reporting.evaluation import Evaluation, Scores

WORST = 3


def evaluate(
    bundle: AnyPath,
    data: AnyPath,
    *,
    worst: int = WORST,
    out: AnyPath | None = None,
    task: str | None = None,
    name: str | None = None,
    range: str | None = None,
    bgr: bool = False,
) -> "Evaluation":  # noqa: UP037  for inspect.signature
    """Score a bundle, or a bare .tflite, .onnx or .pte file. The options are the command's.

    Pairs are scored as they are. Clean photos are scored with each of the task's defects, and none.
    For a model that enlarges, clean photos are reduced, and its input's score is that of bicubic.

    >>> evaluate("build/mid/tflite", "my-pairs").results["pairs"].pictures
    100
    """
    from edge.core.files import check_writable, writing_new
    from edge.core.quality import Pair, reduced_pair
    from edge.datasets.folders import DataFolder
    from edge.reporting.evaluation import SUFFIX, Evaluation, PictureScores

    folder = DataFolder(Path(data), "test")
    if folder.kind == "inputs":
        raise UsageError(f"{data} needs both input/ and target/ to be scored.")
    model, restore, source = _opened(Path(bundle), task, name, range, bgr)
    scale, is_synthetic = model.scale or 1, folder.kind != "pairs"
    has_defects = is_synthetic and (scale == 1 or model.task in TASKS)
    defects = task_named(model.task) if has_defects else None
    if defects and not model.task:
        say(f"{bundle} names no task, so it gets the defects of {defects.name}. See --task.")
    if out:
        check_writable(Path(out))

    def pairs_of(pictures: list[Pixels], seed: int) -> Iterator[Pair]:
        if defects:
            yield from defects.synthesis().photo_pairs(pictures[0], seed)
        elif is_synthetic:
            yield reduced_pair("reduced", pictures[0], scale)
        else:
            yield Pair("pairs", *pictures)

    scored = [
        PictureScores(
            picture=_printable(entry.paths[0].relative_to(folder.folder).as_posix()),
            kind=pair.kind,
            **_scores(pair, restore(pair.input), scale),
        )
        for seed, entry in enumerate(progress(folder.entries, "Evaluating"))
        for pair in pairs_of(entry.read(scale), seed)
    ]
    evaluation = Evaluation.of(
        scored,
        worst,
        folder.fingerprint,
        model=model,
        source=source,
        data=_printable(folder.folder.resolve().name),
        synthetic=is_synthetic,
    )
    if out:
        stem = f"{evaluation.measured:%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"
        with writing_new(Path(out, stem + SUFFIX)) as new:
            new.partial.write_text(evaluation.as_text() + "\n", encoding="utf-8")
        say(f"Saved as {new.path}")
    return evaluation


def _opened(
    path: Path, task: str | None, name: str | None, range: str | None, bgr: bool
) -> tuple[Model, Restore, str]:
    from edge.bundle.restorer import Restorer
    from edge.devices.bare import is_bare, open_bare, stated_for
    from edge.devices.record import Model

    stated = stated_for([path], range, bgr)
    if not is_bare(path):
        restorer = Restorer(path)
        return Model.of(restorer.manifest).called(name, task), restorer, restorer.source
    file = open_bare(path, stated, os.cpu_count() or 1)
    if file.restore.fault:
        say(f"{file.restore.fault} Otherwise, check --range and --bgr.")
    return (
        file.described(file.size((256, 256)), "cpu").called(name, task),
        file.restore,
        file.source,
    )


def _scores(pair: Pair, after: Pixels, scale: int) -> dict[str, float]:
    from edge.core.quality import psnr, ssim
    from edge.core.signature import Signature

    before, target = Signature(scale=scale).baseline(pair.input), pair.target
    if scale > 1 and min(target.shape[:2]) > 2 * scale:  # papers leave out this border
        before, after, target = (x[scale:-scale, scale:-scale] for x in (before, after, target))
    scores = {"input_ssim": ssim(before, target), "ssim": ssim(after, target)}
    for prefix in ("", "luma_"):
        was, now = (psnr(each, target, luma=bool(prefix)) for each in (before, after))
        scores |= {f"input_{prefix}psnr": was, f"{prefix}psnr": now, f"{prefix}gain": now - was}
    return scores


def _printable(name: str) -> str:
    """A file's name need not be valid text."""
    return "".join(each if each.isprintable() else "?" for each in name)


def command(
    bundle: Annotated[
        Path, Argument(help="A folder that edge.build made, or a .tflite, .onnx or .pte file.")
    ],
    data: Annotated[Path, Option(help="Pairs in input/ and target/, or clean photos.")],
    each: Annotated[bool, Option("--each", help="Print every picture's scores.")] = False,
    worst: Annotated[int, Option(min=0, help="How many of each kind's worst to list.")] = WORST,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with every picture.")] = False,
    out: Annotated[Path | None, Option(help="Save the scores here, for edge.report.")] = None,
    min_psnr: Annotated[float | None, Option(help="Exit 1 if an RGB PSNR is below it.")] = None,
    min_gain: Annotated[float | None, Option(help="Exit 1 if an RGB gain is below it.")] = None,
    task: Task = None,
    name: Name = None,
    range: Range = None,
    bgr: Bgr = False,
) -> None:
    """Score a bundle, or a model file that you ship today, in its runtime."""
    evaluation = evaluate(
        bundle, data, worst=worst, out=out, task=task, name=name, range=range, bgr=bgr
    )
    print(evaluation.as_text() if as_json else _table(evaluation, each))
    for kind, q in evaluation.results.items():
        if min_psnr is not None and not q.psnr >= min_psnr:
            raise CheckFailed(f"{kind} scores {q.psnr:.2f} dB, below --min-psnr {min_psnr:g}.")
        if min_gain is not None and kind != "clean" and not q.gain >= min_gain:
            raise CheckFailed(f"{kind} gains {q.gain:.2f} dB, below --min-gain {min_gain:g}.")


def _table(evaluation: Evaluation, each: bool) -> str:
    def figures(kind: str, q: Scores) -> str:
        if kind == "clean":
            return f"RGB {q.psnr:.2f}   luma {q.luma_psnr:.2f}   SSIM {q.ssim:.4f}"
        return (
            f"RGB {q.input_psnr:.2f} -> {q.psnr:.2f} ({q.gain:+.2f})   "
            f"luma {q.input_luma_psnr:.2f} -> {q.luma_psnr:.2f} ({q.luma_gain:+.2f})   "
            f"SSIM {q.input_ssim:.4f} -> {q.ssim:.4f}"
        )

    lines = [f"PSNR in dB and SSIM, by {evaluation.source}"]
    if evaluation.synthetic:
        lines.append("The inputs are synthetic, made from your photos. Real ones may gain less.")
    room = max(10, *(len(kind) + 1 for kind in evaluation.results))
    for kind, q in evaluation.results.items():
        count = f"{q.pictures:5} picture{' s'[q.pictures > 1]}"
        lines.append(f"{kind:{room}}{count}   {figures(kind, q)}")
    # A clean picture that came back as it was is nobody's worst.
    worst = [x for x in evaluation.worst if x.kind != "clean" or x.psnr < x.input_psnr]
    if listed := evaluation.pictures if each else worst:
        width = max(len(x.picture) for x in listed)
        lines += ["", "Each picture:" if each else "The worst pictures:"]
        lines += [f"{x.kind:{room}}{x.picture:{width}}   {figures(x.kind, x)}" for x in listed]
    return "\n".join(lines)


if __name__ == "__main__":
    cli.run(command)
