import numpy as np
import pytest
import skimage.data

from edge.build import build
from edge.bundle.manifest import Manifest
from edge.errors import UsageError
from edge.nets.checkpoints import Checkpoint
from edge.train import train

SCHEDULE = "steps = {}\npatches = [32]\nbatch = 2\n"
NAFNET = (
    'architecture = "NAFNet"\nwidth = 8\nencoder = [1, 0, 1]\nmiddle = 1\ndecoder = [0, 0, 1]\n'
)
RESTORMER = 'architecture = "restormer"\nwidth = 8\nblocks = [1, 0, 0, 1]\nrefinement = 0\n'


def trained(network, data, folder, steps):
    (folder / "teacher.toml").write_text(f"[network]\n{network}[train]\n{SCHEDULE.format(steps)}")
    return train(data, folder / "teacher.safetensors", recipe=folder / "teacher.toml")


@pytest.mark.parametrize("network", [NAFNET, RESTORMER + 'sampling = "bilinear"\n'], ids=["n", "r"])
def test_four_channels_are_learnt_from_arrays(network, tmp_path):
    for side, offset in (("input", [30, 0, 0, 20]), ("target", [0, 0, 0, 0])):
        (tmp_path / side).mkdir()
        for number in range(3):
            photo = skimage.data.coffee()[64 * number :][:64, :64, [0, 1, 2, 0]] // 2
            np.save(tmp_path / side / f"{number}.npy", photo + np.uint8(offset))
    teacher = trained(network + "colours = 4\n", tmp_path, tmp_path, 120)
    (record,) = Checkpoint.load(teacher).history
    assert record.psnr["pairs"] > record.input_psnr["pairs"] + 3
    with pytest.raises(UsageError, match="4 channels"):
        build(target="onnx", teacher=teacher, as_is=True, out=tmp_path)


@pytest.mark.parametrize(
    ("network", "target"),
    [(NAFNET + "colours = 1\n", "tflite"), (RESTORMER, "executorch")],
    ids=["grey nafnet", "restormer"],
)
def test_a_teacher_with_sampling_is_compressed_within_its_family(network, target, photos, tmp_path):
    teacher = trained(network + 'sampling = "bilinear"\n', photos, tmp_path, 4)
    student = network.replace("width = 8", "width = 4").replace("colours = 1\n", "")
    stages = "".join(f"[{name}]\n{SCHEDULE.format(2)}" for name in ("distil", "refine", "quantize"))
    (tmp_path / "tier.toml").write_text(f"[network]\n{student}[prune]\nbatches = 1\n{stages}")
    options = {"teacher": teacher, "data": photos, "out": tmp_path, "size": "128x128"}
    (bundle,) = build("mid", target, recipe=tmp_path / "tier.toml", **options)
    manifest = Manifest.read(bundle)
    names = [stage.name for stage in manifest.stages]
    assert names == ["teacher", "prune", "distil", "refine", "quantize"]
    assert manifest.stages[-1].parameters < manifest.stages[0].parameters / 2
    assert any("coordinates" in check.name for check in manifest.checks)
    assert "Layers kept in float" in (bundle / "report.html").read_text()
