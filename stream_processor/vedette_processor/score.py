"""Screens every row with the network, and has the ensemble vote on those that it does not clear."""

from dataclasses import dataclass

import numpy as np

from vedette_contracts.bundle import ENSEMBLE, MEMBERS, NETWORK, Bundle, BundleError, Opening
from vedette_contracts.features import FEATURES
from vedette_contracts.rows import Batch
from vedette_processor.consensus import join
from vedette_processor.members import Models
from vedette_processor.scaling import Scaler

# Integer kernels round differently from one CPU to another, so the network gets more room.
PROBE_TOLERANCE = {NETWORK: 0.15} | dict.fromkeys(ENSEMBLE, 0.01)


@dataclass(frozen=True)
class Suspects:
    """The rows of a batch that were not cleared, with the verdict on each."""

    batch: Batch
    votes: np.ndarray  # rows by members by classes
    confidence: np.ndarray  # rows by classes
    bundle: str
    opening: Opening


class Scorer:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self._consensus = bundle.description.consensus
        self._scaler = Scaler(bundle.description.inputs)
        try:
            self._models = Models(bundle.models, self._scaler)
            wrong = self._members_that_fail_probes()
        except Exception as error:  # the runtimes share no narrower class
            raise BundleError(bundle.name, f"a model does not run ({' '.join(str(error).split())})") from None
        if wrong:
            raise BundleError(bundle.name, f"its {wrong[0]} does not give the stored answers for its test rows")

    def _members_that_fail_probes(self) -> list[str]:
        probes = self.bundle.description.probes
        features = np.zeros((len(probes), len(FEATURES)), np.float32)
        features[:, self._scaler.columns] = [probe.features for probe in probes]
        votes = self._models.votes(features)
        return [
            member
            for place, member in enumerate(MEMBERS)
            if not np.allclose(votes[:, place], [probe.votes[member] for probe in probes], 0, PROBE_TOLERANCE[member])
        ]

    def score(self, batch: Batch) -> Suspects:
        chosen, votes = self._models.screened_votes(batch.features, self._consensus.screen)
        confidence = join(votes, self._consensus.weights, self._consensus.temperature) if len(votes) else votes[:, 0]
        return Suspects(batch.only(chosen), votes, confidence, self.bundle.id, self._consensus.opening)
