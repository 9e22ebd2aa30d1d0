import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vedette_contracts.errors import VedetteError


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
