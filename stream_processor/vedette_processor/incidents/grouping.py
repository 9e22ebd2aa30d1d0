"""Decides which findings make one attack, and when it opens or changes as an incident.

Every decision hangs on the findings and their clock, so it does not matter where batches end.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from vedette_contracts.finding import NO_FINDING, SPARED
from vedette_contracts.records import SECOND, Totals
from vedette_processor.incidents import cases as c
from vedette_processor.incidents import gathering as g
from vedette_processor.incidents import table as t
from vedette_processor.incidents.table import NONE, Table
from vedette_processor.incidents.tallies import LOW, has_value, is_dominated
from vedette_processor.incidents.totals import EXACT, settle
from vedette_runtime.kernels import Record, inlined, kernel, stage

# Why `track` returned.
DONE, EVENTS_WAIT, CLASS_IS_FULL, TABLE_IS_FULL = range(4)
# Each sample of evidence waits this much longer than the last, so a million rows leave about 60.
# Among very many cases of a class, each gets fewer.
GROWTH, CROWD, GROWTH_IN_A_CROWD = 1.25, 1000, 8
FLOWS, REQUESTS, PACKETS = map(Totals._fields.index, ("flows", "requests", "source_packets"))
BLANK = np.zeros(1, c.CASE)


class Given(NamedTuple):
    """One batch of findings."""

    rows: np.ndarray
    findings: np.ndarray
    votes: np.ndarray
    weights: np.ndarray
    lanes: np.ndarray  # where a case keeps each voter
    bundle: np.ndarray
    support: float
    rules: int
    clock: int


@inlined
def is_another_stage(case: Record, finding: Record, limits: Record) -> bool:
    """Whether one of the two is aimed at a single service, and the other is not."""
    one_port = is_dominated(case, c.AIMS)
    if not limits.by_destination:
        thin = case.added[c.FLOWS] <= limits.most_tries * case.added[c.PORTS]
        return case.sequence > 0 and thin and finding.narrow and not (one_port and is_dominated(case, c.DESTINATIONS))
    return (case.sequence > 0 or not limits.by_source) and one_port and case.tallies[c.AIMS, 0, LOW] != finding.port


@inlined
def belongs(table: Table, case: Record, row: Record, finding: Record) -> bool:
    """Whether a finding of another class, between the same two hosts, is the same attack under another name."""
    limits, pause = table.limits[case.attack], row.clock - case.clock
    if limits.by_destination and table.limits[finding.attack].by_destination:
        if pause > limits.same_session or not has_value(case.tallies[c.AIMS], finding.port):
            return False
    elif pause > limits.same_burst or not limits.resembles[finding.attack] or is_another_stage(case, finding, limits):
        return False
    if not row.added[c.FLOWS] and row.client_port == case.identity[c.SOURCE_PORT]:  # still its first connection
        return True
    # A settled case must not swallow an attack that outpaces it, as guessing does a poller.
    return row.clock - case.first_clock < limits.settled or g.credit_at(case, row.clock, limits) >= finding.weight


@stage
def between_the_two(table: Table, attack: int, row: Record) -> int:
    """The case of this class that has lately had the row's pair of hosts, or NONE."""
    slot = t.find(table, attack, row) if table.counts[attack, t.CASES] else NONE
    place, tag = g.recent_pair(g.pair_hash(row))
    return slot if slot != NONE and table.cases[slot].pairs[place] == tag else NONE


@inlined
def is_ahead(cases: np.ndarray, slot: int, other: int) -> bool:
    """An open case goes first, and then the one with the latest finding."""
    return other == NONE or (cases[slot].sequence > 0, cases[slot].clock) > (
        cases[other].sequence > 0,
        cases[other].clock,
    )


