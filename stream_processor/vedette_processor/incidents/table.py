"""The table of a sensor's cases: finding one by its key, ending it, and meeting its deadlines."""

import secrets
from typing import NamedTuple

import numpy as np

from vedette_contracts.finding import MOST_CLASSES
from vedette_processor.incidents.cases import CASE
from vedette_processor.incidents.totals import settle
from vedette_runtime.hashing import mix
from vedette_runtime.kernels import Record, inlined, kernel, stage

PAGE = 64  # cases in one piece of a checkpoint
NONE, FREE, ENDING = -1, -1, -2
NEVER, AT_ONCE = np.iinfo(np.int64).max, -1
# An event is its kind, a slot, and the line of a row or the place of a copy in `told`.
SAMPLED, TOLD, GONE = range(3)
MOST_EVENTS, MOST_TOLD, SPARE = 1024, 32, 6
CASES, OPEN = range(2)
STATE = np.dtype(
    [
        *((name, "i8") for name in ("seed", "events", "told")),
        ("next_due", "i8"),  # no deadline is earlier
        ("free_from", "i8"),  # no lower slot is free
        ("sampling", "?"),
        ("updates", "?"),  # whether anyone wants more than the last state of each incident
    ],
    align=True,
)


class Table(NamedTuple):
    cases: np.ndarray
    changed: np.ndarray  # by page
    # These derive from the cases, and lie apart so that a search of them touches little memory.
    kinds: np.ndarray  # each slot's class, or FREE or ENDING
    due: np.ndarray
    links: np.ndarray
    heads: np.ndarray
    counts: np.ndarray  # by class
    limits: np.ndarray
    state: np.ndarray
    events: np.ndarray
    told: np.ndarray


