"""Finds the datasets in files, folders and archives, and streams them."""

import csv
import gzip
import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from vedette_contracts.errors import VedetteError
from vedette_contracts.manifest import SEPARATORS
from vedette_trainer.data.datasets.cleaning import cleaned
from vedette_trainer.data.datasets.columns import recognise, recognise_headless
from vedette_trainer.data.datasets.table import FlowTable, joined

SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".zip", ".parquet")
TITLE_LINES = 20
LONGEST_LINE = 1 << 16
BLOCK_BYTES = 8 << 20
UNKNOWN = "its columns are not those of CIC-IDS2017, CSE-CIC-IDS2018 or NSL-KDD, in UTF-8 and with a label"


def is_data(name: str) -> bool:
    """Archives made on a Mac hold a hidden twin of each file."""
    return name.lower().endswith(SUFFIXES) and not Path(name).name.lower().startswith((".", "readme", "license"))


def parquet_blocks(file: IO[bytes]) -> Iterator[FlowTable]:
    parquet = pyarrow.parquet.ParquetFile(file)
    if not (found := recognise(parquet.schema_arrow.names)):
        raise VedetteError(UNKNOWN)
    release, places = found
    for block in parquet.iter_batches():
        yield cleaned(block.select(list(places.values())).rename_columns(list(places)), release)


def find_header(file: IO[bytes]) -> tuple[str, dict[str, int], str, int]:
    """The release, its columns' places, the separator and the cells in a row. The file is left at the first row."""
    for _ in range(TITLE_LINES):
        start, line = file.tell(), file.readline(LONGEST_LINE)
        if b"\r" in line.rstrip() and line.isascii():
            raise VedetteError("its lines end in CR alone: save it as plain CSV")
        for separator in SEPARATORS:
            cells = next(csv.reader([line.decode("latin-1").strip("\r\n")], delimiter=separator), [])
            if found := recognise(cells):
                return *found, separator, len(cells)
            if found := recognise_headless(cells):
                file.seek(start)
                return *found, separator, len(cells)
    raise VedetteError(UNKNOWN)


def csv_blocks(file: IO[bytes]) -> Iterator[FlowTable]:
    release, places, separator, width = find_header(file)
    ragged = Counter[str]()

    def skip(row: Any) -> str:
        ragged["wrong number of cells" if row.text.strip(f"{separator} ") else "empty row"] += 1
        return "skip"

    # Cells are read as text, because a repeated header must be dropped before they can be numbers.
    names, wanted = [str(place) for place in range(width)], [str(place) for place in places.values()]
    options = pyarrow.csv.ConvertOptions(
        check_utf8=False,
        column_types=dict.fromkeys(wanted, pa.string()),
        include_columns=wanted,
        strings_can_be_null=True,
    )
    reading = pyarrow.csv.ReadOptions(column_names=names, block_size=2 * BLOCK_BYTES)
    parsing = pyarrow.csv.ParseOptions(delimiter=separator, invalid_row_handler=skip)
    # Arrow's own streaming reader would run far ahead of us, and hold most of a file in memory.
    while lines := file.read(BLOCK_BYTES) + file.readline(LONGEST_LINE):
        for block in pyarrow.csv.read_csv(pa.BufferReader(lines), reading, parsing, options).to_batches():
            table = cleaned(block.rename_columns(list(places)), release, decimal_comma=separator != ",")
            yield replace(table, dropped=table.dropped + ragged)
            ragged.clear()


def blocks(file: IO[bytes], name: str) -> Iterator[FlowTable]:
    if name.lower().endswith(".parquet"):
        return parquet_blocks(file)
    return csv_blocks(io.BufferedReader(gzip.GzipFile(fileobj=file)) if name.lower().endswith(".gz") else file)


def opened(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if path.suffix.lower() != ".zip":
        with path.open("rb") as file:
            yield str(path), file
        return
    with zipfile.ZipFile(path) as archive:
        for member in sorted(filter(is_data, archive.namelist())):
            with archive.open(member) as inner:
                yield f"{path}/{member}", inner


def load(paths: Sequence[Path], report: Callable[[str], None] = lambda _: None) -> dict[str, FlowTable]:
    """A table for each release that is found."""
    parts: dict[str, list[FlowTable]] = {}
    for path in paths:
        rows = 0
        for found in (
            sorted(one for one in path.rglob("*") if one.is_file() and is_data(one.name)) if path.is_dir() else [path]
        ):
            name = str(found)
            try:
                for name, file in opened(found):
                    report(f"reading {name}")
                    for table in blocks(file, name):
                        parts.setdefault(table.release, []).append(table)
                        rows += len(table)
            except (
                VedetteError,
                OSError,
                EOFError,
                zlib.error,
                zipfile.BadZipFile,
                pa.ArrowException,
                csv.Error,
                RuntimeError,
            ) as error:
                raise VedetteError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None
        if not rows:
            raise VedetteError(f"{path} holds no usable rows")
    return {release: joined(parts.pop(release)) for release in list(parts)}