@inlined
def case_for(table: Table, row: Record, finding: Record) -> int:
    cases, wider = table.cases, table.limits[finding.attack].part_of
    if wider != c.NO_CLASS and table.counts[wider, t.OPEN]:
        slot = t.find(table, wider, row)
        if slot != NONE and cases[slot].sequence and row.clock - cases[slot].clock <= table.limits[wider].same_session:
            return slot
    best = t.find(table, int64(finding.attack), row)
    if best != NONE and cases[best].sequence:
        return best
    for attack in range(len(table.limits)):
        rival = between_the_two(table, attack, row) if attack != finding.attack else NONE
        if rival != NONE and belongs(table, cases[rival], row, finding) and is_ahead(cases, rival, best):
            best = rival
    return best


@inlined
def file_under(table: Table, slot: int, attack: int, row: Record) -> None:
    case = table.cases[slot]
    case.attack = attack
    case.key[0], case.key[1], case.key[2], case.key[3] = t.key_of(table.limits[attack], row)
    t.enter(table, slot)


@stage
def absorb_parts(table: Table, slot: int) -> None:
    """The first sources of a distributed attack can each pass for an attack of their own."""
    whole = table.cases[slot]
    for attack in range(len(table.limits)):
        limits = table.limits[attack]
        for other in range(len(table.kinds) if limits.part_of == whole.attack and table.counts[attack, t.CASES] else 0):
            part = table.cases[other]
            same_victim = table.kinds[other] == attack and t.key_in(part)[2:] == t.key_in(whole)[2:]
            if same_victim and whole.first_clock - part.clock <= limits.same_burst:
                g.absorb(whole, part)
                t.end(table, other)


@stage
def rename(table: Table, slot: int, row: Record, attack: int) -> int:
    """Move a case to the class that most of its rows now have. Return the slot of the case that carries on."""
    case, other = table.cases[slot], t.find(table, attack, row)
    if other != NONE:
        kept, lost = (other, slot) if table.cases[other].sequence else (slot, other)
        g.absorb(table.cases[kept], table.cases[lost])
        t.end(table, lost)
        if kept == other:
            return other
    t.leave(table, slot)
    file_under(table, slot, attack, row)
    g.forget_facts(case)
    case.next_update, case.credit = min(case.next_update, row.clock + SECOND), case.verdicts[attack]
    if case.sequence:
        absorb_parts(table, slot)
    return slot


@inlined
def with_run_up(own: int, run_up: float) -> float:
    return own + min(run_up, own)


@inlined
def is_convincing(case: Record, row: Record, finding: Record, limits: Record, support: float) -> bool:
    if case.support < support or case.share < limits.least_share * finding.neighbours:
        return False
    settle(case)
    # A service that was in use before has totals that cannot tell the first few tries from that use.
    partial = case.accuracy != EXACT and row.clock > case.first_clock
    flows = max(case.totals[FLOWS], partial * with_run_up(case.added[c.FLOWS], case.run_up[0]))
    requests = max(case.totals[REQUESTS], partial * with_run_up(case.added[c.REQUESTS], case.run_up[1]))
    packets, seconds = case.totals[PACKETS], (case.span[1] - case.span[0]) / SECOND
    for way in range(limits.sizes):
        least = limits.least[way]
        if flows >= least[0] and requests >= least[1] and packets >= least[2] and seconds >= least[3]:
            return True
    return False


