"""An incident as it stands at one moment, and its two shapes as an alert."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import Any, NamedTuple

from vedette_contracts.classes import ATTACKS, PORT_SCAN, SCAN_FROM_OUTSIDE, SEVERITIES, Mitre
from vedette_contracts.records import PROTOCOL_NAMES

ECS_VERSION = "9.0.0"
ATTACK_SITE = "https://attack.mitre.org"
EPOCH = datetime.fromtimestamp(0, UTC)


def moment(nanoseconds: int) -> datetime:
    return EPOCH + timedelta(microseconds=nanoseconds // 1000)


def without_gaps(fields: dict[str, Any]) -> dict[str, Any]:
    """Both formats want an unknown field left out, not null."""
    nested = {name: without_gaps(value) if isinstance(value, dict) else value for name, value in fields.items()}
    return {name: value for name, value in nested.items() if value is not None and value != {}}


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


def with_name(address: object, name: str | None, many: int, plural: str) -> str:
    return f"{many:,} {plural}" if address is None else f"{name} ({address})" if name else str(address)


@dataclass(frozen=True)
class Incident:
    """`source`, `destination`, `port` and `protocol` are None where there are many."""

    id: str
    sequence: int
    closed: bool
    attack: str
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
    first_flow: int
    site: str = "default"
    sensors: tuple[Seen, ...] = ()
    direction: str = "unknown"
    source_name: str | None = None
    destination_name: str | None = None
    allowed: bool = False
    notice: str | None = None  # why this check-in may well be ordinary polling
    successor: str | None = None
    file: str | None = None
    picture: Picture | None = None

    @property
    def shown(self) -> bool:
        return not (self.successor or self.allowed or self.notice)

    @property
    def severity(self) -> str:
        return "low" if self.notice else ATTACKS[self.attack].severity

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
        from_outside = self.attack == PORT_SCAN and self.direction in ("inbound", "external")
        return SCAN_FROM_OUTSIDE if from_outside else ATTACKS[self.attack].mitre

    def ecs(self) -> dict[str, Any]:
        """The alert in Elastic Common Schema."""
        attack, mitre = ATTACKS[self.attack], self.mitre
        start, end = (f"{time:%Y-%m-%dT%H:%M:%S.%f}Z" for time in (self.start, self.end))
        alert = {
            "@timestamp": start,
            "message": f"{'Notice' if self.notice else self.attack}: {self.who} {self.reason}",
            "ecs": {"version": ECS_VERSION},
            "event": {
                "kind": "event" if self.notice else "alert",
                "category": ["intrusion_detection", "network"],
                "type": ["allowed" if self.allowed else "info"],
                "module": "vedette",
                "dataset": "vedette.alerts",
                "action": "closed" if self.closed else "opened" if self.sequence == 1 else "updated",
                "id": self.id,
                "sequence": self.sequence,
                "severity": SEVERITIES[self.severity],
                "risk_score": float(SEVERITIES[self.severity]),
                "reason": self.reason,
                "start": start,
                "end": end,
                "duration": (self.end - self.start) // timedelta(microseconds=1) * 1000,
            },
            "rule": {"id": str(attack.signature), "name": self.attack, "category": attack.eve_category},
            "source": {"ip": self.source, "packets": self.source_packets, "bytes": self.source_bytes},
            "destination": {
                "ip": self.destination,
                "port": self.port,
                "packets": self.destination_packets,
                "bytes": self.destination_bytes,
            },
            "network": {
                "type": f"ipv{ip_address(self.main_sources[0]).version}",
                "transport": PROTOCOL_NAMES.get(self.protocol),
                "iana_number": None if self.protocol is None else str(self.protocol),
                "direction": self.direction,
                "community_id": self.community_id,
                "packets": self.packets,
                "bytes": self.bytes,
            },
            "related": {"ip": list(dict.fromkeys(self.main_sources + self.main_destinations))},
            "threat": {
                "framework": "MITRE ATT&CK",
                "tactic": {
                    "id": [mitre.tactic_id],
                    "name": [mitre.tactic],
                    "reference": [f"{ATTACK_SITE}/tactics/{mitre.tactic_id}/"],
                },
                "technique": {
                    "id": [mitre.technique_id],
                    "name": [mitre.technique],
                    "reference": [f"{ATTACK_SITE}/techniques/{mitre.technique_id}/"],
                },
            },
            "observer": {"type": "ids", "vendor": "Vedette", "product": "Vedette", "name": self.sensor},
            "log": {"file": {"path": self.file}},
            "vedette": {
                "confidence": self.confidence,
                "votes": self.votes,
                "bundle": self.bundle,
                "filter": self.filter,
                "flows": self.flows,
                "sources": self.sources,
                "destinations": self.destinations,
                "source_name": self.source_name,
                "destination_name": self.destination_name,
                "notice": self.notice,
                "site": self.site,
                "sensors": [seen.sensor for seen in self.sensors],
                "seen": [seen._asdict() for seen in self.sensors],
                "successor": self.successor,
                "picture": self.picture and self.picture._asdict(),
            },
        }
        return without_gaps(alert)

    def eve(self) -> dict[str, Any]:
        """The alert as Suricata's EVE. Its readers group by address, so the main one stands for many."""
        attack, mitre = ATTACKS[self.attack], self.mitre
        start, end = (f"{time:%Y-%m-%dT%H:%M:%S.%f%z}" for time in (self.start, self.end))
        metadata = {
            "incident_id": self.id,
            "sequence": self.sequence,
            "class": self.attack,
            "reason": f"{self.who} {self.reason}",
            "confidence": self.confidence,
            "bundle": self.bundle,
            "site": self.site,
            "notice": self.notice,
            "closed": str(self.closed).lower(),
            "wireshark_filter": self.filter,
            "successor": self.successor,
            "mitre_tactic_id": mitre.tactic_id,
            "mitre_tactic_name": mitre.tactic,
            "mitre_technique_id": mitre.technique_id,
            "mitre_technique_name": mitre.technique,
        } | {f"vote_{member}": vote for member, vote in self.votes.items()}
        alert = {
            "timestamp": start,
            "event_type": "alert",
            "flow_id": int(self.id, 16) % 2**51,
            "host": self.sensor,
            "src_ip": self.main_sources[0],
            "dest_ip": self.main_destinations[0],
            "dest_port": self.port,
            "proto": PROTOCOL_NAMES.get(self.protocol, "").upper().replace("IPV6", "IPv6") or None,
            "community_id": self.community_id,
            "pcap_filename": self.file,
            "alert": {
                "action": "allowed",
                "gid": 1,
                "signature_id": attack.signature,
                "rev": 1,
                "signature": f"Vedette {self.attack}",
                "category": attack.eve_category,
                "severity": 4 if self.notice else attack.eve_priority,
                "metadata": {name: [str(value)] for name, value in without_gaps(metadata).items()}
                | {"sensors": [seen.sensor for seen in self.sensors]},
            },
            "flow": {
                "pkts_toserver": self.source_packets,
                "pkts_toclient": self.destination_packets,
                "bytes_toserver": self.source_bytes,
                "bytes_toclient": self.destination_bytes,
                "start": start,
                "end": end,
            },
        }
        return without_gaps(alert)


def final_states(alerts: Iterable[Incident], *, notices: bool = False) -> list[Incident]:
    """Earliest first. One that a wider incident absorbed is left out: that one holds its counts."""
    latest = {alert.id: alert for alert in alerts}
    return sorted(
        (one for one in latest.values() if one.shown or (notices and not one.successor and not one.allowed)),
        key=lambda one: one.start,
    )
