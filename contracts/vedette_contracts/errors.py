from collections.abc import Mapping
from typing import Any


class VedetteError(Exception):
    """A fault in what the user gave us. Its text is one line that names the cause."""


def cause_of(error: Mapping[str, Any]) -> str:
    """One of pydantic's errors, in words. Its input is left out, because that may be a secret."""
    return (
        "there is no such setting" if error["type"] == "extra_forbidden" else error["msg"].removeprefix("Value error, ")
    )


def in_words(error: Exception) -> str:
    if isinstance(error, ImportError):  # most often a wheel that was built for another NumPy or Python
        cause = " ".join(str(error).split())[:300]
        return f"a library does not load ({cause}): install Vedette again, in a new virtual environment"
    return "this machine is out of memory" if isinstance(error, MemoryError) else str(error)
