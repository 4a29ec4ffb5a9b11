"""`--int8` beside each runtime's stock int8, for a network from outside, on this host."""

import copy
import time
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from edge.build import export
from edge.bundle.sessions import on_pixels
from edge.bundle.tiling import restore_tiled
from edge.compress.teachers.given import open_model
from edge.compress.teachers.pictures import ForeignModel
from edge.compress.traced.pictures import Pictures
from edge.core import cli
from edge.core.console import logged_to
from edge.core.pixels import Pixels, Restore
from edge.core.quality import Pair, psnr, reduced_pair
from edge.datasets.folders import DataFolder
from edge.nets.network import to_levels
from edge.targets import TARGETS
from edge.training.examples import greyed

Step = Callable[[Any], Any]
CALIBRATION_PICTURES, ROUNDS = 16, 25


def command(
    model: Path,
    data: Path,
    test: Path,
    targets: str = "executorch,tflite,onnx",
    side: int = 128,
    noise: float = 25,
    steps: int | None = None,
    speedup: float | None = None,
    out: Path = Path("build/benchmark"),
) -> None:
    """Quantize MODEL on the photos in DATA both ways, score it on those in TEST, and time it.

    The test photos are reduced for a model that enlarges, and get Gaussian noise for any other.
    """
    torch.set_num_threads(1)
    foreign, out = open_model(model).restore, out / model.stem
    pairs = _test_pairs(test, foreign, noise)
    patches = Pictures(data, foreign).patches(CALIBRATION_PICTURES, (side, side), 0)
    samples = [_given(foreign, to_levels(each)) for each in patches]
    floats: list[Pixels] = []
    print("| Runtime | Route | PSNR | Lost | From float | ms |\n|---|---|---:|---:|---:|---:|")
    for name in targets.split(","):
        started, target = time.process_time(), TARGETS[name]
        options: dict[str, Any] = {"size": f"{side}x{side}", "steps": steps, "speedup": speedup}
        ours = export(model, name, data=data, int8=True, out=out, **options)
        seconds, stock = time.process_time() - started, out / f"stock-{side}-{target.file_name}"
        if not stock.exists():  # it takes minutes, so it stays
            with logged_to(out / "stock.log"):
                STOCK[name](copy.deepcopy(_module(foreign)), samples, stock)
        own_session, stock_session = (target.load(each, 1) for each in (ours.files[name], stock))
        tiling, tile = ours.manifests[name].tiling, np.resize(pairs[0].input, (1, side, side, 3))
        enter, leave = _ends(name, stock)
        routes = {
            "stock": _on_pixels(foreign, enter, stock_session.run, leave),
            "ours": on_pixels(own_session, "uint8"),
        }
        ms = _milliseconds(
            partial(stock_session.run, enter(samples[0])), partial(own_session.run, [tile])
        )
        if not floats:
            in_float = _on_pixels(foreign, torch.no_grad()(_module(foreign)))
            floats = [restore_tiled(tiling, in_float, pair.input) for pair in pairs]
            best = _score(floats, pairs, foreign)
            print(f"| PyTorch | float | {best:.2f} | | | |")
        for (route, restore), taken in zip(routes.items(), ms, strict=True):
            outputs = [restore_tiled(tiling, restore, pair.input) for pair in pairs]
            score, near = (
                _score(outputs, pairs, foreign),
                fmean(map(psnr, outputs, floats, strict=True)),
            )
            figures = f"{score:.2f} | {best - score:.2f} | {near:.1f} | {taken:.1f}"
            print(f"| {name} | {route} | {figures} |", flush=True)
        checks = "; ".join(f"{each.name} {each.value:.3f}" for each in ours.manifests[name].checks)
        print(f"<!-- {name}: built in {seconds:.0f} s of CPU time. {checks} -->")


def _test_pairs(folder: Path, model: ForeignModel, noise: float) -> list[Pair]:
    photos = [entry.read()[0] for entry in DataFolder(folder, "test").entries]
    colours, scale, *_ = model.convention
    photos = photos if colours == 3 else list(map(greyed, photos))
    if scale > 1:
        return [reduced_pair("reduced", photo, scale) for photo in photos]
    random = np.random.default_rng(0)
    noisy = (each + random.normal(0, noise, (*each.shape[:2], colours)) for each in photos)
    return [
        Pair("noisy", np.rint(each).clip(0, 255).astype(np.uint8), photo)
        for each, photo in zip(noisy, photos, strict=True)
    ]


def _score(outputs: list[Pixels], pairs: list[Pair], model: ForeignModel) -> float:
    """As papers do: an enlargement by its luma, without its border."""
    scale = model.convention.scale
    inside = np.s_[scale:-scale, scale:-scale] if scale > 1 else np.s_[:, :]
    matched = zip(outputs, (pair.target for pair in pairs), strict=True)
    return fmean(psnr(got[inside], wanted[inside], luma=scale > 1) for got, wanted in matched)


