"""ONNX Runtime."""

import os

# Official builds report usage unless this is set before the library loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
