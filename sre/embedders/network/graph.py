"""The one way to run a network: an ONNX graph, in ONNX Runtime."""

import os
import re
from functools import cached_property
from typing import Any

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array, Model

# A tensor kept in another file has the key "location", after the last byte of the key's length.
_OUTSIDE_FILE = re.compile(rb"[\x00\x08]location")


class Graph(Model, frozen=True, tag="OnnxGraph"):
    content: Array  # the bytes of an ONNX file

    @classmethod
    def of(cls, content: bytes) -> Graph:
        return cls(np.frombuffer(content, np.uint8))

    @cached_property
    def session(self) -> Any:
        """On one thread, so that cuts run side by side and results never depend on `--jobs`."""
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # in case the host program imported it first
        content = self.content.tobytes()
        if b"location" in content and _OUTSIDE_FILE.search(content):
            raise SreError("the network keeps weights in other files: save it as one ONNX file")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every length of cut
        options.log_severity_level = 4
        try:
            return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no narrower base
            raise SreError(f"ONNX Runtime cannot load the network: {error}") from error

    def __call__(self, *inputs: Array) -> list[Array]:
        names = (it.name for it in self.session.get_inputs())
        return self.session.run(None, dict(zip(names, inputs, strict=True)))
