from pathlib import Path

import onnxruntime

from edge.targets.facts import Arrays, Session


def load(path: Path, threads: int) -> Session:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [end.name for end in session.get_inputs()]

    def run(arrays: Arrays) -> Arrays:
        return list(session.run(None, dict(zip(names, arrays, strict=True))))

    return Session(run, "ONNX Runtime on this host's CPU")
