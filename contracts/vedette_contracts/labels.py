"""A label is a person's verdict on an incident. With it: the rows that it teaches, and what came of that."""

import time
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BaseModel, Field

from vedette_contracts.classes import known_classes, parse_class
from vedette_contracts.records import Batch

INCIDENT_ID = r"^[0-9a-f]{16}$"


def one_of_the_classes(schema: dict[str, Any]) -> None:
    schema["enum"] = list(known_classes())


Verdict = Annotated[str, AfterValidator(parse_class), Field(json_schema_extra=one_of_the_classes)]


class Label(BaseModel):
    """A verdict on an incident. The message's key is the incident's id, and the latest counts."""

    incident: str = Field(pattern=INCIDENT_ID, description="The alert's event.id")
    verdict: Verdict | None = Field(description="Benign or a class; null withdraws")
    time: float = Field(default_factory=time.time, allow_inf_nan=False, description="Seconds since 1970")


class Sequence(NamedTuple):
    """Rows in order of time, and what they truly are."""

    name: str
    label: str
    batch: Batch
    held_out: bool = False


@dataclass
class Outcome:
    """Of one retraining."""

    reason: str
    packed: bytes = b""  # the candidate, if it passed
    mistakes: int = 0  # that the incumbent makes
    offers: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)  # what the gate said of each candidate