@inlined
def open_case(table: Table, slot: int, row: Record) -> None:
    case = table.cases[slot]
    absorb_parts(table, slot)
    for attack in range(len(table.limits)):
        other = between_the_two(table, attack, row)
        if other != NONE and table.cases[other].sequence:  # the pair's totals hold the traffic of both
            case.accompanied = table.cases[other].accompanied = table.changed[other // t.PAGE] = True
            case.spell_tag[c.PAIR] = 0
    table.counts[case.attack, t.OPEN] += 1


@inlined
def take(table: Table, slot: int, given: Given, line: int) -> None:
    row, finding, case = given.rows[line], given.findings[line], table.cases[slot]
    g.add_finding(case, row, finding, table.limits[case.attack])
    if case.verdicts[finding.attack] > case.verdicts[case.attack]:
        slot = rename(table, slot, row, int64(finding.attack))
        case = table.cases[slot]
    limits, was_allowed = table.limits[case.attack], case.allowed
    if finding.attack == case.attack:
        g.add_facts(case, row, finding, limits)
    g.check_rules(case, finding, given.rules, given.support)
    case.findings, case.bundle[0], case.bundle[1] = case.findings + 1, given.bundle[0], given.bundle[1]
    for voter in range(len(given.lanes)):
        weight = given.weights[line, voter] * finding.stands_for
        case.votes[given.lanes[voter]] += weight * given.votes[line, voter]
        case.weights[given.lanes[voter]] += weight
    if table.state[0].sampling and case.findings >= case.next_sample:
        t.note(table, t.SAMPLED, slot, line)
        crowded = table.counts[case.attack, t.CASES] > CROWD
        case.next_sample = case.findings * (GROWTH_IN_A_CROWD if crowded else GROWTH)
    opens = not case.sequence and is_convincing(case, row, finding, limits, given.support)
    if opens:
        open_case(table, slot, row)
    # A short attack may send no further row, and must not stand at its first few until it closes.
    case.untold = case.sequence > 0
    if opens or (case.sequence and (row.clock >= case.next_update or case.allowed != was_allowed)):
        t.announce(table, slot, row.clock)
    t.watch(table, slot, t.next_deadline(table, case))


@inlined
def fits(case: Record, row: Record, finding: Record, limits: Record) -> bool:
    """Whether a row with no verdict is more of what the case has just had."""
    place, tag = g.recent_pair(g.pair_hash(row))
    at_its_port = not is_dominated(case, c.AIMS) or case.tallies[c.AIMS, 0, LOW] == finding.port
    return (
        row.clock - case.clock <= limits.settled and at_its_port and (case.pairs[place] == tag or not finding.exchange)
    )


@inlined
def take_spared(table: Table, row: Record, finding: Record) -> None:
    """It keeps no case alive, or ordinary use of a service would prolong an attack on it."""
    cases, best = table.cases, NONE
    for attack in range(len(table.limits)):
        slot = t.find(table, attack, row) if table.counts[attack, t.CASES] else NONE
        if slot != NONE and fits(cases[slot], row, finding, table.limits[attack]) and is_ahead(cases, slot, best):
            best = slot
    if best != NONE:
        case = cases[best]
        g.add_traffic(case, row, finding, table.limits[case.attack])
        if case.sequence and not case.untold:
            case.untold, case.next_update = True, max(case.next_update, row.clock)
        t.watch(table, best, t.next_deadline(table, case))


@kernel
def track(table: Table, given: Given, start: int) -> tuple[int, int]:
    """Return the first finding that is not yet taken, and why."""
    state = table.state[0]
    for line in range(start, len(given.rows)):
        row, finding = given.rows[line], given.findings[line]
        if finding.attack == NO_FINDING:
            continue
        if (state.next_due < row.clock or not t.has_room(table)) and not t.meet_deadlines(table, row.clock):
            return line, EVENTS_WAIT
        if finding.attack == SPARED:
            take_spared(table, row, finding)
            continue
        slot, attack = case_for(table, row, finding), int64(finding.attack)
        may_add_one = slot == NONE or table.kinds[slot] != attack
        if may_add_one and table.counts[attack, t.CASES] >= table.limits[attack].capacity:
            return line, CLASS_IS_FULL
        if slot == NONE:
            slot = t.free_slot(table)
            if slot == NONE:
                return line, TABLE_IS_FULL
            table.cases[slot] = BLANK[0]
            g.start_with(table.cases[slot], row)
            file_under(table, slot, attack, row)
        take(table, slot, given, line)
    return len(given.rows), DONE if t.meet_deadlines(table, given.clock) else EVENTS_WAIT
