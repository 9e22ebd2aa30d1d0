"""Runs one stored model: INT8 networks with LiteRT, and the rest with ONNX Runtime."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter

# Resizing an interpreter is slow, so rows go through in tiles of one size.
TILE = 128


@contextmanager
def native_errors_muted() -> Iterator[None]:
    """LiteRT announces its delegate on standard error, and has no setting to stop that."""
    saved, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(nowhere)


class Int8Model:
    def __init__(self, model: bytes, tile: int = TILE) -> None:
        with native_errors_muted():
            self._interpreter = interpreter = Interpreter(model_content=model, num_threads=1)
            (inputs,), (outputs,) = interpreter.get_input_details(), interpreter.get_output_details()
            self._shape, self._tile = tuple(inputs["shape"][1:]), tile
            interpreter.resize_tensor_input(inputs["index"], (tile, *self._shape), strict=True)
            interpreter.allocate_tensors()
        self._input, self._output = interpreter.tensor(inputs["index"]), interpreter.tensor(outputs["index"])
        self.step, self.zero = inputs["quantization"]
        self._output_step, self._output_zero = outputs["quantization"]
        self._classes = outputs["shape"][1]

    def run(self, quantized: np.ndarray) -> np.ndarray:
        """INT8 in, INT8 out."""
        votes = np.empty((len(quantized), self._classes), np.int8)
        for start in range(0, len(quantized), self._tile):
            rows = quantized[start : start + self._tile]
            self._input()[: len(rows)] = rows
            self._interpreter.invoke()
            votes[start : start + len(rows)] = self._output()[: len(rows)]
        return votes

    def probabilities(self, raw_votes: np.ndarray) -> np.ndarray:
        return (raw_votes.astype(np.float32) - self._output_zero) * np.float32(self._output_step)

    def votes(self, inputs: np.ndarray) -> np.ndarray:
        return self.probabilities(
            self.run(np.rint(inputs / np.float32(self.step) + self.zero).clip(-128, 127).astype(np.int8))
        )


class EnsembleMember:
    def __init__(self, model: bytes) -> None:
        options = onnxruntime.SessionOptions()
        # Scoring scales out by process. Idle threads here would only spin.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(
            model, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )

    def votes(self, scaled: np.ndarray) -> np.ndarray:
        return np.asarray(self._session.run(["probabilities"], {"inputs": scaled})[0])
