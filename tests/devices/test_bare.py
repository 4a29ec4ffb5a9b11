"""Files with no manifest, in their real runtimes."""

import json

import numpy as np
import onnx
import pytest
import skimage.data
import torch
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from torch import nn

from edge.bundle.shipped import shipped_bundle
from edge.compress.teachers.source import BYTES, Stated
from edge.core.errors import UsageError
from edge.core.quality import psnr
from edge.devices.bare import open_bare
from edge.evaluate import evaluate
from edge.profile import profile
from edge.report import report
from tests.support import SHARED, STORED_BUNDLE, needs_shared, passes_of, quick_or_slow

PHOTO = skimage.data.coffee()[100:170, 200:290]
LIFT = 9  # levels, as in the `pairs` fixture. Each model here takes it away
DARKENED = (PHOTO.astype(int) - LIFT).clip(0).astype(np.uint8)


def onnx_file(folder, end, white=1, kind="float", inputs=""):
    graph = f"""<ir_version: 9, opset_import: ["" : 18]>
    g ({end} x {inputs}) => ({kind}[n, a, b, c] y) {{
        lift = Constant <value = float {{{LIFT * white / 255:.9f}}}> ()
        unit = Constant <value = float {{{white / 255 if "int8" in end else 1:.9f}}}> ()
        real = Cast <to = 1> (x)
        scaled = Mul (real, unit)
        less = Sub (scaled, lift)
        y = Cast <to = {getattr(onnx.TensorProto, kind.upper())}> (less)
    }}"""
    onnx.save(onnx.parser.parse_model(graph), folder / "theirs.onnx")
    return folder / "theirs.onnx"


def tflite_file(folder, scale, zero_point):
    """Int8 at both ends, of free size, and with no signature."""

    def tensor(zero_point, shape, buffer=0):
        quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero_point])
        free = None if buffer else [1, -1, -1, 3]
        return schema.TensorT(
            shape, schema.TensorType.INT8, buffer, "t", quantization, shapeSignature=free
        )

    picture, add = [1, 1, 1, 3], schema.BuiltinOperator.ADD
    tensors = [tensor(zero_point, picture), tensor(0, [1], 1), tensor(zero_point, picture)]
    operator = schema.OperatorT(
        0, [0, 1], [2], schema.BuiltinOptions.AddOptions, schema.AddOptionsT()
    )
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(add, version=2, builtinCode=add)],
        subgraphs=[schema.SubGraphT(tensors, [0], [2], [operator])],
        buffers=[schema.BufferT(), schema.BufferT(np.int8([-LIFT]).view(np.uint8))],
    )
    flatbuffer_utils.write_model(model, folder / "theirs.tflite")
    return folder / "theirs.tflite"


def assert_darkens(path, **stated):
    restored = open_bare(path, Stated(**stated)).restore(PHOTO)
    assert np.abs(restored.astype(int) - DARKENED).max() <= 1


@pytest.mark.parametrize(
    ("end", "white", "kind"),
    [
        ("float[n, 3, h, w]", 1, "float"),
        ("float[1, 48, 64, 3]", 1, "float"),
        ("float[1, 1, h, w]", 1, "float"),
        ("float16[1, 3, h, w]", 1, "float16"),
        ("float[1, h, w, 3]", 255, "float"),
        ("uint8[1, h, w, 3]", 255, "float"),
        ("uint8[1, 3, 32, 32]", 1, "float"),
    ],
)
def test_an_onnx_files_layout_type_and_range_are_found(end, white, kind, tmp_path):
    # A plain subtraction is at home in any range, so floats for 0 to 255 have to be stated.
    stated = BYTES if white == 255 and end.startswith("float") else None
    assert_darkens(onnx_file(tmp_path, end, white, kind), range=stated)


@pytest.mark.parametrize("qparams", [(1 / 255, -128), (1, -128), (2 / 255, 0)])
def test_an_int8_tflite_files_range_is_read_from_its_quantization(qparams, tmp_path):
    assert_darkens(tflite_file(tmp_path, *qparams))


