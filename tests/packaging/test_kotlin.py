"""The Android library, compiled and held to Python. Android and the runtimes are stand-ins."""

import copy
import json
import shutil
from copy import replace
from unittest.mock import patch

import numpy as np
import pytest
from PIL import Image, ImageOps

from edge.bundle.manifest import Manifest, Picture
from edge.bundle.passes import Passes, open_passes
from edge.bundle.restorer import Restorer
from edge.bundle.shipped import shipped_bundle
from edge.core.rules import Rules, Trigger
from edge.core.signature import Signature
from edge.devices.record import Record
from edge.packaging.app_code import write_app_code
from edge.packaging.self_test import banded_photo as photo
from edge.report import report
from edge.targets import TARGETS
from tests.packaging.jvm import ANDROID_JSON, KotlinRestorer, compile_kotlin, running
from tests.packaging.pipelines import (
    FULL,
    assert_fades_as_python_does,
    assert_streams_as_python_does,
    noise,
)
from tests.support import extra_environment, tool

pytestmark = pytest.mark.slow
RULES = Rules(
    least_gain=3,
    least_regularity=0.25,
    triggers=tuple(Trigger(defect="", cells=cells, level=150) for cells in (8, 16, 56)),
    coarse_sides=(100, 200),
)


@pytest.fixture(scope="module")
def jvm(tmp_path_factory):
    environment = extra_environment(".venv-kotlin")
    if not ANDROID_JSON.exists():
        tool("libandroid-json-java")
    jar = compile_kotlin(environment, tmp_path_factory.mktemp("kotlin"))
    with running(environment, jar) as process:
        yield process


def made_up_models(scale):
    """Each result depends on where a pixel lies in the input, so that any slip shows."""

    def tile(given):
        y, x, _ = np.indices(given.shape)
        mixed = (3 * given.astype(int) + given[::-1, ::-1]) // 4 + (x + 2 * y) % 17 - 8
        return mixed.clip(0, 255).astype(np.uint8).repeat(scale, 0).repeat(scale, 1)

    def overview(given):
        across = given[:, ::4].astype(int)
        return (128 + np.roll(across, 2, 0) - across).clip(0, 255).astype(np.uint8)

    return {"tile": tile, "overview": overview, "detector": lambda given: given[63::64, 5::64]}


@pytest.fixture
def made_up(jvm, tmp_path):
    """Gives a Kotlin restorer, and Python's passes for the same bundle."""

    def opened(tile=(64, 96), scale=1, gpu=None, runtime="tflite", threads=4, **changes):
        bundle = tmp_path / str(len(list(tmp_path.iterdir())))
        shutil.copytree(shipped_bundle("mid"), bundle)
        kind, shipped = "float32" if gpu else "uint8", Manifest.read(bundle)

        def typed(entry, sizes=None):
            sizes = sizes or [(end.width, end.height) for end in (entry.input, entry.output)]
            given, result = (Picture.of(kind, *size) for size in sizes)
            result = replace(result, name="restored")
            return replace(entry, input=given, output=result)

        values = {"overlap": 16, "rules": RULES, "passes": tuple(map(typed, shipped.passes))}
        values["accelerator"] = "gpu" if gpu else "cpu"
        manifest = typed(shipped, [tile[::-1], (scale * tile[1], scale * tile[0])])
        manifest = replace(manifest, **values | changes)
        models = {each.role: made_up_models(scale)[each.role] for each in manifest.entries.values()}
        passes = Passes(models, manifest.tiling, manifest.rules)
        with patch("edge.packaging.self_test.open_passes", return_value=(passes, "")):
            write_app_code(bundle, manifest, app_for(manifest, runtime))
        if gpu == "undeclared":
            script = bundle / "app/android/restore/build.gradle.kts"
            script.write_text(script.read_text().replace("litert-gpu", "litert"))

        def run(role, given, on_gpu):
            return given if gpu == "wrong" and on_gpu and role == "tile" else models[role](given)

        made.append(KotlinRestorer(jvm, bundle, run, runtime, threads))
        return made[-1], passes

    made = []
    yield opened
    for kotlin in made:
        kotlin.ask("forget")


def app_for(manifest, runtime):
    """The made-up bundles hold LiteRT's files, whichever runtime is to open them."""
    target = copy.copy(TARGETS["tflite"])
    if manifest.accelerator == "npu":
        target.apps = TARGETS[runtime].apps
    return target


