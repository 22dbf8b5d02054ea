"""Opens ONNX graphs, with ONNX Runtime's telemetry off."""

import os
from pathlib import Path
from typing import Any


def open_graph(path: Path) -> Any:
    """A session that runs on one core: callers run several inputs side by side instead."""
    # Its official builds report to Microsoft unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for Windows, and if something loaded it earlier
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep one plan for every length
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
