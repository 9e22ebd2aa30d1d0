"""How far the rows of this network are from the benign rows that a bundle was trained on."""

import numpy as np

from vedette_contracts.bundle import PROFILE_BINS
from vedette_contracts.features import FEATURES, FLOW_FEATURES, RHYTHM_FEATURES, WINDOWS
from vedette_processor.scoring.scaling import Scaler

KEPT_ROWS, FEWEST_ROWS = 4096, 32
# One row in this many is kept, or one in many more of a large batch.
STRIDE, MOST_OF_A_BATCH = 4, 64
GROUPS = (
    {feature.name: "flow" for feature in FLOW_FEATURES}
    | {window.feature.name: window.scope for window in WINDOWS}
    | {feature.name: "rhythm" for feature in RHYTHM_FEATURES}
)


def profile_of(features: np.ndarray, scaler: Scaler) -> dict[str, list[float]]:
    """For each input, the share of rows in each equal part of its scaled range."""
    bins = np.minimum(scaler.scale(features) * PROFILE_BINS, PROFILE_BINS - 1).astype(np.uint8)
    return {
        wanted.name: (np.bincount(column, minlength=PROFILE_BINS) / len(column)).round(4).tolist()
        for wanted, column in zip(scaler.inputs, bins.T, strict=True)
    }


class RecentRows:
    def __init__(self) -> None:
        self._features = np.zeros((KEPT_ROWS, len(FEATURES)), np.float32)
        self._seen = self._kept = 0

    def add(self, features: np.ndarray) -> None:
        stride = max(STRIDE, -(-len(features) // MOST_OF_A_BATCH))
        at = self._kept % KEPT_ROWS
        sample = features[-self._seen % stride :: stride][: KEPT_ROWS - at]
        self._features[at : at + len(sample)] = sample
        self._seen += len(features)
        self._kept += len(sample)

    def drift(self, trained: dict[str, list[float]], scaler: Scaler) -> dict[str, float]:
        """By group of inputs: the mean share of rows that would have to move to another part to match training."""
        if self._kept < FEWEST_ROWS:
            return {}
        distances: dict[str, list[float]] = {}
        for name, shares in profile_of(self._features[: self._kept], scaler).items():
            if name in trained:
                distances.setdefault(GROUPS[name], []).append(np.abs(np.subtract(shares, trained[name])).sum() / 2)
        return {group: float(np.mean(values)) for group, values in distances.items()}
