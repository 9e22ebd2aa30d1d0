"""What a reader of the alert topics may rely on. The published JSON Schemas are generated from these models.

Later releases only add fields, so a reader ignores those that it does not know.
"""

from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, Field, IPvAnyAddress, model_validator

from vedette_contracts.classes import ATTACKS, SEVERITY_NAMES
from vedette_contracts.incident import with_name
from vedette_contracts.labels import INCIDENT_ID

MOST_POINTS = 1000

Count = Annotated[int, Field(ge=0, lt=2**63)]
Share = Annotated[float, Field(ge=0, le=1)]
Port = Annotated[int, Field(ge=0, le=65535)]
Id = Annotated[str, Field(pattern=INCIDENT_ID)]
Points = Annotated[list[Annotated[float, Field(ge=0, le=1e18)]], Field(min_length=1, max_length=MOST_POINTS)]


def about(description: str, default: Any = ..., **schema: Any) -> Any:
    return Field(default, description=description, json_schema_extra=schema)


class Ecs(BaseModel):
    version: str


class Event(BaseModel):
    kind: Literal["alert", "event"] = about("`event` for a notice")
    category: list[str]
    type: list[str] = about("`allowed` on the last alert of an incident that a new rule covers; otherwise `info`")
    module: str
    dataset: str
    action: Literal["opened", "updated", "closed"]
    id: Id = about("Names the incident, and never changes")
    sequence: Count = about("Rises with each alert of an incident. Keep the highest")
    severity: Literal[21, 47, 73, 99] = about("Low, medium, high or critical")
    risk_score: float
    reason: str = about("What happened, with the measured values")
    start: AwareDatetime
    end: AwareDatetime
    duration: int = about("Nanoseconds")


class Rule(BaseModel):
    id: str
    name: str = about("The class. An update may change it", enum=list(ATTACKS))
    category: str


class End(BaseModel):
    ip: IPvAnyAddress | None = about("Left out where there are many", None)
    port: Port | None = None
    packets: Count
    bytes: Count


class Network(BaseModel):
    type: Literal["ipv4", "ipv6"]
    transport: str | None = None
    iana_number: str | None = None
    direction: str
    community_id: str = about("Of the first flow")
    packets: Count
    bytes: Count


class Related(BaseModel):
    ip: list[IPvAnyAddress] = about("Up to five main addresses of each end")


class Named(BaseModel):
    id: list[Annotated[str, Field(pattern=r"^TA?\d{4}$")]] = Field(min_length=1)
    name: list[str] = Field(min_length=1)
    reference: list[str]


class Threat(BaseModel):
    framework: str
    tactic: Named
    technique: Named


class Observer(BaseModel):
    type: str
    vendor: str
    product: str
    name: str = about("The sensor that saw most")


class File(BaseModel):
    path: str = about("The capture, as given, in which the incident opened")


class Log(BaseModel):
    file: File


class Seen(BaseModel):
    sensor: str
    packets: Count
    bytes: Count


class Picture(BaseModel):
    kind: str = about("`ports` and `intervals` are samples; the others are rates a second")
    seconds: Points = about("Since event.start")
    values: Points
    step: float = Field(ge=0, le=1e18, description="Seconds that each rate covers; 0 for samples")


class Details(BaseModel):
    confidence: Share = about("The mean confidence that its rows are an attack")
    votes: dict[str, Share] = about("Each voter's mean vote for the class", {})
    bundle: str
    filter: str = about("A Wireshark filter for its packets")
    flows: Count
    sources: Count
    destinations: Count
    source_name: str | None = None
    destination_name: str | None = None
    notice: str | None = about("Why this may be ordinary polling", None)
    site: str
    sensors: list[str]
    seen: list[Seen]
    successor: Id | None = about("The incident that absorbed this one", None)
    picture: Picture | None = None


class Alert(BaseModel):
    """One state of an incident, in Elastic Common Schema."""

    timestamp: AwareDatetime = Field(alias="@timestamp")
    message: str
    ecs: Ecs
    event: Event
    rule: Rule
    source: End
    destination: End
    network: Network
    related: Related
    threat: Threat
    observer: Observer
    log: Log | None = None
    vedette: Details

    @model_validator(mode="after")
    def is_of_our_time(self) -> "Alert":
        if not 1969 <= self.event.start.year <= self.event.end.year <= 2262:
            raise ValueError("its start or end is impossible")
        return self

    @property
    def id(self) -> str:
        return self.event.id

    @property
    def sequence(self) -> int:
        return self.event.sequence

    @property
    def severity(self) -> str:
        return SEVERITY_NAMES[self.event.severity]

    @property
    def who(self) -> str:
        return with_name(self.source.ip, self.vedette.source_name, self.vedette.sources, "sources")

    @property
    def whom(self) -> str:
        return with_name(self.destination.ip, self.vedette.destination_name, self.vedette.destinations, "hosts")


class Metadata(BaseModel, extra="allow"):
    """Every value is a list of strings."""

    incident_id: tuple[Id]
    sequence: tuple[Annotated[str, Field(pattern=r"^\d{1,18}$")]]


class Signature(BaseModel):
    action: str
    gid: int
    signature_id: int
    rev: int
    signature: str
    category: str
    severity: int = about("1 is the worst")
    metadata: Metadata


class Flow(BaseModel):
    pkts_toserver: Count
    pkts_toclient: Count
    bytes_toserver: Count
    bytes_toclient: Count
    start: str
    end: str


class EveAlert(BaseModel):
    """One state of an incident, in the shape of Suricata's EVE."""

    timestamp: str
    event_type: Literal["alert"]
    flow_id: int
    host: str
    src_ip: IPvAnyAddress = about("The main one, where there are many")
    dest_ip: IPvAnyAddress
    dest_port: Port | None = None
    proto: str | None = None
    community_id: str
    pcap_filename: str | None = None
    alert: Signature
    flow: Flow

    @property
    def id(self) -> str:
        return self.alert.metadata.incident_id[0]

    @property
    def sequence(self) -> int:
        return int(self.alert.metadata.sequence[0])
