"""An allowance is an allow rule made on the triage page: the narrowest one that covers an incident."""

import hashlib
import time
from typing import Self

from pydantic import BaseModel, Field, IPvAnyAddress, model_validator

from vedette_contracts.alert import Port
from vedette_contracts.incident import Incident
from vedette_contracts.policy import AttackName, Rule

# Each suspect row is checked against all of a site's rules.
MOST_ALLOWANCES = 1000


class Allowance(BaseModel):
    """The latest message with the same site, class, addresses and port counts."""

    site: str
    attack: AttackName = Field(description="The class")
    source: IPvAnyAddress | None = None
    destination: IPvAnyAddress | None = None
    port: Port | None = None
    holds: bool = Field(default=True, description="False takes the rule back")
    time: float = Field(default_factory=time.time, allow_inf_nan=False, description="Seconds since 1970")

    @model_validator(mode="after")
    def names_an_address(self) -> Self:
        if not (self.source or self.destination):
            raise ValueError("it has neither one source nor one destination, so a rule would allow its whole class")
        return self

    @classmethod
    def covering(cls, incident: Incident) -> Self:
        return cls.model_validate(incident, from_attributes=True)

    @property
    def id(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude={"holds", "time"}).encode()).hexdigest()[:16]

    @property
    def rule(self) -> Rule:
        conditions = self.model_dump(mode="json", include={"source", "destination", "port"}, exclude_none=True)
        return Rule.model_validate(conditions | {"class": self.attack})

    def __str__(self) -> str:
        port = "" if self.port is None else f" port {self.port}"
        return f"{self.attack} from {self.source or 'anywhere'} to {self.destination or 'any host'}{port}"


def rules_by_site(allowances: list[Allowance]) -> dict[str, list[Rule]]:
    rules: dict[str, list[Rule]] = {}
    for allowance in sorted((one for one in allowances if one.holds), key=lambda one: one.id):
        rules.setdefault(allowance.site, []).append(allowance.rule)
    return rules
