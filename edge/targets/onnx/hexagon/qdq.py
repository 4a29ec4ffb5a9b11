"""The QNN provider keeps an op in integers only between a dequantize and a quantize."""

from torch import fx

from edge.targets.int8_graph import DEQUANTIZE, MOVES, QUANTIZE, aten, carry_int8

CLAMPS = (aten.relu.default, aten.hardtanh.default)


def quantize_each_op(module: fx.GraphModule) -> fx.GraphModule:
    return carry_int8(_round_before_clamps(module), wrapped=MOVES | {aten.pixel_shuffle.default})


def _round_before_clamps(module: fx.GraphModule) -> fx.GraphModule:
    """Or the convolution before one is computed in fp16. Rounding twice changes no value."""
    graph = module.graph
    for node in graph.find_nodes(op="call_function", target=QUANTIZE):
        clamp, *qparams = node.args
        if clamp.target not in CLAMPS or len(clamp.users) > 1:
            continue
        if clamp.args[0].target is not DEQUANTIZE:
            with graph.inserting_before(clamp):
                integers = graph.call_function(QUANTIZE, (clamp.args[0], *qparams))
                clamp.update_arg(0, graph.call_function(DEQUANTIZE, (integers, *qparams)))
    return module
