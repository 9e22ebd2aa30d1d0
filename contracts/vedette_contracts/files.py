import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from vedette_contracts.errors import VedetteError

LARGEST_TOML = 1 << 20


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_TOML + 1)
        if len(text) > LARGEST_TOML:
            raise VedetteError(f"{path} is larger than the limit of {LARGEST_TOML >> 20} MB")
        return tomllib.loads(text)
    except OSError as error:
        raise VedetteError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise VedetteError(f"{path} is not valid TOML: {error}") from None


def check_writable(path: Path) -> None:
    """Refuse a wrong path now, not after the work whose result it is for."""
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        cause = "it is a folder" if path.is_dir() else "its folder is missing, or closed to this user"
        raise VedetteError(f"cannot write {path}: {cause}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of `path` only when whole, so a failure loses nothing."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.touch()
        yield partial
        partial.replace(path)
    except OSError as error:
        raise VedetteError(f"cannot write {path}: {os.strerror(error.errno) if error.errno else error}") from None
    finally:
        with suppress(OSError):
            partial.unlink()
