import numpy as np
import pytest
import skimage.data
import torch

from edge.build import build
from edge.bundle.restorer import Restorer
from edge.core.errors import UsageError
from edge.datasets.alignment import shift
from edge.datasets.rng import BatchRng
from edge.tasks import TASKS
from edge.tasks.deblur.kernels import REACH
from edge.tasks.deblur.synthesis import KERNELS


@pytest.mark.parametrize("kind", KERNELS)
def test_kernels_keep_the_light_and_move_nothing(kind):
    kernels, taps = KERNELS[kind](200, BatchRng(0))[:, 0], torch.arange(-REACH, REACH + 1.0)
    assert kernels.min() >= 0
    assert torch.allclose(kernels.sum((1, 2)), torch.ones(200))
    assert max((kernels.sum(axis) @ taps).abs().max() for axis in (1, 2)) < 0.2
    assert kernels.amax((1, 2)).max() < 0.6


def test_a_blurred_photo_is_softer_and_in_its_place():
    def sharpness(picture):
        return np.abs(np.diff(picture.astype(float), axis=1)).clip(8).mean()

    for _, blurred, sharp in TASKS["deblur"].synthesis().check_pairs(skimage.data.astronaut(), 0):
        assert sharpness(blurred) < sharpness(sharp)
        assert shift(blurred, sharp) is None


def test_without_a_model_the_message_says_how_to_train_one(tmp_path):
    for call in (lambda: Restorer(task="deblur"), lambda: build(task="deblur", out=tmp_path)):
        with pytest.raises(UsageError, match="--task deblur --data"):
            call()