def new_table(cases: np.ndarray, limits: np.ndarray, *, sampling: bool, updates: bool) -> Table:
    """Its size must be a power of two, and at least a page. A slot with no findings is free."""
    size, state = len(cases), np.zeros(1, STATE)
    state["seed"], state["sampling"], state["updates"] = secrets.randbits(62), sampling, updates
    index = np.full(size, FREE, np.int8), np.full(size, NEVER), np.full(size, NONE), np.full(2 * size, NONE)
    room = state, np.zeros((MOST_EVENTS, 3), np.int64), np.zeros(MOST_TOLD, CASE)
    table = Table(cases, np.zeros(size // PAGE, bool), *index, np.zeros((MOST_CLASSES, 2), np.int64), limits, *room)
    if len(slots := np.flatnonzero(cases["findings"])):
        enter_all(table, slots)
    return table


@inlined
def head_of(table: Table, attack: int, key: tuple[int, int, int, int]) -> int:
    return mix(mix(mix(mix(table.state[0].seed + attack, key[0]), key[1]), key[2]), key[3]) >> 20 & len(table.heads) - 1


@inlined
def key_in(case: Record) -> tuple[int, int, int, int]:
    return case.key[0], case.key[1], case.key[2], case.key[3]


@inlined
def key_of(limits: Record, row: Record) -> tuple[int, int, int, int]:
    source, destination = limits.by_source, limits.by_destination
    return (
        row.client_high * source,
        row.client_low * source,
        row.server_high * destination,
        row.server_low * destination,
    )


@stage
def find(table: Table, attack: int, row: Record) -> int:
    """The slot of the case that a row of this class has the key of, or NONE."""
    key = key_of(table.limits[attack], row)
    slot = table.heads[head_of(table, attack, key)]
    while slot != NONE and (table.kinds[slot] != attack or key_in(table.cases[slot]) != key):
        slot = table.links[slot]
    return slot


@stage
def enter(table: Table, slot: int) -> None:
    case = table.cases[slot]
    head = head_of(table, case.attack, key_in(case))
    table.links[slot], table.heads[head], table.kinds[slot] = table.heads[head], slot, case.attack
    table.counts[case.attack, CASES] += 1
    table.counts[case.attack, OPEN] += case.sequence > 0


@stage
def leave(table: Table, slot: int) -> None:
    case = table.cases[slot]
    place, chain = head_of(table, case.attack, key_in(case)), table.heads
    while chain[place] != slot:
        place, chain = chain[place], table.links
    chain[place], table.kinds[slot] = table.links[slot], ENDING
    table.counts[case.attack, CASES] -= 1
    table.counts[case.attack, OPEN] -= case.sequence > 0


@inlined
def closes_at(table: Table, case: Record) -> int:
    return case.clock + int(table.limits[case.attack].patience)


@inlined
def watch(table: Table, slot: int, due: int) -> None:
    table.due[slot], table.changed[slot // PAGE] = due, True
    table.state[0].next_due = min(table.state[0].next_due, due)


@inlined
def next_deadline(table: Table, case: Record) -> int:
    return min(closes_at(table, case), case.next_update if case.untold else NEVER)


@kernel
def enter_all(table: Table, slots: np.ndarray) -> None:
    for place in range(len(slots)):
        enter(table, slots[place])
        table.due[slots[place]] = next_deadline(table, table.cases[slots[place]])


@inlined
def end(table: Table, slot: int) -> None:
    """Its key is free at once. Its last alert comes with the next deadlines, when there is room for it."""
    leave(table, slot)
    watch(table, slot, AT_ONCE)


@kernel
def end_all(table: Table, slots: np.ndarray) -> None:
    for place in range(len(slots)):
        end(table, slots[place])


@inlined
def free_slot(table: Table) -> int:
    """The lowest, so that cases stay on few pages; or NONE."""
    state = table.state[0]
    while state.free_from < len(table.kinds) and table.kinds[state.free_from] != FREE:
        state.free_from += 1
    return state.free_from if state.free_from < len(table.kinds) else NONE


@inlined
def note(table: Table, kind: int, slot: int, place: int) -> None:
    event = table.events[table.state[0].events]
    event[0], event[1], event[2] = kind, slot, place
    table.state[0].events += 1


@stage
def announce(table: Table, slot: int, clock: int) -> None:
    case, state = table.cases[slot], table.state[0]
    limits = table.limits[case.attack]
    interval = limits.update_interval * max(table.counts[case.attack, OPEN] / limits.update_load, 1)
    case.sequence, case.untold = case.sequence + 1, False
    case.next_update = max(clock, case.clock) + int(min(interval, limits.patience))
    if state.updates or case.ended:
        settle(case)
        table.told[state.told] = case
        note(table, TOLD, slot, state.told)
        state.told += 1


@inlined
def has_room(table: Table) -> bool:
    return table.state[0].events + SPARE <= MOST_EVENTS and table.state[0].told + SPARE <= MOST_TOLD


@inlined
def meet_deadline(table: Table, slot: int, time: int) -> None:
    case, state = table.cases[slot], table.state[0]
    if table.kinds[slot] != ENDING:
        if time < closes_at(table, case):
            announce(table, slot, time)
            watch(table, slot, closes_at(table, case))
            return
        leave(table, slot)
    case.ended = True
    if case.sequence:
        announce(table, slot, time)
    if state.sampling:
        note(table, GONE, slot, 0)
    case.findings, table.kinds[slot], state.free_from = 0, FREE, min(state.free_from, slot)
    watch(table, slot, NEVER)


@stage
def meet_deadlines(table: Table, clock: int) -> bool:
    """Those before `clock`, in order of time and slot. Return False if the events must be taken first."""
    state, due = table.state[0], table.due
    while state.next_due < clock:
        time, earliest = state.next_due, NEVER
        for page in range(0, len(due), PAGE):
            soonest = NEVER
            for slot in range(page, page + PAGE):
                soonest = min(soonest, due[np.uint64(slot)])
            if soonest > time:
                earliest = min(earliest, soonest)
                continue
            for slot in range(page, page + PAGE):
                if due[slot] <= time:
                    if not has_room(table):
                        return False
                    meet_deadline(table, slot, time)
                earliest = min(earliest, due[slot])
        state.next_due = earliest
    return has_room(table)
