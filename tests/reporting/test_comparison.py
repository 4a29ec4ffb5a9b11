import csv
import json
import re
import shutil
from copy import replace

import pytest

from edge.bundle.manifest import Manifest
from edge.core.errors import UsageError
from edge.devices.record import Record
from edge.report import report
from edge.reporting.evaluation import Evaluation, PictureScores, Scores
from tests.reporting.browser import shown
from tests.support import ROOT, STORED_BUNDLE

HOSTILE = "=1+1 | <script>document.title='ran'</script> $x^$"


def save(folder, tier, ms, device="Phone", day=2, size=(256, 256), model=(), **more):
    changes = dict(model)
    model = {"sha256": tier, "bytes": 1, "tier": tier, "target": "tflite", "accelerator": "gpu"}
    model |= {"width": size[0], "height": size[1], "overlap": 32, "alignment": 8, "gain_db": 7}
    values = {
        "measured": f"2026-01-0{day}T00:00:00Z",
        "device": {"kind": "android", "model": device, "os": "Android 15"},
        "model": model | changes,
        "tools": {},
        "timing": {"median_ms": ms, "runs": 9},
    }
    record = Record.parse(values | more)
    return record.write(record.new_path(folder))


def rows(folder, **options):
    return json.loads(report([folder], folder / "out", **options)[-1].read_text())["rows"]


@pytest.mark.parametrize(
    ("high", "wanted"),
    [
        ({"ms": 7}, "high"),
        ({"ms": 9}, "mid"),
        ({"ms": 9, "budget": {"max_latency_ms": 10}}, "high"),
        ({"ms": 7, "agreement": {"error": 0.9, "limit": 0.15}}, "mid"),
        ({"ms": 7, "sustained": [{"seconds": n, "median_ms": 7 * n} for n in (1, 2)]}, "mid"),
    ],
)
def test_the_best_tier_that_fits_and_is_right_is_recommended(high, wanted, tmp_path):
    save(tmp_path, "high", **high)
    save(tmp_path, "mid", 5)
    save(tmp_path, "low", 3)
    assert [row["tier"] for row in rows(tmp_path) if row["recommended"]] == [wanted]


def test_large_pictures_are_derived_and_the_baseline_is_matched(tmp_path):
    save(tmp_path / "old", "mid", 4, day=1)
    save(tmp_path, "mid", 9, day=2)
    save(tmp_path, "mid", 5, day=3)
    save(tmp_path, "low", 80, size=(1920, 1080))
    mid, low = rows(tmp_path, baseline=[tmp_path / "old"])
    assert (mid["frame_1080p_ms"], mid["photo_12mp_ms"]) == (5 * 9 * 5, 5 * 18 * 14)
    assert (mid["frame_is_derived"], mid["change_from_baseline"]) == (True, 0.25)
    assert (low["frame_is_derived"], low["frame_1080p_ms"]) == (False, 80)
    assert not {"change_from_baseline", "peak_memory_mb", "p95_ms"} & low.keys()


def test_further_files_count_and_an_apps_own_figures_come_first(tmp_path):
    passes = [
        {"role": role, "timing": {"median_ms": ms, "runs": 9}}
        for role, ms in (("overview", 2), ("detector", 3))
    ]
    whole = [{"width": 1920, "height": 1080, "timing": {"median_ms": 400, "runs": 3}}]
    save(tmp_path, "mid", 5, passes=passes, whole=whole, ran_on="cpu", fallback="No GPU.")
    (row,) = rows(tmp_path)
    assert (row["overview_ms"], row["detector_ms"], row["ran_on"]) == (2, 3, "cpu")
    assert (row["frame_1080p_ms"], row["frame_is_derived"]) == (400, False)
    assert (row["photo_12mp_ms"], row["photo_is_derived"]) == (5 * 18 * 14 + 2 * 2 + 3, True)
    for page in ("html", "md"):
        text = (tmp_path / f"out/comparison.{page}").read_text()
        assert all(words in text for words in ("Overview, ms", "on the cpu", "No GPU."))


