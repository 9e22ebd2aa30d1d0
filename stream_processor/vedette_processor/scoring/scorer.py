"""Screens every row with the network, and has the ensemble vote on those that it does not clear."""

from dataclasses import dataclass

import numpy as np

from vedette_contracts.bundle import ENSEMBLE, VOTERS, Bundle, BundleError, Opening, unpack
from vedette_contracts.features import FEATURES
from vedette_contracts.records import Batch
from vedette_processor.scoring.consensus import join
from vedette_processor.scoring.stages import PEERS, focused
from vedette_processor.scoring.voters import Voters

# Integer kernels round differently from one CPU to another, so members that rest on them get more room.
EXACT, ROUNDED = 0.01, 0.15


@dataclass(frozen=True)
class Suspects:
    """The rows of a batch that were not cleared, with the verdict on each."""

    batch: Batch
    votes: np.ndarray  # rows by voters by classes
    confidence: np.ndarray  # rows by classes
    bundle: str
    opening: Opening


class Scorer:
    def __init__(self, bundle: Bundle, limits: dict[str, float] | None = None) -> None:
        """`limits` overrides those of the bundle's thresholds."""
        self.bundle = bundle
        self.consensus = bundle.description.consensus
        self.limits = self.consensus.limits | (limits or {})
        try:
            self.voters = Voters(bundle.models, bundle.description.inputs)
            wrong = self._members_that_fail_probes()
        except Exception as error:  # the runtimes share no narrower class
            raise BundleError(bundle.name, f"a model does not run ({' '.join(str(error).split())})") from None
        if wrong:
            raise BundleError(bundle.name, f"its {wrong[0]} does not give the stored answers for its test rows")

    def _members_that_fail_probes(self) -> list[str]:
        probes = self.bundle.description.probes
        features = np.array(
            [[probe.features.get(one.name, one.default) for one in FEATURES] for probe in probes], np.float32
        )
        votes = self.voters.votes(features)
        self.voters.screened(features, 1, {})  # the prefilter has no vote, but must run
        return [
            member
            for member in self.bundle.members
            if np.abs(votes[:, VOTERS.index(member)] - [probe.votes[member] for probe in probes]).max()
            > (EXACT if member in ENSEMBLE else ROUNDED)
        ]

    def uncleared(self, batch: Batch) -> Batch:
        """Scoring only these gives the same suspects."""
        return batch.only(self.voters.screened(focused(batch.features), self.consensus.screen, self.limits).rows)

    def score(self, batch: Batch) -> Suspects:
        features, consensus = focused(batch.features), self.consensus
        chosen, votes = self.voters.screened_votes(features, consensus.screen, self.limits)
        confidence = join(votes, consensus.weights, consensus.temperature) if len(votes) else votes[:, 0]
        judged = Batch(batch.rows[chosen], features[chosen], batch.clock)
        judged.features[:, PEERS] = batch.features[chosen, PEERS]  # notices know a monitor by how many hosts it visits
        return Suspects(judged, votes, confidence, self.bundle.id, consensus.opening)


def first_usable(*choices: bytes) -> bytes:
    """The first bundle that passes its check, as a worker would choose. Empty stands for the worker's own."""
    for packed in choices:
        try:
            return packed and Scorer(unpack(packed, "in use")).bundle.packed
        except BundleError:
            continue
    return b""
