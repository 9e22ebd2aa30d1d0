"""Plain attacks that no label can teach the models to miss. Each threshold is one more voter."""

from typing import NamedTuple

from vedette_contracts.classes import DOS, PORT_SCAN


class Threshold(NamedTuple):
    """It fires when `feature` reaches the limit, and each of `guards` is under its own."""

    attack: str
    feature: str
    limit: float
    guards: dict[str, float]


THRESHOLDS = {
    "many_ports": Threshold(
        PORT_SCAN,
        "pair_long_ports",
        100,
        {"pair_long_answered_per_flows": 0.2, "answered": 1, "unsolicited": 1, "to_group": 1},
    ),
    "many_hosts": Threshold(
        PORT_SCAN,
        "source_long_peers",
        150,
        {"source_long_talking_per_flows": 0.02, "source_long_flows_per_ports": 3, "turns": 1, "unsolicited": 1},
    ),
    "empty_flood": Threshold(
        DOS, "destination_short_flows", 1000, {"destination_short_talking_per_flows": 0.02, "turns": 1}
    ),
}
