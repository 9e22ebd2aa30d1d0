"""A sighting is a row that the consensus calls an attack, seen from the attacker's side."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from vedette_contracts.classes import CLASSES
from vedette_contracts.features import COLUMN
from vedette_contracts.rows import ICMP_REPLIES, Added
from vedette_processor.score import Suspects

Host = tuple[int, int]
# A flood inside one flow makes few rows, so this many packets count as much as one more.
PACKETS_PER_ROW = 100


class Sighting(NamedTuple):
    attack: str
    confidence: float
    votes: np.ndarray  # members by classes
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
    features: np.ndarray
    bundle: str

    def measure(self, name: str) -> float:
        return float(self.features[COLUMN[name]])

    @property
    def port(self) -> int | None:
        """The port that was aimed at, if the protocol has ports."""
        has_ports = self.protocol not in ICMP_REPLIES and (self.source_port or self.destination_port)
        return self.destination_port if has_ports else None

    @property
    def weight(self) -> float:
        """How many rows' worth of evidence this is. Rows that were thinned away were never judged."""
        if self.added.rows > 1:
            return 1
        return max(1, self.added.turns / 4, self.added.client_packets / PACKETS_PER_ROW)


def sightings(suspects: Suspects) -> Iterator[Sighting]:
    verdicts = suspects.confidence.argmax(axis=1)
    chosen = np.flatnonzero((verdicts > 0) & (suspects.confidence[:, 0] < 0.5))
    features = suspects.batch.features[chosen]
    # What is sure is that it is an attack. The incident's rows settle its class between them.
    confidences = (1 - suspects.confidence[chosen, 0]).tolist()
    for row, verdict, confidence, votes, values in zip(
        suspects.batch.rows[chosen].tolist(),
        verdicts[chosen],
        confidences,
        suspects.votes[chosen],
        features,
        strict=True,
    ):
        *times, client_high, client_low, server_high, server_low, client_port, server_port, protocol, added = row
        ends = [(client_high, client_low), (server_high, server_low), client_port, server_port]
        if values[COLUMN["unsolicited"]]:
            ends = [ends[1], ends[0], server_port, client_port]
            added = added[[0, 1, 2, 3, 4, 5, 7, 6, 9, 8]]
        fields: tuple[Any, ...] = (*times, *ends, protocol, Added(*added.tolist()), values, suspects.bundle)
        yield Sighting(CLASSES[verdict], confidence, votes, *fields)
