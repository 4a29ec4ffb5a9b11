from pathlib import Path

import onnxruntime

from edge.targets.backend import Session
from edge.targets.inspection import Arrays


def open_session(path: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Each holds buffers for later, which at 1080p is 740 MB against 130. The arena reuses anyway.
    options.enable_mem_reuse = options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def load(path: Path, threads: int) -> Session:
    session = open_session(path, threads)
    names = [end.name for end in session.get_inputs()]

    def run(arrays: Arrays) -> Arrays:
        return list(session.run(None, dict(zip(names, arrays, strict=True))))

    return Session(run, "ONNX Runtime on this host's CPU")
