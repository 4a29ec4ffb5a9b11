"""Stand in for the four benchmark programs. Timings are made up.

Pictures are the real model's, and the CompiledModel op table is from LiteRT's real profiler.
"""

import json
import os
import struct
import sys
import time
from pathlib import Path

FAULT = os.environ.get("FAULT")
COMMON = "graph num_threads num_runs min_secs max_secs result_file_path use_gpu"
COMMON += " report_peak_memory_footprint"
TABLE = """{0} Run Order {0}
\t      [node type]\t  [first]\t [avg ms]\t     [%]\t  [cdf%]\t  [mem KB]\t[times called]\t[Name]
{1}

{0} Top by Computation Time {0}
{1}
"""
OPS = """\
\t   QUANTIZE\t 0.3\t 0.250\t 5.0%\t 5.0%\t 0.000\t 1\t[t9]:0
\tConvolution (NHWC, QC8) IGEMM\t 2.1\t 2.000\t 95%\t 100%\t 0.0\t 2\tDelegate/Convolution:0"""


def flags():
    if FAULT == "hang":
        time.sleep(600)
    if FAULT == "crash":
        os.abort()
    return dict(each[2:].partition("=")[::2] for each in sys.argv[1:])


def restored(target, model, picture):
    import numpy as np

    from edge.targets import TARGETS

    pixels = np.fromfile(picture, np.uint8).reshape(shape_for(model))
    right = TARGETS[target].load(Path(model), 1).run([pixels])[0]
    return (255 - right if Path(model).stem == FAULT else right).tobytes()


def shape_for(model):
    return json.loads(Path(os.environ["PHONE"], "shapes").read_text())[model]


def real_table(model):
    import numpy as np

    from edge.targets.tflite.profiler import profile_summary

    return profile_summary(Path(model), 1, np.zeros(shape_for(model), np.uint8), 3)


def benchmark_model(known, profiling):
    given = flags()
    if FAULT == "ignored":
        known = known.replace("num_threads", "")
    if unknown := [f"--{name}" for name in given if name not in [*known.split(), profiling]]:
        print("WARN: Unconsumed cmdline flags:", *unknown)
    replacing = (
        "VERBOSE: Replacing {} out of {} node(s) with delegate ({}) node, yielding 2 partitions"
    )
    if given.get("use_gpu") and FAULT != "no gpu":
        print(replacing.format(60, 100, "TfLiteGpuDelegateV2"))
        print(replacing.format(30, 41, "TfLiteXNNPackDelegate"))
    else:
        print(replacing.format(90, 100, "TfLiteXNNPackDelegate"))
    if given.get("use_profiler"):
        print("INFO:", real_table(given["graph"]), sep="\n")
    if given.get("enable_op_profiling"):
        start = "\tAllocateTensors\t 9\t 9.0\t 100%\t 100%\t 0\t 1\tAllocateTensors/0"
        print("Profiling Info for Benchmark Initialization:", TABLE.format("=" * 30, start))
        print("Operator-wise Profiling Info for Regular Benchmark Runs:")
        print(TABLE.format("=" * 30, OPS))
    if "output_filepath" in given:
        picture = given["input_layer_value_files"].removeprefix("picture:")
        Path(given["output_filepath"]).write_bytes(restored("tflite", given["graph"], picture))
    with Path(os.environ["PHONE"], "runs").open("a") as runs:
        heat = runs.tell() * (FAULT == "throttling")
        runs.write(".")
    times = (5.5, 4, 9, 1, 5 + heat, 4.5, 7, 30, 12, 6)
    latency = b"".join(struct.pack("<Bf", n << 3 | 5, ms) for n, ms in enumerate(times, 1))
    peak = 40 + 68 * ("use_profiler" in given)  # the profiler's buffer, in MiB
    memory = struct.pack("<Bf", 3 << 3 | 5, peak) * ("report_peak_memory_footprint" in given)
    parts = enumerate((b"name", latency, memory, bytes([2 << 3, 99])), 1)
    message = b"".join(bytes([n << 3 | 2, len(part)]) + part for n, part in parts)
    Path(given["result_file_path"]).write_bytes(message)


def classic(mark):
    inputs = "input_layer input_layer_shape input_layer_value_files output_filepath"
    benchmark_model(f"{COMMON} {inputs} allow_dynamic_profiling_buffer_increase", mark)


def compiled(mark):
    benchmark_model(COMMON, mark)


def executorch(mark):
    given, prefix = flags(), "I 00:00:00.001567 executorch:executor_runner.cpp:1]"
    count, ms = int(given["num_executions"]), 12 if "etdump" in mark else 8
    if FAULT != "no log":
        print(prefix, "Model loaded in 3.500000 ms.")
        for run in range(count):
            print(prefix, f"Iteration {run + 1} of {count}: {ms if run else 50:f} ms")
        print(prefix, f"Model executed successfully {count} time(s) in {42 + 8 * count:f} ms.")
    if "etdump_path" in given:
        Path(given["etdump_path"]).write_bytes(Path(os.environ["PHONE"], "etdump").read_bytes())
    if "inputs" in given:
        picture = restored("executorch", given["model_path"], given["inputs"])
        Path(f"{given['output_file']}-0.bin").write_bytes(picture)


tracing = executorch


def through_qnn():
    """Whether it goes on to run the model."""

    def pairs(flag):
        return dict(each.split("|") for each in sys.argv[sys.argv.index(flag) + 1].split())

    assert Path(pairs("--plugin_ep_libs")["QNNExecutionProvider"]).exists()
    assert Path(os.environ["ADSP_LIBRARY_PATH"], "libQnnHtpV79Skel.so").exists()
    assert pairs("--plugin_ep_options")["backend_type"] == "htp"
    assert pairs("-C")["session.disable_cpu_ep_fallback"] == "1"
    if FAULT == "no npu":
        sys.exit("[ERROR] [Plugin EP]: No matching EP devices found.")
    if "-n" in sys.argv:
        Path(pairs("-C")["ep.context_file_path"]).open("x").close()
        return False
    return Path(sys.argv[-2]).read_bytes() == b""  # the compiled one


def onnx(mark):
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    provider = "QNN" if "--plugin_eps" in sys.argv else "CPU"
    if provider == "QNN" and not through_qnn():
        return
    print(f"{mark}: 0.021 s\nFirst inference time cost: 15 ms\nTotal inference requests: 120")
    print("Average inference time cost total: 9.9 ms\nPeak working set size: 5e+07 bytes")
    with Path(sys.argv[-1]).open("a") as result:
        result.write("model,0.009,1,1,0\n\nP50 Latency: 0.009 s\nP95 Latency: 0.011 s\n")
    if "-p" in sys.argv:
        node = {"op_name": "QLinearConv", "provider": f"{provider}ExecutionProvider"}
        events = [{"cat": "Node", "name": "a_kernel_time", "dur": 700, "args": node}] * 5
        events.append({"cat": "Session", "name": "model_run", "dur": 900})
        Path("trace_2026-01-01_10-00-00.json").write_text(json.dumps(events))
