"""Someone else's model as a network of ours, at one size."""

import os
import re
import traceback
from pathlib import Path

import numpy as np
import skimage.data
import torch

from edge.compress.teachers.pictures import OVERLAP, ForeignModel
from edge.core.console import logged_to
from edge.core.errors import CheckFailed, UsageError
from edge.core.pixels import Pixels
from edge.core.signature import SMALLEST_SIDE, Signature
from edge.nets.layers import LEVEL
from edge.nets.network import to_signal
from edge.nets.traced.convention import OnSignal
from edge.nets.traced.network import TracedNetwork
from edge.nets.traced.simplify import simplify
from edge.nets.traced.tracing import trace

LEAST_OVERLAP = 8
UNSEEN = 0.3  # levels, RMS
TRACING_LIMIT = 0.5  # levels, RMS, between the traced graph and the module


def signature_of(model: ForeignModel) -> Signature:
    way = model.convention
    return Signature("tile", way.colours, way.scale, model.multiple, _overlap(model))


def _overlap(model: ForeignModel) -> int:
    """Twice the distance from a tile's edge at which the edge no longer shows in the result."""
    height, width = model.tile_for(64, 2 * OVERLAP)
    shift = max(width // 2 // model.multiple, 1) * model.multiple
    if shift >= width:
        return OVERLAP
    photo = _photo(height, width + shift)
    early, late = (model(photo[:, left : left + width]) for left in (0, shift))
    scale = model.convention.scale
    shared = min((width - shift) // 2, OVERLAP // 2) * scale
    apart = np.subtract(early[:, shift * scale :][:, :shared], late[:, :shared], dtype=np.float32)
    errors = np.sqrt(np.square(apart).mean((0, 2)))
    # Strides and global statistics make two tiles differ everywhere, which no overlap mends.
    floor = float(np.median(errors[-(shared // 4 + 1) :]))
    reach = int(np.flatnonzero(errors > 1.5 * floor + UNSEEN).max(initial=0)) // scale + 1
    return max(2 * reach, LEAST_OVERLAP if floor < 2 * UNSEEN else OVERLAP // 2)


def _photo(height: int, width: int) -> Pixels:
    padding = ((0, height), (0, width), (0, 0))
    return np.pad(skimage.data.astronaut()[100:, 130:], padding, "symmetric")[:height, :width]


def check_traceable(model: ForeignModel) -> None:
    if not model.module:
        raise UsageError(
            f"{model.name} can only teach a tier, from --data. To compress the network itself, "
            "give its PyTorch form: my_net.py:Class with --weights, or a .pt2 file that takes "
            "one picture in float."
        )


def traced_network(
    model: ForeignModel, signature: Signature, height: int, width: int
) -> TracedNetwork:
    """For tiles of this size, which are padded to one that the model takes."""
    assert model.module
    sides = signature.padded(height), signature.padded(width)
    if sides != (model.height or sides[0], model.width or sides[1]):
        raise UsageError(
            f"{model.name} was exported for {model.width or width}x{model.height or height} alone. "
            f"Give that --size, or export it at the size that you want, of {SMALLEST_SIDE} or more."
        )
    adapted = OnSignal(model.module.cpu(), model.convention)
    signal = to_signal(torch.from_numpy(_photo(*sides)).permute(2, 0, 1)[None].float())
    try:
        with logged_to(Path(os.devnull)), torch.no_grad():  # a failure prints the whole graph
            wanted, program = adapted(signal), trace(adapted, *sides)
    except Exception as error:  # the user's code can fail in any way
        raise UsageError(_untraceable(model, sides, error)) from None
    with torch.no_grad():
        got = simplify(program)(signal)
    if got.shape[2:] != signature.output_size(*sides):
        raise UsageError(f"{model.name} does not take {sides[1]}x{sides[0]}. Try another --size.")
    apart = (got.clamp(-2, 127 * LEVEL) - wanted.clamp(-2, 127 * LEVEL)).square().mean().sqrt()
    if not apart / LEVEL < TRACING_LIMIT:
        raise CheckFailed(
            f"The traced graph of {model.name} is {apart / LEVEL:.2g} levels from the module. "
            "Does it draw random numbers, or keep state from one call to the next?"
        )
    return TracedNetwork(program, signature)


def _untraceable(model: ForeignModel, sides: tuple[int, int], error: Exception) -> str:
    ours = (str(Path(torch.__file__).parent), str(Path(__file__).parents[2]), "<")
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [each for each in frames if not each.filename.startswith(ours)]
    place = f", in {Path(theirs[-1].filename).name} line {theirs[-1].lineno}" if theirs else ""
    reason = re.split(r"\n|(?<=\.) ", str(error).strip())[0][:200].rstrip(".")
    return (
        f"{model.name} cannot be traced at {sides[1]}x{sides[0]}{place}: {reason}. torch.export "
        "must accept it, so it may not branch on a tensor's values or call NumPy."
    )