def assert_same(answer, wanted):
    assert "error" not in answer, answer["error"]
    np.testing.assert_allclose(answer["picture"].astype(int), wanted, atol=1, rtol=0)


@pytest.mark.parametrize("runtime", ["tflite", "executorch", "onnx"])
def test_every_pass_gives_pythons_picture(runtime, made_up):
    kotlin, python = made_up(runtime=runtime)
    sizes = [(1, 1), (3, 700), (64, 96), (65, 97), (95, 301), (530, 261), (1100, 97)]
    for size in sizes if runtime == "tflite" else sizes[-2:]:
        for picture in (photo(*size), photo(*size).swapaxes(0, 1), photo(*size) // 2):
            assert_same(kotlin.restore(picture), python(picture))


def test_a_gain_that_does_not_repeat_is_left_out(made_up):
    kotlin, python = made_up()
    picture = noise(160, 120)
    assert python.flicker(picture) is None
    assert_same(kotlin.restore(picture), python(picture))


def test_weak_evidence_corrects_only_the_colours(made_up):
    weak = Trigger(defect="", cells=8, level=256, colour_level=0)
    kotlin, python = made_up(rules=replace(RULES, triggers=(weak,) * 3))
    picture = noise(210, 120)
    assert python.shares(picture) == (16, 0)
    assert_same(kotlin.restore(picture), python(picture))


def test_an_overview_can_be_the_only_model(made_up):
    output = Picture.of("uint8", 16, 512)
    kotlin, python = made_up((512, 64), role="overview", output=output, passes=())
    for picture in (photo(300, 200), photo(300, 200).swapaxes(0, 1)):
        assert (python(picture) != picture).any()
        assert_same(kotlin.restore(picture), python(picture))


def test_a_stream_follows_bands_and_cuts_as_python_does(made_up):
    output = Picture.of("uint8", 16, 512)
    kotlin, python = made_up((512, 64), role="overview", output=output, passes=())
    kotlin.ask("stream")
    assert_streams_as_python_does(
        python,
        lambda frame: kotlin.restore(np.rot90(frame), streams=True, degrees=90)["picture"],
        lambda: kotlin.ask("reset"),
    )


def test_a_stream_steadies_the_detector_as_python_does(made_up):
    kotlin, python = made_up(rules=FULL.rules)
    kotlin.ask("stream")
    assert_fades_as_python_does(
        python,
        lambda levels: python.models.update(detector=lambda _: levels),
        lambda frame: kotlin.restore(frame, streams=True)["picture"],
    )


def test_a_picture_that_needs_no_work_comes_back_bit_for_bit(made_up):
    kotlin, _ = made_up(rules=replace(RULES, least_gain=200))
    dark = photo(300, 400) // 2
    np.testing.assert_array_equal(kotlin.restore(dark)["picture"], dark)


@pytest.mark.parametrize(
    ("tile", "overlap", "alignment"),
    [((32, 32), 0, 1), ((32, 40), 1, 8), ((96, 72), 7, 64), ((64, 64), 16, 64), ((40, 40), 9, 8)],
)
def test_tiles_alone_are_laid_as_python_lays_them(tile, overlap, alignment, made_up):
    kotlin, python = made_up(tile, overlap=overlap, alignment=alignment, passes=(), rules=None)
    for size in np.random.default_rng(0).integers(1, 260, (12, 2)):
        # Turned, the picture is copied into the result first, and then restored in place.
        picture = photo(*size)
        assert_same(kotlin.restore(picture.swapaxes(0, 1), exif=5), python(picture))


@pytest.mark.parametrize("scale", [1, 2, 3])
def test_enlargement_and_strength(scale, made_up):
    kotlin, python = made_up(scale=scale, passes=(), rules=None)
    assert kotlin.ask("self-test")["passed"]
    for picture in (photo(131, 203), photo(1, 2)):
        baseline = Signature(scale=scale).baseline(picture).astype(int)
        for strength in (0, 0.4, 1):
            wanted = np.rint(baseline + strength * (python(picture) - baseline))
            assert_same(kotlin.restore(picture, strength=strength), wanted)
    assert "must be from 0 to 1" in kotlin.restore(picture, strength=1.5)["error"]


@pytest.mark.parametrize("task", ["patterns", "flicker"])
def test_the_shipped_files_give_pythons_picture_and_all_run_in_the_self_test(task, jvm, tmp_path):
    bundle = shutil.copytree(shipped_bundle("mid", task), tmp_path / "a bundle")
    manifest, ran = Manifest.read(bundle), set()
    write_app_code(bundle, manifest, TARGETS["tflite"])
    models = open_passes(bundle, manifest, 1)[0].models
    kotlin = KotlinRestorer(jvm, bundle, lambda role, x, _: ran.add(role) or models[role](x))
    assert kotlin.ask("self-test")["passed"]
    assert ran == set(models)
    light = 1 + 0.13 * np.sin(np.arange(760) / 14)[:, None]
    picture = (photo(500, 760) * light).clip(0, 255).astype(np.uint8)
    wanted = Restorer(bundle, threads=1, strength=0.8)(picture)
    assert (wanted != picture).any()
    assert_same(kotlin.restore(picture, strength=0.8), wanted)
    resources = kotlin.assets / "restore/self-test"
    shutil.copy(resources / "input.png", resources / "expected.png")
    assert not kotlin.ask("self-test")["passed"]


def test_bitmaps_and_frames_are_made_upright(made_up):
    kotlin, python = made_up()
    stored = Image.fromarray(photo(100, 133))
    for exif in range(9):
        stored.getexif()[0x0112] = exif
        wanted = python(np.array(ImageOps.exif_transpose(stored)))
        assert_same(kotlin.restore(np.array(stored), exif=exif, hardware=exif % 2 == 1), wanted)
    for turns in range(4):
        wanted = python(np.rot90(stored, -turns))
        answer = kotlin.restore(np.array(stored), degrees=90 * turns, into=wanted.shape[1::-1])
        assert_same(answer, wanted)
        assert answer["closings"] == 1
    assert "133x100" in kotlin.restore(np.array(stored), into=(100, 133))["error"]


def test_transparency_is_kept(made_up):
    def as_stored(colours):
        return (255 * ((colours * alpha + 127) // 255) + alpha // 2) // alpha

    kotlin, python = made_up()
    picture = photo(120, 150)
    alpha = (255 - picture[..., :1] // 2).astype(int)
    wanted = as_stored(python(as_stored(picture).astype(np.uint8)))
    answer = kotlin.restore(np.dstack([picture, alpha]).astype(np.uint8))
    np.testing.assert_array_equal(answer["picture"], np.dstack([wanted, alpha]))


def test_progress_rises_to_one_and_cancelling_stops_the_tiles(made_up):
    kotlin, python = made_up()
    picture, run, tiles = photo(300, 400), kotlin.models, []
    kotlin.models = lambda role, *rest: tiles.append(role == "tile") or run(role, *rest)
    progress, whole = kotlin.restore(picture)["progress"], sum(tiles)
    assert (progress[0], progress[-1], progress) == (0, 1, sorted(progress))
    assert np.diff(progress).max() < 0.2
    tiles.clear()
    answer = kotlin.restore(picture, cancel_after=0.3)
    assert "CancellationException" in answer["error"]
    assert (0.2 * whole < sum(tiles) < 0.4 * whole, answer["log"]) == (True, [])
    assert_same(kotlin.restore(picture), python(picture))


def test_50_megapixels_fit_the_heap_and_running_out_does_no_lasting_harm(made_up):
    kotlin, python = made_up((256, 256), overlap=32, rules=replace(RULES, coarse_sides=(960, 480)))
    python.models = {
        "tile": lambda given: given + np.uint8(7),
        "overview": lambda given: np.full((512, 16, 3), 160, np.uint8),
        "detector": lambda given: np.full((8, 8, 3), 255, np.uint8),
    }
    kotlin.models = lambda role, given, _: python.models[role](given)
    line = np.full((1, 8160, 3), 100, np.uint8)
    wanted = python(np.full((100, 2400, 3), 100, np.uint8))[0, 0]
    answer = kotlin.restore(line, height=6144, every=97, exif=6, strength=0.999)
    assert_same(answer, np.broadcast_to(wanted, (85, 6144, 3)))

    too_wide = kotlin.restore(line.repeat(12, 1))
    assert "OutOfMemoryError" in too_wide["error"]
    assert "OutOfMemoryError" in too_wide["log"][0]
    assert_same(kotlin.restore(photo(99, 300) // 2), python(photo(99, 300) // 2))


def test_a_frame_is_closed_when_it_fails_or_comes_too_late(made_up):
    kotlin, _ = made_up()
    failed = kotlin.restore(photo(9, 9), degrees=45)
    kotlin.ask("close")
    late = kotlin.restore(photo(9, 9), degrees=0)
    assert ("multiple of 90" in failed["error"], failed["closings"]) == (True, 1)
    assert ("restorer is closed" in late["error"], late["closings"]) == (True, 1)


@pytest.mark.parametrize(
    ("gpu", "cause"),
    [
        ("right", None),
        ("undeclared", "The GPU failed to load: com.google.ai.edge.litert.LiteRtException"),
        ("wrong", "The GPU failed the self-test."),
        ("dies", "The GPU failed to run: java.lang.IllegalStateException: The device was lost."),
    ],
)
def test_a_gpu_bundle_uses_the_gpu_or_says_why_not(gpu, cause, made_up):
    kotlin, python = made_up(gpu=gpu)
    run, runs = kotlin.models, iter(range(1000))
    if gpu == "dies":
        kotlin.models = lambda role, x, on_gpu: (
            None if on_gpu and next(runs) > 5 else run(role, x, 0)
        )
    answer = kotlin.restore(photo(200, 300))
    assert_same(answer, python(photo(200, 300)))
    placement, log = kotlin.ask("placement"), "".join(kotlin.opened["log"] + answer["log"])
    assert placement["accelerator"] == ("cpu" if cause else "gpu")
    assert (cause in placement["fallback"] and cause in log) if cause else not log


def test_the_npu_compiles_once_and_again_if_that_is_damaged(made_up, jvm):
    first, python = made_up(runtime="onnx", accelerator="npu")
    units, cache = set(), first.assets / "cache"

    def run(role, given, on_npu):
        units.add(on_npu)
        return first.models(role, given, on_npu)

    def reopened():
        first.ask("forget")
        kotlin = KotlinRestorer(jvm, first.assets.parents[5], run, "onnx")
        assert_same(kotlin.restore(photo(200, 300)), python(photo(200, 300)))
        assert (kotlin.ask("placement")["accelerator"], units) == ("npu", {True})
        return "".join(kotlin.opened["log"])

    compiled = {path: path.stat().st_ino for path in cache.glob("qnn-*")}
    assert (len(compiled), reopened()) == (3, "")
    assert {path: path.stat().st_ino for path in cache.glob("qnn-*")} == compiled
    min(compiled).write_text("cut sh")
    assert "Compiling it again" in reopened()
    assert [path.read_text() for path in cache.glob("qnn-*")] == ["context"] * 3


@pytest.mark.parametrize("cause", ["failed to load: ai.onnxruntime.Ort", "failed the self-test"])
def test_an_npu_that_fails_is_replaced_by_the_cpu_visibly(cause, made_up, jvm):
    first, python = made_up(runtime="onnx", accelerator="npu")
    first.ask("forget")
    bundle = first.assets.parents[5]
    if "load" in cause:
        (bundle / "app/android/restore/build.gradle.kts").write_text("")
    kotlin = KotlinRestorer(
        jvm, bundle, lambda role, x, on_npu: first.models(role, x // (1 + on_npu), on_npu), "onnx"
    )
    assert_same(kotlin.restore(photo(200, 300)), python(photo(200, 300)))
    placement = kotlin.ask("placement")
    assert placement["accelerator"] == "cpu"
    assert f"The NPU {cause}" in placement["fallback"]
    assert placement["fallback"] in "".join(kotlin.opened["log"])


def test_two_executorch_restorers_share_one_thread_pool(made_up):
    (first, python), _ = (made_up(runtime="executorch", threads=count) for count in (2, 3))
    assert_same(first.restore(photo(64, 64)), python(photo(64, 64)))


def test_the_benchmark_gives_records_that_the_report_reads(made_up, tmp_path):
    kotlin, _ = made_up(gpu="right")
    answer, shared = kotlin.ask("benchmark"), tmp_path / "shared.record.json"
    assert "error" not in answer, answer["error"]
    shared.write_text(answer["text"])
    on_gpu, on_cpu = Record.read_all(shared)
    assert (on_gpu.ran_on, on_cpu.ran_on, on_cpu.threads, on_cpu.failures) == ("gpu", "cpu", 4, [])
    assert [each.role for each in on_gpu.passes] == ["overview", "detector"]
    assert (on_gpu.whole[0].width, on_gpu.before.thermal) == (300, "light")
    rows = json.loads(report(shared, tmp_path / "out")[-1].read_text())["rows"]
    assert sorted(row["ran_on"] for row in rows) == ["cpu", "gpu"]
    assert rows[0]["device"] == "emulator: Desktop JVM (Android 15)"
