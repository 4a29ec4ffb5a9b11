import gc
import os

import pytest
import skimage.data
from filelock import FileLock
from hypothesis import settings
from PIL import Image

from edge.build import build
from edge.datasets.folders import DataFolder
from edge.targets import TARGETS
from edge.tasks import TASKS
from edge.training.examples import Examples
from edge.verify.samples import sample_pairs
from tests.support import TEACHER_RECIPE, TIER_RECIPE, bundle_of, tiny_checkpoint

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
gc.set_threshold(100_000)  # as in a build, for the tests that call a converter themselves


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    """One for all the processes of a run."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(autouse=True, scope="session")
def private_cache(run_folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGE_CACHE", str(run_folder / "cache"))
        yield


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for name in ("astronaut", "chelsea", "coffee"):
        Image.fromarray(getattr(skimage.data, name)()[100:228, 150:310]).save(
            folder / f"{name}.png"
        )
    return folder


@pytest.fixture(scope="session")
def pairs(photos, tmp_path_factory):
    """Each input is 9 levels too bright. A bundle from pairs is quick, since it has one file."""
    folder = tmp_path_factory.mktemp("pairs")
    for side, lift in (("input", 9), ("target", 0)):
        (folder / side).mkdir()
        for path in photos.iterdir():
            with Image.open(path) as photo:
                photo.point(lambda level, lift=lift: level + lift).save(folder / side / path.name)
    return folder


@pytest.fixture(scope="session")
def examples(photos):
    return Examples(DataFolder(photos), TASKS["patterns"])


@pytest.fixture
def recipe_file(tmp_path):
    (tmp_path / "teacher.toml").write_text(TEACHER_RECIPE)
    (tmp_path / "tier.toml").write_text(TIER_RECIPE)
    return tmp_path / "tier.toml"


@pytest.fixture(scope="session")
def shipped_bundle(run_folder):
    """Builds a shipped tier for a target, once a run.

    `make test` has time for mid in tflite, onnx and coreml. A test that needs another is slow.
    """

    def bundle(tier, target, accelerator="cpu"):
        own = run_folder / "shipped" / f"{tier}-{target}-{accelerator}"
        with FileLock(own.with_suffix(".lock")):
            made = [path.parent for path in own.glob("*/*/manifest.json")]
            return (made or build(tier, target, out=own, accelerator=accelerator))[0]

    return bundle


@pytest.fixture(scope="session")
def tiny_bundle(run_folder):
    """One small file without sampling, which is quick to export, for tiles of 64x32."""

    def bundle(target):
        own = run_folder / "tiny" / target
        with FileLock(own.with_suffix(".lock")):
            if not own.exists():
                pairs = sample_pairs(32, 64, None, 30 * 32 * 64)
                bundle_of(tiny_checkpoint(sampling="none"), pairs, TARGETS[target], own)
        return own

    return bundle
