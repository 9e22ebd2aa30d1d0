"""Window and rhythm arithmetic, on cases small enough to work out on paper."""

from math import exp, log2

from pytest import approx  # noqa: PT013
from support import CLIENT, SERVER, Connection, flows, packet, picked, reports, trace

from vedette_contracts.records import ICMP, TCP


def probe(seconds, port, source=CLIENT, destination=SERVER, source_port=40000):
    return packet(seconds, (source, source_port), (destination, port), TCP, "S")


def check(row, **expected):
    assert picked(row, expected) == approx(expected, rel=1e-4, abs=1e-4)


def test_each_scope_counts_its_own_neighbours():
    others = [
        probe(0, 22),
        probe(0, 80, source_port=40001),
        probe(0, 80, destination="10.0.0.3"),
        probe(0, 80, "10.0.0.4"),
    ]
    check(
        flows(trace([probe(0, 80), *others]))[0],
        service_short_flows=2,
        pair_short_flows=3,
        pair_short_ports=2,
        pair_long_flows_per_ports=1.5,
        source_short_flows=4,
        source_short_peers=2,
        source_long_ports_per_peers=1.5,
        destination_short_flows=4,
        destination_short_peers=2,
    )


def test_counts_fade_by_e_in_each_range():
    last = flows(trace([probe(0, 1), probe(10, 2), probe(30, 3)]))[-1]
    short, long = exp(-3) + exp(-2) + 1, exp(-30 / 600) + exp(-20 / 600) + 1
    check(last, pair_short_flows=short, pair_short_ports=short, pair_long_flows=long, pair_long_ports=long)


def test_a_port_seen_again_is_still_one_port():
    last = flows(trace([probe(7 * step, 80, source_port=40000 + step) for step in range(20)]))[-1]
    check(last, pair_short_ports=1, pair_long_ports=1, source_long_peers=1)


def test_shares_of_answered_and_refused():
    refusals = [Connection(40000, port).send(0, 0, "S").send(1, 0.001, "RA") for port in (1, 2)]
    row = flows(trace(Connection().open(0).exchange(0.01, 10, 70), *refusals, [probe(0, 3)]))[0]
    check(row, pair_long_answered_per_flows=0.25, pair_long_refused_per_flows=0.5, pair_long_talking_per_flows=0.25)
    check(row, service_long_bytes_per_turns=10, service_long_returned_bytes_per_turns=70)


def test_a_flow_counts_once_however_often_it_is_reported_or_cut():
    connection = Connection().open(0)
    for step in range(1, 21):
        connection.exchange(step * 10, 50, 50)
    rows = reports(trace(connection))
    assert sum(row["added"].flows for row in rows) == 1
    assert sum(row["added"].requests for row in rows) == 20
    check(rows[-1], service_long_flows=exp(-200 / 600))


def test_closing_takes_a_connection_out_of_the_open_count():
    held = [Connection(40000 + number).open(0) for number in range(3)]
    held[0].close(20)
    row = flows(trace(*held, Connection(41000).open(60)))[-1]
    check(row, service_long_open=2 * exp(-60 / 600) + 1)


def test_replies_that_nobody_asked_for_count_against_their_receiver():
    replies = [packet(0, (f"192.0.2.{host}", 53), (SERVER, 40000), payload=500) for host in range(1, 6)]
    check(flows(trace(replies))[0], destination_short_peers=5, destination_short_unsolicited_per_flows=1, prompted=0)


def test_an_icmp_error_knows_that_it_was_prompted():
    probes = [packet(0, (CLIENT, 40000), (SERVER, port)) for port in range(1, 4)]
    check(flows(trace(probes, [packet(0.01, (SERVER, 3), (CLIENT, 3), ICMP, "S")]))[-1], is_icmp_error=1, prompted=3)


def test_the_rhythm_of_check_ins_outlives_their_connections():
    visits = [
        Connection(40000 + n).open(n * 900).exchange(n * 900 + 0.01, 255, 127).close(n * 900 + 0.1) for n in range(5)
    ]
    last = flows(trace(*visits))[-1]
    check(last, visit_gaps=4, visit_gap=log2(900_001), visit_jitter=0, request_size=8, reply_size=7)
    check(last, visit_steady=1, request_repeats=1, request_step=0, upload_repeats=1, download_size=7)


def test_the_rhythm_inside_one_connection():
    connection = Connection().open(0).exchange(1, 100, 10).exchange(1.1, 103, 10).exchange(3.1, 100, 10).close(3.2)
    check(
        flows(trace(connection))[0],
        request_gaps=2,
        request_gap=(log2(101) + log2(2001)) / 2,
        request_jitter=log2(2001) - log2(101),
        burst_gaps=1,
        visit_gaps=0,
        request_repeats=0.5,
        request_step=(log2(1 + 3) + 0) / 2,
        reply_repeats=1,
    )


def test_a_sweep_has_nearby_peers_and_a_client_does_not():
    for addresses, expected in (("10.1.0.{}", 1 - (7 / 8) ** 9), ("10.1.{}.1", 0)):
        check(
            flows(trace([probe(host, 80, destination=addresses.format(host)) for host in range(10)]))[-1],
            nearby_peers=expected,
        )
