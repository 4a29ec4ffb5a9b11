import numpy as np
import torch

from edge.nets.nafnet import NAFNet
from tests.support import SHARED, needs_shared


def test_the_baseline_has_the_published_size():
    with torch.device("meta"):
        assert sum(parameter.numel() for parameter in NAFNet().parameters()) == 29_159_715


@needs_shared
def test_it_matches_the_authors_output():
    weights = torch.load(SHARED / "reference-outputs/nafnet.pth", weights_only=True)["params"]
    arrays = np.load(SHARED / "reference-outputs/nafnet.npz")

    def count(prefix):
        return sum(name.startswith(prefix) and name.endswith(".beta") for name in weights)

    levels = range(sum(name.startswith("ups.") for name in weights))
    net = NAFNet(
        len(weights["intro.weight"]),
        [count(f"encoders.{level}.") for level in levels],
        count("middle_blks."),
        [count(f"decoders.{level}.") for level in levels],
    )
    net.load_state_dict(weights)
    got = net(torch.from_numpy(arrays["input"])).detach()
    np.testing.assert_allclose(got, arrays["output"], atol=1e-5)
