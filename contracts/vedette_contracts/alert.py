"""How an incident is written on the alert topics. Later releases only add fields, so readers ignore unknown ones."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, Field, IPvAnyAddress

from vedette_contracts.classes import SEVERITIES
from vedette_contracts.labels import INCIDENT_ID
from vedette_contracts.layout import Entry, Layout, Table, attribute, constant
from vedette_contracts.records import PROTOCOL_NAMES

if TYPE_CHECKING:
    from vedette_contracts.incident import Incident

ECS_VERSION = "9.0.0"
ATTACK_SITE = "https://attack.mitre.org"
MOST_POINTS = 1000
PRIORITIES, NOTICE_PRIORITY = {"critical": 1, "high": 1, "medium": 2, "low": 3}, 4  # as Suricata's readers take them


def of_our_time(time: datetime) -> datetime:
    if not 1969 <= time.year <= 2262:
        raise ValueError("the time is impossible")
    return time


Count = Annotated[int, Field(ge=0, lt=2**63)]
Share = Annotated[float, Field(ge=0, le=1)]
Port = Annotated[int, Field(ge=0, le=65535)]
Id = Annotated[str, Field(pattern=INCIDENT_ID)]
Digits = Annotated[str, Field(pattern=r"^[0-9]{1,18}$")]
Time = Annotated[AwareDatetime, AfterValidator(of_our_time)]
Points = Annotated[list[Annotated[float, Field(ge=0, le=1e18)]], Field(min_length=1, max_length=MOST_POINTS)]


class Part(BaseModel, defer_build=True):
    pass


class Seen(Part):
    sensor: str
    packets: Count
    bytes: Count


class Picture(Part):
    kind: str = Field(description="`ports` and `intervals` are samples; the others are rates a second")
    seconds: Points = Field(description="Since event.start")
    values: Points
    step: float = Field(ge=0, le=1e18, description="Seconds that each rate covers; 0 for samples")


class Metadata(Part, extra="allow"):
    """Every value is a list of strings."""

    incident_id: tuple[Id]
    sequence: tuple[Digits]


def derived(kind: Any, value: Callable[["Incident"], Any], meaning: str | None = None, name: str = "") -> Entry:
    return Entry(kind, value, meaning, name)


def time(name: str, kind: Any, zone: str) -> Entry:
    return derived(kind, lambda one: getattr(one, name).isoformat(timespec="microseconds")[:-6] + zone, name=name)


def threat(part: str) -> Table:
    ids = Annotated[list[Annotated[str, Field(pattern=r"^TA?\d{4}$")]], Field(min_length=1)]
    names = Annotated[list[str], Field(min_length=1)]
    return {
        "id": derived(ids, lambda one: [getattr(one.mitre, f"{part}_id")], name=f"{part}_id"),
        "name": derived(names, lambda one: [getattr(one.mitre, part)], name=part),
        "reference": derived(list[str], lambda one: [f"{ATTACK_SITE}/{part}s/{getattr(one.mitre, f'{part}_id')}/"]),
    }


def end(name: str, **more: Entry) -> Table:
    counts = {unit: attribute(f"{name}_{unit}", Count) for unit in ("packets", "bytes")}
    return {"ip": attribute(name, IPvAnyAddress | None, "Left out where there are many"), **more, **counts}


ECS = Layout(
    "Alert",
    "One state of an incident, in Elastic Common Schema.",
    {
        "@timestamp": time("start", Time, "Z"),
        "message": derived(str, lambda one: f"{'Notice' if one.notice else one.attack}: {one.who} {one.reason}"),
        "ecs": {"version": constant(ECS_VERSION)},
        "event": {
            "kind": derived(
                Literal["alert", "event"], lambda one: "event" if one.notice else "alert", "`event` for a notice"
            ),
            "category": constant(["intrusion_detection", "network"]),
            "type": derived(
                list[str],
                lambda one: ["allowed" if one.allowed else "info"],
                "`allowed` on the last alert of an incident that a new rule covers; otherwise `info`",
                "type",
            ),
            "module": constant("vedette"),
            "dataset": constant("vedette.alerts"),
            "action": derived(
                Literal["opened", "updated", "closed"],
                lambda one: "closed" if one.closed else "opened" if one.opening else "updated",
                name="action",
            ),
            "id": attribute("id", Id, "Names the incident, and never changes"),
            "sequence": attribute("sequence", Count, "Rises with each alert of an incident. Keep the highest"),
            "severity": derived(
                Literal[21, 47, 73, 99],
                lambda one: SEVERITIES[one.severity],
                "Low, medium, high or critical",
                "severity",
            ),
            "risk_score": derived(float, lambda one: float(SEVERITIES[one.severity])),
            "reason": attribute("reason", str, "What happened, with the measured values"),
            "start": time("start", Time, "Z"),
            "end": time("end", Time, "Z"),
            "duration": derived(
                int, lambda one: (one.end - one.start) // timedelta(microseconds=1) * 1000, "Nanoseconds"
            ),
        },
        "rule": {
            "id": derived(Digits, lambda one: str(one.signature.id), name="signature"),
            "name": attribute("attack", str, "The class. An update may change it, and a release may add one"),
            "category": derived(str, lambda one: one.signature.category, name="category"),
        },
        "source": end("source"),
        "destination": end("destination", port=attribute("port", Port | None)),
        "network": {
            "type": derived(Literal["ipv4", "ipv6"], lambda one: "ipv6" if ":" in one.related[0] else "ipv4"),
            "transport": derived(str | None, lambda one: PROTOCOL_NAMES.get(one.protocol)),
            "iana_number": derived(
                Digits | None, lambda one: None if one.protocol is None else str(one.protocol), name="protocol"
            ),
            "direction": attribute("direction", str),
            "community_id": attribute("community_id", str, "Of the first suspect flow"),
            "packets": attribute("packets", Count),
            "bytes": attribute("bytes", Count),
        },
        "related": {"ip": attribute("related", list[IPvAnyAddress], "Up to five main addresses of each end")},
        "threat": {"framework": constant("MITRE ATT&CK"), "tactic": threat("tactic"), "technique": threat("technique")},
        "observer": {
            "type": constant("ids"),
            "vendor": constant("Vedette"),
            "product": constant("Vedette"),
            "name": attribute("sensor", str, "The sensor that saw most"),
        },
        "log": {"file": {"path": attribute("file", str | None, "The capture, as given, in which the incident opened")}},
        "vedette": {
            "confidence": attribute("confidence", Share, "That its rows are an attack: the weighted mean of the votes"),
            "votes": attribute("votes", dict[str, Share] | None, "Each voter's mean chance of an attack"),
            "weights": attribute("weights", dict[str, Share] | None, "Each voter's share in the confidence"),
            "bundle": attribute("bundle", str),
            "filter": attribute("filter", str, "A Wireshark filter for its packets"),
            "estimated": derived(
                list[str] | None,
                lambda one: list(one.estimated),
                "The fields whose counts may differ from what the filter selects",
                "estimated",
            ),
            "flows": attribute("flows", Count),
            "sources": attribute("sources", Count),
            "destinations": attribute("destinations", Count),
            "source_name": attribute("source_name", str | None),
            "destination_name": attribute("destination_name", str | None),
            "notice": attribute("notice", str | None, "Why this may be ordinary"),
            "site": attribute("site", str),
            "sensors": derived(list[str], lambda one: [seen.sensor for seen in one.sensors]),
            "seen": derived(list[Seen], lambda one: [seen._asdict() for seen in one.sensors], name="sensors"),
            "successor": attribute("successor", Id | None, "The incident that absorbed this one"),
            "picture": derived(Picture | None, lambda one: one.picture and one.picture._asdict(), name="picture"),
        },
    },
)


def metadata(one: "Incident") -> dict[str, list[str]]:
    single = {
        "incident_id": one.id,
        "sequence": one.sequence,
        "class": one.attack,
        "reason": f"{one.who} {one.reason}",
        "confidence": one.confidence,
        "bundle": one.bundle,
        "site": one.site,
        "notice": one.notice,
        "closed": str(one.closed).lower(),
        "wireshark_filter": one.filter,
        "successor": one.successor,
        "mitre_tactic_id": one.mitre.tactic_id,
        "mitre_tactic_name": one.mitre.tactic,
        "mitre_technique_id": one.mitre.technique_id,
        "mitre_technique_name": one.mitre.technique,
        **{f"vote_{voter}": vote for voter, vote in one.votes.items()},
        **{f"weight_{voter}": weight for voter, weight in one.weights.items()},
    }
    lists = {name: [str(value)] for name, value in single.items() if value is not None}
    lists |= {"sensors": [seen.sensor for seen in one.sensors], "estimated": list(one.estimated)}
    return {name: values for name, values in lists.items() if values}


EVE = Layout(
    "EveAlert",
    "One state of an incident, in the shape of Suricata's EVE.",
    {
        "timestamp": time("start", str, "+0000"),
        "event_type": derived(Literal["alert"], lambda _: "alert"),
        "flow_id": derived(int, lambda one: int(one.id, 16) % 2**51),
        "host": attribute("sensor", str),
        # Its readers group by address.
        "src_ip": derived(IPvAnyAddress, lambda one: one.main_sources[0], "The main one, where there are many"),
        "dest_ip": derived(IPvAnyAddress, lambda one: one.main_destinations[0]),
        "dest_port": attribute("port", Port | None),
        "proto": derived(
            str | None, lambda one: PROTOCOL_NAMES.get(one.protocol, "").upper().replace("IPV6", "IPv6") or None
        ),
        "community_id": attribute("community_id", str),
        "pcap_filename": attribute("file", str | None),
        "alert": {
            "action": constant("allowed"),
            "gid": constant(1),
            "signature_id": derived(int, lambda one: one.signature.id),
            "rev": constant(1),
            "signature": derived(str, lambda one: f"Vedette {one.attack}"),
            "category": derived(str, lambda one: one.signature.category),
            "severity": derived(
                int, lambda one: NOTICE_PRIORITY if one.notice else PRIORITIES[one.severity], "1 is the worst"
            ),
            "metadata": derived(Metadata, metadata, name="metadata"),
        },
        "flow": {
            "pkts_toserver": attribute("source_packets", Count),
            "pkts_toclient": attribute("destination_packets", Count),
            "bytes_toserver": attribute("source_bytes", Count),
            "bytes_toclient": attribute("destination_bytes", Count),
            "start": time("start", str, "+0000"),
            "end": time("end", str, "+0000"),
        },
    },
)
