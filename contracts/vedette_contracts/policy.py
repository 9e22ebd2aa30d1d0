"""A site's policy: its networks, its names for addresses, its sensitivity, and what it allows."""

import hashlib
import re
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from vedette_contracts.classes import BENIGN, parse_class
from vedette_contracts.errors import VedetteError, cause_of
from vedette_contracts.files import read_toml
from vedette_contracts.records import Host, host_number

PRIVATE = [
    "10.0.0.0/8",
    "172.16.0.0/12",
    "192.168.0.0/16",
    "127.0.0.0/8",
    "169.254.0.0/16",
    "fc00::/7",
    "fe80::/10",
    "::1",
]
# For each sensitivity: factors on the doubt that a row may leave, and on the rows that open an incident.
SENSITIVITIES = {"low": (0.25, 3.0), "normal": (1.0, 1.0), "high": (2.0, 0.55)}


def listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def span_of(text: Any) -> tuple[Host, Host]:
    """An address, a CIDR network, or "first-last"."""
    ends = [ip_network(part.strip()) for part in str(text).split("-", 1)]
    first, last = host_number(ends[0][0]), host_number(ends[-1][-1])
    if first > last or ends[0].version != ends[-1].version:
        raise ValueError(f"{text!r} is not a range from one address up to another")
    return first, last


def ports_of(text: Any) -> tuple[int, int]:
    ends = re.fullmatch(r"(\d+)(?: ?- ?(\d+))?", str(text))
    if not ends or not int(ends[1]) <= int(ends[2] or ends[1]) <= 65535:
        raise ValueError(f"{text!r} is not a port or a range of ports")
    return int(ends[1]), int(ends[2] or ends[1])


def attack_of(text: str) -> str:
    if (attack := parse_class(text)) == BENIGN:
        raise ValueError(f"{text!r} is not a class of attack")
    return attack


def end_of(value: Any) -> Any:
    """A date lasts to its end. Times are UTC unless they say otherwise."""
    if isinstance(value, str):
        value = (date if len(value) <= len("2027-01-31") else datetime).fromisoformat(value)
    if isinstance(value, datetime):
        return value if value.tzinfo else value.replace(tzinfo=UTC)
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day, tzinfo=UTC) + timedelta(days=1, microseconds=-1)
    raise ValueError("write a date such as 2027-01-31")


Span = Annotated[tuple[Host, Host], BeforeValidator(span_of)]
Spans = Annotated[list[Span], BeforeValidator(listed), Field(min_length=1)]
Ports = Annotated[
    list[Annotated[tuple[int, int], BeforeValidator(ports_of)]], BeforeValidator(listed), Field(min_length=1)
]
AttackName = Annotated[str, AfterValidator(attack_of)]
Attacks = Annotated[list[AttackName], BeforeValidator(listed), Field(min_length=1)]


def within(value: int, spans: list[tuple[int, int]]) -> bool:
    return any(first <= value <= last for first, last in spans)


class Rule(BaseModel):
    """Every condition that is given must hold."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = ""
    source: Spans = []
    destination: Spans = []
    address: Spans = []  # at either end
    port: Ports = []
    attacks: Attacks = Field([], alias="class")
    expires: Annotated[datetime, BeforeValidator(end_of)] | None = None

    @model_validator(mode="after")
    def has_a_condition(self) -> Self:
        if not (self.source or self.destination or self.address or self.port or self.attacks):
            raise ValueError("it would allow everything: give a source, destination, address, port or class")
        return self


class Policy(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    home: Spans = list(map(span_of, PRIVATE))
    names: dict[Span, str] = {}
    sensitivity: Annotated[Literal["low", "normal", "high"], BeforeValidator(lambda text: str(text).lower())] = "normal"
    allow: list[Rule] = []

    @cached_property
    def rules_id(self) -> str:
        return hashlib.sha256(repr(self.allow).encode()).hexdigest()[:12] if self.allow else ""

    def name_of(self, host: Host | None) -> str | None:
        """The narrowest range wins."""
        named = [(last - first, name) for (first, last), name in self.names.items() if host and first <= host <= last]
        return min(named)[1] if named else None

    def direction(self, source: Host, destination: Host) -> str:
        return ("external", "inbound", "outbound", "internal")[
            2 * within(source, self.home) + within(destination, self.home)
        ]

    def as_of(self, now: datetime) -> "Policy":
        """Rules expire by this machine's clock, so that a sensor with a wrong one cannot keep them alive."""
        live = [rule for rule in self.allow if not rule.expires or now <= rule.expires]
        return self if len(live) == len(self.allow) else self.allowing(live)

    def allowing(self, rules: list[Rule]) -> "Policy":
        return Policy.model_construct(home=self.home, names=self.names, sensitivity=self.sensitivity, allow=rules)


def read(path: Path) -> Policy:
    tables = read_toml(path)
    try:
        return Policy.model_validate(tables)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        where = [str(part) for part in first["loc"] if not isinstance(part, int) and part != "[key]"]
        if first["loc"][0] == "allow" and len(first["loc"]) > 1:
            rule = tables["allow"][first["loc"][1]]
            name = rule.get("name") if isinstance(rule, dict) else None
            where[0] = f"allow rule {name!r}" if name else f"allow rule {int(first['loc'][1]) + 1}"
        raise VedetteError(f"the policy {path} is refused: {', '.join(where)}: {cause_of(first)}") from None
