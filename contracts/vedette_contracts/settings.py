"""Settings come from flags, then VEDETTE_* variables, then one TOML file."""

import os
import tomllib
from enum import StrEnum
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from vedette_contracts.errors import VedetteError


class Format(StrEnum):
    TABLE = "table"
    ECS = "ecs"
    EVE = "eve"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="VEDETTE_", env_ignore_empty=True)

    bundle: Path | None = None
    format: Format = Format.TABLE
    sensor: str = "vedette"


def load(config: Path | None = None, **flags: Any) -> Settings:
    path = config or os.environ.get("VEDETTE_CONFIG")
    try:
        saved = tomllib.loads(Path(path).read_text("utf-8-sig")) if path else {}
        given = {name: value for name, value in flags.items() if value is not None}
        return Settings(**saved | EnvSettingsSource(Settings)() | given)
    except OSError as error:
        raise VedetteError(f"cannot read {path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise VedetteError(f"{path} is not valid TOML: {error}") from None
    except ValidationError as invalid:
        first = invalid.errors()[0]
        cause = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        raise VedetteError(f"setting {first['loc'][0]}: {cause}") from None
