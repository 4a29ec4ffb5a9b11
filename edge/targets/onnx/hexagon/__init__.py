"""Snapdragon's NPU, Hexagon, which ONNX Runtime reaches through Qualcomm's QNN provider."""

PROVIDER = "QNNExecutionProvider"
DISTRIBUTION = "onnxruntime-qnn"
UNIT = "NPU"
# The provider's default leaves the ops at a graph's ends to the CPU.
PROVIDER_OPTIONS = {"backend_type": "htp", "offload_graph_io_quantization": "0"}
ON_A_PHONE = {"htp_performance_mode": "sustained_high_performance"}  # as in the Kotlin
NO_FALLBACK = {"session.disable_cpu_ep_fallback": "1"}


def saving_context(path: str) -> dict[str, str]:
    """The session options that save the compiled graph as one file, which loads as a model does."""
    return {"ep.context_enable": "1", "ep.context_embed_mode": "1", "ep.context_file_path": path}
