"""Decides which sightings make one attack, and when it opens, changes and closes as an incident.

Every decision hangs on the rows and their clock, so it does not matter where batches end.
"""

import hashlib
import heapq
from collections import OrderedDict
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from vedette_contracts.bundle import Opening
from vedette_contracts.classes import BOT, DDOS, DOS, PORT_SCAN
from vedette_contracts.incident import Incident
from vedette_contracts.policy import SENSITIVITIES, Policy
from vedette_contracts.records import SECOND, Host
from vedette_processor.incidents.cases import Case, Key, key_of
from vedette_processor.incidents.evidence import GROWTH, Sample, sample_of
from vedette_processor.incidents.explain import explain
from vedette_processor.incidents.notices import doubt_about
from vedette_processor.incidents.sightings import Sighting, sightings
from vedette_processor.scoring.scorer import Suspects

MOST_CASES = 5000
UPDATE_INTERVAL = 10 * SECOND
# Rows that follow a case this closely, at its own target, are the same attack under another name.
SAME_BURST = 5 * SECOND
SAME_SESSION = 60 * SECOND
FLOODS = (DOS, DDOS)
# With more tries of each port, what began like a scan may be a flood that wanders over the ports.
MOST_TRIES = 5


class Report(NamedTuple):
    """An incident as one sensor sees it, and the evidence that has not been sent yet."""

    incident: Incident
    samples: list[Sample]


class Deadline(NamedTuple):
    time: int
    update_of: str  # the incident's id if it is then to be updated; empty if it may then close
    order: int
    case: Case


@dataclass
class TrackerState:
    cases: list[Case]
    pairs: list[tuple[Host, Host, int]]  # the place in `cases` of the one that each pair last joined


