"""From a network from outside to the model that its bundles are made from."""

from edge.compress.budget import Stopwatch
from edge.compress.pipeline import stage_file
from edge.compress.teachers.given import GivenTeacher
from edge.compress.teachers.traced import check_traceable, signature_of, traced_network
from edge.compress.traced.budget import Goal
from edge.compress.traced.pictures import Pictures
from edge.compress.traced.pipeline import int8_model, on_patches
from edge.core.console import converting, say
from edge.core.errors import UsageError
from edge.core.quality import LABELLED, Pair
from edge.core.signature import Signature
from edge.core.tiers import AS_IS
from edge.nets.model import Model
from edge.nets.reference import reference
from edge.packaging.make import ExportJob
from edge.packaging.original import original_of
from edge.packaging.request import BuildRequest
from edge.training.distributed import dist_context
from edge.verify.op_support import check_ops
from edge.verify.quality_gate import Gate, Trial
from edge.verify.samples import FLOAT_PIXELS, PIXELS, reduced_samples, sample_pairs


def traced_job(
    request: BuildRequest, given: GivenTeacher, stopwatch: Stopwatch | None
) -> ExportJob:
    foreign, variant = given.restore, request.variant
    assert variant
    assert request.teacher
    check_traceable(foreign)
    if request.task:
        raise UsageError(f"--task is for tiers, and {foreign.name} has its own. Leave it out.")
    if dist_context().processes > 1:
        raise UsageError("Your own network is compressed by one process. Leave out torchrun.")
    pictures = Pictures(request.data, foreign) if request.data else None
    width, height = request.size_or(foreign.width, foreign.height)
    signature = signature_of(foreign)
    if stopwatch and (width, height) != request.size_or():
        raise UsageError(
            f"{foreign.name} has one size. Give --size {width}x{height} to time it at."
        )
    say(f"{foreign.name}: {_described(signature)}.")
    tile = traced_network(foreign, signature, height, width)
    small = tile if variant == AS_IS else on_patches(foreign, tile)
    for target in request.targets:
        with converting(request.log):
            check_ops(small, target, target.configs[request.accelerator])

    model, pixels = Model(tile.eval()), FLOAT_PIXELS if variant == AS_IS else PIXELS
    pairs = _check_pairs(pictures, signature, height, width, pixels // signature.scale)
    original = list(map(reference(model), (pair.input for pair in pairs)))
    if pairs[0].kind == LABELLED:
        pairs = [pair._replace(target=each) for pair, each in zip(pairs, original, strict=True)]
    before = original_of(request.teacher.name, pairs, model=model, given=given, outputs=original)
    # Nobody knows what the network is for, so the sample photos decide nothing.
    gate, search = Gate(request.limits, None) if pictures else None, None
    if variant != AS_IS:
        assert pictures
        goal = None
        if stopwatch:
            goal = Goal(stopwatch, stopwatch.setting, request.speedup, request.budget_ms)
        trial = None
        if degraded := pictures.degraded:
            made = sample_pairs(height, width, degraded, FLOAT_PIXELS)
            trial = Trial(made, list(map(reference(model), (pair.input for pair in made))))
        model, search = int8_model(tile, small, pictures, pairs, request.steps, goal)
        last = model.history[-1]
        gate = Gate(request.limits, original, stage_file(last.name, last.key), trial)
    warnings = (foreign.fault,) if foreign.fault else ()
    return ExportJob(
        variant, model, {}, pairs, [], search, None, request.name, gate, warnings, before
    )


def _check_pairs(
    pictures: Pictures | None, signature: Signature, height: int, width: int, pixels: int
) -> list[Pair]:
    if pictures:
        return sample_pairs(height, width, pictures.held_out, pixels)
    if signature.scale > 1:
        return sample_pairs(height, width, reduced_samples(signature.scale), pixels)
    return [pair._replace(kind=LABELLED) for pair in sample_pairs(height, width, None, pixels)]


def _described(signature: Signature) -> str:
    facts = [
        "RGB" if signature.channels == 3 else "grey",
        f"enlarges {signature.scale} times" if signature.scale > 1 else "keeps the size",
        f"sides a multiple of {signature.multiple}" if signature.multiple > 1 else "",
        f"wants tiles to overlap by {signature.overlap} px",
    ]
    return ", ".join(filter(None, facts))
