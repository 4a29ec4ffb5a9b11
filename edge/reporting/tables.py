"""A comparison as JSON, CSV and Markdown, and the cells and sentences that its page shares."""

import csv
import io
import json
import re
from typing import Any

from edge.bundle.manifest import Original
from edge.core.tiers import AS_IS, BARE
from edge.reporting.comparison import DeviceRows, Row, TaskRows
from edge.reporting.contenders import Contender

FORMAT = 1
TIMES = "\N{MULTIPLICATION SIGN}"
Table = list[dict[str, str]]
WORDS = ("Model", "Runtime", "Tile", "Baseline")  # the columns that hold no figure
DERIVED = (
    "Times marked ~ are derived: each file's time by its number of runs. They leave out copying, "
    "blending and the coarse copies. For a model that enlarges, the size is that of the result."
)
NO_PHONE = "No phone has been measured, so nothing is recommended."
NOT_A_PHONE = "These are not a phone's figures, so nothing is recommended from them."


def _values(task: TaskRows, device: DeviceRows, row: Row) -> dict[str, Any]:
    record, model, evaluation = row.record, row.record.model, row.contender.evaluation
    baseline = next(iter(device.baselines(row)), None)
    values = {
        "device": record.device.label,
        "is_phone": device.is_phone,
        **model.as_values("tier", "target", "accelerator", "width", "height"),
        "threads": record.threads,
        "gain_db": row.gain_db,
        **record.timing.as_values(),
        "peak_memory_mb": record.detail.peak_memory_mb,
        "frame_1080p_ms": row.frame_ms,
        "frame_is_derived": row.frame_is_derived,
        "photo_12mp_ms": row.photo_ms,
        "photo_is_derived": row.photo_is_derived,
        "fallback_share": sum(record.fallbacks.values()) if record.detail.units else None,
        "sustained_slowdown": record.slowdown,
        "change_from_baseline": row.change,
        "recommended": row is device.recommended,
        "objections": "; ".join(row.objections),
        "measured": record.measured.isoformat(),
        "sha256": model.sha256,
        "task": task.name,
        "name": row.contender.title,
        "ran_on": record.ran_on,
        "overview_ms": row.pass_ms("overview"),
        "detector_ms": row.pass_ms("detector"),
        "scored_on": row.scored_on or None,
        "evaluated_on": evaluation and evaluation.data,
        "ssim": evaluation and evaluation.mean("ssim"),
        "compared_with": baseline and baseline.name,
        "speedup": baseline and baseline.frame_ms / row.frame_ms,
        "gain_difference_db": baseline and row.gain_over(baseline),
    }
    return {
        key: round(each, 4) if isinstance(each, float) else each for key, each in values.items()
    }


def _all_values(tasks: list[TaskRows]) -> list[dict[str, Any]]:
    return [
        _values(task, each, row) for task in tasks for each in task.devices for row in each.rows
    ]


def as_json(tasks: list[TaskRows]) -> str:
    rows = [
        {key: value for key, value in row.items() if value is not None}
        for row in _all_values(tasks)
    ]
    return json.dumps({"format": FORMAT, "rows": rows}, indent=2) + "\n"


def as_csv(tasks: list[TaskRows]) -> str:
    rows, file = _all_values(tasks), io.StringIO()
    writer = csv.writer(file)
    writer.writerows(rows[:1])
    for row in rows:
        # A spreadsheet would run text that starts like a formula.
        writer.writerow(
            f"'{each}" if isinstance(each, str) and re.match(r"\s*[-=+@]", each) else each
            for each in row.values()
        )
    return file.getvalue()


def _shown(form: str, value: float | None) -> str:
    return "" if value is None else form.format(value)


def _gain(gain_db: float | None, pictures: str) -> str:
    return "" if gain_db is None else f"{gain_db:+z.2f} {pictures}".rstrip()


def _filled(table: Table) -> Table:
    """Without the columns that are empty."""
    kept = [title for title in table[-1] if any(line.get(title) for line in table)]
    return [{title: line.get(title, "") for title in kept} for line in table]


