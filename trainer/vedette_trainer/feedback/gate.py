"""Replays stored sequences through the whole consensus, and says whether a candidate may replace a bundle."""

from dataclasses import dataclass, field

from vedette_contracts.classes import BENIGN
from vedette_contracts.incident import Incident, final_states
from vedette_contracts.labels import Sequence
from vedette_contracts.policy import Policy
from vedette_contracts.wording import count
from vedette_processor.detectors import THRESHOLDS
from vedette_processor.pipeline import Pipeline, Stream
from vedette_processor.scoring.scorer import Scorer

NAMED_IN_A_REFUSAL = 3
NO_POLICY, KEEN, WARY = Policy(), Policy(sensitivity="high"), Policy(sensitivity="low")
PROMOTED, REFUSED, UNCHANGED, FAILED = OUTCOMES = ("promoted", "refused", "unchanged", "failed")


def replay(sequence: Sequence, scorer: Scorer, policy: Policy = NO_POLICY) -> list[Incident]:
    pipeline, stream = Pipeline("gate", scorer, live=False), Stream("gate")
    pipeline.policy = policy
    return final_states(pipeline.step(sequence.batch, stream) + pipeline.finish(stream))


def mistakes(sequence: Sequence, scorer: Scorer, policy: Policy = NO_POLICY) -> int:
    """Each incident in benign rows, or one if an attack is not named."""
    found = replay(sequence, scorer, policy)
    return len(found) if sequence.label == BENIGN else int(all(one.attack != sequence.label for one in found))


def grades(sequence: Sequence, scorer: Scorer) -> tuple[int, ...]:
    """Its mistakes at the sensitivity that is hardest for this sequence, at the normal one, and at the easiest."""
    policies = (KEEN, NO_POLICY, WARY) if sequence.label == BENIGN else (WARY, NO_POLICY, KEEN)
    return tuple(mistakes(sequence, scorer, policy) for policy in policies)


def is_harmed(sequence: Sequence, known: tuple[int, ...], candidate: Scorer) -> bool:
    """A sequence on the very edge would fail every other candidate by chance, so it must slip by a whole grade."""
    if (normal := mistakes(sequence, candidate)) <= known[1]:
        return False
    return normal > known[0] or grades(sequence, candidate)[2] > known[1]


def allow_rules(sequence: Sequence, scorer: Scorer) -> list[str]:
    """No training can silence what a threshold raises, so this offers the rule that would."""
    offers = []
    for incident in replay(sequence, scorer) if sequence.label == BENIGN else ():
        if fired := [name for name in THRESHOLDS if incident.votes.get(name)]:
            conditions = {"source": incident.source, "destination": incident.destination, "class": incident.attack}
            rule = ", ".join(f'{name} = "{value}"' for name, value in conditions.items() if value)
            offers.append(
                f"{sequence.name} was raised by the threshold {fired[0]}, which labels do not change. "
                f"If it is expected, add to the policy: allow = [{{ {rule} }}]"
            )
    return offers


@dataclass
class Verdict:
    before: int
    after: int
    objections: list[str] = field(default_factory=list)
    harmed: list[Sequence] = field(default_factory=list)  # the validation sequences that got worse

    def __str__(self) -> str:
        return (
            "; ".join(self.objections)
            or f"labelled mistakes fell from {self.before} to {self.after}, and nothing was lost"
        )


class Gate:
    def __init__(self, incumbent: Scorer, validation: list[Sequence], labelled: list[Sequence]) -> None:
        self._validation, self._labelled = validation, labelled
        self._known = [grades(sequence, incumbent) for sequence in validation]
        self.before = [mistakes(sequence, incumbent) for sequence in labelled]

    def judge(self, candidate: Scorer) -> Verdict:
        after = [mistakes(sequence, candidate) for sequence in self._labelled]
        verdict = Verdict(sum(self.before), sum(after))
        verdict.harmed = [
            one for one, known in zip(self._validation, self._known, strict=True) if is_harmed(one, known, candidate)
        ]
        worse = verdict.harmed + [
            one for one, was, now in zip(self._labelled, self.before, after, strict=True) if now > was
        ]
        for is_benign, harm in ((False, "lose {}"), (True, "add a false incident to {}")):
            if names := [f"{one.label} in {one.name}" for one in worse if (one.label == BENIGN) == is_benign]:
                what = count(len(names), "benign sequence" if is_benign else "named attack")
                verdict.objections.append(f"it would {harm.format(what)} ({', '.join(names[:NAMED_IN_A_REFUSAL])})")
        if verdict.after >= verdict.before:
            verdict.objections.append(
                f"labelled mistakes would not fall: {verdict.before} before, {verdict.after} after"
            )
        held = [(was, now) for one, was, now in zip(self._labelled, self.before, after, strict=True) if one.held_out]
        if 0 < sum(was for was, _ in held) <= sum(now for _, now in held):
            verdict.objections.append("it mends none of the mistakes that were held out of its training")
        return verdict
