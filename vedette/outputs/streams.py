"""Standard output that fails in the user's terms, and a quick way out."""

import io
import os
import sys
from contextlib import suppress
from typing import Any, NoReturn

from vedette_contracts.errors import VedetteError


class Output(io.FileIO):
    """Typer and rich would each end the command in silence on a closed pipe, and with a traceback on a full disk."""

    failed = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self.failed else super().write(data)
        except OSError as error:
            self.failed = True
            cause = "its reader has gone" if isinstance(error, BrokenPipeError) else error.strerror
            raise VedetteError(f"cannot write the output: {cause}") from None


def guard_output() -> None:
    raw = Output(sys.stdout.fileno(), "w", closefd=False)
    sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), sys.stdout.encoding, "backslashreplace", line_buffering=True)


def exit_now(status: int) -> NoReturn:
    """Taking the interpreter down piece by piece is a tenth of a small run."""
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(status)
