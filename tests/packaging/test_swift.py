"""The Swift of Core ML bundles, compiled. It runs against stand-ins for Apple's frameworks."""

import hashlib
import json
import shutil
import subprocess
from copy import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from edge.bundle.manifest import Manifest
from edge.bundle.passes import Passes, open_passes
from edge.bundle.tiling import Tiling
from edge.core.signature import Signature
from edge.devices.record import Model, Record
from edge.media.levels import as_stored, enlarged
from edge.packaging.self_test import banded_photo
from edge.targets import TARGETS
from edge.tasks.patterns import RULES
from tests.packaging.pipelines import (
    CASES,
    FLICKER,
    FULL,
    PLAIN,
    MadeUp,
    assert_fades_as_python_does,
    assert_same_picture,
    assert_same_runs,
    assert_streams_as_python_does,
    noise,
)
from tests.packaging.swift_driver import build_driver, in_swift_root, started

pytestmark = pytest.mark.slow
RESOURCES = "ios/Sources/EdgeRestore/Model"
PHOTO = CASES["bands across"][1]


@pytest.fixture(scope="module")
def bundle(shipped_bundle):
    return shipped_bundle("mid", "coreml")


@pytest.fixture(scope="module")
def program(bundle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("swift")
    return build_driver(bundle / "app/ios", folder), folder


@pytest.fixture
def driver(program):
    with started(*program) as driver:
        yield driver


def opened(driver, made_up, accelerator="cpu"):
    """A copy of the package's own resources, with a manifest for other models."""
    name = hashlib.sha256(repr(made_up).encode()).hexdigest()
    folder = shutil.copytree(driver.folder / RESOURCES, driver.folder / name, dirs_exist_ok=True)
    told = json.loads((folder / "manifest.json").read_text())
    entries = []
    for role in made_up.roles:
        width, height, *result = made_up.sizes(role)
        entries.append(
            {
                "file": f"{role if entries else 'model'}.mlpackage",
                "role": role,
                "model": {"bytes": 1, "sha256": name + role},
                "input": told["input"] | {"width": width, "height": height},
                "output": told["output"] | {"width": result[0], "height": result[1]},
            }
        )
    told |= entries[0] | {"passes": entries[1:], "accelerator": accelerator}
    told |= {"overlap": made_up.tiling.overlap, "alignment": made_up.tiling.alignment}
    told["rules"] = made_up.rules and made_up.rules.as_values()
    (folder / "manifest.json").write_text(json.dumps(told))
    driver.models = made_up.models
    assert driver.ask("open", path=folder) == {"scale": made_up.tiling.scale}
    return folder


def with_alpha(picture, alpha=255):
    return np.dstack([picture, np.broadcast_to(np.uint8(alpha), picture.shape[:2])])


@pytest.mark.parametrize("case", CASES)
def test_each_model_is_given_what_python_gives_it(driver, case):
    made_up, picture = CASES[case]
    wanted, runs = made_up.in_python(picture)
    opened(driver, made_up)
    for given in ("image", "frame"):
        driver.seen = []
        assert_same_picture(driver.restore(picture, given=given)["picture"], with_alpha(wanted))
        assert_same_runs(driver.seen, runs)


def streaming(driver, made_up):
    opened(driver, made_up)
    driver.ask("stream")
    passes = Passes(driver.models, made_up.tiling, made_up.rules)
    return passes, lambda x: driver.restore(x, given="frame", streams=True)["picture"][..., :3]


def test_a_stream_follows_bands_and_cuts_as_python_does(driver):
    assert_streams_as_python_does(*streaming(driver, FLICKER), lambda: driver.ask("reset"))


def test_a_stream_steadies_the_detector_as_python_does(driver):
    passes, restore = streaming(driver, FULL)
    assert_fades_as_python_does(
        passes, lambda levels: driver.models.update(detector=lambda _: levels), restore
    )


def test_the_package_carries_its_models_and_a_self_test_that_can_fail(driver, bundle):
    passes = open_passes(bundle, Manifest.read(bundle), 1)[0]
    driver.models = dict(passes.models)
    assert driver.ask("open") == {"scale": 1}
    assert driver.ask("selfTest") == {"passed": True}
    picture = banded_photo(130, 280)
    assert_same_picture(driver.restore(picture)["picture"], with_alpha(passes(picture)))
    driver.models |= {"tile": lambda tile: tile, "overview": lambda view: view[:, ::4] * 0 + 128}
    assert driver.ask("selfTest") == {"passed": False}
    assert "not an app's manifest" in driver.ask("open", path=driver.folder)["error"]


def test_a_picture_is_restored_upright_however_it_is_stored(driver):
    opened(driver, FULL)
    picture = PHOTO[:100, :130]
    wanted = with_alpha(FULL.in_python(picture)[0])
    of_uiimage = {1: 0, 3: 1, 8: 2, 6: 3, 2: 4, 4: 5, 5: 6, 7: 7}  # by their numbers in EXIF
    for exif, own in of_uiimage.items():
        for given, orientation in (("image", exif), ("YUV frame", exif), ("UIImage", own)):
            reply = driver.restore(as_stored(picture, exif), given=given, orientation=orientation)
            assert_same_picture(reply["picture"], wanted)
    assert "aperture" in driver.restore(picture, given="frame")["attachments"]
    assert "aperture" not in driver.restore(picture, given="frame", orientation=6)["attachments"]


@pytest.mark.parametrize("case", ["bands across", "twice as large", "three times as large"])
def test_strength_is_a_share_of_the_correction_and_alpha_is_kept(driver, case):
    made_up, picture = CASES[case]
    opened(driver, made_up)
    restored, transparent = made_up.in_python(picture)[0], with_alpha(picture, picture[::-1, :, 0])
    baseline = Signature(scale=made_up.tiling.scale).baseline(picture).astype(np.float32)
    alpha = enlarged(transparent, *restored.shape[:2])[..., 3]
    for strength in (0, 0.3, 1):
        wanted = np.rint(baseline + (restored - baseline) * np.float32(strength)).astype(np.uint8)
        got = driver.restore(transparent, strength=strength)["picture"]
        assert_same_picture(got, with_alpha(wanted, alpha))
    assert "must be from 0 to 1" in driver.restore(picture, strength=1.5)["error"]


def test_the_models_see_straight_colours_of_a_premultiplied_picture(driver):
    opened(driver, PLAIN)
    picture = noise(50, 70) // 5 * 5
    premultiplied, wanted = with_alpha(picture // 5, 51), PLAIN.in_python(picture)[0]
    assert_same_picture(driver.restore(premultiplied, alpha=1)["picture"], with_alpha(wanted, 51))
    got = driver.restore(premultiplied, given="premultiplied frame")["picture"]
    assert_same_picture(got, with_alpha(np.rint(wanted / 5), 51))


def test_an_image_keeps_a_colour_space_that_eight_bits_can_hold(driver):
    opened(driver, PLAIN)
    for own, wanted in {"Adobe": "Adobe", "grey": "sRGB", "PQ": "displayP3"}.items():
        assert driver.restore(noise(9, 9), space=own)["space"] == wanted


def test_progress_rises_to_one_and_a_cancelled_task_stops_at_once(driver):
    opened(driver, FULL)
    driver.seen = []
    whole, runs = driver.restore(PHOTO), len(driver.seen)
    assert whole["shares"] == sorted(whole["shares"])
    assert (whole["shares"][0], whole["shares"][-1]) == (0, 1)
    assert np.diff(whole["shares"]).max() < 0.1
    driver.seen = []
    assert driver.restore(PHOTO, given="frame", cancelAt=0.3) == {"error": "CancellationError()"}
    assert len(driver.seen) < runs / 2
    assert_same_picture(driver.restore(PHOTO, given="frame")["picture"], whole["picture"])


def test_50_megapixels_need_under_64_megabytes_beside_the_two_pictures(driver):
    rules = replace(RULES, least_regularity=0)  # so that an even gain is applied
    opened(driver, replace(FULL, tiling=Tiling(256, 256, 32, 8), rules=rules))
    maps = {
        "overview": np.full((512, 16, 3), 192, np.uint8),
        "detector": np.full((8, 8, 3), 255, np.uint8),
    }
    driver.models = {"tile": lambda tile: tile} | {
        role: lambda _, role=role: maps[role] for role in maps
    }
    rows, columns = (np.arange(side) % period for side, period in ((6144, 97), (8192, 101)))
    stored = np.add.outer(rows.astype(np.uint8), columns.astype(np.uint8))
    reply = driver.restore(stored, orientation=6, strength=0.5)
    assert 0 < reply["addedMb"] - reply["picture"].nbytes / 1e6 < 64
    wanted = np.rot90(stored, -1)[::7, ::7] * 1.125  # half of a gain of a quarter
    assert np.abs(reply["picture"][::7, ::7, 1] - wanted).max() < 1


def test_each_model_is_compiled_once_and_loaded_on_the_units_that_were_checked(driver):
    made_up, names = MadeUp(Tiling(24, 24, 4, 8)), {"ALL": "all", "CPU_AND_GPU": "cpuAndGPU"}
    for accelerator, config in TARGETS["coreml"].configs.items():
        folder = opened(driver, made_up, accelerator)
        assert driver.units[-1] == names.get(config.compute_units, "cpuAndNeuralEngine")
    assert len(driver.compiled) == 1
    (kept,) = driver.folder.rglob(f"EdgeRestore/{folder.name}tile.mlmodelc")
    (kept / "note").unlink()  # as when the system empties Caches
    opened(driver, made_up)
    assert len(driver.compiled) == 2
    assert not any(map(Path.exists, driver.compiled))


def test_the_benchmark_gives_a_record_for_each_unit(driver, bundle):
    manifest, blank = Manifest.read(bundle), np.zeros((8, 8, 3), np.uint8)
    driver.models = {"tile": lambda tile: tile, "detector": lambda _: blank}
    driver.models["overview"] = lambda view: view[:, ::4] * 0 + 128
    reply = driver.ask("benchmark")
    records = Record.read_all(Path(reply["file"]))
    assert [record.ran_on for record in records] == ["npu", "gpu", "cpu"]
    assert set(driver.units) == {"cpuAndNeuralEngine", "cpuAndGPU", "cpuOnly"}
    for record in records:
        assert record.model == replace(Model.of(manifest), gain_db=round(manifest.gain_db, 2))
        assert [each.role for each in record.passes] == ["overview", "detector"]
        assert [(each.width, each.height) for each in record.whole] == [(1920, 1080), (4032, 3024)]
        assert record.agreement.error > record.agreement.limit
        assert (record.before.thermal, record.device.is_phone) == ("light", False)
    assert "npu: the self-test FAILED" in reply["summary"]


def test_the_sample_shows_upright_pictures_and_starts_its_camera_twice(driver):
    driver.models = {"tile": lambda tile: tile, "detector": FULL.detector}
    assert driver.ask("sample") == {
        "refused": True,
        "photo": [30, 40],
        "previews": [[30, 40], [30, 40]],
        "running": 0,
        "problem": "",
    }


def test_the_sample_project_holds_together_and_its_views_parse(driver):
    sample = driver.folder / "ios/Sample"
    objects = driver.ask("propertyList", path=sample / "Sample.xcodeproj/project.pbxproj")[
        "objects"
    ]
    values = [value for each in objects.values() for value in each.values()]
    named = {
        word
        for value in values
        for word in (value if isinstance(value, list) else [value])
        if str(word).startswith("ED6E")
    }
    kinds = {each["isa"]: (key, each) for key, each in objects.items()}
    assert named | {kinds["PBXProject"][0]} == objects.keys()
    package = sample / kinds["XCLocalSwiftPackageReference"][1]["relativePath"] / "Package.swift"
    assert (
        f'.library(name: "{kinds["XCSwiftPackageProductDependency"][1]["productName"]}"'
        in package.read_text()
    )
    scheme = ElementTree.parse(next(sample.rglob("*.xcscheme")))
    assert {each.get("BlueprintIdentifier") for each in scheme.iter("BuildableReference")} == {
        kinds["PBXNativeTarget"][0]
    }
    files = list((sample / kinds["PBXFileSystemSynchronizedRootGroup"][1]["path"]).glob("*.swift"))
    assert sum("@main" in file.read_text() for file in files) == 1
    tests = (driver.folder / "ios/Tests").rglob("*.swift")
    subprocess.run(in_swift_root(driver.folder, "swiftc", "-parse", *files, *tests), check=True)
