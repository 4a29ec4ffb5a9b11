import pytest
import torch

from edge.compress.antialias import antialiased
from edge.compress.pipeline import Pipeline
from edge.compress.recipe import read_recipe, shipped_recipe
from edge.core.errors import UsageError
from edge.nets.model import Model
from edge.tasks import TASKS
from tests.support import coffee_signal, lively_net, tiny_shape


@pytest.mark.parametrize(("down", "across"), [(1, 0), (0, 1), (1, 1)])
def test_the_stem_loses_the_finest_colour_fringes_and_keeps_the_scene(down, across, examples):
    net, lines = lively_net(tiny_shape()), torch.arange(32)
    stems = net.stem, antialiased(Model.of(net), examples).network().stem
    signs = (-1.0) ** (down * lines[:, None] + across * lines)
    fringes = torch.tensor([0.1, -0.2, 0.1]).view(1, 3, 1, 1) * signs
    before, after = ((stem(fringes) - stem(0 * fringes))[..., 1:-1, 1:-1] for stem in stems)
    assert after.norm() < before.norm() / 10
    before, after = (stem(coffee_signal())[..., 1:-1, 1:-1] for stem in stems)
    assert (after - before).norm() < before.norm() / 20


def test_pairs_skip_the_stage(photos, pairs):
    recipe = read_recipe(shipped_recipe("mid"))
    assert "antialias" in Pipeline(photos, TASKS["patterns"]).stages(recipe)
    assert "antialias" not in Pipeline(pairs, TASKS["patterns"]).stages(recipe)


def test_another_architecture_is_refused(tmp_path):
    text = shipped_recipe("nafnet").read_text() + "[antialias]\nsteps = 1\n"
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(UsageError, match="is for the mobile network"):
        read_recipe(tmp_path / "a.toml")
