"""Capped tables, thinning, and rows that do not depend on how packets arrive."""

import copy
from itertools import chain

import numpy as np
import pytest
from support import CLIENT, DEMO, SERVER, Connection, metered, packet, reports, trace

from lab import traces
from vedette_contracts.features import COLUMN
from vedette_contracts.records import SECOND, TCP, Added, concatenated
from vedette_sensor.flows.finished import finished_flows
from vedette_sensor.meter import Meter, Sizes

SMALL = Sizes(1024, 1024, 64)


def flood(count, seconds):
    packets = np.repeat(packet(0, ("100.64.0.0", 40000), (SERVER, 80), TCP, "S"), count)
    packets["source_low"] += np.arange(count)
    packets["time"] += np.linspace(0, seconds * 1e9, count).astype(int)
    return packets


def totals(rows):
    return Added(*rows["added"].sum(axis=0).tolist())


@pytest.mark.parametrize("step", [1, 17, 1000])
@pytest.mark.parametrize("sizes", [Sizes(), Sizes(64, 64, 64)])
def test_rows_do_not_depend_on_the_size_of_reads(step, sizes):
    packets = traces.read(DEMO)
    rows, features = metered(packets, Meter(sizes=sizes))
    again, features_again = metered(packets, Meter(sizes=sizes), step)
    assert (rows == again).all()
    assert (features == features_again).all()
    assert totals(rows).client_packets + totals(rows).server_packets == len(packets)


def test_a_flood_is_thinned_and_keeps_its_totals():
    meter = Meter()
    rows, _ = metered(flood(100_000, 2), meter)
    assert len(rows) <= 8 * (32 + 13)  # eight ticks: the budget, and one row for each further 1,024
    assert meter.counters["rows thinned"] == 100_000 - len(rows)
    assert totals(rows) == (100_000, 100_000, 0, 0, 100_000, 100_000, 100_000, 0, 5_400_000, 0)


def test_full_tables_count_their_evictions_and_lose_no_packet():
    meter = Meter(sizes=SMALL)
    rows, features = metered(flood(50_000, 1), meter)
    assert totals(rows).client_packets == 50_000
    assert 50_000 - 1024 <= meter.counters["flows evicted"] <= 50_000
    assert meter.counters["neighbourhoods evicted"] > 100_000
    assert features[-1, COLUMN["destination_short_peers"]] > 45_000


def test_a_flood_does_not_wash_out_a_slow_scan_or_a_rhythm():
    scan = [packet(step - 10, (CLIENT, 40000), ("10.0.0.9", step + 1), TCP, "S") for step in range(20)]
    visits = [Connection(41000 + step, 443).open(step - 10).exchange(step - 9.9, 200, 100) for step in range(20)]
    rows = reports(traces.merged(trace(scan, *visits), flood(100_000, 10)), Meter(sizes=Sizes(1 << 16, 1 << 14, 64)))
    assert [row for row in rows if row["client"] == (CLIENT, 40000)][-1]["pair_long_ports"] > 19
    assert max(row["burst_gaps"] for row in rows) == 19


@pytest.mark.parametrize("sizes", [SMALL, Sizes(1 << 17, 1024, 64)])
def test_each_flow_is_let_go_once_even_when_the_table_overflows_or_fills_anew_in_a_tick(sizes):
    meter, latest = Meter(thinning=False, sizes=sizes), np.zeros(260_000, np.float32)
    burst = flood(130_000, 0.1)
    burst["time"] += 1000 * SECOND

    def batches():
        for batch in chain(meter.feed(flood(130_000, 100)), meter.feed(burst), meter.finish()):
            latest[batch.rows["flow"]] = batch.features[:, COLUMN["destination_long_peers"]]
            yield batch

    finished = concatenated([copy.deepcopy(batch) for batch in finished_flows(batches(), meter)])
    assert finished.rows["flow"].tolist() == list(range(260_000))
    assert np.array_equal(finished.features[:, COLUMN["destination_long_peers"]], latest)
    assert len(np.unique(latest)) > 100


def test_a_flood_between_ever_new_hosts_is_thinned_too():
    packets = flood(100_000, 1)
    packets["destination_low"] += np.arange(100_000)
    rows, _ = metered(packets)
    assert len(rows) < 1000
    assert totals(rows).client_packets == 100_000
