import re
from copy import replace

import numpy as np
import pytest

from edge.bundle import shipped
from edge.bundle.manifest import Manifest
from edge.core.quality import psnr
from edge.nets.checkpoints import load_shipped
from edge.nets.reference import reference
from edge.packaging.original import shipped_original
from edge.packaging.self_test import banded_photo
from edge.reporting.bundle_page import bundle_page, comparable_series
from edge.reporting.examples import Example, chosen, examples_for
from edge.tasks import TASKS
from edge.verify.samples import sample_pairs
from tests.reporting.browser import shown

MID = Manifest.read(shipped.shipped_bundle("mid"))


def example(scene, error, kind="rain"):
    target = banded_photo(32, 32) // 2 + np.uint8(scene)
    return Example(kind, target + np.uint8(40), target + np.uint8(error), target)


def test_the_worst_and_the_typical_pictures_are_of_different_scenes():
    errors = {0: (30, 29), 1: (20, 9), 2: (10, 2), 3: (11, 1), 4: (3, 4)}
    examples = [example(scene, error) for scene, each in errors.items() for error in each]
    picked = [(x.label, int(x.after[0, 0, 0] - x.target[0, 0, 0])) for x in chosen(examples)]
    assert picked == [
        ("Typical", 9),
        ("Typical", 10),
        ("Worst", 30),
        ("Worst of the other scenes", 11),
    ]
    assert [x.label for x in chosen(examples[:2])] == ["Typical", "Worst"]


def test_two_crops_of_one_photo_are_not_both_shown():
    pairs = sample_pairs(256, 256, None, task=TASKS["zoom2"])  # it comes round to the first again
    errors = [9, 9, 1, 1, 20, 20, 30, 30, 9, 9, 1, 1]
    examples = [
        Example(kind, target // 2, target ^ np.uint8(error), target)
        for (kind, _, target), error in zip(pairs, errors, strict=True)
    ]
    photos = {each.scene: number // 2 % 4 for number, each in enumerate(examples)}
    assert {photos[each.scene] for each in chosen(examples)} == {0, 1, 2, 3}


@pytest.mark.parametrize("task", ["patterns", "flicker"])
def test_a_large_tile_and_a_map_both_show_four_photos(task):
    bundle = shipped.shipped_bundle("low", task)
    pairs = sample_pairs(256, 256, None, 3 * 256 * 256)  # one photo, as for a large tile
    examples = examples_for(bundle, Manifest.read(bundle), pairs, [x.target for x in pairs])
    assert len({each.scene for each in chosen(examples)}) == 4
    assert examples[-1].merit > 1


def test_stages_on_an_older_synthesis_are_a_table_of_their_own():
    names = [[stage.name for stage in series] for series in comparable_series(MID.stages)]
    assert names == [["teacher", "prune", "distil"], ["refine", "antialias", "quantize"]]
    tables = bundle_page(MID, [example(0, 5)], []).split('<table class="stages">')
    for table, stage in zip(tables[1:3], (MID.stages[0], MID.stages[-1]), strict=True):
        assert f"{stage.input_psnr['moire']:.2f}" in table.partition("</table>")[0]
    assert "an older synthesis" in tables[1]


def test_the_original_is_the_teacher_on_the_same_pictures():
    pairs, teacher = sample_pairs(64, 64, None, 3 * 64 * 64), load_shipped("teacher")
    original = shipped_original(TASKS["patterns"], "mid", load_shipped("mid"), pairs)
    gains = [psnr(reference(teacher)(x.input), x.target) - psnr(x.input, x.target) for x in pairs]
    assert original.gain_db == pytest.approx(np.mean(gains), abs=0.01)
    assert (original.name, original.bytes) == ("teacher", 4 * teacher.parameter_count)


def test_a_model_with_no_teacher_has_its_float_weights_as_the_original():
    flicker, made = TASKS["flicker"], load_shipped("overview")
    pairs = list(flicker.synthesis().check_pairs(banded_photo(256, 256), 0))
    assert shipped_original(flicker, "overview", made, pairs).name == "overview-float"


def test_the_page_opens_with_a_verdict(shipped_bundle):
    bundle = shipped_bundle("mid", "tflite")
    manifest, page = Manifest.read(bundle), (bundle / "report.html").read_text()
    verdict, original = page.partition("<body>")[2].partition("<h2>")[0], manifest.original
    figures = [f"{each.gain_db:+.2f} dB" for each in (original, manifest)]
    figures += [f"{each.time.ms:.1f} ms" for each in (original, manifest)]
    figures += [f"{each.bytes / 1000:,.0f} kB" for each in (original, manifest.model)]
    words = ["patterns mid", "Passed", "Synthetic gain", "not a phone's", "LiteRT"]
    assert [text for text in figures + words if text not in verdict] == []
    assert len(set(re.findall(r'src="([^"]+)" alt="Target"', page))) == 4


def test_a_file_that_does_harm_says_so_first():
    scores = [replace(each, file=each.input - 1) for each in MID.scores]
    page = bundle_page(replace(MID, scores=scores), [example(0, 5)], [])
    assert re.search(r'"verdict doubtful">[^/]*/b>[^/]*1.00 dB below doing nothing', page)


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_fits_and_its_slider_works(width, shipped_bundle, tmp_path):
    found = shown(shipped_bundle("mid", "tflite") / "report.html", width, tmp_path)
    assert found["title"] == "patterns mid for tflite"


def test_each_further_file_has_its_scores_stages_checks_and_ops():
    page = bundle_page(MID, [example(0, 5)], [])
    sections = {part.partition("</h2>")[0]: part for part in page.split("<h2>")}
    _, *further = MID.entries.items()
    assert [name for name, _ in further] == ["overview.tflite", "detector.tflite"]
    for name, entry in further:
        wanted = [f"{score.file:.2f}" for score in entry.scores]
        wanted += [f"{stage.parameters:,}" for stage in entry.stages]
        wanted += [each.op for each in entry.placement] + [f"{entry.checks[0].limit:g}"]
        assert [text for text in wanted if text not in sections[name]] == []
