"""The process in which Qualcomm's compiler and emulator run. Either can abort, and both print."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
import onnxruntime_qnn

from edge.targets.onnx.hexagon import NO_FALLBACK, PROVIDER, PROVIDER_OPTIONS, saving_context

CONTEXT = "context.onnx"


def _session(
    model: str, provider_options: dict[str, str], entries: dict[str, str]
) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for key, value in (NO_FALLBACK | entries).items():
        options.add_session_config_entry(key, value)
    devices = [each for each in onnxruntime.get_ep_devices() if each.ep_name == PROVIDER]
    options.add_provider_for_devices(devices, PROVIDER_OPTIONS | provider_options)
    return onnxruntime.InferenceSession(model, options, enable_fallback=False)


def main(model: str, soc_model: str, htp_arch: str, folder: str) -> None:
    """Compiles, and then runs the saved context on `inputs.npy`, as an app does."""
    onnxruntime.register_execution_provider_library(PROVIDER, onnxruntime_qnn.get_library_path())
    chip = {"soc_model": soc_model, "htp_arch": htp_arch}
    reports = {"enable_framework_op_trace": "1", "framework_op_trace_dir": folder}
    reports |= {"dump_json_qnn_graph": "1", "json_qnn_graph_dir": folder}
    context = str(Path(folder, CONTEXT))
    _session(model, chip | reports, saving_context(context))
    session = _session(context, chip, {})
    pictures = np.load(Path(folder, "inputs.npy"))
    outputs = [session.run(None, {"picture": each[None]})[0][0] for each in pictures]
    np.save(Path(folder, "outputs.npy"), np.array(outputs, np.uint8))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:  # ONNX Runtime's have no common base
        Path(sys.argv[-1], "error.txt").write_text(str(error), "utf-8")
        sys.exit(1)
