"""What training minimises."""

from torch import Tensor

from edge.nets.layers import LEVEL

# An error of 47 dB. Without a floor, clean samples would outweigh all others.
_FLOOR = (255 * LEVEL) ** 2 * 2e-5


def log_mse(output: Tensor, target: Tensor) -> Tensor:
    """The mean of each picture's log error, which is mean PSNR up to sign and scale."""
    return ((output - target).square().mean((1, 2, 3)) + _FLOOR).log().mean()
