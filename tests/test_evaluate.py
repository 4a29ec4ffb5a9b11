import json
import shutil

import numpy as np
import pytest
import skimage.data
from PIL import Image
from skimage.color import rgb2ycbcr
from skimage.metrics import structural_similarity

from edge.bundle.restorer import Restorer
from edge.bundle.shipped import shipped_bundle
from edge.core.errors import UsageError
from edge.core.quality import psnr, ssim
from edge.evaluate import command, evaluate
from edge.reporting.evaluation import Evaluation
from tests.support import STORED_BUNDLE


def test_ssim_in_strips_is_that_of_the_whole_luma():
    target = np.tile(skimage.data.astronaut(), (1, 5, 1))  # two strips
    noise = np.random.default_rng(0).normal(0, np.linspace(0, 20, 512)[:, None, None], target.shape)
    noisy = (target + noise).clip(0, 255).astype(np.uint8)
    options = {"data_range": 255, "gaussian_weights": True, "use_sample_covariance": False}
    wanted = structural_similarity(*(rgb2ycbcr(x)[..., 0] for x in (noisy, target)), **options)
    assert ssim(noisy, target) == pytest.approx(wanted, abs=1e-4)
    assert 0 < ssim(noisy[-3:, :4], target[-3:, :4]) < 1 == ssim(target, target)


def test_each_picture_is_scored_and_the_worst_gains_least(pairs, tmp_path, capsys):
    data = shutil.copytree(pairs, tmp_path / "data")
    shutil.copyfile(data / "target/chelsea.png", data / "input/chelsea.png")  # nothing to gain
    evaluation = evaluate(STORED_BUNDLE, data, worst=1, out=tmp_path)
    (worst,), restorer = evaluation.worst, Restorer(STORED_BUNDLE)
    assert (worst.picture, worst.input_ssim, evaluation.synthetic) == (
        "input/chelsea.png",
        1,
        False,
    )
    for each in evaluation.pictures:
        given, target = (
            np.array(Image.open(data / each.picture.replace("input", side)))
            for side in ("input", "target")
        )
        assert (each.psnr, each.ssim) == (
            psnr(restorer(given), target),
            ssim(restorer(given), target),
        )
    assert evaluation.results["pairs"].ssim == pytest.approx(
        np.mean([x.ssim for x in evaluation.pictures])
    )
    assert [Evaluation.read(path) for path in tmp_path.glob("*.evaluation.json")] == [evaluation]

    command(STORED_BUNDLE, data, worst=1)
    printed = capsys.readouterr().out
    assert (printed.count(".png"), "chelsea" in printed, "synthetic" in printed) == (1, True, False)
    command(STORED_BUNDLE, data, each=True)
    assert capsys.readouterr().out.count(".png") == 3


def test_only_the_same_defects_on_the_same_photos_share_a_key(photos):
    keys = [evaluate(STORED_BUNDLE, photos, task=task).key for task in ("flicker", "denoise")]
    assert keys[1] != keys[0] == evaluate(shipped_bundle("low", "flicker"), photos).key
    with pytest.raises(UsageError, match="zoom3 has a scale of 3"):
        evaluate(STORED_BUNDLE, photos, task="zoom3")


def test_gains_on_clean_photos_are_called_synthetic(photos, capsys):
    command(shipped_bundle("mid", "flicker"), photos)
    assert "The inputs are synthetic" in capsys.readouterr().out
    command(shipped_bundle("mid", "flicker"), photos, as_json=True)
    printed = json.loads(capsys.readouterr().out)
    assert (printed["synthetic"], list(printed["results"])) == (True, ["flicker", "clean"])
