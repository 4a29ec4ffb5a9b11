"""Training a network from nothing."""

from pathlib import Path

import torch

from edge.data.examples import Examples
from edge.nets.checkpoints import Checkpoint
from edge.nets.mobile import MobileNet
from edge.recipe import TeacherRecipe
from edge.training.loop import Trained, fit
from edge.training.whitening import whitened


def train_teacher(recipe: TeacherRecipe, examples: Examples, state_file: Path) -> Trained:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.train.seed)
        net = MobileNet(recipe.network)
    with whitened(net.stem, examples, fresh=True):
        curve = fit(
            net, examples, recipe.train, state_file, label="Training the teacher", curriculum=True
        )
    return Trained(Checkpoint.of(net), curve)
