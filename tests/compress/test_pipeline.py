import shutil

import pytest
import torch

from edge.compress import pipeline
from edge.compress.pipeline import Pipeline
from edge.compress.recipe import TeacherRecipe, read_any_recipe, read_recipe, shipped_recipe
from edge.compress.teachers.given import open_teacher
from edge.core import files
from edge.core.errors import UsageError
from edge.core.tiers import TIERS
from edge.nets.checkpoints import load_shipped
from edge.nets.nafnet.shape import NAFNetShape
from edge.packaging.jobs import _shipped_settings
from edge.restore import restore
from edge.tasks import TASKS, TRAINED_TASKS
from tests.support import ROOT, TEACHER_RECIPE, lively_published

PATTERNS = TASKS["patterns"]
SHIPPED = {
    task.model_name(tier): task
    for task in (*TRAINED_TASKS.values(), *PATTERNS.helpers)
    for tier in TIERS
}


def teacher_key(task=PATTERNS, **network):
    recipe = TeacherRecipe.checked({"network": network, "train": {"steps": 1}}, "recipe")
    return Pipeline(None, task).teacher(recipe).key


@pytest.fixture
def stages_run(pairs, recipe_file, tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_CACHE", str(tmp_path / "cache"))

    def run(last):
        said = []
        monkeypatch.setattr(pipeline, "say", said.append)
        Pipeline(pairs, None).stages(read_recipe(recipe_file))[last].result()
        return [line.split(":")[0] for line in said if "dB" in line]

    return run


def test_a_change_reruns_only_the_stages_that_it_touches(stages_run, recipe_file):
    assert stages_run("quantize") == ["teacher", "prune", "distil", "quantize"]
    assert stages_run("quantize") == []
    recipe_file.write_text(recipe_file.read_text().replace("steps = 6", "steps = 5"))
    assert stages_run("quantize") == ["distil", "quantize"]


def test_the_guard_trains_on_more_clean_pictures_and_keeps_the_qparams(photos, recipe_file):
    recipe_file.write_text(recipe_file.read_text() + "[guard]\nsteps = 2\npatches = [32]\n")
    pipeline = Pipeline(photos, PATTERNS)
    stages = pipeline.stages(read_recipe(recipe_file))
    before, after = (stages[name].result() for name in ("quantize", "guard"))
    assert before.qparams == after.qparams
    assert before.weight_hash != after.weight_hash
    usual, guarded = (
        torch.eq(*pipeline.examples.batch(300, 32, 0, mix)).flatten(1).all(1).sum()
        for mix in ("full", "guard")
    )
    assert guarded > 1.5 * usual


def test_a_network_without_a_teacher_is_trained_and_then_quantized(pairs, tmp_path):
    (tmp_path / "a.toml").write_text(f"{TEACHER_RECIPE}[quantize]\nsteps = 1\npatches = [32]\n")
    stages = Pipeline(pairs, None).stages(read_any_recipe(tmp_path / "a.toml"))
    assert list(stages) == ["teacher", "quantize"]
    assert stages["quantize"].result().qparams


def test_a_damaged_result_is_made_again_the_same(stages_run, tmp_path):
    stages_run("prune")
    (path,) = tmp_path.glob("cache/stages/prune-*.safetensors")
    whole = path.read_bytes()
    path.write_bytes(whole[:100])
    assert stages_run("prune") == ["prune"]
    assert path.read_bytes() == whole


@pytest.mark.parametrize("name", SHIPPED)
def test_the_shipped_checkpoints_are_those_of_the_shipped_recipes(name):
    recipe = read_any_recipe(shipped_recipe(name))
    *earlier, last = Pipeline(None, SHIPPED[name]).stages(recipe).values()
    final = last.result()
    assert final.weight_hash == load_shipped(name).weight_hash
    keys = [stage.key for stage in (*earlier, last)]  # each covers all the stages before it
    assert [stage.key for stage in final.history[-len(keys) :]] == keys
    assert earlier[-1].result().shape == final.shape == recipe.network


def test_whatever_changes_the_weights_changes_the_key():
    keys = [
        teacher_key(architecture="nafnet"),
        teacher_key(architecture="restormer"),
        teacher_key(architecture="nafnet", baseline=True),
        teacher_key(None, architecture="nafnet"),
    ]
    assert len(set(keys)) == len(keys)
    assert teacher_key(architecture="NAFNet", width=32) == keys[0]  # the default, spelt out


def test_edited_recipes_and_stray_files_do_not_break_the_shipped_models(
    photos, tmp_path, monkeypatch
):
    for folder in ("models", "recipes"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.setattr(files, "_PACKAGE", tmp_path)
    for name in ("mine.safetensors", "._mid.safetensors", "litert/mid/notes.txt"):
        (tmp_path / "models" / name).write_text("<html>")
    assert _shipped_settings("mid", Pipeline(None, PATTERNS))["network"]["middle"] > 0
    recipe = tmp_path / "recipes/mid.toml"
    for edited in (recipe.read_text().replace("steps = ", "steps = 1"), "[network"):
        recipe.write_text(edited)
        assert _shipped_settings("mid", Pipeline(None, PATTERNS)) == {}
    outcome = restore(photos / "coffee.png", tmp_path / "out")
    assert (len(outcome.written), outcome.problems) == (1, [])


def test_a_network_past_the_limit_is_refused_before_it_is_allocated():
    with pytest.raises(UsageError, match=r"has [\d,]{14,} parameters, and at most 250,000,000"):
        teacher_key(architecture="nafnet", width=256, encoder=[9] * 6, decoder=[9] * 6)


@pytest.fixture
def under_six_levels(pairs, tmp_path):
    """The stages of a student that takes its levels from such a teacher."""
    shape = NAFNetShape(width=2, encoder=(1, 0, 0, 0, 0, 0), middle=0, decoder=(0,) * 6)
    torch.save(lively_published(shape).state_dict(), tmp_path / "a.pth")

    def stages(patch):
        text = '[network]\narchitecture = "nafnet"\n[prune]\nbatches = 1\n'
        for name in ("distil", "quantize"):
            text += f"[{name}]\nsteps = 1\nbatch = 1\npatches = [{patch}]\n"
        (tmp_path / "a.toml").write_text(text)
        recipe = read_recipe(tmp_path / "a.toml").inherit_shape(shape)
        return Pipeline(pairs, None, open_teacher(tmp_path / "a.pth")).stages(recipe)

    return stages


def test_patches_are_checked_against_the_teachers_multiple_before_training(under_six_levels):
    with pytest.raises(UsageError, match="distil patch 96 must be a multiple of 64"):
        under_six_levels(96)


@pytest.mark.slow
def test_our_own_patches_fit_the_teachers_multiple_too(under_six_levels):
    assert under_six_levels(64)["quantize"].result().qparams


def test_a_changed_recipe_asks_for_data():
    stages = Pipeline(None, PATTERNS).stages(read_recipe(shipped_recipe("mid")).with_steps(5))
    with pytest.raises(UsageError, match="--data"):
        stages["quantize"].result()
