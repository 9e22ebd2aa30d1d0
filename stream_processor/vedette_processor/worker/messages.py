"""Suspects as Kafka messages."""

import math

from vedette_contracts import wire
from vedette_contracts.bundle import VOTERS, Opening
from vedette_contracts.classes import CLASSES
from vedette_contracts.wire import Envelope, Message, UnreadableError
from vedette_processor.scoring.scorer import Suspects

# On a message with no rows: the tracker's own note that the sensor has not been heard since this sequence.
SILENT = "silent"


def encode_suspects(envelope: Envelope, suspects: Suspects) -> Message:
    headers = envelope._asdict() | suspects.opening._asdict() | {"bundle": suspects.bundle}
    return wire.encode(suspects.batch, headers, votes=suspects.votes, confidence=suspects.confidence)


def decode_suspects(value: bytes, headers: dict[str, bytes]) -> Suspects:
    batch, matrices = wire.decode(value, headers, votes=len(VOTERS) * len(CLASSES), confidence=len(CLASSES))
    try:
        opening = Opening(*(float(wire.header(headers, name)) for name in Opening._fields))
    except ValueError:
        opening = Opening(math.nan, math.nan)
    if not (0 <= opening.confidence <= 1 and opening.support > 0):
        raise UnreadableError("its confidence or support header is not a valid number")
    if any(shares.max(initial=0) > 1 for shares in matrices.values()):
        raise UnreadableError("it holds a vote or a confidence above 1")
    votes = matrices["votes"].reshape(-1, len(VOTERS), len(CLASSES))
    return Suspects(batch, votes, matrices["confidence"], wire.header(headers, "bundle"), opening)
