"""A sighting is a row that the consensus calls an attack, seen from the attacker's side."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vedette_contracts.classes import CLASSES, DDOS, PORT_SCAN
from vedette_contracts.features import BEATS, COLUMN
from vedette_contracts.records import ICMP_REPLIES, ROW, Added, Host, joined
from vedette_contracts.thresholds import THRESHOLDS
from vedette_processor.scoring.scorer import Suspects

NO_PORT = -1
# A flood inside one flow makes few rows, so this many packets count as much as one more.
PACKETS_PER_ROW = 100
TURNS_PER_ROW = 3
SEVERAL_PORTS = 5
# The features that incidents are counted and explained from.
MEASURES = [
    *("unsolicited", "request_size", "request_repeats", "reply_repeats", "reply_size", "pair_long_ports"),
    *("service_long_open", "service_long_turns", "destination_long_peers", "source_long_peers", "nearby_peers"),
    *("source_long_ports_per_peers", "source_long_flows_per_ports", "source_long_answered_per_flows"),
    *("source_short_peers", "destination_short_flows", "destination_short_talking_per_flows"),
    *(f"{scope}_long_{name}" for scope in ("service", "pair") for name in ("flows", "answered_per_flows")),
    *(f"{beat}_{name}" for beat in BEATS for name in ("gap", "gaps")),
]
SCALARS = [name for name in ROW.names or () if name != "added"]
MEASURE_COLUMNS = [COLUMN[name] for name in MEASURES]


class Sighting(NamedTuple):
    attack: str
    confidence: float
    votes: list[float]  # each member's, class by class
    clock: int
    flow: int
    start: int
    end: int
    service_since: int
    pair_since: int
    source: Host
    destination: Host
    source_port: int
    destination_port: int
    protocol: int
    added: Added  # with the source in the client's place
    measures: dict[str, float]
    bundle: str

    @property
    def port(self) -> int:
        """The port that was aimed at, if the protocol has ports."""
        has_ports = self.protocol not in ICMP_REPLIES and (self.source_port or self.destination_port)
        return self.destination_port if has_ports else NO_PORT

    @property
    def beat(self) -> str:
        """The slowest beat that most of its service's pauses belong to."""
        m = self.measures
        beat = "visit" if m["visit_gaps"] > m["burst_gaps"] / 2 else "burst"
        return beat if m[f"{beat}_gaps"] > m["request_gaps"] / 10 else "request"

    @property
    def is_plain(self) -> bool:
        """Whether a threshold fired on it."""
        return any(self.votes[-len(THRESHOLDS) * len(CLASSES) :])

    @property
    def is_narrow(self) -> bool:
        """Whether its source seems to be after this service alone."""
        return max(self.measures["pair_long_ports"], self.measures["source_short_peers"]) < SEVERAL_PORTS

    @property
    def neighbours(self) -> float:
        """How many flows and turns its neighbourhood lately had that could be part of the same attack."""
        m = self.measures
        if self.attack == DDOS:
            return m["destination_short_flows"] * (1 - m["destination_short_talking_per_flows"])
        if self.attack != PORT_SCAN:
            return m["service_long_flows"] + m["service_long_turns"]
        if m["pair_long_ports"] >= SEVERAL_PORTS:
            return m["pair_long_flows"] * (1 - m["pair_long_answered_per_flows"])
        flows = m["source_long_peers"] * m["source_long_ports_per_peers"] * m["source_long_flows_per_ports"]
        return flows * (1 - m["source_long_answered_per_flows"])

    @property
    def weight(self) -> float:
        """How many rows' worth of evidence this is. Rows that were thinned away were never judged."""
        if self.added.rows > 1:
            return 1
        return max(1, self.added.requests / TURNS_PER_ROW, self.added.client_packets / PACKETS_PER_ROW)


def sightings(suspects: Suspects) -> Iterator[tuple[int, int, Sighting]]:
    """Each sighting, after its row's place among the suspects and its row's offset. Its times are the sensor's own."""
    if not len(suspects.votes):
        return
    verdicts = suspects.confidence.argmax(axis=1)
    chosen = np.flatnonzero((verdicts > 0) & (suspects.confidence[:, 0] < 0.5))
    columns = (
        chosen,
        suspects.batch.rows[SCALARS][chosen],
        suspects.batch.rows["added"][chosen],
        verdicts[chosen],
        1 - suspects.confidence[chosen, 0],  # that it is an attack; an incident's rows settle the class
        suspects.votes.reshape(len(verdicts), -1)[chosen],
        suspects.batch.features[chosen[:, None], MEASURE_COLUMNS],
    )
    for place, row, counts, verdict, confidence, votes, values in zip(
        *(column.tolist() for column in columns), strict=True
    ):
        clock, flow, start, end, service_at, pair_at, *halves, client_port, server_port, protocol, offset = row
        client, server, added = joined(*halves[:2]), joined(*halves[2:]), Added._make(counts)
        measures = dict(zip(MEASURES, values, strict=True))
        ends = client, server, client_port, server_port
        if measures["unsolicited"]:
            ends = server, client, server_port, client_port
            added = Added(
                *added[:6], added.server_packets, added.client_packets, added.server_bytes, added.client_bytes
            )
        times = clock, flow, start + offset, end + offset, service_at + offset, pair_at + offset
        yield (
            place,
            offset,
            Sighting(CLASSES[verdict], confidence, votes, *times, *ends, protocol, added, measures, suspects.bundle),
        )
