import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image

from edge.build import build
from edge.bundle.restorer import Restorer
from edge.compress.calibrate import calibrate
from edge.core.errors import UsageError
from edge.core.quality import reduced_pair
from edge.datasets.folders import DataFolder
from edge.nets.model import Model
from edge.nets.reference import reference
from edge.nets.zoom.shape import ZoomShape
from edge.tasks import TASKS
from edge.train import train
from edge.training.examples import Examples
from tests.support import UNGATED, coffee_signal

NETWORK = '[network]\narchitecture = "zoom"\nscale = 2\nwidth = {}\nblocks = {}\n'
SCHEDULE = "steps = 3\npatches = [32]\nbatch = 2\n"


@pytest.fixture
def recipes(tmp_path):
    (tmp_path / "teacher.toml").write_text(f"{NETWORK.format(12, 2)}[train]\n{SCHEDULE}")
    stages = f"[prune]\nbatches = 2\n[distil]\n{SCHEDULE}[quantize]\n{SCHEDULE}"
    (tmp_path / "tier.toml").write_text(f'teacher = "teacher.toml"\n{NETWORK.format(8, 1)}{stages}')
    return tmp_path


def test_training_inputs_are_the_papers_bicubic_reductions(photos):
    inputs, targets = Examples(DataFolder(photos), TASKS["zoom3"]).batch(8, 32, seed=0)
    for small, large in zip(inputs.permute(0, 2, 3, 1), targets.permute(0, 2, 3, 1), strict=True):
        by_pillow = reduced_pair("", large.round().byte().numpy(), 3).input
        assert np.abs(small.numpy() - by_pillow)[2:-2, 2:-2].mean() < 0.35


@pytest.mark.parametrize("side", [20, 100], ids=["smaller than a patch", "larger"])
def test_crops_of_the_users_own_pairs_stay_aligned(side, tmp_path):
    for name in ("astronaut", "chelsea", "coffee"):
        small = getattr(skimage.data, name)()[100 : 100 + side, 150 : 157 + side]
        for folder, picture in (("input", small), ("target", small.repeat(3, 0).repeat(3, 1))):
            (tmp_path / folder).mkdir(exist_ok=True)
            Image.fromarray(picture).save(tmp_path / folder / f"{name}.png")
    examples = Examples(DataFolder(tmp_path), TASKS["zoom3"], scale=3)
    inputs, targets = examples.batch(16, 32, seed=0)
    assert torch.equal(inputs.repeat_interleave(3, 2).repeat_interleave(3, 3), targets)
    ((_, small, large),) = examples.held_out
    assert np.array_equal(small, large[::3, ::3])


def test_folding_keeps_the_function_and_may_be_repeated():
    net, signal = ZoomShape(scale=3, width=8, blocks=2).build(), coffee_signal()
    before = net(signal)
    net.fold()
    net.fold()
    assert torch.allclose(net(signal), before, atol=1e-5)


def test_in_int8_the_input_itself_is_never_rounded():
    net = ZoomShape(scale=2, width=8, blocks=1).build()
    net.fold()
    qparams, photo = calibrate(net, coffee_signal()), skimage.data.astronaut()[:150, :201]
    torch.nn.init.zeros_(net.head.conv.weight)
    assert np.array_equal(reference(Model(net, qparams))(photo), photo.repeat(2, 0).repeat(2, 1))


def test_a_recipe_of_another_scale_is_refused(photos, recipes):
    with pytest.raises(UsageError, match="scale of 2, and --task zoom3 needs 3"):
        train(photos, recipes / "a.safetensors", task="zoom3", recipe=recipes / "teacher.toml")


@pytest.mark.slow
def test_a_teacher_knows_its_task_and_gives_a_tier_that_enlarges(photos, recipes):
    teacher = train(
        photos, recipes / "a.safetensors", task="zoom2", recipe=recipes / "teacher.toml"
    )
    options = {"data": photos, "recipe": recipes / "tier.toml", "size": "64x48", **UNGATED}
    (bundle,) = build("low", "onnx", teacher=teacher, out=recipes, **options)
    assert bundle == recipes / "zoom2/low/onnx"
    assert Restorer(bundle)(skimage.data.coffee()[:70, :99]).shape == (140, 198, 3)
    (bundle,) = build(target="onnx", teacher=teacher, as_is=True, out=recipes, size="64x48")
    assert Restorer(bundle).manifest.output.width == 128