def frame_cell(row: Row) -> str:
    return "~" * row.frame_is_derived + f"{row.frame_ms:.{int(row.frame_ms < 10)}f}"


def device_table(device: DeviceRows) -> Table:
    """One line for each row."""

    def cells(row: Row) -> dict[str, str]:
        record, baseline = row.record, next(iter(device.baselines(row)), None)
        return {
            "Model": row.contender.title,
            "1080p, ms": frame_cell(row),
            "Gain, dB": _gain(row.gain_db, row.scored_on) or "not scored",
            "Runtime": row.runtime + _shown(f" {TIMES}{{}}", record.threads),
            "Baseline": baseline.contender.title if baseline else "",
            "Speed against it": f"{baseline.frame_ms / row.frame_ms:.2f}{TIMES}"
            if baseline
            else "",
            "dB against it": _shown("{:+z.2f}", row.gain_over(baseline) if baseline else None),
            "12 MP, s": "~" * row.photo_is_derived + f"{row.photo_ms / 1000:.2f}",
            "Tile": f"{record.model.width}x{record.model.height}",
            "Median, ms": _shown("{:.2f}", record.timing.median_ms),
            "p95, ms": _shown("{:.2f}", record.timing.p95_ms),
            "Overview, ms": _shown("{:.2f}", row.pass_ms("overview")),
            "Detector, ms": _shown("{:.2f}", row.pass_ms("detector")),
            "Load, ms": _shown("{:.0f}", record.timing.load_ms),
            "Memory, MB": _shown("{:.0f}", record.detail.peak_memory_mb),
            "Since the earlier record": _shown("{:+.1%}", row.change),
        }

    return _filled(list(map(cells, device.rows)))


def model_table(task: TaskRows) -> Table:
    """Each original, and under it what was made from it and checked on the same pictures."""

    def of_original(original: Original, made: Contender) -> dict[str, str]:
        return {
            "Model": f"{original.name} (original)",
            "kB": _shown("{:,.0f}", original.bytes and original.bytes / 1000),
            "Gain in its build, dB": _gain(original.gain_db, made.check_pictures),
            "Runtime": "float, before export",
        }

    def of_file(each: Contender) -> dict[str, str]:
        model, scored, gain = each.model, each.evaluation, each.check_gain
        manifest = each.bundle[1] if each.bundle else None
        before = each.original.gain_db if each.original and model.tier != AS_IS else None
        return {
            "Model": each.title + " (bare file)" * (model.tier == BARE),
            "kB": f"{model.bytes / 1000:,.0f}",
            "Evaluated gain, dB": _shown("{:+z.2f}", scored.mean("gain") if scored else None),
            "SSIM": _shown("{:.4f}", scored.mean("ssim") if scored else None),
            "Gain in its build, dB": _gain(gain, each.check_pictures),
            "Against its original, dB": ""
            if gain is None or before is None
            else f"{gain - before:+z.2f}",
            "Runtime": f"{model.target} {model.accelerator}",
            "Tile": f"{model.width}x{model.height}",
            "With further files, kB": f"{manifest.total_bytes / 1000:,.0f}"
            if manifest and manifest.passes
            else "",
        }

    families: dict[object, list[Contender]] = {}
    for each in task.contenders:
        families.setdefault(each.original and (each.original.key, each.check_set), []).append(each)
    table = []
    for first, *rest in families.values():
        if first.original and first.model.tier != AS_IS:
            table.append(of_original(first.original, first))
        table += map(of_file, (first, *rest))
    return _filled(table)


