import shutil

import pytest
from PIL import Image

from edge.data.examples import Examples
from edge.data.folders import DataFolder
from edge.errors import UsageError


def fill(folder, files):
    for name, level in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20, 12), (level,) * 3).save(folder / name)
    return folder


def test_pairs_are_matched_by_name(tmp_path):
    files = {"Input/b.png": 1, "Input/A.PNG": 2, "target/a.bmp": 3, "target/b.tif": 4}
    fill(tmp_path, files | {"Input/._a.png": 0})
    levels = [[p[0, 0, 0] for p in entry.read()] for entry in DataFolder(tmp_path).entries]
    assert levels == [[2, 3], [1, 4]]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "holds no photos"),
        (["train/input/a.png", "train/target/a.png"], "holds no photos"),
        (["input/a.png"], "needs both"),
        (["input/a.png", "target/b.png"], r"no partner.*a\.png"),
        (["input/a.png", "input/a.jpg", "target/a.png"], "share a name"),
        (["a.png"], "at least two"),
    ],
)
def test_an_unusable_folder_is_explained(names, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        DataFolder(fill(tmp_path, dict.fromkeys(names, 0))).split()


def test_the_fingerprint_follows_content_and_not_place(photos, tmp_path):
    copy = shutil.copytree(photos, tmp_path / "copy")
    assert DataFolder(copy).fingerprint == DataFolder(photos).fingerprint
    assert DataFolder(fill(copy, {"coffee.png": 0})).fingerprint != DataFolder(photos).fingerprint


def test_held_out_pairs_are_never_trained_on_and_small_ones_are_padded(tmp_path):
    files = {
        f"{side}/{n}.png": n + more
        for n in range(4)
        for side, more in [("input", 9), ("target", 0)]
    }
    examples = Examples(DataFolder(fill(tmp_path, files)))
    inputs, targets = examples.batch(64, 32, seed=0)
    assert (inputs - targets == 9).all()
    assert set(targets.unique().tolist()) == {1, 2, 3}
    assert [pair.target[0, 0, 0] for pair in examples.held_out] == [0]
