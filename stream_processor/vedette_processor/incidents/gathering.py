"""What one more finding, or another case, adds to a case."""

import math

from numba import int64

from vedette_contracts.features import RANGES
from vedette_contracts.finding import MOST_CLASSES, MOST_FACTS, NO_DOUBT
from vedette_contracts.records import OTHER_DESTINATIONS, OTHER_PORTS, OTHER_SOURCES, SECOND, TICK
from vedette_processor.incidents import cases as c
from vedette_processor.incidents.activity import mark, spread
from vedette_processor.incidents.tallies import HIGH, LOW, WEIGHT, tally
from vedette_processor.incidents.totals import take_spell
from vedette_runtime.hashing import mix
from vedette_runtime.kernels import Record, inlined, stage

LONG_RANGE = RANGES["long"] * SECOND
LARGEST_COUNT = 1 << 60
# However slow a case is, it may take in this many rows of another class for as many of its own.
LEAST_CREDIT = 2.0


@inlined
def pair_hash(row: Record) -> int:
    return mix(mix(mix(mix(1, row.client_high), row.client_low), row.server_high), row.server_low)


@inlined
def recent_pair(pair: int) -> tuple[int, int]:
    """Its place among a case's pairs, and its tag there."""
    return pair >> 16 & (c.RECENT_PAIRS - 1), pair & 0xFFFF | 1


@inlined
def credit_at(case: Record, clock: int, limits: Record) -> float:
    if clock <= case.clock or case.credit <= LEAST_CREDIT:
        return case.credit
    return max(case.credit * math.exp((case.clock - clock) / limits.settled), LEAST_CREDIT)


@inlined
def start_with(case: Record, row: Record) -> None:
    case.clock = case.first_clock = row.clock
    case.origin = case.start = case.end = row.start + row.offset
    case.step, case.next_sample, case.offsets[0] = TICK, 1, row.offset
    identity = case.identity
    identity[0], identity[1], identity[2], identity[3] = (
        row.client_high,
        row.client_low,
        row.server_high,
        row.server_low,
    )
    identity[4], identity[5], identity[6] = row.client_port, row.server_port, row.protocol
    identity[7], identity[8], identity[9] = case.start, row.flow, row.clock * (row.clock - case.start > 2 * TICK)


