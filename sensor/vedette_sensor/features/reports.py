"""Counts the flows that are due into their neighbourhoods."""

from typing import NamedTuple

import numpy as np
from numba import float32, int32, uint64

from vedette_contracts.features import SCOPES
from vedette_contracts.records import Added
from vedette_runtime.hashing import mix
from vedette_runtime.kernels import Record, inlined, stage
from vedette_sensor.features import windows as w
from vedette_sensor.features.ledgers import enter, new_ledgers
from vedette_sensor.features.rhythm import Events
from vedette_sensor.flows.conversation import CLIENT, SERVER, closed, established, refused, settle
from vedette_sensor.flows.table import FlowTable, host_key, pair_key, service_key
from vedette_sensor.tables.index import prefetch
from vedette_sensor.tables.memory import table

# Reports are made this many at a time, so that their neighbourhoods stay in the processor's cache.
SLICE = 1024
AIMS_REMEMBERED = 8
FLOOD_FLOWS = 2000  # in the short range
# A flood's first flow and turn earn its sources no standing in the tables.
FLOOD_DISCOUNT = np.float32(2)
ADDED = len(Added._fields)
ROWS, FLOWS, ANSWERED, TURNS, PORTS, PAIRS, PACKETS, _, BYTES, _ = range(ADDED)
REPORT = np.dtype(
    [
        ("keys", "i8", len(SCOPES)),
        ("slots", "i4", len(SCOPES)),
        ("new", "u1", len(SCOPES)),
        ("reverse_pair", "i8"),
        ("added", "i8", ADDED),
        ("rhythm", "i4"),
        # Thinning
        ("aim", "i4"),  # the protocol and the port
        ("mixed", "u1"),
        ("actor", "u1"),
        ("first", "i8"),
        ("last", "i8"),
        ("group", "i4"),
        ("members", "i4"),
        ("passed", "i4"),
        ("carrier", "i4"),
        ("apart", "?"),
        ("familiar", "?"),
        ("kept", "?"),
    ],
    align=True,
)


class Reports(NamedTuple):
    due: np.ndarray  # flow numbers
    items: np.ndarray
    counted: np.ndarray  # for each flow, what the windows already hold of it
    delta: np.ndarray
    ledgers: np.ndarray


def new_reports(flows: int, neighbourhoods: int) -> Reports:
    counted, delta = table((flows, w.WIDTH), np.float32), table(2 * w.WIDTH, np.float32)
    return Reports(table(SLICE, np.int64), table(SLICE, REPORT), counted, delta, new_ledgers(neighbourhoods))


@inlined
def actor(flow: Record) -> int:
    """Replies that nobody asked for are their sender's doing, so they count as sent by the server."""
    return CLIENT if flow.solicited else SERVER


@inlined
def find_keys(report: Record, flow: Record, seed: int) -> None:
    side = actor(flow)
    source = host_key(seed, flow.high[side], flow.low[side])
    destination = host_key(seed, flow.high[1 - side], flow.low[1 - side])
    report.keys[w.SOURCE], report.keys[w.DESTINATION] = source, destination
    report.keys[w.PAIR], report.reverse_pair = pair_key(source, destination), pair_key(destination, source)
    report.keys[w.SERVICE] = service_key(report.keys[w.PAIR], flow.protocol, flow.port[1 - side])
    report.aim, report.mixed = flow.protocol << 16 | flow.port[1 - side], 0
    report.first, report.last, report.actor = flow.first, flow.last, side


@inlined
def write_totals(flow: Record, totals: np.ndarray) -> None:
    side, new = actor(flow), not flow.continued
    totals[w.FLOWS] = new
    totals[w.ANSWERED] = new and flow.answered and flow.solicited
    totals[w.REFUSED] = new and refused(flow)
    totals[w.TALKING] = new and flow.payload[side] > 0
    totals[w.UNSOLICITED] = new and not flow.solicited
    totals[w.CLOSED] = new and closed(flow)
    totals[w.LIFETIME] = (flow.last - flow.first) * 1e-6 * totals[w.CLOSED]
    totals[w.PACKETS], totals[w.RETURNED] = flow.packets[side], flow.packets[1 - side]
    totals[w.BYTES], totals[w.RETURNED_BYTES] = flow.payload[side], flow.payload[1 - side]
    totals[w.TURNS], totals[w.STALLED] = flow.requests, flow.stalled
    totals[w.OPEN] = totals[w.PORTS] = totals[w.PEERS] = 0


@inlined
def take_aim(state: Record, aim: int, first: bool) -> None:
    steady = state.steady + ((aim == state.aim) - state.steady) / AIMS_REMEMBERED
    state.steady = 0 if first or steady < w.NEGLIGIBLE else steady
    state.aim = aim