def test_an_onnx_files_integer_ends_keep_their_own_scales(tmp_path):
    graph = f"""<ir_version: 9, opset_import: ["" : 18]>
    g (uint8[1, 3, h, w] x) => (uint8[1, 3, h, w] y)
    <float given = {{0.00392157}}, float wider = {{0.005}}, uint8 zero = {{20}},
     float lift = {{{LIFT / 255}}}> {{
        real = DequantizeLinear (x, given)
        less = Sub (real, lift)
        y = QuantizeLinear (less, wider, zero)
    }}"""
    onnx.save(onnx.parser.parse_model(graph), tmp_path / "qdq.onnx")
    assert_darkens(tmp_path / "qdq.onnx")


def test_our_own_onnx_file_gives_its_bundles_pictures():
    bare = open_bare(STORED_BUNDLE / "model.onnx", Stated()).restore
    picture = PHOTO[: bare.height, : bare.width]
    assert np.array_equal(bare(picture), passes_of(STORED_BUNDLE).tiled(picture))


def test_a_bundles_own_file_gives_its_bundles_pictures():
    bundle, picture = (
        shipped_bundle("low"),
        np.tile(skimage.data.astronaut(), (2, 2, 1))[:544, :544],
    )
    bare = open_bare(bundle / "model.tflite", Stated()).restore(picture)
    assert psnr(bare, passes_of(bundle).tiled(picture)) > 60 > psnr(bare, picture)


@pytest.mark.parametrize("target", quick_or_slow(["tflite", "onnx"], "tflite"))
def test_a_file_is_timed_at_a_size_scored_and_set_beside_a_bundle(target, pairs, tmp_path):
    is_onnx = target == "onnx"
    file = onnx_file(tmp_path, "float[n, 3, h, w]") if is_onnx else tflite_file(tmp_path, 1, -128)
    outcome = profile([STORED_BUNDLE, file], out=tmp_path, seconds=0.1, size="640x360")
    ours, theirs = outcome.records.values()
    described = f"{file.name} {target} cpu 640x360"
    assert (str(theirs.model), outcome.problems) == (described, [])
    assert (theirs.model.task, theirs.model.bytes) == (ours.model.implied_task, file.stat().st_size)
    assert any(op.op.lower().startswith(("sub", "add", "binary")) for op in theirs.detail.ops)

    scores = [
        evaluate(each, pairs, out=tmp_path).results["pairs"] for each in (STORED_BUNDLE, file)
    ]
    assert scores[1].gain > 15
    ours, theirs = json.loads(report(tmp_path, tmp_path / "out")[-1].read_text())["rows"]
    assert (ours["compared_with"], theirs["scored_on"]) == (described, "your pairs")
    assert ours["gain_difference_db"] == pytest.approx(scores[0].gain - scores[1].gain, abs=1e-3)


@pytest.mark.parametrize("suffix", quick_or_slow([".tflite", ".onnx", ".pte"], ".tflite", ".onnx"))
def test_a_damaged_or_absent_file_is_named(suffix, tmp_path):
    with pytest.raises(UsageError, match=f"bad{suffix} does not exist"):
        open_bare(tmp_path / f"bad{suffix}", Stated())
    (tmp_path / f"bad{suffix}").write_bytes(b"<html>" * 20)
    with pytest.raises(UsageError, match=f"bad{suffix} is cut short"):
        open_bare(tmp_path / f"bad{suffix}", Stated())


def test_what_does_not_fit_a_file_or_a_bundle_is_refused(tmp_path):
    with pytest.raises(UsageError, match="takes 2 inputs"):
        profile(onnx_file(tmp_path, "float[1, 3, h, w]", inputs=", float[1] sigma"))
    with pytest.raises(UsageError, match="no 'gpu' variant"):
        profile(onnx_file(tmp_path, "float[1, 3, h, w]"), accelerator="gpu")
    with pytest.raises(UsageError, match="A bundle has its own"):
        profile(STORED_BUNDLE, size="64x64")
    with pytest.raises(UsageError, match="is for patterns, not denoise"):
        profile(shipped_bundle("low"), task="denoise")


