"""The architectures, by the name that recipes and checkpoints use."""

from edge.nets.mobile import MobileNet
from edge.nets.nafnet import NAFNet
from edge.nets.network import Network
from edge.nets.restormer import Restormer
from edge.nets.shape import Shape

FAMILIES: dict[str, type[Network]] = {
    "mobile": MobileNet,
    "nafnet": NAFNet,
    "restormer": Restormer,
}


def new_network(shape: Shape) -> Network:
    return FAMILIES[shape.architecture](shape)
