import pytest

from edge.build import build
from edge.bundle.manifest import Manifest
from edge.core.errors import UsageError
from edge.nets.checkpoints import load_checkpoint
from edge.train import train
from tests.support import UNGATED

SCHEDULE = "steps = {}\npatches = [32]\nbatch = 2\n"
NAFNET = (
    'architecture = "NAFNet"\nwidth = 8\nencoder = [1, 0, 1]\nmiddle = 1\ndecoder = [0, 0, 1]\n'
)
RESTORMER = 'architecture = "restormer"\nwidth = 8\nblocks = [1, 0, 0, 1]\nrefinement = 0\n'


def trained(network, data, folder, steps):
    (folder / "teacher.toml").write_text(f"[network]\n{network}[train]\n{SCHEDULE.format(steps)}")
    return train(data, folder / "teacher.safetensors", recipe=folder / "teacher.toml")


def test_a_network_that_could_give_no_bundle_is_not_trained(photos, tmp_path):
    with pytest.raises(UsageError, match="colours = 4 gives no bundle"):
        trained(NAFNET + "colours = 4\n", photos, tmp_path, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("network", "target"),
    [(NAFNET + "colours = 1\n", "tflite"), (RESTORMER, "onnx")],
    ids=["grey nafnet", "restormer"],
)
def test_a_teacher_with_sampling_is_compressed_within_its_family(network, target, pairs, tmp_path):
    teacher = trained(network + 'sampling = "bilinear"\n', pairs, tmp_path, 4)
    student = network.replace("width = 8", "width = 4").replace("colours = 1\n", "")
    stages = "".join(f"[{name}]\n{SCHEDULE.format(2)}" for name in ("distil", "refine", "quantize"))
    (tmp_path / "tier.toml").write_text(f"[network]\n{student}[prune]\nbatches = 1\n{stages}")
    options = {"teacher": teacher, "data": pairs, "out": tmp_path, "size": "128x128"}
    (bundle,) = build("mid", target, recipe=tmp_path / "tier.toml", **options, **UNGATED)
    manifest = Manifest.read(bundle)
    names = [stage.name for stage in manifest.stages]
    assert names == ["teacher", "prune", "distil", "refine", "quantize"]
    assert manifest.stages[-1].parameters < manifest.stages[0].parameters / 2
    assert any("coordinates" in check.name for check in manifest.checks)
    assert "Layers kept in float" in (bundle / "report.html").read_text()


def test_a_task_trains_its_own_network_and_no_other(photos, recipe_file, tmp_path):
    model = load_checkpoint(train(photos, tmp_path / "a.safetensors", task="flicker", steps=1))
    assert (model.task, model.signature.role) == ("flicker", "overview")
    with pytest.raises(UsageError, match="mobile network does not fit this task"):
        train(photos, tmp_path / "b.safetensors", task="flicker", recipe=tmp_path / "teacher.toml")
