"""A label is a person's verdict on an incident. The latest one counts."""

import time
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from vedette_contracts.classes import CLASSES, parse_class

INCIDENT_ID = r"^[0-9a-f]{16}$"
Verdict = Annotated[str, AfterValidator(parse_class), Field(json_schema_extra={"enum": list(CLASSES)})]


class Label(BaseModel):
    """A verdict on an incident. The message's key is the incident's id, and the latest counts."""

    incident: str = Field(pattern=INCIDENT_ID, description="The alert's event.id")
    verdict: Verdict | None = Field(description="Benign or a class; null withdraws")
    time: float = Field(default_factory=time.time, allow_inf_nan=False, description="Seconds since 1970")
