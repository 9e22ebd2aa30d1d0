"""Writes a report as a row: the flow's own features, its windows and its service's rhythm."""

from typing import Any, NamedTuple

import numpy as np
from numba import float32

from vedette_contracts.features import COLUMN, COUNTERS, FEATURES, FLOW_FEATURES, RANGES, SCOPES, WINDOWS
from vedette_contracts.records import ICMP, ICMP6, ROW, TCP, TICK, UDP
from vedette_runtime.kernels import Record, inlined, stage
from vedette_sensor.decode.packets import ICMP_ERROR, RST, SYN
from vedette_sensor.features import windows as w
from vedette_sensor.features.ledgers import write_totals
from vedette_sensor.features.reports import ADDED, Reports, actor
from vedette_sensor.features.rhythm import MEASURES, Rhythms, slot_of
from vedette_sensor.features.vectors import ratios
from vedette_sensor.flows import services
from vedette_sensor.flows.conversation import CLIENT, SERVER, closed, refused, stamp_of, tcp_flags
from vedette_sensor.flows.table import FlowTable
from vedette_sensor.tables.index import CACHE_LINE, prefetch
from vedette_sensor.tables.memory import table

FIRST_RHYTHM = len(FLOW_FEATURES) + len(WINDOWS)
NAMED = np.dtype([(feature.name, "f4") for feature in FEATURES])


def lane(span: str, counter: str) -> int:
    return list(RANGES).index(span) * w.WIDTH + list(COUNTERS).index(counter) if counter else -1


def writer_of(scope: str) -> Any:
    """A scope's features are declared side by side."""
    own = [window for window in WINDOWS if window.scope == scope]
    recipes = [(lane(one.range, one.counter), lane(one.range, one.per)) for one in own]
    return ratios(len(RANGES) * w.WIDTH, recipes, COLUMN[own[0].feature.name])


write_service, write_pair, write_source, write_destination = map(writer_of, SCOPES)


class Output(NamedTuple):
    rows: np.ndarray
    features: np.ndarray
    named: np.ndarray  # the same memory as `features`
    length: np.ndarray


def new_output(size: int) -> Output:
    features = table((size, len(FEATURES)), np.float32)
    return Output(table(size, ROW), features, features.view(NAMED).reshape(size), table(1, np.int64))


@inlined
def is_group(high: int, low: int) -> bool:
    if high:
        return high >> 56 == -1
    return low >> 28 & 15 == 14 or low & 255 == 255


@inlined
def write_flow(flow: Record, out: Record) -> None:
    out.duration = (flow.last - flow.first) * 1e-6
    out.client_packets, out.server_packets = flow.packets[CLIENT], flow.packets[SERVER]
    out.client_bytes, out.server_bytes = flow.payload[CLIENT], flow.payload[SERVER]
    out.first_request, out.first_reply = flow.first_turn[CLIENT], flow.first_turn[SERVER]
    out.turns, out.stalled_turns = flow.requests, flow.stalled
    icmp = flow.protocol == ICMP or flow.protocol == ICMP6
    out.is_tcp, out.is_udp, out.is_icmp = flow.protocol == TCP, flow.protocol == UDP, icmp
    out.is_icmp_error = icmp and flow.flags[CLIENT] & ICMP_ERROR != 0
    out.handshake, out.reset = tcp_flags(flow) & SYN != 0, tcp_flags(flow) & RST != 0
    out.answered, out.refused, out.closed = flow.answered and flow.solicited, refused(flow), closed(flow)
    out.fragmented, out.continued = flow.fragmented, flow.continued
    out.unsolicited, out.server_first = not flow.solicited, flow.server_first
    out.to_group = is_group(flow.high[1 - actor(flow)], flow.low[1 - actor(flow)])
    kind = services.OTHER if icmp else services.KINDS[flow.port[SERVER]]
    out.login_service = kind == services.LOGIN
    out.web_service, out.dns_service = kind == services.WEB, kind == services.DNS


@inlined
def write_windows(report: Record, windows: w.Windows, features: np.ndarray) -> None:
    write_service(windows.counts, report.slots[w.SERVICE], features)
    write_pair(windows.counts, report.slots[w.PAIR], features)
    write_source(windows.counts, report.slots[w.SOURCE], features)
    write_destination(windows.counts, report.slots[w.DESTINATION], features)


@inlined
def write_identity(flow: Record, report: Record, row: Record) -> None:
    row.start, row.end, row.offset = stamp_of(report.first, flow), stamp_of(report.last, flow), flow.offset
    row.client_high, row.client_low, row.client_port = flow.high[CLIENT], flow.low[CLIENT], flow.port[CLIENT]
    row.server_high, row.server_low, row.server_port = flow.high[SERVER], flow.low[SERVER], flow.port[SERVER]
    row.protocol, row.mixed = flow.protocol, report.mixed
    for field in range(ADDED):
        row.added[field] = report.added[field]


@inlined
def write_spell(
    reports: Reports, windows: w.Windows, report: Record, scope: int, flow: Record, totals: np.ndarray
) -> tuple[int, int]:
    """Return the times of the first and last packets that the totals hold."""
    ledger, present = reports.ledgers[report.slots[scope]], windows.states[report.slots[scope]].has_ledger
    write_totals(ledger, present, totals)
    return (ledger.since, stamp_of(ledger.until, flow)) if present else (stamp_of(flow.first, flow), 0)


@stage
def write_rows(
    reports: Reports, count: int, flows: FlowTable, windows: w.Windows, rhythms: Rhythms, tick: int, output: Output
) -> None:
    mask = len(flows.flows) - 1
    for position in range(count):
        report, flow = reports.items[position], flows.flows[reports.due[position] & mask]
        report.rhythm = slot_of(rhythms, flow.service) if report.kept else -1
        prefetch(rhythms.entries, max(report.rhythm, 0), 0)
        prefetch(rhythms.entries, max(report.rhythm, 0), CACHE_LINE)
    for position in range(count):
        report, flow = reports.items[position], flows.flows[reports.due[position] & mask]
        if not report.kept:
            continue
        line = output.length[0]
        output.length[0] += 1
        row, named, features = output.rows[line], output.named[line], output.features[line]
        row.clock, row.flow = tick * TICK, reports.due[position]
        write_identity(flow, report, row)
        row.service_since, row.service_until = write_spell(
            reports, windows, report, w.SERVICE, flow, row.service_totals
        )
        row.pair_since, row.pair_until = write_spell(reports, windows, report, w.PAIR, flow, row.pair_totals)
        write_flow(flow, named)
        named.beside_flood = report.apart
        named.prompted, named.nearby_peers = 0, windows.states[report.slots[w.SOURCE]].steady
        if named.unsolicited or named.is_icmp_error:
            named.prompted = w.peek(windows, w.PAIR, report.reverse_pair, w.PACKETS, tick)
        write_windows(report, windows, features)
        rhythm = rhythms.entries[max(report.rhythm, 0)]
        for measure in range(MEASURES):
            features[FIRST_RHYTHM + measure] = rhythm.measures[measure] if report.rhythm >= 0 else float32(0)