def test_a_model_is_not_recommended_over_one_for_another_task(tmp_path):
    save(tmp_path, "mid", 5, model={"task": "patterns"})
    save(
        tmp_path,
        "mid",
        1,
        size=(64, 512),
        model={"task": "flicker", "role": "overview", "sha256": "f"},
    )
    found = {row["task"]: (row["recommended"], row["frame_1080p_ms"]) for row in rows(tmp_path)}
    assert found == {"patterns": (True, 5 * 9 * 5), "flicker": (True, 2)}


def test_the_users_own_network_is_named_and_int8_comes_before_pruned(tmp_path):
    for tier, ms in (("as-is", 50), ("int8", 7), ("pruned", 3)):
        save(tmp_path, tier, ms, model={"name": "unet"})
    assert [row["tier"] for row in rows(tmp_path) if row["recommended"]] == ["int8"]
    assert "unet int8 tflite gpu" in (tmp_path / "out/comparison.md").read_text()


def test_a_stored_record_of_format_1_is_reported(tmp_path):
    stored = ROOT / "tests/stored/v3/host.record.json"
    values = json.loads(stored.read_text())
    (row,) = json.loads(report(stored, tmp_path)[-1].read_text())["rows"]
    assert (values["format"], row["median_ms"]) == (1, round(values["timing"]["median_ms"], 4))


def test_a_bad_record_is_named(tmp_path):
    path = save(tmp_path, "mid", 5)
    for text, message in (
        ('{"format": 99}', "newer release"),
        ("{", "damaged"),
        ("[1]", "damaged"),
    ):
        path.write_text(text)
        with pytest.raises(UsageError, match=f"{path.name} is .*{message}"):
            rows(tmp_path)


def evaluated(folder, record, gain, key="a", synthetic=False):
    scores = dict.fromkeys(Scores.__struct_fields__, 0.5) | {"gain": gain}
    evaluation = Evaluation.of(
        [PictureScores(picture="a.png", kind="pairs", **scores)],
        1,
        key,
        **{"model": Record.read(record).model, "source": "", "data": "night"},
        synthetic=synthetic,
    )
    (folder / f"{record.name}-{key}.evaluation.json").write_text(evaluation.as_text())


def original(key="k", gain=8):
    return {"name": "big", "key": key, "gain_db": gain, "time": {"ms": 1, "source": ""}}


@pytest.mark.parametrize("facts", [{"kind": "host"}, {"kind": "android", "emulated": True}])
def test_nothing_is_recommended_but_for_a_phone(facts, tmp_path):
    path = save(tmp_path, "mid", 500)
    values = json.loads(path.read_text())
    path.write_text(json.dumps(values | {"device": values["device"] | facts}))
    assert [(row["recommended"], row["objections"]) for row in rows(tmp_path)] == [(False, "")]
    for page in ("html", "md"):
        assert "ship" not in (tmp_path / f"out/comparison.{page}").read_text().lower()


def test_four_models_of_one_tier_have_four_names_and_their_own_tasks(tmp_path):
    tasks = [{"task": "patterns"}] * 2 + [{"implied_task": "pairs-1"}, {"implied_task": "pairs-2"}]
    for number, task in enumerate(tasks):
        save(tmp_path, "mid", 5, model=task | {"sha256": str(number) * 64})
    assert [(row["task"], row["name"], row["recommended"]) for row in rows(tmp_path)] == [
        ("patterns", "patterns mid #000000", True),
        ("patterns", "patterns mid #111111", False),
        ("pairs-1", "pairs-1 mid", True),
        ("pairs-2", "pairs-2 mid", True),
    ]


def test_the_original_is_the_baseline_of_what_was_made_from_it(tmp_path):
    save(tmp_path, "mid", 5, model={"task": "patterns"}, original=original(), threads=1)
    save(tmp_path, "low", 5, model={"task": "patterns"}, original=original("other"), threads=1)
    for threads, ms in ((1, 50), (4, 15)):
        model = {"name": "big", "implied_task": "big"}
        save(tmp_path, "as-is", ms, model=model, original=original(), threads=threads)
    *_, mid, low = found = rows(tmp_path)
    assert {row["task"] for row in found} == {"patterns"}
    assert (mid["speedup"], mid["gain_difference_db"], mid["scored_on"]) == (10, -1, "synthetic")
    assert "speedup" not in low
    text = (tmp_path / "out/comparison.md").read_text()
    assert "10.0 times the speed of big as-is. It scores 1.00 dB less on synthetic" in text
    assert re.search(r"big \(original\).*\+8.00 synthetic.*\n\| patterns low", text)


