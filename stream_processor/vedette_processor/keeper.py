"""Decides which sightings make one attack, and when it opens, changes and closes as an incident.

Every decision hangs on the rows and their clock, so it does not matter where batches end.
"""

import hashlib
import heapq
from collections import OrderedDict
from itertools import count

from vedette_contracts.bundle import Consensus
from vedette_contracts.classes import BOT, DDOS, DOS, PORT_SCAN
from vedette_contracts.incident import Incident
from vedette_contracts.rows import SECOND
from vedette_processor.cases import Case, Key, key_of
from vedette_processor.explain import explain
from vedette_processor.score import Suspects
from vedette_processor.sightings import Host, Sighting, sightings

MOST_CASES = 10_000
UPDATE_INTERVAL = 10 * SECOND
# Rows that follow a case this closely, at its own target, are the same attack under another name.
SAME_BURST = 5 * SECOND
SAME_SESSION = 60 * SECOND
FLOODS = (DOS, DDOS)

Target = tuple[Host, Host]


class Keeper:
    def __init__(self, consensus: Consensus, sensor: str) -> None:
        self.evicted = 0
        self._consensus, self._sensor = consensus, sensor
        self._cases: dict[Key, Case] = {}
        self._candidates: OrderedDict[Case, None] = OrderedDict()  # not yet open, stalest first
        self._by_pair: OrderedDict[Target, Case] = OrderedDict()
        self._deadlines: list[tuple[int, int, Case]] = []
        self._order = count()
        self._alerts: list[Incident] = []

    def observe(self, suspects: Suspects) -> list[Incident]:
        """Return the incidents that opened, changed or closed."""
        for sighting in sightings(suspects):
            self._close_due(sighting.clock)
            self._gather(sighting)
        self._close_due(suspects.batch.clock)
        return self._take_alerts()

    def finish(self) -> list[Incident]:
        for case in list(self._cases.values()):
            self._close(case)
        return self._take_alerts()

    def _take_alerts(self) -> list[Incident]:
        alerts, self._alerts = self._alerts, []
        return alerts

    def _gather(self, sighting: Sighting) -> None:
        case = self._case_for(sighting) or self._begin(sighting)
        case.add(sighting, sure=sighting.confidence >= self._consensus.confidence)
        pair = sighting.source, sighting.destination
        self._by_pair[pair] = case
        self._by_pair.move_to_end(pair)
        if len(self._by_pair) > MOST_CASES:
            self._by_pair.popitem(last=False)

        if case.verdicts[sighting.attack] > case.verdicts[case.attack]:
            case = self._rename(case, sighting)
        if case.id:
            if sighting.clock >= case.next_update:
                self._announce(case)
        elif case.support >= self._consensus.support:
            self._open(case)
        else:
            self._candidates.move_to_end(case)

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

    def _announce(self, case: Case) -> None:
        case.sequence += 1
        case.next_update = case.latest.clock + UPDATE_INTERVAL
        self._alerts.append(explain(case, self._sensor))

    def _close(self, case: Case) -> None:
        case.ended = True
        del self._cases[case.key]
        self._candidates.pop(case, None)
        if case.id:
            self._announce(case)

    def _watch(self, case: Case) -> None:
        heapq.heappush(self._deadlines, (case.deadline, next(self._order), case))
        if len(self._deadlines) > 2 * MOST_CASES:  # entries of ended cases would keep them in memory
            self._deadlines = sorted((kept.deadline, next(self._order), kept) for kept in self._cases.values())

    def _close_due(self, clock: int) -> None:
        while self._deadlines and self._deadlines[0][0] < clock:
            watched, _, case = heapq.heappop(self._deadlines)
            if case.ended:
                continue
            if case.deadline > watched:
                self._watch(case)
            else:
                self._close(case)


def same_attack(case: Case, sighting: Sighting) -> bool:
    """Whether a row of another class, between the same two hosts, belongs to the case."""
    pause = sighting.clock - case.latest.clock
    if PORT_SCAN in (case.attack, sighting.attack):
        return pause <= SAME_BURST and (case.attack in FLOODS or sighting.attack in FLOODS)
    return sighting.port in case.ports.weights and (pause <= SAME_SESSION or case.attack == BOT)