def quality_note(task: TaskRows) -> str:
    """Which pictures its gains are from."""
    doing_nothing = "a bicubic enlargement" if task.contenders[0].scale > 1 else "the input"
    sentences = [f"A gain is PSNR over that of {doing_nothing}."]
    if scored := task.evaluation:
        count = next(iter(scored.results.values())).pictures
        pictures = "photos, made into synthetic inputs" if scored.synthetic else "pairs"
        sentences.append(
            f"Evaluated gains, and those by device, are on {scored.data}: {count} {pictures}."
        )
    sentences.append("A build checks on its own pictures, which differ with its data and tile.")
    if any("synthetic" in line.get("Gain in its build, dB", "") for line in model_table(task)) or (
        scored and scored.synthetic
    ):
        sentences.append("Real photos may gain less than synthetic ones.")
    if len(task.contenders) > 1 and not all(each.evaluation for each in task.contenders):
        sentences.append("To score every model on the same pictures, run edge evaluate with --out.")
    made = [each for each in task.contenders if each.original and each.model.tier != AS_IS]
    if any(each.model.role == "tile" for each in made) and not any(
        each.model.tier == AS_IS and each.records for each in task.contenders
    ):
        sentences.append("To time the original too, build it with --as-is, and profile that.")
    return " ".join(sentences)


def advice(device: DeviceRows) -> str:
    if not device.is_phone:
        return NOT_A_PHONE
    if not (best := device.recommended):
        fastest = min(device.rows, key=lambda row: row.photo_ms)
        return (
            f"Nothing fits. The fastest is {fastest.name}, but {' and '.join(fastest.objections)}."
        )
    limit, budget = f"{best.photo_seconds:g} s for a 12 MP photo", best.record.budget
    if budget and budget.max_latency_ms:
        limit = f"{budget.max_latency_ms:g} ms for a tile"
    reason = "the best score" if device.is_ranked_by_score else "the best tier"
    reason = "the only one" if len(device.fitting) == 1 else reason
    file = f"{best.runtime}, {best.record.model.width}x{best.record.model.height}"
    sentences = [f"Ship {best.contender.title} ({file}): {reason} within {limit}."]
    for baseline in device.baselines(best):
        speed, gain = baseline.frame_ms / best.frame_ms, best.gain_over(baseline)
        quality = "They were not scored on the same pictures."
        if gain is not None:
            pictures = "synthetic pictures" if best.scored_on == "synthetic" else best.scored_on
            quality = (
                f"It scores {abs(gain):.2f} dB {'less' if gain < 0 else 'more'} on {pictures}."
            )
        sentences += [f"It has {speed:.1f} times the speed of {baseline.contender.title}.", quality]
    return " ".join(sentences)


def caution(device: DeviceRows) -> str | None:
    if len(device.scored_alike) > 1:
        return "These gains are not all from the same pictures, so do not rank the models by them."
    return None


def notes(row: Row) -> list[str]:
    fallbacks = (
        f"{share:.0%} of its ops fall back to: {unit}."
        for unit, share in row.record.fallbacks.items()
    )
    verdict = "Not recommended" if row.record.device.is_phone else "Failed"
    return [*(f"{verdict}: {each}." for each in row.objections), *fallbacks, *row.record.remarks]


def as_markdown(tasks: list[TaskRows]) -> str:
    def text(value: object) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~#])", r"\\\1", " ".join(str(value).split()))

    def laid_out(table: Table) -> list[str]:
        rule = "".join("|---" if title in WORDS else "|---:" for title in table[0]) + "|"
        body = (f"| {' | '.join(map(text, line.values()))} |" for line in table)
        return ["", f"| {' | '.join(table[0])} |", rule, *body]

    is_measured = any(task.devices for task in tasks)
    lines = ["# Benchmark report", "", text(DERIVED) if is_measured else "Nothing has been timed."]
    for task in tasks:
        lines += ["", f"## Task: {text(task.name)}", *laid_out(model_table(task))]
        lines += ["", text(quality_note(task))]
        for device in task.devices:
            lines += ["", f"### {text(device.label)}", "", text(advice(device))]
            lines += laid_out(device_table(device))
            lines += ["", warning] if (warning := caution(device)) else []
            if noted := [row for row in device.rows if notes(row)]:
                lines += [
                    "",
                    *(f"- {text(row.name)}: {text(' '.join(notes(row)))}" for row in noted),
                ]
    return "\n".join(lines) + "\n"
