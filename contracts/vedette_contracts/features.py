"""Every feature, declared once. The row layout, the sensor, the docs and the bundle check derive from this.

The list only grows: a new meaning gets a new name, and bundles choose by name.
"""

from functools import cache
from typing import NamedTuple


class Feature(NamedTuple):
    name: str
    unit: str
    meaning: str
    default: float = 0
    since: int = 1  # the row schema that added it


FLOW_FEATURES = (
    Feature("duration", "ms", "Last packet's time minus the first's"),
    Feature("client_packets", "packets", "Seen from the client"),
    Feature("server_packets", "packets", "Seen from the server"),
    Feature("client_bytes", "bytes", "Payload from the client; for TCP, how far its stream advanced"),
    Feature("server_bytes", "bytes", "Payload from the server; for TCP, how far its stream advanced"),
    Feature("first_request", "bytes", "What the client sent in its first turn"),
    Feature("first_reply", "bytes", "What the server sent in its first turn"),
    Feature("turns", "turns", "Times the client spoke after the server, or after a second of silence"),
    Feature("stalled_turns", "turns", "Turns that followed the client's own, with no reply between"),
    Feature("is_tcp", "flag", "The protocol is TCP"),
    Feature("is_udp", "flag", "The protocol is UDP"),
    Feature("is_icmp", "flag", "The protocol is ICMP or ICMPv6"),
    Feature("is_icmp_error", "flag", "An ICMP error, such as port unreachable"),
    Feature("fragmented", "flag", "A packet was a later fragment"),
    Feature("handshake", "flag", "A SYN was seen"),
    Feature("answered", "flag", "The server answered, as seen or as the client's acknowledgements show"),
    Feature("refused", "flag", "The server's only answer was a reset"),
    Feature("closed", "flag", "A FIN or a reset was seen"),
    Feature("reset", "flag", "A reset was seen"),
    Feature("continued", "flag", "The flow goes on from one that was cut at 120 s"),
    Feature("unsolicited", "flag", "Only replies were seen, and nothing shows a request"),
    Feature("server_first", "flag", "The server sent payload before the client did"),
    Feature("to_group", "flag", "The destination is multicast, or looks like a broadcast address"),
    Feature("nearby_peers", "ratio", "How often the source's next new peer is in the same /24 as its last"),
    Feature("login_service", "flag", "The server's port is one where passwords are checked"),
    Feature("web_service", "flag", "The server's port is a usual web port"),
    Feature("dns_service", "flag", "The server's port is a name service's"),
    Feature("prompted", "packets", "If unsolicited or an ICMP error: what its receiver lately sent the sender"),
    Feature("beside_flood", "flag", "The destination is being flooded, on another port", since=2),
)

# Windows

SCOPES = {
    "service": "from this source to this destination and port",
    "pair": "from this source to this destination",
    "source": "from this source",
    "destination": "to this destination",
}
# Counts fade with these time constants, in seconds.
RANGES = {"short": 10, "long": 600}
COUNTERS = {
    "flows": "flows",
    "answered": "answered flows",
    "refused": "refused flows",
    "talking": "flows with payload",
    "unsolicited": "unsolicited flows",
    "closed": "closed flows",
    "lifetime": "milliseconds that closed flows lasted",
    "packets": "packets sent",
    "returned": "packets returned",
    "bytes": "payload bytes sent",
    "returned_bytes": "payload bytes returned",
    "turns": "turns",
    "stalled": "stalled turns",
    "open": "established TCP connections still open",
    "ports": "distinct address and port pairs",
    "peers": "distinct peers",
}


class Window(NamedTuple):
    scope: str
    range: str
    counter: str
    per: str = ""
    since: int = 1

    @property
    def feature(self) -> Feature:
        name = "_".join([self.scope, self.range, self.counter, *(["per", self.per] if self.per else [])])
        over = f", divided by {COUNTERS[self.per]}" if self.per else ""
        meaning = f"{COUNTERS[self.counter]}{over}: {SCOPES[self.scope]}"
        return Feature(name, "ratio" if self.per else "count", meaning[0].upper() + meaning[1:], since=self.since)


def window(scope: str, span: str, measure: str) -> Window:
    """A measure is a counter, or counter/divisor. One that a later row schema added ends in @ and its number."""
    counters, _, since = measure.partition("@")
    counter, _, per = counters.partition("/")
    return Window(scope, span, counter, per, int(since or 1))


WINDOWS = tuple(
    window(scope, span, measure)
    for (scope, span), measures in {
        ("service", "short"): "flows turns packets open",
        ("service", "long"): "flows turns open answered/flows talking/flows closed/flows turns/flows "
        "stalled/turns bytes/turns returned_bytes/turns bytes/packets returned/packets lifetime/closed",
        ("pair", "short"): "flows ports packets",
        ("pair", "long"): "flows ports answered/flows refused/flows talking/flows flows/ports",
        ("source", "short"): "flows peers answered/flows talking/flows",
        ("source", "long"): "peers ports/peers answered/flows talking/flows flows/ports",
        ("destination", "short"): "flows peers packets open answered/flows talking/flows unsolicited/flows "
        "returned/packets flows/peers stalled/turns returned_bytes/turns",
        ("destination", "long"): "peers answered/flows talking/flows",
    }.items()
    for measure in measures.split()
)

# Rhythm: running means over about the last 32 events of a service, kept for hours

SIZE_SERIES = {
    "request": "a request",
    "reply": "a reply",
    "upload": "all that the client sent in a closed connection",
    "download": "all that the server sent in a closed connection",
}
# A request begins a beat when the one before it is at least this many milliseconds old.
BEATS = {"request": 0, "burst": 500, "visit": 20_000}

RHYTHM_FEATURES = (
    *(
        feature
        for name, what in SIZE_SERIES.items()
        for feature in (
            Feature(f"{name}_size", "log2 bytes", f"Mean size of {what}"),
            Feature(f"{name}_same", "ratio", f"How often {what} has the exact size of the one before"),
            Feature(f"{name}_repeats", "ratio", f"How often {what} has the exact size of one of the last 8"),
            Feature(f"{name}_step", "log2 bytes", f"How far {what} is from the nearest of the last 8 sizes"),
        )
    ),
    *(
        feature
        for name, pause in BEATS.items()
        for feature in (
            Feature(f"{name}_gaps", "count", f"Gaps of at least {pause} ms between requests"),
            Feature(f"{name}_gap", "log2 ms", "Their mean length"),
            Feature(f"{name}_jitter", "log2 ms", "How far each is from that mean"),
            Feature(f"{name}_steady", "ratio", "How often one is within a fifth of the one before"),
        )
    ),
)

FEATURES = (*FLOW_FEATURES, *(one.feature for one in WINDOWS), *RHYTHM_FEATURES)
COLUMN = {feature.name: column for column, feature in enumerate(FEATURES)}
SCHEMA = max(feature.since for feature in FEATURES)


@cache
def names_in(schema: int) -> tuple[str, ...]:
    """The columns of a row of that schema, in order."""
    return tuple(feature.name for feature in FEATURES if feature.since <= schema)


# These mean the same in a CIC row, so models that learned from CIC may read them.
PORTABLE = ("duration", "client_packets", "server_packets", "client_bytes", "server_bytes", "is_tcp", "is_udp")
