"""Writes a report as a row: the flow's own features, its windows and its service's rhythm."""

from typing import NamedTuple

import numpy as np
from numba import float32, uint64

from vedette_contracts.features import COUNTERS, FEATURES, FLOW_FEATURES, RANGES, SCOPES, WINDOWS
from vedette_contracts.kernels import Record, inlined, stage
from vedette_contracts.rows import ICMP, ICMP6, ROW, TCP, TICK, UDP
from vedette_sensor import services
from vedette_sensor import windows as w
from vedette_sensor.conversation import CLIENT, SERVER, closed, refused, tcp_flags
from vedette_sensor.flows import FlowTable
from vedette_sensor.index import prefetch, table
from vedette_sensor.packets import ICMP_ERROR, RST, SYN
from vedette_sensor.reports import ADDED, Reports, actor
from vedette_sensor.rhythm import MEASURES, Rhythms, slot_of

FIRST_WINDOW = len(FLOW_FEATURES)
FIRST_RHYTHM = FIRST_WINDOW + len(WINDOWS)
NAMED = np.dtype([(feature.name, "f4") for feature in FEATURES])


def lane(span: str, counter: str) -> int:
    return list(RANGES).index(span) * w.WIDTH + list(COUNTERS).index(counter) if counter else -1


# For each window feature: its scope, the lane to read, and the lane to divide by or -1.
RECIPES = np.array(
    [(list(SCOPES).index(x.scope), lane(x.range, x.counter), lane(x.range, x.per)) for x in WINDOWS], np.int8
)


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
    out.turns, out.stalled_turns = flow.turns, flow.stalled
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
    for column in range(len(RECIPES)):
        slot = uint64(report.slots[uint64(RECIPES[column, 0])])
        value = windows.counts[slot, uint64(RECIPES[column, 1])]
        if RECIPES[column, 2] >= 0:
            value /= max(windows.counts[slot, uint64(RECIPES[column, 2])], float32(1))
        features[FIRST_WINDOW + column] = value


@inlined
def write_identity(flow: Record, report: Record, row: Record) -> None:
    row.start, row.end = flow.first - flow.offset, flow.last - flow.offset
    row.client_high, row.client_low, row.client_port = flow.high[CLIENT], flow.low[CLIENT], flow.port[CLIENT]
    row.server_high, row.server_low, row.server_port = flow.high[SERVER], flow.low[SERVER], flow.port[SERVER]
    row.protocol = flow.protocol
    for field in range(ADDED):
        row.added[field] = report.added[field]


@stage
def write_rows(
    reports: Reports, count: int, flows: FlowTable, windows: w.Windows, rhythms: Rhythms, tick: int, output: Output
) -> None:
    mask = len(flows.flows) - 1
    for position in range(count):
        report, flow = reports.items[position], flows.flows[reports.due[position] & mask]
        report.rhythm = slot_of(rhythms, flow.service) if report.kept else -1
        prefetch(rhythms.entries, max(report.rhythm, 0), 0)
    for position in range(count):
        report, flow = reports.items[position], flows.flows[reports.due[position] & mask]
        if not report.kept:
            continue
        line = output.length[0]
        output.length[0] += 1
        row, named, features = output.rows[line], output.named[line], output.features[line]
        row.clock, row.flow = tick * TICK, reports.due[position]
        write_identity(flow, report, row)
        row.service_since = windows.states[report.slots[w.SERVICE]].since
        row.pair_since = windows.states[report.slots[w.PAIR]].since
        write_flow(flow, named)
        named.prompted, named.nearby_peers = 0, windows.states[report.slots[w.SOURCE]].nearby
        if named.unsolicited or named.is_icmp_error:
            named.prompted = w.peek(windows, w.PAIR, report.reverse_pair, w.PACKETS, tick)
        write_windows(report, windows, features)
        rhythm = rhythms.entries[max(report.rhythm, 0)]
        for measure in range(MEASURES):
            features[FIRST_RHYTHM + measure] = rhythm.measures[measure] if report.rhythm >= 0 else float32(0)
