"""Suspects as Kafka messages. Their headers name the classes and the voters."""

from dataclasses import replace

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from vedette_contracts import wire
from vedette_contracts.bundle import Opening
from vedette_contracts.classes import BENIGN
from vedette_contracts.errors import cause_of
from vedette_contracts.records import Batch
from vedette_contracts.wire import Envelope, Message, UnreadableError
from vedette_processor.detectors import DETECTORS
from vedette_processor.incidents.cases import MOST_VOTERS
from vedette_processor.incidents.findings import READ_OF_EVERY_ROW
from vedette_processor.scoring.suspects import Suspects, Verdicts
from vedette_processor.worker import first_formats

FORMAT = 2
# On a message with no rows: the tracker's own note that the sensor has not been heard since this sequence.
SILENT = "silent"
MOST_STOOD_FOR = 1 << 16


class Names(BaseModel, allow_inf_nan=False):
    confidence: float = Field(ge=0, le=1)
    support: float = Field(gt=0)
    classes: tuple[str, ...] = Field(first_formats.CLASSES, min_length=1)
    voters: tuple[str, ...] = Field(tuple(first_formats.WEIGHTS), min_length=1, max_length=MOST_VOTERS)


def lightened(suspects: Suspects) -> Batch:
    """Under attack most rows are spared a hearing, and zeros cost almost nothing to pack."""
    batch, spared = suspects.batch, np.flatnonzero(suspects.verdicts.stands_for == 0)
    if not len(spared):
        return batch
    features = batch.features.copy()
    features[spared] = 0
    for column in READ_OF_EVERY_ROW:
        features[:, column][spared] = batch.features[:, column][spared]
    return replace(batch, features=features)


def encode_suspects(envelope: Envelope, suspects: Suspects) -> Message:
    names = {"format": FORMAT, "classes": ",".join(suspects.classes), "voters": ",".join(suspects.voters)}
    headers = envelope._asdict() | suspects.opening._asdict() | names | {"bundle": suspects.bundle}
    *each_row, votes, weights = suspects.verdicts
    verdicts = np.column_stack(each_row).astype(np.float32)
    return wire.encode(lightened(suspects), headers, wire.QUICK_ZSTD, verdicts=verdicts, votes=votes, weights=weights)


def decode_suspects(value: bytes, headers: dict[str, bytes]) -> Suspects:
    if (version := wire.number(headers, "format") if "format" in headers else 1) > FORMAT:
        raise UnreadableError(f"it has format {version}, and this version reads up to {FORMAT}: upgrade all workers")
    given: dict[str, object] = {name: wire.header(headers, name) for name in Opening._fields}
    given |= {name: wire.header(headers, name).split(",") for name in ("classes", "voters") if version > 1}
    try:
        names = Names.model_validate(given)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        raise UnreadableError(f"its {first['loc'][0]} header is not valid: {cause_of(first)}") from None
    if names.classes[0] != BENIGN or set(names.classes[1:]) - DETECTORS.keys():
        raise UnreadableError("it has classes that this version lacks: upgrade all workers")
    batch, verdicts = verdicts_of(value, headers, names) if version > 1 else first_formats.verdicts_of(value, headers)
    if any(shares.max(initial=0) > 1 for shares in (verdicts.confidence, verdicts.votes, verdicts.weights)):
        raise UnreadableError("it holds a vote or a confidence above 1")
    opening = Opening(names.confidence, names.support)
    return Suspects(batch, names.classes, names.voters, verdicts, wire.header(headers, "bundle"), opening)


def verdicts_of(value: bytes, headers: dict[str, bytes], names: Names) -> tuple[Batch, Verdicts]:
    batch, matrices = wire.decode(value, headers, verdicts=3, votes=len(names.voters), weights=len(names.voters))
    attack, confidence, stands_for = matrices["verdicts"].T
    if attack.max(initial=0) >= len(names.classes) or stands_for.max(initial=0) > MOST_STOOD_FOR:
        raise UnreadableError("it holds a verdict of no class, or for too many rows")
    votes, weights = matrices["votes"].copy(), matrices["weights"].copy()  # a kernel is compiled for writable arrays
    return batch, Verdicts(attack.astype(np.intp), confidence, stands_for, votes, weights)
