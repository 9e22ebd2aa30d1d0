"""Settings come from flags, then VEDETTE_* variables, then one TOML file."""

import os
import socket
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, FilePath, NonNegativeFloat, SecretStr, StringConstraints, ValidationError, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from vedette_contracts.errors import VedetteError, cause_of
from vedette_contracts.files import read_toml

Name = Annotated[str, StringConstraints(min_length=1, max_length=64, pattern=r"^[^\x00-\x1f\x7f]+$")]
HOST_AND_PORT = r"(\[[0-9a-fA-F:.]+\]|[\w.-]+)(:\d{1,5})?"


class Format(StrEnum):
    TABLE = "table"
    ECS = "ecs"
    EVE = "eve"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="VEDETTE_", env_ignore_empty=True, allow_inf_nan=False)

    bundle: Path | None = None
    format: Format = Format.TABLE
    thresholds: dict[str, NonNegativeFloat] = {}
    detectors: dict[str, dict[str, Any]] = {}  # limits by class, which its detector checks
    notices: bool = False
    policy: Path | None = None
    sensor: Name = Field(default_factory=lambda: socket.gethostname()[:64])
    site: Name = "default"
    max_flows: int | None = Field(default=None, ge=1024, le=1 << 24)

    webhook: SecretStr | None = None
    syslog: str | None = None
    min_severity: Literal["low", "medium", "high", "critical"] = "low"

    brokers: str = Field(default="127.0.0.1:9092", pattern=rf"^{HOST_AND_PORT}(, ?{HOST_AND_PORT})*$")
    tls: bool = False
    tls_ca: FilePath | None = None
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    sasl_mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"] = "SCRAM-SHA-512"
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None
    partitions: int = Field(default=6, ge=1, le=10_000)
    replication: int | None = Field(default=None, ge=1)

    channel: Name = "default"
    history: Path | None = None
    console_address: str | None = None
    console_token: Annotated[SecretStr, Field(min_length=16)] | None = None
    retrain_after_labels: int = Field(default=5, ge=1)
    retrain_every_hours: float = Field(default=24, gt=0)

    spool: Path | None = None
    spool_megabytes: float = Field(default=256, ge=1, le=1e9)
    metrics: str | None = None
    silence_seconds: float = Field(default=300, ge=1)
    stall_seconds: float = Field(default=20, ge=1)

    @model_validator(mode="after")
    def is_consistent(self) -> Self:
        if names := [name for name, value in self if isinstance(value, Path | str) and "\0" in str(value)]:
            raise ValueError(f"{names[0]} holds a NUL character")
        if (self.sasl_username is None) != (self.sasl_password is None):
            raise ValueError("sasl_username and sasl_password go together")
        if (self.tls_cert is None) != (self.tls_key is None):
            raise ValueError("tls_cert and tls_key go together")
        self.tls = self.tls or bool(self.tls_ca or self.tls_cert)
        if self.sasl_username and self.sasl_mechanism == "PLAIN" and not self.tls:
            raise ValueError("SASL PLAIN would send the password in the clear: turn on tls, or use SCRAM")
        return self

    @property
    def broker_addresses(self) -> list[str]:
        addresses = [address.strip() for address in self.brokers.split(",")]
        return [address if ":" in address.rpartition("]")[2] else f"{address}:9092" for address in addresses]


def overlaid(under: Any, over: Any) -> Any:
    """Tables merge, so that a variable which sets one limit leaves the file's others."""
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {name: overlaid(under.get(name), value) for name, value in over.items()}


def load(config: Path | None = None, **flags: Any) -> Settings:
    path = config or os.environ.get("VEDETTE_CONFIG")
    saved = read_toml(Path(path)) if path else {}
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**overlaid(saved, EnvSettingsSource(Settings)()) | given)
    except SettingsError as error:
        raise VedetteError(f"a VEDETTE_ variable is not valid JSON: {error}") from None
    except OSError as error:
        raise VedetteError(f"a file in the settings cannot be read: {error.strerror}") from None
    except ValidationError as invalid:
        first = invalid.errors()[0]
        raise VedetteError(f"setting{''.join(f' {name}' for name in first['loc']) or 's'}: {cause_of(first)}") from None
