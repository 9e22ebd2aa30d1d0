"""What a case's traffic amounts to.

Its own sums hold only the rows that were suspect. Where it is aimed at one service or one host, the sensor's running
totals hold the others too, such as the first few tries, which pass as ordinary.
"""

import numpy as np

from vedette_contracts.records import TOTALLED
from vedette_processor.incidents.cases import (
    AIMS,
    DESTINATIONS,
    PACKETS,
    PAIR,
    PROTOCOLS,
    SERVICE,
    SOURCES,
    TOTALS,
)
from vedette_processor.incidents.tallies import WEIGHT, is_dominated
from vedette_runtime.kernels import Record, stage

EXACT, LOWER_BOUND, ROUGH = range(3)
SENT = TOTALLED.index(PACKETS)
# With less of its packets than this, a spell began late or fell behind.
COVERS = 0.8


@stage
def take_spell(
    case: Record, scope: int, tag: int, since: int, until: int, totals: np.ndarray, row: Record, lead_in: float
) -> None:
    """Take a row's totals of the case's main service or pair, which `tag` names."""
    base, kept = case.spell_base[scope], case.spell_totals[scope]
    if not until or (scope == PAIR and case.accompanied):
        case.spell_whole[scope] = False
        return
    if case.spell_tag[scope] != tag:
        whole = since <= row.end and case.start - row.offset - since <= lead_in
        case.spell_tag[scope], case.spell_whole[scope], case.spell_end[scope] = tag, whole, 0
        case.spell_start[scope] = (since if whole else row.start) + row.offset
        for place in range(TOTALS):
            base[place] = 0 if whole else totals[place] - (0 if row.mixed else row.added[TOTALLED[place]])
    elif case.spell_since[scope] != since:  # the sensor has begun another
        case.spell_whole[scope] = False
        for place in range(TOTALS):
            base[place] = -kept[place]
    case.spell_since[scope], case.spell_end[scope] = since, max(case.spell_end[scope], until + row.offset)
    for place in range(TOTALS):
        kept[place] = max(totals[place] - base[place], 0)


@stage
def settle(case: Record) -> None:
    """Work out its totals, the span of their packets, and their accuracy."""
    one_service = is_dominated(case, AIMS) and is_dominated(case, PROTOCOLS)
    scope = SERVICE if one_service else PAIR
    has_spell = is_dominated(case, SOURCES) and is_dominated(case, DESTINATIONS) and case.spell_tag[scope] != 0
    whole = has_spell and case.spell_whole[scope] and case.spell_totals[scope, SENT] >= COVERS * case.added[PACKETS]
    case.accuracy = EXACT if whole else ROUGH if case.blurred else LOWER_BOUND
    for which in range(0 if whole else 4):
        if is_dominated(case, which) and case.tallies[which, 0, WEIGHT] < case.tallied:
            case.accuracy = ROUGH  # its sums hold rows that its filter leaves out
    for place in range(TOTALS):
        own = 0 if whole else case.added[TOTALLED[place]]
        case.totals[place] = max(own, case.spell_totals[scope, place] if has_spell else 0)
    case.span[0], case.span[1] = case.start, case.end
    if has_spell:
        start, end = case.spell_start[scope], case.spell_end[scope]
        case.span[0], case.span[1] = (start, end) if whole else (min(start, case.start), max(end, case.end))
