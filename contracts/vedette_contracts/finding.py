"""A finding is a row that a detector takes for its class, with all that the tracker must know of it."""

from typing import NamedTuple

import numpy as np

from vedette_contracts.records import Batch

MOST_CLASSES, MOST_FACTS = 16, 6
NO_FINDING = NO_PORT = -1
SPARED = -2  # a row with no verdict, of something that has long been busy
# Above these, a doubt is one of its detector's reasons for a notice, counted from 1.
KEEP_DOUBT, NO_DOUBT = -1, 0

FINDING = np.dtype(
    [
        ("attack", "i1"),  # the detector's place, NO_FINDING or SPARED
        ("sure", "?"),
        ("narrow", "?"),  # its source seems to be after this service alone
        ("exchange", "?"),  # a request in it was answered
        ("fragmented", "?"),
        ("connected", "?"),  # its service has several connections open
        ("port", "i4"),  # that was aimed at, or NO_PORT
        ("excused", "u2"),  # a bit for each class that an allow rule covers it for
        ("doubt", "i1"),
        ("stands_for", "f4"),  # rows, of which it is the sample
        ("weight", "f4"),  # rows' worth of evidence
        ("neighbours", "f4"),  # recent flows and requests around it that could be part of the same attack
        ("lately", "f4", 2),  # flows and requests of its service in the last seconds
        ("mark", "f4"),  # a value for the picture, or 0
        ("facts", "f4", MOST_FACTS),  # for the reason, in the order that its detector names them
    ],
    align=True,
)


class Findings(NamedTuple):
    """Each array has an entry for each row of the batch."""

    batch: Batch
    rows: np.ndarray  # the batch's, from the attacker's side
    findings: np.ndarray
    voters: tuple[str, ...]
    votes: np.ndarray  # each voter's chance of an attack
    weights: np.ndarray  # each voter's share in the row's verdict
    support: float  # the weight of sure rows that opens an incident
    bundle: str
    rules: str  # the id of the allow rules, if there are any
