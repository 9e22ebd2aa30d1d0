"""A compact sample of what a bundle learned from, so that it can be retrained with no captures at hand.

Features are stored as one byte each. Addresses are replaced by serial numbers, and times start at one second.
"""

import io
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vedette_contracts.bundle import Input
from vedette_contracts.classes import BENIGN
from vedette_contracts.labels import Sequence
from vedette_contracts.manifest import Entry
from vedette_contracts.records import IPV4_PREFIX, LATEST_TIME, ROW, SECOND, Batch
from vedette_contracts.wire import TIMES
from vedette_processor.detectors import CLASSES
from vedette_processor.scoring.scaling import Scaler
from vedette_processor.scoring.scorer import Scorer
from vedette_sensor.inputs.reading import Examined, Reading
from vedette_sensor.meter import Meter
from vedette_trainer.data.examples import Examples, covered
from vedette_trainer.data.splits import TEST, TRAIN, VALIDATION

ROWS = {TRAIN: 60_000, VALIDATION: 6000, TEST: 6000}
SEQUENCES = {BENIGN: 200} | dict.fromkeys(CLASSES[1:], 40)
SEQUENCE_ROWS = 60
MOST_METERED = 20_000


@dataclass
class ReplaySet:
    sets: dict[str, Examples]
    sequences: list[Sequence]


def benign_share(scorer: Scorer, features: np.ndarray) -> np.ndarray:
    return scorer.voters.network_votes(features)[:, 0]


def sample(rows: Examples, size: int, scorer: Scorer, rng: np.random.Generator, *, favour_hard: bool) -> Examples:
    """Rows near a boundary hold it in place, so training gets more of them."""
    said = scorer.voters.network_votes(rows.features)[np.arange(len(rows)), rows.labels]
    weights = np.where((said > 0.3) & (said < 0.99) & favour_hard, 5.0, 1.0)
    return rows[np.sort(np.argsort(rng.exponential(1 / weights))[:size])]


def anonymous(rows: np.ndarray) -> np.ndarray:
    hosts = np.stack(
        [np.concatenate([rows[f"client_{half}"], rows[f"server_{half}"]]) for half in ("high", "low")], axis=1
    )
    rows["client_low"], rows["server_low"] = (
        IPV4_PREFIX + 1 + np.unique(hosts, axis=0, return_inverse=True)[1].reshape(2, -1)
    )
    rows["client_high"] = rows["server_high"] = rows["client_port"] = rows["flow"] = 0
    zero = min(rows[name][rows[name] > 0].min(initial=LATEST_TIME) for name in TIMES) - SECOND
    for name in TIMES:
        rows[name] = np.maximum(rows[name] - zero, 0) // 10**7 * 10**7  # a time of 0 means none
    return rows


def sequence_of(entry: Entry, scorer: Scorer) -> Sequence | None:
    """An attack's first suspect rows, or the benign rows that come nearest to one."""
    rows, features = np.empty(0, ROW), Examples.joined([]).features
    for batch in Reading([entry.path], Meter(), Examined()):
        own = covered(batch, entry)
        rows, features = np.concatenate([rows, batch.rows[own]]), np.concatenate([features, batch.features[own]])
        if len(rows) > MOST_METERED:
            break
    calm = benign_share(scorer, scorer.view_of(features))
    chosen = np.sort(np.argsort(calm if entry.label == BENIGN else calm > 0.5, kind="stable")[:SEQUENCE_ROWS])
    if not len(chosen):
        return None
    rows = anonymous(rows[chosen])
    return Sequence(Path(entry.file).name, entry.label, Batch(rows, features[chosen], int(rows["clock"][-1])))


def gather(sets: dict[str, Examples], held_out: list[Entry], scorer: Scorer, seed: int) -> ReplaySet:
    """Sequences are drawn by lot, whether or not the bundle gets them right."""
    rng, sequences, room = np.random.default_rng(seed), [], dict(SEQUENCES)
    for entry in (held_out[place] for place in rng.permutation(len(held_out))):
        sequence = sequence_of(entry, scorer) if room.get(entry.label) else None
        if sequence:
            sequences.append(sequence)
            room[entry.label] -= 1
    return ReplaySet(
        {split: sample(sets[split], size, scorer, rng, favour_hard=split == TRAIN) for split, size in ROWS.items()},
        sequences,
    )


def pack(replay_set: ReplaySet, scaler: Scaler) -> bytes:
    def columns(features: np.ndarray) -> np.ndarray:
        return np.rint(scaler.scale(features) * 255).astype(np.uint8).T.copy()  # by column, it compresses better

    batches = [sequence.batch for sequence in replay_set.sequences]
    rows = np.concatenate([np.empty(0, ROW), *(batch.rows for batch in batches)])
    about = {
        "inputs": [one.model_dump() for one in scaler.inputs],
        "classes": CLASSES,
        "sequences": [(one.name, one.label, len(one.batch.rows)) for one in replay_set.sequences],
    }
    arrays = {"about": np.frombuffer(json.dumps(about).encode(), np.uint8)} | {
        f"row_{name}": rows[name] for name in ROW.names or ()
    }
    arrays["sequences"] = columns(
        np.concatenate([Examples.joined([]).features, *(batch.features for batch in batches)])
    )
    for split, examples in replay_set.sets.items():
        arrays |= {split: columns(examples.features), f"{split}_labels": examples.labels.astype(np.uint8)}
    np.savez_compressed(packed := io.BytesIO(), allow_pickle=False, **arrays)
    return packed.getvalue()


def read(path: Path) -> ReplaySet:
    with np.load(path) as arrays:
        about = json.loads(arrays["about"].tobytes())
        scaler = Scaler([Input(**one) for one in about["inputs"]])
        features = {name: scaler.unscale(arrays[name].T / 255) for name in (*ROWS, "sequences")}
        labels = np.array([CLASSES.index(name) for name in about["classes"]])
        sets = {split: Examples(features[split], labels[arrays[f"{split}_labels"]]) for split in ROWS}
        rows = np.zeros(len(features["sequences"]), ROW)
        for name in (name for name in arrays if name.startswith("row_")):
            rows[name.removeprefix("row_")] = arrays[name]
    sequences, start = [], 0
    for name, label, length in about["sequences"]:
        part, start = slice(start, start + length), start + length
        sequences.append(
            Sequence(name, label, Batch(rows[part], features["sequences"][part], int(rows["clock"][start - 1])))
        )
    return ReplaySet(sets, sequences)