@pytest.mark.parametrize(("gain", "wanted"), [(3, "mid"), (4.03, "mid"), (5, "file")])
def test_scores_on_the_same_pictures_decide_over_tiers(gain, wanted, tmp_path):
    for tier, ms, score in (("high", 7, 2), ("mid", 5, 4), ("file", 6, gain)):
        evaluated(tmp_path, record := save(tmp_path, tier, ms), score)
    evaluated(tmp_path, record, 30, key="others")
    assert [row["tier"] for row in rows(tmp_path) if row["recommended"]] == [wanted]


def test_gains_on_other_pictures_are_not_set_against_each_other(tmp_path):
    save(tmp_path, "mid", 5)
    evaluated(tmp_path, save(tmp_path, "file", 6), 3, synthetic=True)
    mid, file = rows(tmp_path)
    assert not {"gain_db", "gain_difference_db"} & mid.keys()
    assert (mid["speedup"], file["gain_db"], file["scored_on"]) == (1.2, 3, "synthetic")


def test_builds_with_other_tiles_are_not_ranked_or_plotted_together(tmp_path):
    def page():
        return report(tmp_path, tmp_path / "out")[0].read_text()

    save(tmp_path, "mid", 5)
    save(tmp_path, "low", 5, size=(544, 544))
    assert ("do not rank" in page(), "Quality against latency" in page()) == (True, False)
    for record in list(tmp_path.glob("*.record.json")):
        evaluated(tmp_path, record, 3)
    assert ("do not rank" in page(), "Quality against latency" in page()) == (False, True)


def test_an_apps_record_takes_its_name_and_task_from_its_bundle(tmp_path):
    bundle = shutil.copytree(STORED_BUNDLE, tmp_path / "bundle")
    manifest = replace(Manifest.read(bundle), name="night")
    manifest.write(bundle)
    shared = {"sha256": manifest.model.sha256, "target": "onnx", "accelerator": "cpu"}
    save(tmp_path, manifest.tier, 5, model=shared)
    (row,) = rows(tmp_path)
    assert (row["name"], row["task"]) == (f"night {manifest.tier}", manifest.implied_task)


def test_a_frame_is_the_result_of_a_model_that_enlarges(tmp_path):
    save(tmp_path, "mid", 9, size=(640, 360), model={"scale": 3})
    assert [(row["frame_1080p_ms"], row["frame_is_derived"]) for row in rows(tmp_path)] == [
        (9, False)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_fits_loads_nothing_and_keeps_text_as_text(width, shipped_bundle, tmp_path):
    ops = [{"op": "GATHER", "unit": "XNNPACK", "count": 2, "ms": 1}]
    detail = {"ops": ops, "units": {"GPU": 0.9, "XNNPACK": 0.1}}
    save(tmp_path, HOSTILE, 5, HOSTILE, model={"task": HOSTILE}, detail=detail)
    save(tmp_path, "low", 4, HOSTILE, model={"task": HOSTILE, "name": HOSTILE})
    page, markdown, table, _ = report([tmp_path, shipped_bundle("mid", "tflite")], tmp_path)
    links = set(re.findall(r'(?:src|href)="(.{5})', page.read_text()))
    assert links == {"data:", "#devi", "#task"}
    assert r"1 \| \<script" in markdown.read_text()
    assert next(csv.DictReader(table.read_text().splitlines()))["device"].startswith("'=1+1")

    found = shown(page, width, tmp_path)
    assert (found["title"], len(found["pictures"])) == ("Benchmark report", 3)
    assert "10% of its ops fall back to: XNNPACK" in found["text"]
    assert HOSTILE in found["text"]
