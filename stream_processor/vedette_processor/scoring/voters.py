"""Runs a bundle's models on rows. Each gives shares of the bundle's classes."""

from typing import NamedTuple

import numpy as np

from vedette_contracts.bundle import ENSEMBLE, NETWORK, PREFILTER, SHAPE, SPECTROGRAM, Consensus, Inputs
from vedette_contracts.classes import DDOS, DOS
from vedette_processor.scoring.consensus import Votes, is_settled, pooled
from vedette_processor.scoring.members import EnsembleMember, Int8Model
from vedette_processor.scoring.scaling import Scaler
from vedette_processor.scoring.spectrogram import images

IMAGE_TILE, PREFILTER_TILE = 16, 512
CHEAPEST_FIRST = ("mlp", "forest", "xgboost")
# The prefilter clears a row whose chance of interesting the network is at most 2 in 256. Sure rows have over 4.
CLEARED = -128 + 2
# A spared row gets no second opinion, so it passes only if that chance is over a half.
LIKELY = 0
# Rounding hides the last bits, which vary with the size of the batch.
PLACES = 3


class FirstStage(NamedTuple):
    rows: np.ndarray  # those that are not cleared
    votes: np.ndarray  # on them
    prefiltered: int  # how many rows the network had to see


class Voters:
    def __init__(self, stored: dict[str, bytes], inputs: Inputs, classes: tuple[str, ...]) -> None:
        self.scaler, self._flow_scaler = Scaler(inputs.core), Scaler(inputs.flow_only)
        self._image_size, self._classes = inputs.image_size, classes
        self._network = Int8Model(stored[NETWORK])
        self._prefilter = Int8Model(stored[PREFILTER], PREFILTER_TILE) if PREFILTER in stored else None
        if self._prefilter and (self._prefilter.step, self._prefilter.zero) != (self._network.step, self._network.zero):
            raise ValueError("the prefilter and the network quantize their inputs differently")
        self._ensemble = {member: EnsembleMember(stored[member]) for member in CHEAPEST_FIRST if member in stored}
        self._shape = EnsembleMember(stored[SHAPE]) if SHAPE in stored else None
        self._cnn = Int8Model(stored[SPECTROGRAM], IMAGE_TILE) if SPECTROGRAM in stored else None

    def network_votes(self, features: np.ndarray) -> np.ndarray:
        return self.first_stage(features, 0).votes

    def first_stage(
        self, features: np.ndarray, screen: float, plain: np.ndarray | bool = False, spared: np.ndarray | bool = False
    ) -> FirstStage:
        """Rows that are `plain` pass whatever a model says. Those that are `spared` get no vote, and so pass too."""
        network, (plain, spared) = self._network, (np.broadcast_to(one, len(features)) for one in (plain, spared))
        quantized, passed = self.scaler.quantize(features, network.step, network.zero), np.ones(len(features), bool)
        if self._prefilter and screen:
            doubtful = np.flatnonzero(~plain) if plain.any() else slice(None)
            passed[doubtful] = self._prefilter.run(quantized[doubtful])[:, 1] > np.where(
                spared[doubtful], LIKELY, CLEARED
            )
        rows = np.flatnonzero(passed)
        votes, heard = np.zeros((len(rows), len(self._classes)), np.float32), np.flatnonzero(~spared[rows])
        votes[heard] = network.probabilities(network.run(quantized.take(rows[heard], axis=0)))
        suspect = np.flatnonzero(plain[rows] | (votes[:, 0] <= 1 - screen))
        return FirstStage(rows[suspect], votes.take(suspect, axis=0), len(rows))

    def votes(self, features: np.ndarray) -> Votes:
        """Every member's, on every row."""
        return self.second_stage(features, self.network_votes(features))

    def second_stage(
        self,
        features: np.ndarray,
        network: np.ndarray,
        consensus: Consensus | None = None,
        plain: np.ndarray | bool = False,
    ) -> Votes:
        """With a consensus, a member abstains on the rows whose verdict it could not change."""
        votes, scaled = {NETWORK: network.round(PLACES)}, self.scaler.scale(features)
        for member, model in self._ensemble.items():
            rows = still_open(votes, consensus, plain) if consensus else np.arange(len(features))
            votes[member] = np.zeros_like(network)
            if len(rows):
                votes[member][rows] = model.votes(scaled.take(rows, axis=0)).round(PLACES)
        if len(features) and (self._shape or self._cnn):
            votes |= self._flow_only(features, np.mean(list(votes.values()), axis=0))
        return votes

    def _flow_only(self, features: np.ndarray, opinion: np.ndarray) -> Votes:
        """One flow cannot show how many sources a flood has, so their DoS is divided as the others divide it."""
        votes, columns = {}, [self._classes.index(DOS), self._classes.index(DDOS)]
        scaled, floods = self._flow_scaler.scale(features), opinion[:, columns] + np.float32(1e-6)
        floods /= floods.sum(axis=1, keepdims=True)
        if self._shape:
            votes[SHAPE] = shape = self._shape.votes(scaled)
            shape[:, columns] = floods * shape[:, columns].sum(axis=1, keepdims=True)
        if self._cnn:
            rows, votes[SPECTROGRAM] = np.flatnonzero(np.isin(opinion.argmax(axis=1), columns)), np.zeros_like(opinion)
            said = self._cnn.votes(images(scaled[rows], self._image_size))
            votes[SPECTROGRAM][rows[:, None], [0, *columns]] = np.hstack([said[:, :1], said[:, 1:] * floods[rows]])
        return {member: said.round(PLACES) for member, said in votes.items()}


def still_open(votes: Votes, consensus: Consensus, plain: np.ndarray | bool) -> np.ndarray:
    weights = consensus.weights
    heard = sum(weights.get(member, 0) for member in votes)
    to_come = sum(weights.get(member, 0) for member in (*ENSEMBLE, SHAPE, SPECTROGRAM) if member not in votes)
    if heard <= to_come:
        return np.arange(len(votes[NETWORK]))
    pool = pooled(votes, weights)
    # Where a threshold says that it is an attack, the models' second choice names it.
    return np.flatnonzero(~is_settled(pool, to_come, consensus) | (plain & (pool[:, 0] > to_come)))
