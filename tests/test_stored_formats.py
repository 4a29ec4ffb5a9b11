"""What users stored with a release must open in every later one. Never edit `stored/`."""

import json

import pytest

from edge.bundle.restorer import Restorer
from edge.compress.recipe import read_recipe
from edge.core.quality import psnr
from edge.devices.profiles import read_profile
from edge.devices.record import Record
from edge.nets.checkpoints import load_checkpoint
from edge.nets.reference import reference
from edge.reporting.evaluation import Evaluation
from edge.verify.samples import sample_pairs
from tests.support import ROOT


@pytest.mark.parametrize("stored", sorted((ROOT / "tests/stored").iterdir()), ids=lambda p: p.name)
def test_everything_opens_and_still_gives_the_same_picture(stored):
    checkpoint, restorer = (
        load_checkpoint(stored / "checkpoint.safetensors"),
        Restorer(stored / "bundle"),
    )
    assert read_recipe(stored / "tier.toml").network == checkpoint.shape
    assert read_profile(str(stored / "profile.toml")).accelerator == "npu"
    assert restorer.manifest.weight_hash == checkpoint.weight_hash
    picture = sample_pairs(64, 64, None)[0].input
    restored = restorer(picture)
    assert psnr(restored, reference(checkpoint)(picture)) > psnr(restored, picture) + 10


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("tests/stored/*/*.*.json")), ids=lambda p: f"{p.parent.name}/{p.name}"
)
def test_a_stored_record_or_evaluation_opens_whole(path):
    kind = Record if path.name.endswith(".record.json") else Evaluation
    assert json.loads(kind.read(path).as_text()) == json.loads(path.read_text())
