"""What a reader of the alert topics may rely on."""

from pydantic import AliasPath, BaseModel, Field


class EcsShape(BaseModel):
    id: str = Field(validation_alias=AliasPath("event", "id"))
    sequence: int = Field(validation_alias=AliasPath("event", "sequence"))
    severity: int = Field(validation_alias=AliasPath("event", "severity"), strict=True)
    action: str = Field(validation_alias=AliasPath("event", "action"))
    start: str = Field(validation_alias=AliasPath("event", "start"), pattern=r"^[\dTZ:.-]+$")
    end: str = Field(validation_alias=AliasPath("event", "end"), pattern=r"^[\dTZ:.-]+$")
    attack: str = Field(validation_alias=AliasPath("rule", "name"))
    message: str


class EveShape(BaseModel):
    id: str = Field(validation_alias=AliasPath("alert", "metadata", "incident_id", 0))
    sequence: int = Field(validation_alias=AliasPath("alert", "metadata", "sequence", 0))
