"""What `edge restore` does with the files in models/, on photos that they were not trained on."""

import numpy as np
import pytest
import skimage.data
from PIL import Image
from scipy.ndimage import gaussian_filter

from edge.bundle.restorer import Restorer
from edge.bundle.shipped import shipped_bundle
from edge.core.errors import UsageError
from edge.core.quality import psnr, reduced_pair
from edge.core.tiers import TIERS
from edge.nets.checkpoints import load_shipped
from edge.restore import restore
from edge.tasks import TASKS, TRAINED_TASKS
from tests.support import passes_of


def flickering(clean, turned):
    lines = np.arange(clean.shape[turned])[:, None, None].swapaxes(0, int(turned))
    return np.rint(clean * (1 + 0.18 * np.sin(lines / 7))).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("task", TRAINED_TASKS.values(), ids=TRAINED_TASKS)
@pytest.mark.parametrize("tier", TIERS)
def test_the_files_are_those_of_the_shipped_checkpoints_and_rules(tier, task):
    manifest = Restorer(tier, task=task.name).manifest
    hashes = [load_shipped(each.model_name(tier)).weight_hash for each in (task, *task.helpers)]
    assert [entry.weight_hash for entry in manifest.entries.values()] == hashes
    assert manifest.rules == task.rules


@pytest.mark.parametrize("name", ["astronaut", "chelsea", "coffee", "rocket"])
def test_a_clean_photo_comes_back_bit_for_bit(name):
    photo = getattr(skimage.data, name)()
    restored = Restorer("mid")(photo)
    assert restored is not photo
    assert np.array_equal(restored, photo)


@pytest.mark.parametrize("task", ["patterns", "flicker"])
@pytest.mark.parametrize("turned", [False, True], ids=["across", "down"])
def test_flicker_is_removed(task, turned):
    clean = skimage.data.chelsea()
    picture = flickering(clean, turned)
    assert psnr(Restorer("mid", task=task)(picture), clean) > psnr(picture, clean) + 5


def test_each_defect_is_found_and_removed():
    restorer = Restorer("mid")
    for kind, picture, clean in TASKS["patterns"].synthesis().check_pairs(skimage.data.rocket(), 2):
        assert psnr(restorer(picture), clean) > psnr(picture, clean) + 2, kind


@pytest.mark.parametrize("task", ["patterns", "denoise"])
@pytest.mark.parametrize("tier", TIERS)
def test_the_finest_colour_fringes_do_not_become_broad_ones(tier, task):
    passes, (y, x) = passes_of(shipped_bundle(tier, task)), np.mgrid[:256, :256]
    for phase in (np.pi * y + x / 5, np.pi * x + y / 7, np.pi * (x + y) + x / 6):
        picture = np.rint(150 + 12 * np.cos(phase[..., None] + [0, 2.1, 4.2])).astype(np.uint8)
        broad = gaussian_filter(passes.tiled(picture).astype(float), (2, 2, 0))[16:-16, 16:-16]
        assert broad.std((0, 1)).max() < 1


@pytest.mark.parametrize("tier", TIERS)
def test_denoising_removes_noise_and_keeps_texture_and_the_colour_of_the_dark(tier):
    restorer, synthesis = Restorer(tier, task="denoise"), TASKS["denoise"].synthesis()
    *_, (_, noisy, clean) = synthesis.check_pairs(skimage.data.rocket(), 1)
    assert psnr(restorer(noisy), clean) > psnr(noisy, clean) + 3
    for texture in (skimage.data.grass(), skimage.data.gravel()):
        assert psnr(restorer(texture), texture) > 42
    _, dark, _ = next(synthesis.check_pairs(skimage.data.rocket() // 5, 2))
    assert np.abs((restorer(dark) - dark.astype(float)).mean((0, 1))).max() < 0.25


@pytest.mark.parametrize("task", ["zoom2", "zoom3"])
@pytest.mark.parametrize("tier", TIERS)
def test_zoom_beats_bicubic_and_keeps_a_flat_colour(tier, task):
    restorer, signature = Restorer(tier, task=task), TASKS[task].signature
    _, small, large = reduced_pair("", skimage.data.astronaut(), signature.scale)
    assert psnr(restorer(small), large) > psnr(signature.baseline(small), large) + 1.3
    sky = np.full((60, 700, 3), (90, 140, 210), np.uint8)
    assert np.abs(restorer(sky)[30:-30, 30:-30] - sky[0, 0].astype(int)).max() <= 1


def test_restore_takes_a_task_and_refuses_a_bundle_for_another(tmp_path):
    picture = flickering(skimage.data.chelsea(), turned=False)
    Image.fromarray(picture).save(tmp_path / "a.png")
    (written,) = restore(str(tmp_path / "a.png"), str(tmp_path / "out"), task="flicker").written
    with Image.open(written) as restored:
        assert np.array_equal(restored, Restorer("low", task="flicker")(picture))
    with pytest.raises(UsageError, match="is for patterns, not flicker"):
        Restorer(shipped_bundle("mid"), task="flicker")
