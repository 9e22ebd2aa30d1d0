"""Collects every voter's opinion of a row, as shares of the seven classes. All zeros is an abstention."""

from typing import NamedTuple

import numpy as np

from vedette_contracts.bundle import CORE, ENSEMBLE, NETWORK, PREFILTER, SHAPE, SPECTROGRAM, VOTERS, Inputs
from vedette_contracts.classes import CLASSES, DDOS, DOS
from vedette_contracts.features import COLUMN
from vedette_contracts.thresholds import THRESHOLDS
from vedette_processor.scoring.members import EnsembleMember, Int8Model
from vedette_processor.scoring.scaling import Scaler
from vedette_processor.scoring.spectrogram import images

FLOODS = [CLASSES.index(DOS), CLASSES.index(DDOS)]
# A threshold says that a row is an attack. Its own class decides only if the models have no view.
OWN_CLASS = 0.02
IMAGE_TILE, PREFILTER_TILE = 16, 512
# The prefilter clears a row whose chance of interesting the network rounds to 0 in 256.
CLEARED = -128
NEVER = 1e30  # past any feature, and within float32


def fired(features: np.ndarray, limits: dict[str, float]) -> dict[str, np.ndarray]:
    """The rows that each threshold fires on. A limit of zero turns one off."""
    found = {}
    for name, limit in limits.items():
        rows = np.flatnonzero(features[:, COLUMN[THRESHOLDS[name].feature]] >= min(limit or NEVER, NEVER))
        for guard, most in THRESHOLDS[name].guards.items() if len(rows) else ():
            rows = rows[features[rows, COLUMN[guard]] < most]
        if len(rows):
            found[name] = rows
    return found


class Screened(NamedTuple):
    rows: np.ndarray  # those that are not cleared
    votes: np.ndarray  # the network's, on them
    thresholds: dict[str, np.ndarray]
    prefiltered: int  # how many rows the network had to see


class Voters:
    def __init__(self, stored: dict[str, bytes], inputs: Inputs) -> None:
        self.scaler, self._flow_scaler, self._image_size = (
            Scaler(inputs.core),
            Scaler(inputs.flow_only),
            inputs.image_size,
        )
        self._network = Int8Model(stored[NETWORK])
        self._prefilter = Int8Model(stored[PREFILTER], PREFILTER_TILE) if PREFILTER in stored else None
        if self._prefilter and (self._prefilter.step, self._prefilter.zero) != (self._network.step, self._network.zero):
            raise ValueError("the prefilter and the network quantize their inputs differently")
        self._ensemble = [EnsembleMember(stored[member]) for member in ENSEMBLE]
        self._shape = EnsembleMember(stored[SHAPE]) if SHAPE in stored else None
        self._cnn = Int8Model(stored[SPECTROGRAM], IMAGE_TILE) if SPECTROGRAM in stored else None

    def network_votes(self, features: np.ndarray) -> np.ndarray:
        return self.screened(features, 0, {}).votes

    def screened(self, features: np.ndarray, screen: float, limits: dict[str, float]) -> Screened:
        network, thresholds = self._network, fired(features, limits)
        quantized, plain = self.scaler.quantize(features, network.step, network.zero), np.zeros(len(features), bool)
        for rows in thresholds.values():
            plain[rows] = True
        prefiltered = np.flatnonzero(
            plain | (self._prefilter.run(quantized)[:, 1] > CLEARED if self._prefilter and screen else True)
        )
        votes = network.probabilities(network.run(quantized[prefiltered]))
        suspect = plain[prefiltered] | (votes[:, 0] <= 1 - screen)
        return Screened(prefiltered[suspect], votes[suspect], thresholds, len(prefiltered))

    def screened_votes(
        self, features: np.ndarray, screen: float, limits: dict[str, float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are not cleared, and their votes: rows by voters by classes."""
        chosen, network_votes, thresholds, _ = self.screened(features, screen, limits)
        votes = np.zeros((len(chosen), len(VOTERS), len(CLASSES)), np.float32)
        if not len(chosen):
            return chosen, votes
        features = features[chosen]
        scaled = self.scaler.scale(features)
        votes[:, 0] = network_votes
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
