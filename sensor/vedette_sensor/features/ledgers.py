"""Running totals of each service and pair, which do not fade. They let an alert count rows that were never suspect."""

import numpy as np
from numba import uint64

from vedette_contracts.records import SECOND, TICK, TOTALLED
from vedette_runtime.kernels import Record, inlined
from vedette_sensor.features import windows as w
from vedette_sensor.flows.conversation import stamp_of
from vedette_sensor.tables.memory import table

# A pause this long ends a pair's spell, and that of a service that was only probed. A beacon's lasts for hours.
SPELL_ENDS = 60 * SECOND // TICK
# `since` is a stamp, so that it stays true if the clock is set; `until` is the sensor's time.
# It fills one cache line: flows, answered flows, requests and ports; then packets and bytes, of the sender first.
LEDGER = np.dtype([("since", "i8"), ("until", "i8"), ("events", "u4", 4), ("traffic", "i8", 4)])
REQUESTS = 2


def new_ledgers(neighbourhoods: int) -> np.ndarray:
    """They share the slots of the first two scopes' windows."""
    return table(2 * neighbourhoods, LEDGER)


@inlined
def enter(ledger: Record, state: Record, scope: int, age: int, flow: Record, side: int, added: np.ndarray) -> None:
    """Add a report of a flow that `side` began, `age` ticks after the last."""
    if not state.has_ledger or age >= (w.HORIZON if scope == w.SERVICE and ledger.events[REQUESTS] else SPELL_ENDS):
        state.has_ledger, ledger.since, ledger.until = True, stamp_of(flow.first, flow), flow.last
        for place in range(4):
            ledger.events[place] = ledger.traffic[place] = 0
    ledger.until = max(ledger.until, flow.last)
    for place in range(4):
        ledger.events[place] += added[TOTALLED[place]]
        ledger.traffic[place] += added[uint64(TOTALLED[4 + (place ^ side)])]


@inlined
def write_totals(ledger: Record, present: bool, totals: np.ndarray) -> None:
    for place in range(4):
        totals[place] = ledger.events[place] if present else 0
        totals[4 + place] = ledger.traffic[place] if present else 0