class _First(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, picture: Tensor) -> Tensor:
        result = self.module(picture)
        return result[0] if isinstance(result, list | tuple) else result


def _module(model: ForeignModel) -> nn.Module:
    assert model.module
    return _First(model.module).eval()


def _given(model: ForeignModel, levels: Tensor) -> Tensor:
    """For a model of RGB or grey in 0..1, as the published ones are."""
    return (levels[:, : model.convention.colours] / 255).clone(
        memory_format=torch.contiguous_format
    )


def _ends(runtime: str, path: Path) -> tuple[Step, Step]:
    """To and from a stock file's tensors. LiteRT's may be in int8, and converting is not timed."""
    if runtime != "tflite":
        return lambda picture: [picture.numpy()], lambda results: results[0]
    from ai_edge_litert.interpreter import Interpreter

    file = Interpreter(str(path))
    (given,), (returned,) = file.get_input_details(), file.get_output_details()

    def enter(picture: Tensor) -> list[Any]:
        scale, zero = given["quantization"]
        if not scale:
            return [picture.numpy()]
        return [np.rint(picture.numpy() / scale + zero).clip(-128, 127).astype(np.int8)]

    scale, zero = returned["quantization"]
    return enter, lambda results: (results[0].astype(np.float32) - zero) * (scale or 1)


def _on_pixels(model: ForeignModel, *steps: Step) -> Restore:
    def restore(tile: Pixels) -> Pixels:
        given = _given(model, torch.tensor(tile).permute(2, 0, 1)[None])
        result = np.asarray(reduce(lambda value, step: step(value), steps, given))[0]
        levels = np.rint(result * 255).clip(0, 255).astype(np.uint8).transpose(1, 2, 0)
        return np.broadcast_to(levels, (*levels.shape[:2], 3))

    return restore


def _milliseconds(*runs: Callable[[], object]) -> list[float]:
    """The least CPU time of each. They take turns, so that a busy host slows both."""
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(ROUNDS):
        for run, own in zip(runs, times, strict=True):
            started = time.process_time()
            run()
            own.append(1000 * (time.process_time() - started))
    return list(map(min, times))


def _pt2e(module: nn.Module, samples: list[Tensor], quantizer: Any, *, fold: bool) -> nn.Module:
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    graph, aten = torch.export.export(module, (samples[0],)).module(), torch.ops.aten
    for node in graph.graph.nodes:  # LiteRT's quantizer fails on `x * 255`, and takes 255.0
        if node.target in (aten.mul.Tensor, aten.add.Tensor) and isinstance(node.args[1], int):
            node.update_arg(1, float(node.args[1]))
    graph.recompile()
    prepared = prepare_pt2e(graph, quantizer)
    with torch.no_grad():
        for sample in samples:
            prepared(sample)
    return convert_pt2e(prepared, fold_quantize=fold)


def _executorch(module: nn.Module, samples: list[Tensor], path: Path) -> None:
    import executorch.kernels.quantized  # noqa: F401
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as stock
    from executorch.exir import to_edge_transform_and_lower

    config = stock.get_symmetric_quantization_config(is_per_channel=True)
    quantized = _pt2e(module, samples, stock.XNNPACKQuantizer().set_global(config), fold=True)
    program = torch.export.export(quantized, (samples[0],))
    lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    path.write_bytes(lowered.to_executorch().buffer)


def _litert(module: nn.Module, samples: list[Tensor], path: Path) -> None:
    import litert_torch
    from litert_torch.quantize import pt2e_quantizer as stock
    from litert_torch.quantize.quant_config import QuantConfig

    config = stock.get_symmetric_quantization_config(is_per_channel=True)
    quantizer = stock.PT2EQuantizer().set_global(config)
    quantized = _pt2e(module, samples, quantizer, fold=False)
    litert_torch.convert(quantized, (samples[0],), quant_config=QuantConfig(quantizer)).export(
        str(path)
    )


def _onnx(module: nn.Module, samples: list[Tensor], path: Path) -> None:
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        def __init__(self) -> None:
            self.left = ({"picture": each.numpy()} for each in samples)

        def get_next(self) -> Any:
            return next(self.left, None)

    in_float = path.with_suffix(".float.onnx")
    torch.onnx.export(module, (samples[0],), in_float, input_names=["picture"], external_data=False)
    unsigned = quantization.QuantType.QUInt8  # which its x86 kernels are fastest with
    quantization.quantize_static(
        in_float, path, Reader(), per_channel=True, activation_type=unsigned
    )


STOCK = {"executorch": _executorch, "tflite": _litert, "onnx": _onnx}

if __name__ == "__main__":
    cli.run(command)