class Zoom(nn.Module):
    """Darkens, and repeats each pixel twice each way."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 12, 1).requires_grad_(False)
        self.conv.weight.copy_(torch.eye(3).repeat_interleave(4, 0)[..., None, None])
        self.conv.bias.fill_(-LIFT / 255)

    def forward(self, picture):
        return nn.functional.pixel_shuffle(self.conv(picture), 2)


def in_int8_throughout(program):
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
    from executorch.exir import EdgeCompileConfig, to_edge
    from executorch.exir.passes.quantize_io_pass import QuantizeInputs, QuantizeOutputs
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    quantizer = xnnpack.XNNPACKQuantizer().set_global(xnnpack.get_symmetric_quantization_config())
    prepared, example = prepare_pt2e(program.module(), quantizer), program.example_inputs[0]
    prepared(*example)
    exported = torch.export.export(convert_pt2e(prepared), example)
    edge = to_edge(exported, compile_config=EdgeCompileConfig(_check_ir_validity=False))
    return edge.transform([QuantizeInputs(edge, [0]), QuantizeOutputs(edge, [0])]).to_backend(
        XnnpackPartitioner()
    )


@pytest.mark.slow
def test_a_pte_files_integer_ends_keep_their_own_scales(tmp_path):
    conv = nn.Conv2d(3, 3, 1).requires_grad_(False)
    conv.weight.copy_(torch.eye(3)[..., None, None])
    conv.bias.fill_(-LIFT / 255)
    program = torch.export.export(
        conv.eval(), (torch.linspace(0, 1, 3 * 40 * 48).view(1, 3, 40, 48),)
    )
    lowered = in_int8_throughout(program)
    (tmp_path / "int8.pte").write_bytes(lowered.to_executorch().buffer)
    assert_darkens(tmp_path / "int8.pte")


def converted(kind, folder):
    example = torch.rand(1, 3, 40, 48)
    if kind == "tflite":
        import litert_torch

        litert_torch.convert(Zoom().eval(), (example,)).export(str(folder / "zoom.tflite"))
        return folder / "zoom.tflite"
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower

    sides = {axis: torch.export.Dim(f"side{axis}", min=8, max=640) for axis in (2, 3)}
    if kind == "pte, channels last":
        example = example.contiguous(memory_format=torch.channels_last)
    free = (sides,) if kind == "pte, free" else None
    program = torch.export.export(Zoom().eval(), (example,), dynamic_shapes=free)
    lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    (folder / "zoom.pte").write_bytes(lowered.to_executorch().buffer)
    return folder / "zoom.pte"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["tflite", "pte", "pte, free", "pte, channels last"])
def test_a_stock_converters_float_file_that_enlarges_is_run_and_timed(kind, tmp_path):
    file = converted(kind, tmp_path)
    assert psnr(open_bare(file, Stated()).restore(PHOTO), DARKENED.repeat(2, 0).repeat(2, 1)) > 60
    outcome = profile(file, out=tmp_path, seconds=0.1, size="128x96")
    (record,) = outcome.records.values()
    assert (record.model.implied_task, outcome.problems) == ("zoom2", [])
    assert (record.model.width, record.model.height) == ((128, 96) if "free" in kind else (48, 40))
    assert record.detail.units["XNNPACK"] > 0


@pytest.mark.slow
@needs_shared
def test_abpn_scores_on_set14_as_it_does_run_by_itself(tmp_path):
    file = SHARED / "models/abpn-x3-int8.tflite"
    assert evaluate(file, SHARED / "set14").results["reduced"].luma_psnr == pytest.approx(
        29.75, abs=0.02
    )
    (record,) = profile(file, out=tmp_path, seconds=0.1, size="640x360").records.values()
    (row,) = json.loads(report(tmp_path, tmp_path)[-1].read_text())["rows"]
    assert (row["task"], row["frame_is_derived"]) == ("zoom3", False)
    assert sum(op.ms for op in record.detail.ops) > record.timing.median_ms / 10
