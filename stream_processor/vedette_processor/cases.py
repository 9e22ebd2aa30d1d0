"""A case is the evidence that has gathered on one key. With enough of it, the case is an incident."""

import math
from collections import Counter
from dataclasses import dataclass, field
from operator import add
from typing import Any

import numpy as np

from vedette_contracts.bundle import MEMBERS
from vedette_contracts.classes import BOT, BRUTE_FORCE, CLASSES, DDOS, DOS, PORT_SCAN, WEB_ATTACK
from vedette_contracts.rows import SECOND, Added
from vedette_processor.sightings import Host, Sighting

MINUTE = 60 * SECOND
# A case closes after this long with no new row. Its support fades at the same pace.
PATIENCE = {
    PORT_SCAN: 10 * MINUTE,
    DOS: 5 * MINUTE,
    DDOS: 5 * MINUTE,
    BRUTE_FORCE: 20 * MINUTE,
    WEB_ATTACK: 20 * MINUTE,
    BOT: 120 * MINUTE,
}
LEAD_IN = 10 * MINUTE
MOST_TRACKED = 32
DOMINANT = 0.9

Key = tuple[str, Host | None, Host | None]


def key_of(attack: str, source: Host, destination: Host) -> Key:
    return attack, None if attack == DDOS else source, None if attack == PORT_SCAN else destination


class Tally:
    """Weights by value, for a bounded number of values."""

    def __init__(self) -> None:
        self.weights: Counter[Any] = Counter()
        self.total = 0

    def add(self, value: Any, weight: int) -> None:
        self.total += weight
        if value in self.weights or len(self.weights) < MOST_TRACKED:
            self.weights[value] += weight

    def main(self, most: int) -> list[Any]:
        return [value for value, _ in self.weights.most_common(most)]

    @property
    def dominant(self) -> Any:
        value, weight = self.weights.most_common(1)[0]
        return value if weight >= DOMINANT * self.total else None


@dataclass(eq=False)
class Case:
    first: Sighting
    latest: Sighting
    key: Key
    start: int
    end: int
    id: str = ""  # given when it opens
    sequence: int = 0
    next_update: int = 0
    successor: str | None = None
    ended: bool = False
    support: float = 0
    sightings: int = 0
    confidence: float = 0
    most_open: float = 0
    votes: np.ndarray = field(default_factory=lambda: np.zeros((len(MEMBERS), len(CLASSES))))
    verdicts: Counter[str] = field(default_factory=Counter)
    added: Added = field(default_factory=lambda: Added(*[0] * len(Added._fields)))
    sources: Tally = field(default_factory=Tally)
    destinations: Tally = field(default_factory=Tally)
    ports: Tally = field(default_factory=Tally)
    protocols: Tally = field(default_factory=Tally)
    # The sighting that ended the first tick, and what had been added by then.
    lead_in: tuple[Sighting, Added] | None = None

    @property
    def attack(self) -> str:
        return self.key[0]

    @property
    def deadline(self) -> int:
        return self.latest.clock + PATIENCE[self.attack]

    def add(self, sighting: Sighting, *, sure: bool) -> None:
        self.support *= math.exp((self.latest.clock - sighting.clock) / PATIENCE[self.attack])
        self.support += sighting.weight * sure
        self.latest = sighting
        self.start, self.end = min(self.start, sighting.start), max(self.end, sighting.end)
        self.added = Added(*map(add, self.added, sighting.added))
        if sighting.clock == self.first.clock:
            self.lead_in = sighting, self.added
        self.sightings += 1
        self.confidence += sighting.confidence
        self.votes += sighting.votes
        self.most_open = max(self.most_open, sighting.measure("service_long_open"))
        rows = sighting.added.rows
        self.verdicts[sighting.attack] += rows
        self.sources.add(sighting.source, rows)
        self.destinations.add(sighting.destination, rows)
        self.ports.add(sighting.port, rows)
        self.protocols.add(sighting.protocol, rows)

    def absorb(self, other: "Case") -> None:
        self.start, self.end = min(self.start, other.start), max(self.end, other.end)
        self.added = Added(*map(add, self.added, other.added))
        for name in ("sources", "destinations", "ports", "protocols"):
            for value, weight in getattr(other, name).weights.items():
                getattr(self, name).add(value, weight)

    def whole(self) -> tuple[int, Added]:
        """The start and the totals, with the first few tries, which pass as ordinary. The windows counted them."""
        sighting, seen = self.lead_in or (self.first, self.added)
        scan = self.attack == PORT_SCAN
        since = sighting.pair_since if scan else sighting.service_since
        if self.attack == DDOS or self.destinations.dominant is None or not 0 < self.start - since < LEAD_IN:
            return self.start, self.added
        scope = "pair" if scan else "service"
        flows = sighting.measure(f"{scope}_long_flows")
        counted = {"flows": flows, "answered": flows * sighting.measure(f"{scope}_long_answered_per_flows")}
        counted |= {"ports": sighting.measure("pair_long_ports")} if scan else {}
        counted |= {} if scan else {"turns": sighting.measure("service_long_turns")}
        missed = {name: max(round(value) - getattr(seen, name), 0) for name, value in counted.items()}
        return since, self.added._replace(**{name: getattr(self.added, name) + more for name, more in missed.items()})