class Tracker:
    """Keeps the cases of one sensor, on that sensor's clock."""

    def __init__(self, sensor: str, *, sampling: bool = False, state: TrackerState | None = None) -> None:
        self.evicted = 0
        self._sensor, self._sampling = sensor, sampling
        cases, pairs = (state.cases, state.pairs) if state else ([], [])
        self._cases: dict[Key, Case] = {case.key: case for case in cases}
        waiting = sorted((case for case in cases if not case.id), key=lambda case: case.latest.clock)
        self._candidates = OrderedDict.fromkeys(waiting)  # not yet open, stalest first
        self._by_pair = OrderedDict(((source, destination), cases[place]) for source, destination, place in pairs)
        self._deadlines: list[Deadline] = []
        self._order = count()
        self._reports: list[Report] = []
        self._watch_all()

    def __len__(self) -> int:
        return len(self._cases)

    def state(self) -> TrackerState:
        places = {case: place for place, case in enumerate(self._cases.values())}
        return TrackerState(
            list(places), [(*pair, places[case]) for pair, case in self._by_pair.items() if not case.ended]
        )

    def observe(self, suspects: Suspects, policy: Policy) -> list[Report]:
        """Report the incidents that opened, changed or closed."""
        doubt, rows = SENSITIVITIES[policy.sensitivity]
        opening = Opening(1 - (1 - suspects.opening.confidence) * doubt, suspects.opening.support * rows)
        for place, offset, sighting in sightings(suspects):
            self._meet_deadlines(sighting.clock)
            case = self._gather(sighting, opening)
            case.offsets = (case.offsets or (offset,))[0], offset
            if self._sampling and case.sightings >= case.next_sample:
                case.samples.append(sample_of(suspects.batch, place))
                case.next_sample = case.sightings * GROWTH
            was_allowed = case.allowed
            case.check_against(policy, sighting, opening.support)
            # Once an incident, always an incident: a crowd must not be able to talk one away.
            if not case.id or case.notice:
                case.notice = doubt_about(case, policy, case.notice)
            if not case.id and case.is_convincing(opening.support):
                self._open(case)
            elif case.id and (sighting.clock >= case.next_update or case.allowed != was_allowed):
                self._announce(case)
            elif case.id and case.update_due != case.next_update:
                # A short attack may send no further row, and must not stand at its first few until it closes.
                case.update_due = case.next_update
                self._watch(case, update=True)
        self._meet_deadlines(suspects.batch.clock)
        return self._take_reports()

    def finish(self) -> list[Report]:
        for case in list(self._cases.values()):
            self._close(case)
        self._by_pair.clear()
        self._deadlines.clear()
        return self._take_reports()

    def forget_candidates(self) -> None:
        for case in list(self._candidates):
            self.evicted += 1
            self._close(case)

    def _take_reports(self) -> list[Report]:
        reports, self._reports = self._reports, []
        return reports

    def _gather(self, sighting: Sighting, opening: Opening) -> Case:
        case = self._case_for(sighting) or self._begin(sighting)
        case.add(sighting, sure=sighting.confidence >= opening.confidence)
        if case.verdicts[sighting.attack] > case.verdicts[case.attack]:
            case = self._rename(case, sighting)
        if not case.id:
            self._candidates.move_to_end(case)
        pair = sighting.source, sighting.destination
        self._by_pair[pair] = case
        self._by_pair.move_to_end(pair)
        if len(self._by_pair) > MOST_CASES:
            self._by_pair.popitem(last=False)
        return case

    def _case_for(self, sighting: Sighting) -> Case | None:
        if sighting.attack == DOS:
            crowd = self._cases.get(key_of(DDOS, sighting.source, sighting.destination))
            if crowd and crowd.id and sighting.clock - crowd.latest.clock <= SAME_SESSION:
                return crowd
        own = self._cases.get(key_of(sighting.attack, sighting.source, sighting.destination))
        if own and own.id:
            return own
        rival = self._by_pair.get((sighting.source, sighting.destination))
        return rival if rival and not rival.ended and same_attack(rival, sighting) else own

    def _begin(self, sighting: Sighting) -> Case:
        if len(self._cases) >= MOST_CASES:
            self.evicted += 1
            self._close(next(iter(self._candidates or self._cases.values())))
        key = key_of(sighting.attack, sighting.source, sighting.destination)
        case = self._cases[key] = Case(sighting, sighting, key, sighting.start, sighting.end)
        self._candidates[case] = None
        self._watch(case)
        return case

    def _rename(self, case: Case, sighting: Sighting) -> Case:
        """Move a case to the class that most of its rows now have. Return the case that carries on."""
        key = key_of(sighting.attack, sighting.source, sighting.destination)
        if other := self._cases.get(key):
            if other.id:
                self._merge(case, into=other)
                return other
            self._merge(other, into=case)
        del self._cases[case.key]
        case.key, case.next_update = key, min(case.next_update, sighting.clock + SECOND)
        self._cases[key] = case
        self._watch(case)
        if case.id:
            self._absorb_floods(case)
        return case

    def _open(self, case: Case) -> None:
        first = case.first
        identity = self._sensor, first.source, first.destination, first.destination_port, first.start, first.flow
        case.id = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
        del self._candidates[case]
        self._absorb_floods(case)
        self._announce(case)

    def _absorb_floods(self, crowd: Case) -> None:
        """The first sources of a DDoS can each pass for a DoS."""
        if crowd.attack == DDOS:
            for (attack, _, victim), case in list(self._cases.items()):
                if attack == DOS and victim == crowd.key[2] and crowd.first.clock - case.latest.clock <= SAME_BURST:
                    self._merge(case, into=crowd)

    def _merge(self, case: Case, into: Case) -> None:
        into.absorb(case)
        case.successor = into.id
        self._close(case)

    def _announce(self, case: Case, clock: int = 0) -> None:
        case.sequence += 1
        case.next_update, case.update_due = max(clock, case.latest.clock) + UPDATE_INTERVAL, 0
        self._reports.append(Report(explain(case, self._sensor), case.samples))
        case.samples = []

    def _close(self, case: Case) -> None:
        case.ended = True
        del self._cases[case.key]
        self._candidates.pop(case, None)
        if case.id:
            self._announce(case)

    def _watch(self, case: Case, *, update: bool = False) -> None:
        when = (case.update_due, case.id) if update else (case.deadline, "")
        heapq.heappush(self._deadlines, Deadline(*when, next(self._order), case))
        if len(self._deadlines) > 3 * max(MOST_CASES, len(self._cases)):  # entries of ended cases keep them in memory
            self._watch_all()

    def _watch_all(self) -> None:
        self._deadlines = []
        for case in self._cases.values():
            self._watch(case)
            if case.update_due:
                self._watch(case, update=True)

    def _meet_deadlines(self, clock: int) -> None:
        while self._deadlines and self._deadlines[0].time < clock:
            watched, update_of, _, case = heapq.heappop(self._deadlines)
            if case.ended:
                continue
            if update_of:
                if case.update_due == watched:
                    self._announce(case, watched)
            elif case.deadline > watched:
                self._watch(case)
            else:
                self._close(case)


def is_another_stage(case: Case, sighting: Sighting) -> bool:
    """Whether one of the two is aimed at a single service, and the other is not."""
    if case.attack == PORT_SCAN:
        spread = None in (case.ports.dominant, case.destinations.dominant)
        return bool(case.id) and spread and case.added.flows <= MOST_TRIES * case.added.ports and sighting.is_narrow
    return (bool(case.id) or case.attack == DDOS) and case.ports.dominant not in (None, sighting.port)


def same_attack(case: Case, sighting: Sighting) -> bool:
    """Whether a row of another class, between the same two hosts, belongs to the case."""
    pause = sighting.clock - case.latest.clock
    if PORT_SCAN in (case.attack, sighting.attack):
        floods = case.attack in FLOODS or sighting.attack in FLOODS
        return pause <= SAME_BURST and floods and not is_another_stage(case, sighting)
    return sighting.port in case.ports.weights and (pause <= SAME_SESSION or case.attack == BOT)
