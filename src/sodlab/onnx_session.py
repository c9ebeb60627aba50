"""Running an ONNX model in ONNX Runtime."""

import os
from pathlib import Path
from typing import Any


def open_session(model: bytes | Path, *, gpu: int | None = None, threads: int = 0) -> Any:
    """Return an `InferenceSession` that prints and sends nothing.

    Args:
        model: Serialised, or its file.
        gpu: The index of a GPU, which is used if ONNX Runtime was built for CUDA.
        threads: For each operator on the CPU; 0 takes every core.
    """
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors are raised too
    options.intra_op_num_threads = threads
    providers: list[object] = ["CPUExecutionProvider"]
    if gpu is not None and "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        providers.insert(0, ("CUDAExecutionProvider", {"device_id": gpu}))
    return onnxruntime.InferenceSession(model, options, providers)