@inlined
def is_flood(report: Record, port: int, windows: w.Windows) -> bool:
    """Whether the destination is flooded, and this flow is not set apart from the flood by its port."""
    slot, new = uint64(report.slots[w.DESTINATION]), report.new[w.DESTINATION]
    victim, flooded = windows.states[slot], not new and windows.counts[slot, w.FLOWS] > FLOOD_FLOWS
    report.apart = flooded and port != victim.aim and victim.steady > 0.5
    usual = victim.aim
    take_aim(victim, port, new)
    victim.aim = usual if report.apart else port
    return flooded and not report.apart


@inlined
def count_report(
    report: Record, flow: Record, counted: np.ndarray, reports: Reports, windows: w.Windows, tick: int
) -> None:
    delta = reports.delta
    for side in range(2):
        report.added[PACKETS + side], report.added[BYTES + side] = flow.new_packets[side], flow.new_bytes[side]
        flow.packets[side] += flow.new_packets[side]
        flow.new_packets[side] = flow.new_bytes[side] = 0

    # A flow whose client spoke late moves to other neighbourhoods, which have yet to count it.
    known = flow.reported and not (flow.solicited and counted[w.UNSOLICITED])
    flow.reported = True
    write_totals(flow, delta)
    for lane in range(w.WIDTH):
        total = delta[lane]
        delta[lane] = delta[w.WIDTH + lane] = total - (counted[lane] if known else float32(0))
        counted[lane] = total
    report.added[ROWS], report.added[FLOWS] = 1, delta[w.FLOWS]
    report.added[ANSWERED], report.added[TURNS] = delta[w.ANSWERED], delta[w.TURNS]

    is_open = established(flow) and not closed(flow)
    if is_open != flow.counted_open:
        flow.opened = tick if is_open else flow.opened  # closing takes back what is left of the opening
        for span in range(2):
            delta[span * w.WIDTH + w.OPEN] = w.faded(windows, tick - flow.opened, span) * (1 if is_open else -1)
        flow.counted_open = is_open

    target = 1 - actor(flow)
    discount = FLOOD_DISCOUNT if is_flood(report, flow.port[target], windows) else float32(0)
    for scope in range(4):
        age = w.add(windows, report.slots[scope], report.new[scope], tick, delta, discount)
        if scope <= w.PAIR:  # a service is one port of the wider scopes, and a pair is one peer
            for span in range(2):
                delta[span * w.WIDTH + w.PORTS + scope] = 1 - w.faded(windows, age, span)
            report.added[PORTS + scope] = age >= w.LONG_TICKS
            slot = uint64(report.slots[scope])
            if discount and report.new[scope]:  # few of a flood's strangers come back, and each would miss the cache
                windows.states[slot].has_ledger = False
            else:
                enter(reports.ledgers[slot], windows.states[slot], scope, age, flow, 1 - target, report.added)
    if report.added[PAIRS]:
        # A sweep walks through a subnet. A client's servers, and a peer's peers, are all over the place.
        subnet = int32(mix(flow.high[target], flow.low[target] >> 8))
        take_aim(windows.states[report.slots[w.SOURCE]], subnet, report.new[w.SOURCE])


@stage
def count_reports(
    reports: Reports, count: int, flows: FlowTable, windows: w.Windows, events: Events, seed: int, tick: int
) -> None:
    """Three passes, each of which fetches ahead what the next will need."""
    mask = len(flows.flows) - 1
    for position in range(count):
        report, flow = reports.items[position], flows.flows[reports.due[position] & mask]
        settle(flow, events)
        find_keys(report, flow, seed)
        prefetch(reports.counted, reports.due[position] & mask, 0)
        for scope in range(4):
            prefetch(windows.buckets, w.bucket_in(windows, scope, report.keys[scope]), 0)
    for position in range(count):
        report = reports.items[position]
        for scope in range(4):
            slot, report.new[scope] = w.claim(windows, scope, report.keys[scope], tick)
            report.slots[scope] = slot
            prefetch(windows.counts, slot, 0)
            prefetch(windows.counts, slot, 64)
            prefetch(windows.states, slot, 0)
        victim = report.slots[w.DESTINATION]  # only that of the report before is sure to be in the cache
        if victim != reports.items[max(position - 1, 0)].slots[w.DESTINATION] or (
            windows.counts[victim, w.FLOWS] <= FLOOD_FLOWS
        ):
            prefetch(reports.ledgers, report.slots[w.SERVICE], 0)
            prefetch(reports.ledgers, report.slots[w.PAIR], 0)
    for position in range(count):
        slot = reports.due[position] & mask
        count_report(reports.items[position], flows.flows[slot], reports.counted[slot], reports, windows, tick)
