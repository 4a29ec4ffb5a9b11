"""Every check that a saved file must pass. The first failure raises `CheckFailed`."""

from dataclasses import dataclass, replace
from pathlib import Path

from edge.bundle.manifest import Check, Score
from edge.bundle.sessions import on_pixels
from edge.core.pixels import Pixels
from edge.core.quality import Pair, Scorer, psnr
from edge.nets.model import Model
from edge.nets.quantization import int8_convolutions
from edge.nets.reference import reference
from edge.nets.sampling.sampler import samplers
from edge.targets.backend import Backend, ExportConfig
from edge.targets.inspection import Inspection
from edge.verify import file_checks, npu_checks, picture_checks
from edge.verify.file_checks import enforce
from edge.verify.layer_checks import locate_difference
from edge.verify.sampling_checks import check_sampling


@dataclass(frozen=True)
class Verdict:
    checks: list[Check]
    scores: list[Score]
    inspection: Inspection
    outputs: list[Pixels]  # one for each pair
    not_run: list[str]


def verify(
    path: Path,
    model: Model,
    target: Backend,
    config: ExportConfig,
    pairs: list[Pair],
    score: Scorer = psnr,
) -> Verdict:
    checks = check_sampling(model, target, config)
    inspection = target.inspect(path)
    checks += _check_graph(inspection, model, config)

    inputs = [pair.input for pair in pairs]
    inputs += map(picture_checks.darkened, inputs[: len(inputs) // 4 + 1])
    session = target.load(path, 1)
    restore_tile = on_pixels(session, config.picture)
    got = list(map(restore_tile, inputs))
    float_activations = config.activations != "int8" and model.qparams
    qat = wanted = list(map(reference(model), inputs))
    if float_activations:
        wanted = list(map(reference(model, int8_activations=False), inputs))
    baselines = list(map(model.signature.baseline, inputs))
    compared = picture_checks.parity(pairs, baselines, wanted, got, session.source)
    if float_activations:
        name, limit = "PSNR lost against the QAT model", picture_checks.SCORE_LIMIT_DB
        compared.append(picture_checks.loss(name, pairs, qat, got, limit, session.source))
    for check in compared:
        if not check.value <= check.limit:
            enforce(check, locate_difference(model, target, config, inputs[0]))
    checks += compared

    not_run = []
    if config.on_gpu:
        gpu = target.load_on_gpu(path)
        if gpu is None:
            not_run.append("The GPU accelerator: this host has no GPU that LiteRT can use.")
        else:
            there = [on_pixels(gpu, config.picture)(pair.input) for pair in pairs]
            name, limit = "PSNR lost on the GPU alone", picture_checks.GPU_LOSS_LIMIT_DB
            checks.append(enforce(picture_checks.loss(name, pairs, got, there, limit, gpu.source)))
    if emulators := target.emulators(config):
        passed, compiled = npu_checks.check_emulated(path, emulators, inputs, baselines, wanted)
        placed, partitions, _ = compiled[-1]
        inspection = replace(inspection, placed=placed, partitions=partitions)
        checks += passed + _check_delegated(inspection, model, config, placed[0].unit)
    elif config.on_npu:
        not_run.append(npu_checks.NOT_COMPILED)
    scores = picture_checks.scores(pairs, baselines, qat, got, session.source, score)
    return Verdict(checks, scores, inspection, got[: len(pairs)], not_run)


def _check_graph(inspection: Inspection, model: Model, config: ExportConfig) -> list[Check]:
    net = model.module
    scales = sum(len(each.branches) for each in samplers(net).values())
    checks = []
    if config.has_coordinates and scales:
        checks.append(file_checks.check_coordinates(inspection.stored, scales))
    if config.delegate:
        checks += _check_delegated(inspection, model, config, config.delegate)
    if config.forbids_fp32:
        checks.append(file_checks.check_no_fp32(inspection.stored))
    return checks


def _check_delegated(
    inspection: Inspection, model: Model, config: ExportConfig, unit: str
) -> list[Check]:
    if not (count := len(int8_convolutions(model.module, model.qparams))):
        return []
    return [file_checks.check_int8_convolutions(inspection.placed, unit, count, config.activations)]