@stage
def add_traffic(case: Record, row: Record, finding: Record, limits: Record) -> tuple[int, int]:
    """Return how many rows it counts as, and how many flows and requests."""
    # A thinned row must not lend the traffic of other hosts to its own.
    apart = row.mixed & limits.keyed != 0
    divisor, mixed = (row.added[c.ROWS], 0) if apart else (1, row.mixed)
    rows, flows, requests, packets = row.added[c.ROWS], row.added[c.FLOWS], row.added[c.REQUESTS], row.added[c.PACKETS]
    if apart:
        rows, flows, requests, packets = 1, flows // divisor, requests // divisor, packets // divisor
    for place in range(c.ADDED):
        amount = row.added[place] // divisor if apart else row.added[place]
        case.added[place] = min(case.added[place] + amount, LARGEST_COUNT)
    case.connected = finding.connected
    case.blurred, case.fragmented = case.blurred or apart, case.fragmented or finding.fragmented

    start = row.start + row.offset
    end = max(start, row.end + row.offset)
    case.start, case.end, case.offsets[1] = min(case.start, start), max(case.end, end), row.offset
    # Flows report at doubling ages, so what a later row adds happened in the second half of its flow.
    spread(case, start if flows else start + (end - start) // 2, end, packets, max(requests, flows))

    rows = min(int(rows * finding.weight), LARGEST_COUNT)
    case.tallied = min(case.tallied + rows, LARGEST_COUNT)
    tallies, pair, at_port = case.tallies, pair_hash(row), 1 if mixed & OTHER_PORTS else rows
    source = tally(tallies[c.SOURCES], row.client_high, row.client_low, 1 if mixed & OTHER_SOURCES else rows)
    target = tally(tallies[c.DESTINATIONS], row.server_high, row.server_low, 1 if mixed & OTHER_DESTINATIONS else rows)
    port = tally(tallies[c.AIMS], int64(0), int64(finding.port), at_port)
    protocol = tally(tallies[c.PROTOCOLS], int64(0), int64(row.protocol), rows)
    place, tag = recent_pair(pair)
    case.pairs[place] = tag
    for scope in range(2 if source and target else 0):
        if scope == c.PAIR:
            name, since, until, totals = pair, row.pair_since, row.pair_until, row.pair_totals
        elif port and protocol:
            name = mix(pair, finding.port << 8 | row.protocol)
            since, until, totals = row.service_since, row.service_until, row.service_totals
        else:
            continue
        take_spell(case, scope, name, since, until, totals, row, limits.lead_in)
    return rows, flows + requests


@inlined
def add_finding(case: Record, row: Record, finding: Record, limits: Record) -> None:
    rows, activity = add_traffic(case, row, finding, limits)
    if row.clock == case.first_clock:  # a row's windows already hold others of its tick
        case.run_up[0] = max(finding.lately[0] - case.added[c.FLOWS], 0)
        case.run_up[1] = max(finding.lately[1] - case.added[c.REQUESTS], 0)
    if row.clock > case.clock:  # a faulty sensor's clock may run backwards
        case.support *= math.exp((case.clock - row.clock) / limits.patience)
        case.share *= math.exp((case.clock - row.clock) / LONG_RANGE)
    if finding.sure:
        case.support += finding.weight
        case.share += max(activity, 1) * finding.stands_for
    voices = rows * finding.stands_for
    case.verdicts[finding.attack] += voices
    earned = voices if finding.attack == case.attack else -voices
    case.credit = max(credit_at(case, row.clock, limits) + earned, 0)
    case.clock = row.clock


@inlined
def add_facts(case: Record, row: Record, finding: Record, limits: Record) -> None:
    """Only a finding of the case's own class has them."""
    case.requests_at_facts = case.added[c.REQUESTS]
    for place in range(MOST_FACTS):
        case.facts[place], case.peaks[place] = finding.facts[place], max(case.peaks[place], finding.facts[place])
    mark(case, row.end + row.offset, finding.mark)
    # Once an incident, always an incident: a crowd must not be able to talk one away.
    lifts = finding.doubt == NO_DOUBT and row.clock - case.first_clock < limits.notice_settles
    if (case.doubt or not case.sequence) and (finding.doubt > NO_DOUBT or lifts):
        case.doubt = finding.doubt


@inlined
def forget_facts(case: Record) -> None:
    case.doubt = case.marks_seen = case.marks_kept = case.marks_skipped = case.last_mark = 0
    for place in range(MOST_FACTS):
        case.peaks[place] = 0


@inlined
def check_rules(case: Record, finding: Record, rules: int, support: float) -> None:
    """A case is allowed until the findings that no rule covers would make an incident by themselves."""
    if case.rules != rules:
        case.rules = rules
        for attack in range(MOST_CLASSES):
            case.excused[attack], case.objections[attack] = False, 0
    for attack in range(MOST_CLASSES if rules else 0):
        excused = finding.excused >> attack & 1
        case.excused[attack] |= excused
        case.objections[attack] += 0 if excused else finding.weight
    case.allowed = case.excused[case.attack] and case.objections[case.attack] < support


@stage
def absorb(case: Record, other: Record) -> None:
    case.start, case.end = min(case.start, other.start), max(case.end, other.end)
    case.tallied = min(case.tallied + other.tallied, LARGEST_COUNT)
    case.blurred, case.fragmented = case.blurred or other.blurred, case.fragmented or other.fragmented
    for place in range(c.ADDED):
        case.added[place] = min(case.added[place] + other.added[place], LARGEST_COUNT)
    for which in range(4):
        entries = other.tallies[which]
        for place in range(c.TALLIED):
            if entries[place, WEIGHT]:
                tally(case.tallies[which], entries[place, HIGH], entries[place, LOW], entries[place, WEIGHT])
    other.absorbed = True
    for place in range(c.IDENTITY):
        other.successor[place] = case.identity[place]
