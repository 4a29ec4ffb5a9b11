"""What goes into an app is whole, and holds nothing of the user's."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from edge.build import build
from edge.bundle.manifest import Manifest, ModelFile, is_bundle
from edge.bundle.restorer import Restorer
from edge.nets.checkpoints import save_checkpoint
from edge.packaging.self_test import banded_photo
from edge.targets import TARGETS
from tests.support import tiny_checkpoint

SECRET = "patient-0417"


def test_the_app_folder_holds_none_of_the_users_pictures_or_names(tmp_path):
    data, green = tmp_path / SECRET, np.zeros((96, 96, 3), np.uint8) + np.uint8([10, 200, 30])
    for side, noise in (("input", 8), ("target", 1)):
        (data / side).mkdir(parents=True)
        for number in range(3):
            grain = np.random.default_rng(0).integers(noise, size=green.shape, dtype=np.uint8)
            picture = green + np.rot90(banded_photo(96, 96), number) // 6 + grain
            Image.fromarray(picture).save(data / side / f"{SECRET}-{number}.png")
    teacher = tmp_path / f"{SECRET}.safetensors"
    save_checkpoint(replace(tiny_checkpoint(), qparams={}), teacher)
    (bundle,) = build(
        target="onnx",
        teacher=teacher,
        as_is=True,
        min_gain=-100,  # its weights are random
        data=data,
        size="64x64",
        out=tmp_path / "out",
    )

    def is_private(path):
        return path.suffix == ".png" and np.median(np.array(Image.open(path))[..., 0]) < 60

    assert is_private(bundle / "before.png")
    for path in filter(lambda path: path.is_file(), (bundle / "app").rglob("*")):
        assert not is_private(path)
        for private in (SECRET, str(tmp_path), "base64"):
            assert private.encode() not in path.read_bytes(), path


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_each_project_has_every_model_and_a_true_self_test(target, shipped_bundle):
    bundle = shipped_bundle("mid", target)
    manifest = Manifest.read(bundle)
    assert TARGETS[target].apps
    for app in TARGETS[target].apps:
        resources = bundle / "app" / app.folder / app.resources
        told = json.loads((resources / "manifest.json").read_text())
        assert not is_bundle(resources)
        assert not told.keys() & {"recipe", "stages", "scores", "files", "search"}
        assert told["rules"] == manifest.rules.as_values()
        assert [each["role"] for each in (told, *told["passes"])] == [
            "tile",
            "overview",
            "detector",
        ]
        for each in (told, *told["passes"]):
            assert ModelFile.of(resources / each["file"]).fields() == each["model"]
        given, expected = (
            np.array(Image.open(resources / f"self-test/{name}{app.picture_suffix}"))
            for name in ("input", "expected")
        )
        np.testing.assert_array_equal(Restorer(bundle, threads=1)(given), expected)
        assert (expected - given.astype(int)).std() > 5
    assert "This model removes rain" in (bundle / "app/README.md").read_text()[:200]
