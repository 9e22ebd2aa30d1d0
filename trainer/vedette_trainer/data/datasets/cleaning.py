"""Turns a block of cells into a table: maps the labels, reads the numbers, and drops what is unusable."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vedette_contracts.errors import VedetteError
from vedette_trainer.data.datasets.columns import KDD_CATEGORIES, LABEL, bare
from vedette_trainer.data.datasets.labels import LABELS
from vedette_trainer.data.datasets.table import KINDS, FlowTable

SKIPPED = {"": "empty row", "label": "repeated header", "class": "repeated header", "attack": "repeated header"}
RATES = ("Flow Bytes/s", "Flow Packets/s")


def texts(cells: pa.Array) -> tuple[list[str], np.ndarray]:
    """The distinct texts, and each row's place among them. Labels are not always valid UTF-8, hence Latin-1."""
    encoded = cells.cast(pa.string(), safe=False).cast(pa.binary()).fill_null(b"").dictionary_encode()
    return [text.decode("latin-1") for text in encoded.dictionary.to_pylist()], encoded.indices.to_numpy()


def numbers(cells: pa.Array, name: str, decimal_comma: bool) -> np.ndarray:
    try:
        return cells.cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        cells = pc.ascii_trim_whitespace(cells)
    if decimal_comma and not pc.any(pc.match_substring(cells, ".")).as_py():
        cells = pc.replace_substring(cells, ",", ".")
    try:
        return pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float32()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid as error:
        raise VedetteError(f"its column {name} needs plain numbers, such as 1234.5 ({error})") from None


def cleaned(block: pa.RecordBatch, release: str, *, decimal_comma: bool = False) -> FlowTable:
    """`block` has the canonical column names."""
    spellings, places = texts(block[LABEL])
    kinds, dropped = [], Counter[str]()
    for spelling, rows in zip(spellings, np.bincount(places, minlength=len(spellings)).tolist(), strict=True):
        name = bare(spelling)
        if (name not in LABELS and name not in SKIPPED) or (not name and spelling.strip()):
            shown = spelling.encode("latin-1").decode(errors="replace").strip()
            raise VedetteError(f"it has the unknown label {shown!r}")
        kinds.append(KINDS.index(LABELS[name]) if name in LABELS else -1)
        dropped += Counter({SKIPPED[name]: rows} if name in SKIPPED else {})
    row_kinds = np.array(kinds, np.int16)[places]
    if dropped:
        block, row_kinds = block.filter(row_kinds >= 0), row_kinds[row_kinds >= 0]

    columns = tuple(name for name in block.schema.names if name not in (LABEL, *KDD_CATEGORIES))
    values = np.stack([numbers(block[name], name, decimal_comma) for name in columns]).T.copy()
    categories = {}
    for name in KDD_CATEGORIES:
        if name in block.schema.names:
            words, places = texts(block[name])
            categories[name] = np.array([word.strip().lower() for word in words], object)[places]
    table = FlowTable(release, columns, values, row_kinds, categories, dropped)
    if "Flow Duration" in columns:
        for name in set(RATES) & set(columns):  # the meter divides by a duration of zero
            table[name][table["Flow Duration"] == 0] = 0
        table = table.without(table["Flow Duration"] < 0, "negative duration")
    return table.without(~np.isfinite(table.values).all(axis=1), "missing or infinite value")
