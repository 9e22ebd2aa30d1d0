"""Maps features to the range 0 to 1 on a logarithmic scale, the same way in training and in use."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np
from numba import uint64

from vedette_contracts.bundle import Input
from vedette_contracts.features import COLUMN, FEATURES
from vedette_runtime.kernels import kernel

ONE = np.float32(1).view(np.int32)
PER_OCTAVE = np.float32(2**-23)


@kernel
def log_scale(
    features: np.ndarray, runs: np.ndarray, gain: np.ndarray, shift: np.ndarray, top: float, out: np.ndarray
) -> None:
    """A float's bits are its base-2 logarithm, linear within each octave: quick, and the same on every CPU."""
    for row in range(features.shape[0]):
        for run in range(len(runs)):
            source, first = uint64(runs[run, 0]), uint64(runs[run, 1])
            for step in range(uint64(runs[run, 2])):
                column = first + uint64(step)
                bits = np.float32(features[row, source + uint64(step)] + np.float32(1)).view(np.int32)
                value = np.float32(np.int32(bits - ONE)) * PER_OCTAVE * gain[column] + shift[column]
                value = value if value > 0 else np.float32(0)
                out[row, column] = value if value < np.float32(top) else np.float32(top)


def runs_of(columns: list[int]) -> np.ndarray:
    """For each run of neighbouring columns: the first of them, its place in the list, and how many there are."""
    starts = [place for place, column in enumerate(columns) if not place or column != columns[place - 1] + 1]
    runs = [(columns[start], start, end - start) for start, end in pairwise([*starts, len(columns)])]
    return np.array(runs, np.int64).reshape(-1, 3)


class Scaler:
    def __init__(self, inputs: list[Input]) -> None:
        self.inputs = inputs
        self.columns = [COLUMN[wanted.name] for wanted in inputs]
        self._runs = runs_of(self.columns)
        self._gain = np.array([1 / max(wanted.high - wanted.low, 1e-3) for wanted in inputs], np.float32)
        self._shift = -self._gain * np.array([wanted.low for wanted in inputs], np.float32)

    @classmethod
    def fit(cls, features: np.ndarray, names: Collection[str] = tuple(COLUMN)) -> "Scaler":
        extremes = np.stack([features.min(axis=0), features.max(axis=0)])
        logarithms = np.empty_like(extremes)
        ones = np.ones_like(extremes[0])
        log_scale(extremes, runs_of(list(range(len(ones)))), ones, 0 * ones, np.inf, logarithms)
        return cls(
            [
                Input(name=feature.name, unit=feature.unit, low=low, high=high)
                for feature, low, high in zip(FEATURES, *logarithms.tolist(), strict=True)
                if feature.name in names
            ]
        )

    def scale(self, features: np.ndarray) -> np.ndarray:
        out = np.empty((len(features), len(self.columns)), np.float32)
        log_scale(features, self._runs, self._gain, self._shift, 1.0, out)
        return out

    def quantize(self, features: np.ndarray, step: float, zero: int) -> np.ndarray:
        """Scale and round to int8 in one pass."""
        unsigned = np.empty((len(features), len(self.columns)), np.uint8)
        log_scale(features, self._runs, self._gain / step, self._shift / step + (zero + 128.5), 255.0, unsigned)
        unsigned ^= 0x80
        return unsigned.view(np.int8)

    def unscale(self, scaled: np.ndarray) -> np.ndarray:
        """Back to whole rows. Features that it does not read take their defaults."""
        bits = np.rint((scaled.astype(np.float64) - self._shift) / self._gain / PER_OCTAVE).astype(np.int32) + ONE
        features = np.tile(np.array([feature.default for feature in FEATURES], np.float32), (len(scaled), 1))
        features[:, self.columns] = np.maximum(bits.view(np.float32) - 1, 0)
        return features
