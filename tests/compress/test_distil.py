from copy import replace

import pytest
import torch

from edge.compress import distil as module
from edge.compress.distil import distil
from edge.compress.recipe import Distillation
from edge.nets.layers import LEVEL
from edge.nets.model import Model
from tests.support import coffee_signal, tiny_shape

LIFT = 12  # levels


@pytest.fixture
def distilled(examples, tmp_path):
    """From a teacher that brightens everything."""

    def run(steps, share):
        torch.manual_seed(0)
        student, teacher = (tiny_shape(sampling="none").build() for _ in range(2))
        teacher.head.conv.weight.data.zero_()
        teacher.head.conv.bias.data.fill_(LIFT * LEVEL)
        settings = Distillation(steps=steps, patches=(32,), batch=2, learning_rate=0.01)
        settings = replace(settings, teacher_share=share)
        return distil(Model.of(student), Model.of(teacher), settings, examples, tmp_path / "state")

    return run


@pytest.mark.parametrize(("share", "levels"), [(0, 0), (100, LIFT)], ids=["never", "throughout"])
def test_the_student_follows_the_teacher_only_when_asked_to(share, levels, distilled):
    net, signal = distilled(150, share).model.network(), coffee_signal()
    assert (net(signal) - signal).mean().item() / LEVEL == pytest.approx(levels, abs=3)


def test_the_targets_fade_from_the_teachers_pictures_to_the_true_ones(distilled, monkeypatch):
    signal, lifts = coffee_signal(), []

    def fit(*_, label, retarget):
        for done in (0, 0.1, 0.4, 0.9):
            lifts.append((retarget(signal, signal, done) - signal).mean().item() / LEVEL)

    monkeypatch.setattr(module, "fit", fit)
    distilled(1, 0.4)
    assert lifts == pytest.approx([LIFT, 0.75 * LIFT, 0, 0], abs=0.1)
