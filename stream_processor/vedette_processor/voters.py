"""Collects every voter's opinion of a row, as shares of the seven classes. All zeros is an abstention."""

import numpy as np

from vedette_contracts.bundle import CORE, ENSEMBLE, NETWORK, SHAPE, SPECTROGRAM, VOTERS, Inputs
from vedette_contracts.classes import CLASSES, DDOS, DOS
from vedette_contracts.features import COLUMN
from vedette_contracts.thresholds import THRESHOLDS
from vedette_processor.members import EnsembleMember, Int8Model
from vedette_processor.scaling import Scaler
from vedette_processor.spectrogram import images

FLOODS = [CLASSES.index(DOS), CLASSES.index(DDOS)]
# A threshold says that a row is an attack. Its own class decides only if the models have no view.
OWN_CLASS = 0.02
IMAGE_TILE = 16


def fired(features: np.ndarray, limits: dict[str, float]) -> dict[str, np.ndarray]:
    """The rows that each threshold fires on. A limit of zero turns one off."""
    found = {}
    for name, limit in limits.items():
        rows = np.flatnonzero(features[:, COLUMN[THRESHOLDS[name].feature]] >= (limit or np.inf))
        for guard, most in THRESHOLDS[name].guards.items() if len(rows) else ():
            rows = rows[features[rows, COLUMN[guard]] < most]
        if len(rows):
            found[name] = rows
    return found


class Voters:
    def __init__(self, stored: dict[str, bytes], inputs: Inputs) -> None:
        self.scaler, self._flow_scaler, self._image_size = (
            Scaler(inputs.core),
            Scaler(inputs.flow_only),
            inputs.image_size,
        )
        self._network = Int8Model(stored[NETWORK])
        self._ensemble = [EnsembleMember(stored[member]) for member in ENSEMBLE]
        self._shape = EnsembleMember(stored[SHAPE]) if SHAPE in stored else None
        self._cnn = Int8Model(stored[SPECTROGRAM], IMAGE_TILE) if SPECTROGRAM in stored else None

    def _screen(self, features: np.ndarray) -> np.ndarray:
        return self._network.run(self.scaler.quantize(features, self._network.step, self._network.zero))

    def network_votes(self, features: np.ndarray) -> np.ndarray:
        return self._network.probabilities(self._screen(features))

    def screened_votes(
        self, features: np.ndarray, screen: float, limits: dict[str, float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are not cleared, and their votes: rows by voters by classes."""
        network, raw_votes = self._network, self._screen(features)
        suspect = network.probabilities(raw_votes[:, 0]) <= 1 - screen
        thresholds = fired(features, limits)
        for rows in thresholds.values():
            suspect[rows] = True
        chosen = np.flatnonzero(suspect)
        votes = np.zeros((len(chosen), len(VOTERS), len(CLASSES)), np.float32)
        if not len(chosen):
            return chosen, votes
        features = features[chosen]
        scaled = self.scaler.scale(features)
        votes[:, 0] = network.probabilities(raw_votes[chosen])
        for place, member in enumerate(self._ensemble, 1):
            votes[:, place] = member.votes(scaled)
        # Rounding hides the last bits, which vary with the size of the batch.
        opinion = votes[:, : len(CORE)].round(3).mean(axis=1)
        self._add_flow_only(features, opinion, votes)
        for name, rows in thresholds.items():
            places = np.searchsorted(chosen, rows)
            shares = opinion[places]
            shares[:, 0] = 0
            shares[:, CLASSES.index(THRESHOLDS[name].attack)] += OWN_CLASS
            votes[places, VOTERS.index(name)] = shares / shares.sum(axis=1, keepdims=True)
        return chosen, votes.round(3)

    def _add_flow_only(self, features: np.ndarray, opinion: np.ndarray, votes: np.ndarray) -> None:
        """One flow cannot show how many sources a flood has, so their DoS is divided as the others divide it."""
        if not self._shape:
            return
        scaled, floods = self._flow_scaler.scale(features), opinion[:, FLOODS] + np.float32(1e-6)
        floods /= floods.sum(axis=1, keepdims=True)
        shape = self._shape.votes(scaled)
        shape[:, FLOODS] = floods * shape[:, FLOODS].sum(axis=1, keepdims=True)
        votes[:, VOTERS.index(SHAPE)] = shape
        suspects = np.flatnonzero(np.isin(opinion.argmax(axis=1), FLOODS))
        if self._cnn and len(suspects):
            said = self._cnn.votes(images(scaled[suspects], self._image_size))
            votes[suspects[:, None], VOTERS.index(SPECTROGRAM), [0, *FLOODS]] = np.hstack(
                [said[:, :1], said[:, 1:] * floods[suspects]]
            )

    def votes(self, features: np.ndarray, limits: dict[str, float] | None = None) -> np.ndarray:
        return self.screened_votes(features, 0, limits or {})[1]
