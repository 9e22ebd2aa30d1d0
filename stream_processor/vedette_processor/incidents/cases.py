"""A case is the evidence that has gathered on one key. With enough of it, the case is an incident."""

import heapq
import math
from collections import Counter
from dataclasses import dataclass, field
from operator import add

from vedette_contracts.bundle import VOTERS
from vedette_contracts.classes import BOT, BRUTE_FORCE, CLASSES, DDOS, DOS, PORT_SCAN, WEB_ATTACK
from vedette_contracts.features import RANGES
from vedette_contracts.policy import Policy
from vedette_contracts.records import LATEST_TIME, SECOND, Added, Host
from vedette_processor.incidents.activity import Activity
from vedette_processor.incidents.evidence import Sample
from vedette_processor.incidents.sightings import NO_PORT, Sighting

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
LONG_RANGE = RANGES["long"] * SECOND
# In an attack, nearly every row of the neighbourhood is suspect. In a long ordinary session a few always are.
LEAST_SHARE = 0.25
# The least that deserves a class's name, in any one of these ways. A page loading, a few clients arriving
# together or a burst of retries can look like the first moments of an attack.
SMALLEST: dict[str, list[dict[str, float]]] = {
    DOS: [{"flows": 40}, {"packets": 300}],
    DDOS: [{"flows": 100}, {"packets": 1000}],
    WEB_ATTACK: [{"turns": 100}, {"turns": 50, "seconds": 0.25}, {"turns": 30, "seconds": 10}],
    BOT: [{"seconds": 30}],
}
LEAD_IN = 10 * MINUTE
MOST_TRACKED = 32
DOMINANT = 0.9

Key = tuple[str, Host | None, Host | None]


def key_of(attack: str, source: Host, destination: Host) -> Key:
    return attack, None if attack == DDOS else source, None if attack == PORT_SCAN else destination


@dataclass
class Tally:
    """Weights by value, for a bounded number of values."""

    weights: dict[int, int] = field(default_factory=dict)
    total: int = 0

    def add(self, value: int, weight: int) -> None:
        self.total += weight
        if value in self.weights or len(self.weights) < MOST_TRACKED:
            self.weights[value] = self.weights.get(value, 0) + weight

    def main(self, most: int) -> list[int]:
        return heapq.nlargest(most, self.weights, self.weights.__getitem__)

    @property
    def dominant(self) -> int | None:
        (value,) = self.main(1)
        return value if self.weights[value] >= DOMINANT * self.total else None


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
    update_due: int = 0  # set while it has rows that no alert has told of
    successor: str | None = None
    ended: bool = False
    support: float = 0
    share: float = 0  # flows and turns of its sure rows, fading as the long windows do
    sightings: int = 0
    confidence: float = 0
    most_open: float = 0
    votes: list[float] = field(default_factory=lambda: [0.0] * (len(VOTERS) * len(CLASSES)))
    verdicts: Counter[str] = field(default_factory=Counter)
    added: Added = field(default_factory=lambda: Added(*[0] * len(Added._fields)))
    sources: Tally = field(default_factory=Tally)
    destinations: Tally = field(default_factory=Tally)
    ports: Tally = field(default_factory=Tally)
    protocols: Tally = field(default_factory=Tally)
    # The sighting that ended the first tick, and what had been added by then.
    lead_in: tuple[Sighting, Added] | None = None
    samples: list[Sample] = field(default_factory=list)  # not yet sent
    next_sample: float = 1
    # Under the allow rules that `rules_id` names: the classes that some row was excused for,
    # and for each class the weight of rows that were not.
    rules_id: str = ""
    excused: list[str] = field(default_factory=list)
    objections: dict[str, float] = field(default_factory=dict)
    allowed: bool = False
    notice: str | None = None
    offsets: tuple[int, int] | None = None  # from the stamps to the sensor's time, at its first row and its latest
    activity: Activity = field(default_factory=Activity)

    @property
    def attack(self) -> str:
        return self.key[0]

    @property
    def deadline(self) -> int:
        return self.latest.clock + PATIENCE[self.attack]

    @property
    def port(self) -> int | None:
        return None if self.ports.dominant == NO_PORT else self.ports.dominant

    def stamps(self, start: int) -> tuple[int, int]:
        """Its start and end as the packets have them. If their clock was set back, the start goes back too."""
        first, latest = self.offsets or (0, 0)
        end = min(max(self.end - latest, 0), LATEST_TIME)
        return min(max(start - max(first, latest), 0), end), end

    def is_convincing(self, support: float) -> bool:
        latest = self.latest
        if self.support < support or not (latest.is_plain or self.share >= LEAST_SHARE * latest.neighbours):
            return False
        start, added = self.whole()
        size: dict[str, float] = {"flows": added.flows, "packets": added.client_packets, "turns": added.requests}
        size["seconds"] = (self.end - start) / SECOND
        return any(all(size[name] >= least for name, least in way.items()) for way in SMALLEST.get(self.attack, [{}]))

    def check_against(self, policy: Policy, sighting: Sighting, support: float) -> None:
        """A case is allowed until the rows that no rule covers would make an incident by themselves."""
        if self.rules_id != policy.rules_id:
            self.rules_id, self.excused, self.objections, self.allowed = policy.rules_id, [], {}, False
        if policy.allow:
            excused = policy.allowed_attacks(sighting.source, sighting.destination, sighting.port)
            self.excused = sorted(excused.union(self.excused))
            for attack in PATIENCE.keys() - excused:
                self.objections[attack] = self.objections.get(attack, 0) + sighting.weight
            self.allowed = self.attack in self.excused and self.objections.get(self.attack, 0) < support

    def add(self, sighting: Sighting, *, sure: bool) -> None:
        elapsed = max(sighting.clock - self.latest.clock, 0)  # a faulty sensor's clock may run backwards
        self.support *= math.exp(-elapsed / PATIENCE[self.attack])
        self.support += sighting.weight * sure
        self.share *= math.exp(-elapsed / LONG_RANGE)
        self.share += max(sighting.added.flows + sighting.added.requests, 1) * sure
        self.activity.add(sighting, self.latest)
        self.latest = sighting
        self.start, self.end = min(self.start, sighting.start), max(self.end, sighting.end)
        self.added = Added._make(map(add, self.added, sighting.added))
        if sighting.clock == self.first.clock:
            self.lead_in = sighting, self.added
        self.sightings += 1
        self.confidence += sighting.confidence
        self.votes = list(map(add, self.votes, sighting.votes))
        self.most_open = max(self.most_open, sighting.measures["service_long_open"])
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
        flows = sighting.measures[f"{scope}_long_flows"]
        counted = {"flows": flows, "answered": flows * sighting.measures[f"{scope}_long_answered_per_flows"]}
        counted |= {"ports": sighting.measures["pair_long_ports"]} if scan else {}
        counted |= {} if scan else {"requests": sighting.measures["service_long_turns"]}
        missed = {name: max(round(value) - getattr(seen, name), 0) for name, value in counted.items()}
        return since, self.added._replace(**{name: getattr(self.added, name) + more for name, more in missed.items()})
