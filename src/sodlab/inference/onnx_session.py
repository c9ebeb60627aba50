"""Running an ONNX model in ONNX Runtime."""

import os
from typing import Any

import onnx


def open_session(model: onnx.ModelProto) -> Any:
    """Return an `InferenceSession` on the CPU, which prints and sends nothing."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors are raised too
    providers = ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers)
