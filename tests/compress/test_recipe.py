import re

import pytest

from edge.compress.recipe import read_any_recipe, read_recipe, shipped_recipe
from edge.core.errors import UsageError
from edge.core.files import shipped
from edge.core.tiers import TIERS
from edge.devices.profiles import read_profile
from edge.packaging.request import targets_named, width_and_height
from tests.support import ROOT


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("middle", "midle", "did you mean 'middle'"),
        ("[distil]", "[distill]", "did you mean 'distil'"),
        ("[8, 8, 8]", "[8, 9, 8]", "widths.1 = 9.*multiple of 4"),
        ("[1, 0]", "[1]", "each need 2 counts"),
        ("steps = 3", "steps = 0", "quantize.steps = 0"),
        ("steps = 3", "steps = 99999999999", "quantize.steps.*10000000"),
        ("[32]\nbatch = 2", "[1024]\nbatch = 64", "over the limit of 4,194,304 pixels"),
        ("steps = 3", "", "'quantize.steps' is missing"),
        ("steps = 3", "steps = 3\nlearning_rate = nan", "quantize.learning_rate = nan"),
        ("middle = 1", 'middle = 1\nblock = "wide"', "block = 'wide'.*one of dense, depthwise"),
        ("middle = 1", 'middle = 1\narchitecture = "unet"', "'unet' is unknown. Use mobile"),
        ("middle = 1", "middle = 1\nheads = 2", "'network.heads' .known: architecture, sampling"),
        ("steps = 3", "steps 3", "not valid TOML"),
        ("[8, 8, 8]", "[8, 32, 8]", "widths.*more than the teacher"),
        ("middle = 1", "middle = 3", "middle = 3.*more than the teacher"),
    ],
)
def test_a_mistake_is_named(old, new, message, recipe_file):
    def check():
        recipe = read_recipe(recipe_file)
        recipe.network.check_prunable_from(recipe.teacher.network)

    recipe_file.write_text(recipe_file.read_text().replace(old, new))
    with pytest.raises(UsageError, match=message):
        check()


def test_a_batch_of_whole_thumbnails_has_the_same_limit(tmp_path):
    text = shipped_recipe("overview").read_text()
    (tmp_path / "a.toml").write_text(re.sub(r"batch = \d+", "batch = 1000", text))
    with pytest.raises(UsageError, match=r"train\.batch is at most 128"):
        read_any_recipe(tmp_path / "a.toml")


def test_a_recipe_saved_on_windows_is_the_same(recipe_file):
    clean = read_recipe(recipe_file)
    recipe_file.write_text(recipe_file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_recipe(recipe_file) == clean


@pytest.mark.parametrize("path", sorted(shipped("profiles").iterdir()), ids=lambda path: path.stem)
def test_each_shipped_profile_names_a_real_build(path):
    profile = read_profile(path.stem)
    assert read_profile(path) == profile
    assert [each.name for each in targets_named(profile.target, profile.accelerator)] == [
        profile.target
    ]
    assert min(width_and_height(profile.tile)) >= 256


@pytest.mark.parametrize("tier", TIERS)
def test_a_cpu_recipe_trains_the_same_networks(tier):
    full, short = (read_recipe(shipped_recipe(name)) for name in (tier, f"cpu/{tier}"))
    assert (short.network, short.teacher.network) == (full.network, full.teacher.network)
    assert short.distil.pixels < full.distil.pixels / 3


def test_fewer_steps_take_smaller_batches_and_more_do_not_take_larger():
    mid = read_recipe(shipped_recipe("mid"))
    half, tiny, double = (
        mid.with_steps(n) for n in (mid.distil.steps // 2, 3, 2 * mid.distil.steps)
    )
    assert (half.distil.batch, half.quantize.steps) == (
        mid.distil.batch / 2,
        mid.quantize.steps / 2,
    )
    assert (tiny.distil.batch, tiny.teacher.train.steps, tiny.quantize.steps) == (8, 3, 1)
    assert (double.distil.batch, double.quantize) == (mid.distil.batch, mid.quantize)


@pytest.mark.parametrize("path", sorted((ROOT / "recipes").glob("*/gpu/[hml]*.toml")))
def test_a_gpu_recipe_trains_the_shipped_network_for_longer(path):
    on_gpu, on_cpu = read_recipe(path), read_recipe(path.parents[1] / path.name)
    assert (on_gpu.network, on_gpu.teacher.network) == (on_cpu.network, on_cpu.teacher.network)
    assert on_gpu.distil.pixels > 20 * on_cpu.distil.pixels
    on_gpu.network.check_prunable_from(on_gpu.teacher.network)
