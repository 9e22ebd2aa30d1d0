import json
from pathlib import Path
from typing import Any

from vedette_contracts.errors import VedetteError
from vedette_contracts.files import replacing


def prepare(output: Path) -> None:
    """Find out before training, not after."""
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise VedetteError(f"cannot write to {output}: {error.strerror}") from None


def write_files(output: Path, files: dict[str, bytes], metrics: dict[str, Any]) -> None:
    for name, data in (files | {"metrics.json": json.dumps(metrics, indent=2).encode() + b"\n"}).items():
        with replacing(output / name) as partial:
            partial.write_bytes(data)
