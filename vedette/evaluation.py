"""Scores a bundle on labelled captures: captures in, incidents out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import NamedTuple

from vedette.detection import Detector
from vedette_contracts import manifest
from vedette_contracts.classes import BENIGN
from vedette_contracts.incident import Incident
from vedette_contracts.manifest import Entry


class Attempt(NamedTuple):
    """A labelled attack, and the incidents that match it."""

    entry: Entry
    matching: list[Incident]

    @property
    def named(self) -> bool:
        return any(incident.attack in (self.entry.label, self.entry.also) for incident in self.matching)


class Stray(NamedTuple):
    entry: Entry
    incident: Incident


class Score(NamedTuple):
    attacks: int
    caught: int
    named: int
    false: int
    noise: float | None


@dataclass
class Evaluation:
    attempts: list[Attempt] = field(default_factory=list)
    benign: list[Entry] = field(default_factory=list)
    false: list[Stray] = field(default_factory=list)
    unmatched: list[Stray] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def score(self, attack: str | None = None) -> Score:
        """For one class, or for all. A false incident counts against the class that it claims."""
        attempts = [attempt for attempt in self.attempts if attack in (None, attempt.entry.label)]
        caught = [len(attempt.matching) for attempt in attempts if attempt.matching]
        return Score(
            attacks=len(attempts),
            caught=len(caught),
            named=sum(attempt.named for attempt in attempts),
            false=sum(attack in (None, stray.incident.attack) for stray in self.false),
            noise=sum(caught) / len(caught) if caught else None,
        )


def overlaps(incident: Incident, entry: Entry) -> bool:
    return (not entry.start or incident.end >= entry.start) and (not entry.end or incident.start <= entry.end)


def matches(incident: Incident, entry: Entry) -> bool:
    """Each address that both give agrees, and the incident gives at least one of those that the entry gives."""
    agreements = [
        any(ip_address(given) in network for network in labelled)
        for given, labelled in ((incident.source, entry.sources), (incident.destination, entry.destinations))
        if given and labelled
    ]
    anywhere = not entry.sources and not entry.destinations
    return overlaps(incident, entry) and all(agreements) and (anywhere or bool(agreements))


def judge(evaluation: Evaluation, entries: list[Entry], incidents: list[Incident]) -> None:
    """Add one capture's results. A notice is neither caught nor false."""
    incidents = [incident for incident in incidents if incident.shown]
    attacks = [entry for entry in entries if entry.label != BENIGN]
    benign = [entry for entry in entries if entry.label == BENIGN]
    evaluation.benign += benign
    evaluation.attempts += [Attempt(entry, [one for one in incidents if matches(one, entry)]) for entry in attacks]
    for incident in incidents:
        if not any(matches(incident, entry) for entry in attacks):
            if quiet := [entry for entry in benign if overlaps(incident, entry)]:
                evaluation.false.append(Stray(quiet[0], incident))
            else:
                evaluation.unmatched.append(Stray(entries[0], incident))


def evaluate(entries: list[Entry], detector: Detector, advance: Callable[[int], None] = lambda _: None) -> Evaluation:
    evaluation = Evaluation()
    for parts in manifest.by_capture(entries).values():
        detection = detector.files([parts[0].path])
        judge(evaluation, parts, detection)
        evaluation.problems += detection.examined.problems
        advance(len(parts))
    return evaluation
