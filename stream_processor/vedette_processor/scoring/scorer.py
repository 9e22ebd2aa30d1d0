"""Has the network look at every row, and the ensemble vote on those that it does not clear."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from vedette_contracts.bundle import ENSEMBLE, MEMBERS, NETWORK, PREFILTER, Bundle, BundleError, unpack
from vedette_contracts.features import FEATURES
from vedette_contracts.records import Batch, concatenated
from vedette_processor.detectors import DETECTORS, THRESHOLDS
from vedette_processor.scoring.consensus import THRESHOLD_WEIGHT, Votes, join, pooled, row_sums
from vedette_processor.scoring.hearings import hearings
from vedette_processor.scoring.stages import focused
from vedette_processor.scoring.suspects import Suspects, Verdicts, summed_up
from vedette_processor.scoring.thresholds import any_of, fired, threshold_vote
from vedette_processor.scoring.voters import FirstStage, Voters
from vedette_processor.tuning import UNTUNED, Tuning

# Integer kernels round differently from one CPU to another, so members that rest on them get more room.
EXACT, ROUNDED = 0.01, 0.15


class Uncleared(NamedTuple):
    batch: Batch
    view: np.ndarray  # its features as the models see them
    votes: np.ndarray  # of the first stage
    stands_for: np.ndarray


def together(parts: list[Uncleared]) -> Uncleared:
    if len(parts) == 1:
        return parts[0]
    batches, views, votes, lots = zip(*parts, strict=True)
    batch, as_sent = concatenated(batches), all(one.view is one.batch.features for one in parts)
    return Uncleared(batch, batch.features if as_sent else np.concatenate(views), *map(np.concatenate, (votes, lots)))


def check_names(bundle: Bundle) -> None:
    about, consensus = bundle.description, bundle.description.consensus
    if unknown := [name for name in about.classes[1:] if name not in DETECTORS]:
        raise BundleError(bundle.name, f"it was made for other classes; this version lacks {', '.join(unknown[:3])}")
    if unknown := sorted((consensus.weights.keys() - {*MEMBERS, *THRESHOLDS}) | (consensus.limits.keys() - THRESHOLDS)):
        raise BundleError(bundle.name, f"it was made for other voters; this version lacks {', '.join(unknown[:3])}")


class Scorer:
    def __init__(self, bundle: Bundle, tuning: Tuning = UNTUNED) -> None:
        check_names(bundle)
        self.bundle, self.tuning = bundle, tuning
        about = bundle.description
        self.consensus = about.consensus
        # A threshold that is newer than the bundle votes too.
        weights = dict.fromkeys(bundle.members, 0.0) | dict.fromkeys(THRESHOLDS, THRESHOLD_WEIGHT)
        self.weights = {name: weight for name in weights if (weight := self.consensus.weights.get(name, weights[name]))}
        limits = {name: one.limit for name, (_, one) in THRESHOLDS.items()} | self.consensus.limits | tuning.thresholds
        self.limits = {name: limit for name, limit in limits.items() if name in self.weights}
        self.classes = tuple(dict.fromkeys([*about.classes, *(THRESHOLDS[name][0] for name in self.limits)]))
        used = {name: model for name, model in bundle.models.items() if name in (NETWORK, PREFILTER, *bundle.members)}
        try:
            self.voters = Voters(used, about.inputs, about.classes)
            wrong = self._members_that_fail_probes()
        except Exception as error:  # the runtimes share no narrower class
            raise BundleError(bundle.name, f"a model does not run ({' '.join(str(error).split())})") from None
        if wrong:
            raise BundleError(bundle.name, f"its {wrong[0]} does not give the stored answers for its test rows")

    @property
    def test_rows(self) -> np.ndarray:
        probes = self.bundle.description.probes
        return np.array(
            [[probe.features.get(one.name, one.default) for one in FEATURES] for probe in probes], np.float32
        )

    def _members_that_fail_probes(self) -> list[str]:
        probes, features = self.bundle.description.probes, self.test_rows
        self.voters.first_stage(features, 1)  # the prefilter has no vote, but must run
        return [
            member
            for member, said in self.voters.votes(features).items()
            if said.shape[1] != len(self.bundle.description.classes)
            or np.abs(said - [probe.votes[member] for probe in probes]).max()
            > (EXACT if member in ENSEMBLE else ROUNDED)
        ]

    def view_of(self, features: np.ndarray) -> np.ndarray:
        return focused(features, self.tuning.detectors)

    def first_stage(self, view: np.ndarray, screen: float, spared: np.ndarray | bool = False) -> FirstStage:
        return self.voters.first_stage(view, screen, any_of(fired(view, self.limits), len(view)), spared)

    def uncleared(self, batch: Batch) -> Uncleared:
        view = self.view_of(batch.features)
        stands_for = hearings(batch.rows, view)
        rows, votes, _ = self.first_stage(view, self.consensus.screen, stands_for == 0)
        chosen = batch.only(rows)
        return Uncleared(
            chosen, chosen.features if view is batch.features else view.take(rows, axis=0), votes, stands_for[rows]
        )

    def score(self, batch: Batch) -> Suspects:
        return self.judge(self.uncleared(batch))

    def judge(self, uncleared: Uncleared) -> Suspects:
        (batch, view, network, stands_for), voters = uncleared, tuple(self.weights)
        chances, shares = np.zeros((2, len(view), len(voters)), np.float32)
        verdicts = Verdicts(np.zeros(len(view), np.intp), np.zeros(len(view), np.float32), stands_for, chances, shares)
        votes: Votes = {}
        if len(heard := np.flatnonzero(stands_for)):
            votes = self._votes(view.take(heard, axis=0), network.take(heard, axis=0))
            confidence = join(votes, self.weights, self.consensus.temperature)
            full = summed_up(votes, voters, self.weights, confidence)
            verdicts.attack[heard], verdicts.confidence[heard] = full.attack, full.confidence
            chances[heard], shares[heard] = full.votes, full.weights
        return Suspects(batch, self.classes, voters, verdicts, self.bundle.id, self.consensus.opening, votes, view)

    def _votes(self, view: np.ndarray, network: np.ndarray) -> Votes:
        thresholds, learned = fired(view, self.limits), network.shape[1]
        votes = self.voters.second_stage(view, network, self.consensus, any_of(thresholds, len(view)))
        if unlearned := len(self.classes) - learned:
            votes = {member: np.pad(said, ((0, 0), (0, unlearned))) for member, said in votes.items()}
        if thresholds:
            opinion = pooled(votes, self.weights)
            opinion /= np.maximum(row_sums(opinion), np.float32(1e-9))[:, None]
            for name, rows in thresholds.items():
                own = self.classes.index(THRESHOLDS[name][0])
                votes[name] = threshold_vote(rows, own, opinion, is_learned=own < learned)
        return votes


def check(packed: bytes) -> None:
    if packed:
        Scorer(unpack(packed, "in use"))


def first_sound(choices: Iterable[bytes], take: Callable[[bytes], None] = check) -> bytes:
    """The first bundle that `take` does not refuse. Empty stands for the worker's own."""
    for packed in choices:
        with suppress(BundleError):
            take(packed)
            return packed
    return b""
