"""Runs the stored models: the INT8 network with LiteRT, and the ensemble with ONNX Runtime."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter

from vedette_contracts.bundle import ENSEMBLE, MEMBERS, NETWORK
from vedette_contracts.classes import CLASSES
from vedette_processor.scaling import Scaler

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


class Network:
    def __init__(self, model: bytes, scaler: Scaler) -> None:
        self._scaler = scaler
        with native_errors_muted():
            self._interpreter = interpreter = Interpreter(model_content=model, num_threads=1)
            (inputs,), (outputs,) = interpreter.get_input_details(), interpreter.get_output_details()
            interpreter.resize_tensor_input(inputs["index"], (TILE, len(scaler.columns)), strict=True)
            interpreter.allocate_tensors()
        self._input, self._output = inputs["index"], outputs["index"]
        self._input_step, self._input_zero = inputs["quantization"]
        self._output_step, self._output_zero = outputs["quantization"]

    def raw_votes(self, features: np.ndarray) -> np.ndarray:
        count = len(features)
        tiles = np.empty((count + TILE, len(self._scaler.columns)), np.int8)
        self._scaler.quantize(features, self._input_step, self._input_zero, tiles[:count])
        votes = np.empty((count + TILE, len(CLASSES)), np.int8)
        for start in range(0, count, TILE):
            self._interpreter.set_tensor(self._input, tiles[start : start + TILE])
            self._interpreter.invoke()
            votes[start : start + TILE] = self._interpreter.get_tensor(self._output)
        return votes[:count]

    def probabilities(self, raw_votes: np.ndarray) -> np.ndarray:
        return (raw_votes.astype(np.float32) - self._output_zero) * np.float32(self._output_step)


class EnsembleMember:
    def __init__(self, model: bytes) -> None:
        options = onnxruntime.SessionOptions()
        # Scoring scales out by process. Idle threads here would only spin.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def votes(self, scaled: np.ndarray) -> np.ndarray:
        return np.asarray(self._session.run(["probabilities"], {"inputs": scaled})[0])


class Models:
    def __init__(self, stored: dict[str, bytes], scaler: Scaler) -> None:
        self._scaler = scaler
        self._network = Network(stored[NETWORK], scaler)
        self._ensemble = [EnsembleMember(stored[member]) for member in ENSEMBLE]

    def screened_votes(self, features: np.ndarray, screen: float) -> tuple[np.ndarray, np.ndarray]:
        """The rows that the network does not clear, and their votes: rows by members by classes."""
        raw_votes = self._network.raw_votes(features)
        chosen = np.flatnonzero(self._network.probabilities(raw_votes[:, 0]) <= 1 - screen)
        if not len(chosen):
            return chosen, np.empty((0, len(MEMBERS), len(CLASSES)), np.float32)
        scaled = self._scaler.scale(features[chosen])
        votes = [self._network.probabilities(raw_votes[chosen]), *(member.votes(scaled) for member in self._ensemble)]
        # Rounding hides the last bits, which vary with the size of the batch.
        return chosen, np.stack(votes, axis=1).round(3)

    def votes(self, features: np.ndarray) -> np.ndarray:
        return self.screened_votes(features, 0)[1]
