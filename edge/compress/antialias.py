"""Making a strided stem blind to colour fringes at the pixels' own pitch.

A stride of 2 sees them as broad fringes. The network would subtract those, and so paint them in.
Gradients mend that very slowly, since few pictures have such fringes, but least squares does it.
"""

import math
from itertools import product

import torch
from torch import Tensor

from edge.nets.layers import LEVEL
from edge.nets.model import Model
from edge.training.examples import Examples
from edge.training.whitening import patch_moments

FRINGE = 10 * LEVEL  # its spread, which weighs it against the scenes
NEAR = (0, 0.03, 0.06)  # cycles per pixel from the finest fringe, across it
ALONG = (-0.06, -0.03, 0, 0.03, 0.06)


@torch.no_grad()
def antialiased(model: Model, examples: Examples) -> Model:
    """The stem changes as little as it can on the examples."""
    net = model.network()
    stem = net.stem_to_whiten()
    assert stem
    scenes = patch_moments(net, stem, examples).double()
    both = scenes + _fringe_moments(stem.kernel_size[0]) + 1e-3 * LEVEL**2 * torch.eye(len(scenes))
    weight = torch.linalg.solve(both, scenes @ stem.weight.flatten(1).double().T)
    stem.weight.copy_(weight.T.reshape(stem.weight.shape))
    return Model.of(net)


def _fringe_moments(side: int) -> Tensor:
    """Of fringes in rows, columns and checks, with no brightness."""
    places = torch.cartesian_prod(*[torch.arange(side).double()] * 2)
    lags = places[:, None] - places
    rates = [(0.5 - near, along) for near, along in product(NEAR, ALONG)]
    rates += [rate[::-1] for rate in rates] + [(down, 0.5 + along) for down, along in rates]
    in_space = (math.tau * lags @ torch.tensor(rates).double().T).cos().mean(2)
    return FRINGE**2 * torch.kron(torch.eye(3).double() - 1 / 3, in_space)
