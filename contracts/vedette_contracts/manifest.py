"""The manifest: a CSV file that labels captures, for training and for evaluation."""

import csv
import io
import os
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path

from vedette_contracts.classes import letters, parse_class
from vedette_contracts.errors import VedetteError

Networks = tuple[IPv4Network | IPv6Network, ...]
USES = ("train", "evaluate")
SPLITS = ("train", "validation", "test")
SEPARATORS = ",;\t"
LARGEST = 64 << 20


@dataclass(frozen=True)
class Entry:
    """Empty `sources` or `destinations` mean many, or not given."""

    file: str
    path: Path
    label: str
    also: str | None = None
    sources: Networks = ()
    destinations: Networks = ()
    start: datetime | None = None
    end: datetime | None = None
    use: str = ""
    background: str | None = None
    group: str = ""
    split: str = ""
    what: str = ""
    credit: str = ""


def parse_networks(text: str) -> Networks:
    return () if text in ("", "*") else tuple(ip_network(part.strip(), strict=False) for part in text.split("|"))


def parse_time(text: str) -> datetime | None:
    if not text:
        return None
    try:
        if re.fullmatch(r"\d{9,10}(\.\d+)?", text):
            return datetime.fromtimestamp(float(text), UTC)
        time = datetime.fromisoformat(re.sub(r"^(\d{4})[/.](\d\d)[/.]", r"\1-\2-", text).removesuffix(" UTC"))
    except ValueError:
        raise ValueError(f"the time {text!r} is not clear; write it as 2017-07-04T13:20:00Z") from None
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def parse_entry(cells: dict[str, str], folder: Path) -> Entry:
    def cell(name: str) -> str:
        return cells.get(name, "").strip()

    if not cell("file") or "\0" in cell("file"):
        raise ValueError("it names no file")
    if cell("use").lower() not in ("", *USES):
        raise ValueError(f"the use {cell('use')!r} is neither {' nor '.join(USES)}")
    if cell("split").lower() not in ("", *SPLITS):
        raise ValueError(f"the split {cell('split')!r} is not one of {', '.join(SPLITS)}")
    entry = Entry(
        file=cell("file"),
        path=folder / cell("file"),
        label=parse_class(cell("label")),
        also=parse_class(cell("also")) if cell("also") else None,
        sources=parse_networks(cell("source")),
        destinations=parse_networks(cell("destination")),
        start=parse_time(cell("start")),
        end=parse_time(cell("end")),
        use=cell("use").lower(),
        background=parse_class(cell("background")) if cell("background") else None,
        group=cell("group") or cell("file"),
        split=cell("split").lower(),
        what=cell("what"),
        credit=cell("credit") or (f"{cell('repo')} ({cell('licence')})" if cell("repo") else ""),
    )
    if entry.start and entry.end and entry.end < entry.start:
        raise ValueError("it ends before it starts")
    return entry


def read(path: str | os.PathLike[str]) -> list[Entry]:
    path = Path(path)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = io.StringIO(file.read(LARGEST), newline="").readlines()
            if file.read(1):
                raise VedetteError(f"{path} is larger than the limit of {LARGEST >> 20} MB for a manifest")
        return parse(lines, path)
    except OSError as error:
        raise VedetteError(f"cannot read {path}: {error.strerror}") from None
    except (UnicodeDecodeError, csv.Error):
        raise VedetteError(f"{path} is not a manifest: save it as CSV in UTF-8") from None


def find_header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """It may stand below a title, and it shows the separator."""
    for number, line in enumerate(lines):
        for separator in SEPARATORS:
            names = [letters(name) for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
            if {"file", "label"} <= set(names):
                if repeated := [name for name in names if name and names.count(name) > 1]:
                    raise VedetteError(f"{path} has more than one column named {repeated[0]}")
                return number, separator, names
    raise VedetteError(f"{path} is not a manifest: no line has both a file and a label column")


def parse(lines: list[str], path: Path) -> list[Entry]:
    top, separator, names = find_header(lines, path)
    reader = csv.reader(lines[top:], delimiter=separator, skipinitialspace=True)
    entries = []
    for cells in reader:
        if "".join(cells).strip() and [letters(cell) for cell in cells] != names:
            try:
                if "".join(cells[len(names) :]).strip():
                    raise ValueError("it has more cells than the header")
                entries.append(parse_entry(dict(zip(names, cells, strict=False)), path.parent))
            except (ValueError, OverflowError) as error:
                raise VedetteError(f"{path}, line {top + reader.line_num}: {error}") from None
    if not entries:
        raise VedetteError(f"{path} lists no captures")
    return entries


def by_capture(entries: list[Entry]) -> dict[Path, list[Entry]]:
    """Several entries may label parts of one long capture."""
    captures: dict[Path, list[Entry]] = {}
    for entry in entries:
        captures.setdefault(entry.path.resolve(), []).append(entry)
    return captures
