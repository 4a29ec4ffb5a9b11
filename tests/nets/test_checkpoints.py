from copy import replace

import pytest
import torch

from edge.core.errors import UsageError
from edge.nets import checkpoints
from edge.nets.checkpoints import load_checkpoint, save_checkpoint
from edge.nets.quantization import QParams
from tests.support import tiny_checkpoint


def test_a_saved_checkpoint_opens_whole(tmp_path):
    saved = replace(tiny_checkpoint(), task="patterns")
    save_checkpoint(saved, tmp_path / "a.safetensors")
    opened = load_checkpoint(tmp_path / "a.safetensors")
    assert (opened.shape, opened.qparams, opened.history) == (
        saved.shape,
        saved.qparams,
        saved.history,
    )
    assert opened.task == "patterns"
    assert opened.weight_hash == saved.weight_hash != tiny_checkpoint(middle=1).weight_hash


@pytest.mark.parametrize("format", [2, 3])
@pytest.mark.parametrize(("scored_on", "task"), [("rain", "patterns"), ("pairs", None)])
def test_an_earlier_formats_task_is_told_from_its_scores(
    format, scored_on, task, tmp_path, monkeypatch
):
    model = tiny_checkpoint()
    record = replace(model.history[0], psnr={scored_on: 30})
    monkeypatch.setattr(checkpoints, "FORMAT", format)
    save_checkpoint(replace(model, history=(record,)), tmp_path / "a.safetensors")
    assert load_checkpoint(tmp_path / "a.safetensors").task == task


def test_a_pickle_is_refused_and_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save(Trap(), tmp_path / "a.safetensors")
    with pytest.raises(UsageError, match="not a whole checkpoint"):
        load_checkpoint(tmp_path / "a.safetensors")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("fault", ["not a whole checkpoint", "NaN", "newer release", "do not fit"])
def test_a_bad_checkpoint_is_named(fault, tmp_path, monkeypatch):
    checkpoint, path = tiny_checkpoint(), tmp_path / "a.safetensors"
    with monkeypatch.context() as patch:
        if fault == "NaN":
            checkpoint.module.stem.bias.data[0] = torch.nan
        elif fault == "do not fit":
            checkpoint.module.stem.bias = None
        elif fault == "newer release":
            patch.setattr(checkpoints, "FORMAT", checkpoints.FORMAT + 1)
        save_checkpoint(checkpoint, path)
    if fault == "not a whole checkpoint":
        path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(UsageError, match=fault):
        load_checkpoint(path)


def test_a_header_with_a_scale_that_is_not_finite_is_never_written(tmp_path):
    model = tiny_checkpoint()
    spoilt = dict.fromkeys(model.qparams, QParams(float("nan"), 0))
    with pytest.raises(ValueError, match="grids must be finite"):
        save_checkpoint(replace(model, qparams=spoilt), tmp_path / "a.safetensors")
    assert not (tmp_path / "a.safetensors").exists()
