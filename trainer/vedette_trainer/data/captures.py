"""Turns the captures of a manifest into rows for training, and into sequences for the gate."""

from collections.abc import Callable

import numpy as np
from joblib import Parallel, delayed

from vedette_contracts import manifest
from vedette_contracts.classes import BENIGN
from vedette_contracts.labels import Sequence
from vedette_contracts.manifest import Entry
from vedette_contracts.records import concatenated
from vedette_contracts.wording import count
from vedette_processor.scoring.scorer import Scorer
from vedette_sensor.inputs.capture import check_readable
from vedette_sensor.inputs.reading import Examined, Reading
from vedette_sensor.meter import Meter
from vedette_trainer.data.examples import Examples, covered, meter_capture

Report = Callable[[str], None]
# Rows that the first stage nearly passes are kept too, since a candidate might pass them.
NEARLY = 0.1
MOST_SEQUENCE_ROWS = 200_000
TAUGHT_SHARE = 0.75


def trainable(entries: list[Entry], report: Report) -> list[Entry]:
    held_back = {entry.path.resolve() for entry in entries if entry.use == "evaluate"}
    if held_back:
        report(f"leaving out {count(len(held_back), 'capture')} marked evaluate")
    entries = [entry for entry in entries if entry.path.resolve() not in held_back]
    check_readable(entry.path for entry in entries)
    return entries


def metered(entries: list[Entry], seed: int, report: Report) -> list[tuple[Entry, Examples]]:
    """Each capture's first entry, and a sample of its labelled rows."""
    captures = list(manifest.by_capture(entries).values())
    report(f"metering {count(len(captures), 'capture')}")
    accounts = [Examined() for _ in captures]
    rows = Parallel(n_jobs=-1, prefer="threads")(
        delayed(meter_capture)(parts, seed, examined) for parts, examined in zip(captures, accounts, strict=True)
    )
    for problem in (problem for examined in accounts for problem in examined.problems):
        report(problem)
    return [(parts[0], examples) for parts, examples in zip(captures, rows, strict=True)]


def sequences_of(entry: Entry, scorer: Scorer) -> list[Sequence]:
    """Of each benign pair's suspect rows, the last quarter is held out."""
    parts = []
    for batch in Reading([entry.path], Meter(), Examined()):
        suspect = scorer.first_stage(scorer.view_of(batch.features), NEARLY * (entry.label == BENIGN)).rows
        parts.append(batch.only(suspect[covered(batch.only(suspect), entry)]))
        if sum(len(part.rows) for part in parts) > MOST_SEQUENCE_ROWS:
            break
    whole = concatenated(parts)
    late = np.zeros(len(whole.rows), bool)
    pairs = np.unique(whole.rows["client_low"] * 31 + whole.rows["server_low"], return_inverse=True)[1]
    for pair in np.flatnonzero(np.bincount(pairs) >= 20) if entry.label == BENIGN else ():
        own = np.flatnonzero(pairs == pair)
        late[own[int(TAUGHT_SHARE * len(own)) :]] = True
    halves = (
        Sequence(entry.file, entry.label, whole.only(~late)),
        Sequence(f"the end of {entry.file}", entry.label, whole.only(late), True),
    )
    return [half for half in halves if len(half.batch.rows)]
