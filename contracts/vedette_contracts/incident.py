"""An incident as it stands at one moment. An alert is one of these, written as ECS or EVE."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from vedette_contracts import alert
from vedette_contracts.classes import SEVERITY_NAMES, Mitre, Signature

EPOCH = datetime.fromtimestamp(0, UTC)


def moment(nanoseconds: int) -> datetime:
    return EPOCH + timedelta(microseconds=nanoseconds // 1000)


class Seen(NamedTuple):
    sensor: str
    packets: int
    bytes: int


class Picture(NamedTuple):
    """Samples over time, or with a `step`, rates."""

    kind: str
    seconds: list[float]
    values: list[float]
    step: float = 0.0


def with_name(address: str | None, name: str | None, many: int, plural: str) -> str:
    return f"about {many:,} {plural}" if address is None else f"{name} ({address})" if name else address


@dataclass(frozen=True)
class Incident:
    """`source`, `destination`, `port` and `protocol` are None where there are many."""

    id: str
    sequence: int
    closed: bool
    attack: str
    signature: Signature
    confidence: float
    start: datetime
    end: datetime
    source: str | None
    destination: str | None
    sources: int
    destinations: int
    main_sources: tuple[str, ...]
    main_destinations: tuple[str, ...]
    port: int | None
    protocol: int | None
    reason: str
    flows: int
    source_packets: int
    destination_packets: int
    source_bytes: int
    destination_bytes: int
    votes: dict[str, float]
    community_id: str
    filter: str
    sensor: str  # the one that saw most of it, whose counts and times these are
    bundle: str
    first_flow: int = 0
    opening: bool = False  # this is its first alert
    weights: dict[str, float] = field(default_factory=dict)  # each voter's share in the confidence
    estimated: tuple[str, ...] = ()  # the ECS fields whose counts may differ from what `filter` selects
    site: str = "default"
    sensors: tuple[Seen, ...] = ()
    direction: str = "unknown"
    source_name: str | None = None
    destination_name: str | None = None
    allowed: bool = False
    notice: str | None = None  # why this may well be ordinary
    successor: str | None = None
    file: str | None = None
    picture: Picture | None = None

    @property
    def shown(self) -> bool:
        return not (self.successor or self.allowed or self.notice)

    @property
    def severity(self) -> str:
        return "low" if self.notice else self.signature.severity

    @property
    def packets(self) -> int:
        return self.source_packets + self.destination_packets

    @property
    def bytes(self) -> int:
        return self.source_bytes + self.destination_bytes

    @property
    def who(self) -> str:
        return with_name(self.source, self.source_name, self.sources, "sources")

    @property
    def whom(self) -> str:
        return with_name(self.destination, self.destination_name, self.destinations, "hosts")

    @property
    def mitre(self) -> Mitre:
        return self.signature.mitre

    @property
    def related(self) -> list[str]:
        return list(dict.fromkeys(self.main_sources + self.main_destinations))

    def ecs(self) -> dict[str, Any]:
        """The alert in Elastic Common Schema."""
        return alert.ECS.written(self)

    def eve(self) -> dict[str, Any]:
        """The alert as Suricata's EVE."""
        return alert.EVE.written(self)


def read_alert(text: str | bytes) -> Incident:
    """From ECS. Raises pydantic's ValidationError."""
    found = alert.ECS.read(text)
    source, destination = (found[end] and str(found[end]) for end in ("source", "destination"))
    others = tuple(ip for ip in map(str, found["related"]) if ip not in (source, destination))
    mitre = Mitre(*(found[part][0] for part in Mitre._fields))
    severity = SEVERITY_NAMES[found["severity"]]
    converted = {
        "source": source,
        "destination": destination,
        "main_sources": (source,) if source else others,
        "main_destinations": (destination,) if destination else others,
        "signature": Signature(int(found["signature"]), severity, mitre, found["category"]),
        "protocol": found["protocol"] and int(found["protocol"]),
        "sensors": tuple(Seen(**seen) for seen in found["sensors"]),
        "picture": found["picture"] and Picture(**found["picture"]),
        "estimated": tuple(found["estimated"] or ()),
        "votes": found["votes"] or {},
        "weights": found["weights"] or {},
        "opening": found["action"] == "opened",
        "closed": found["action"] == "closed",
        "allowed": "allowed" in found["type"],
    }
    return Incident(**{one.name: found[one.name] for one in fields(Incident) if one.name in found} | converted)


def final_states(alerts: Iterable[Incident], *, notices: bool = False) -> list[Incident]:
    """Earliest first. One that a wider incident absorbed is left out: that one holds its counts."""
    latest = {one.id: one for one in alerts}
    return sorted(
        (one for one in latest.values() if one.shown or (notices and not one.successor and not one.allowed)),
        key=lambda one: (one.start, one.first_flow),
    )
