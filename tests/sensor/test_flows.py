"""Flow arithmetic, on cases small enough to work out on paper."""

import numpy as np
import pytest
from support import CLIENT, SERVER, Connection, flows, packet, picked, reports, trace

from vedette_contracts.records import ICMP, TCP
from vedette_sensor.meter import Meter

HERE, THERE = (CLIENT, 40000), (SERVER, 80)
SIZES = {"client_bytes": 130, "server_bytes": 2500, "first_request": 100, "first_reply": 2000, "turns": 2}


def two_exchanges(**options):
    return Connection(**options).open(0).exchange(0.01, 100, 2000).exchange(0.05, 30, 500).close(0.1)


def test_a_whole_connection():
    (flow,) = flows(trace(two_exchanges()))
    expected = SIZES | {"client_packets": 8, "server_packets": 4, "duration": 102, "handshake": 1, "answered": 1}
    expected |= {"closed": 1, "reset": 0, "refused": 0, "web_service": 1, "is_tcp": 1, "server_first": 0}
    assert picked(flow, expected) == expected
    assert (flow["added"].client_bytes, flow["added"].server_bytes) == (8 * 54 + 130, 4 * 54 + 2500)


@pytest.mark.parametrize(
    "view",
    [
        lambda packets: packets[packets["source_port"] == 40000],
        lambda packets: packets[packets["source_port"] == 80],
        lambda packets: np.repeat(packets, 2),
        lambda packets: packets[packets["payload"] != 2000],
        lambda packets: packets[packets["payload"] > 0],
        lambda packets: packets[1:],
    ],
    ids=["client only", "server only", "duplicated", "reply lost", "payload only", "no SYN"],
)
def test_sizes_and_turns_survive_a_poor_view(view):
    (flow,) = flows(view(trace(two_exchanges())))
    assert picked(flow, SIZES) == SIZES
    assert flow["client"] == HERE


def test_sequence_numbers_may_wrap():
    assert picked(flows(trace(two_exchanges(first_sequence=2**32 - 50)))[0], SIZES) == SIZES


@pytest.mark.field_report(2)
def test_a_lone_syn_is_a_flow():
    (flow,) = flows(trace(Connection().send(0, 0, "S")))
    assert picked(flow, ["client_packets", "answered", "duration"]) == {
        "client_packets": 1,
        "answered": 0,
        "duration": 0,
    }


def test_a_reset_to_a_syn_is_a_refusal():
    (flow,) = flows(trace(Connection().send(0, 0, "S").send(1, 0.01, "RA")))
    assert (flow["refused"], flow["answered"], flow["reset"]) == (1, 0, 1)


@pytest.mark.parametrize(
    ("first", "unsolicited"),
    [
        (packet(0, THERE, HERE, TCP, "SA"), 1),
        (packet(0, THERE, HERE, TCP, "PA", 10), 1),
        (packet(0, (SERVER, 53), HERE, payload=10), 1),
        (packet(0, HERE, THERE, TCP, "A"), 0),
        (packet(0, HERE, (SERVER, 50000), payload=10), 0),
    ],
)
def test_the_client_is_found_without_a_handshake(first, unsolicited):
    (flow,) = flows(trace([first]))
    assert (flow["client"], flow["unsolicited"]) == (HERE, unsolicited)


def test_a_syn_from_a_low_port_still_comes_from_the_client():
    assert flows(trace([packet(0, (CLIENT, 20), (SERVER, 50000), TCP, "S")]))[0]["client"] == (CLIENT, 20)


def test_an_echo_and_its_reply_are_one_flow():
    (flow,) = flows(
        trace([packet(0, (CLIENT, 8), (SERVER, 0), ICMP), packet(0.1, (SERVER, 0), (CLIENT, 8), ICMP, "F")])
    )
    assert (flow["is_icmp"], flow["answered"], flow["server_packets"]) == (1, 1, 1)


@pytest.mark.field_report(4)
def test_a_finished_flow_absorbs_stragglers_until_a_syn():
    packets = trace(two_exchanges().send(1, 5), Connection().open(10))
    assert [flow["client_packets"] + flow["server_packets"] for flow in flows(packets)] == [13, 3]


@pytest.mark.field_report(4)
def test_a_repeated_fin_from_one_side_does_not_finish_a_flow():
    assert len(flows(trace(Connection().open(0).send(0, 1, "FA").send(0, 2, "FA").send(0, 3, "S")))) == 1


def test_a_flow_is_cut_after_120_seconds_and_keeps_its_direction():
    connection = (
        Connection(50000, 50001).open(0).send(0, 120, "PA", 10).send(1, 120.001, "PA", 20).send(0, 900, "PA", 5)
    )
    found = [picked(flow, ["client", "continued", "client_bytes", "server_bytes"]) for flow in flows(trace(connection))]
    assert [tuple(flow.values()) for flow in found] == [
        ((CLIENT, 50000), 0, 10, 0),
        ((CLIENT, 50000), 1, 0, 20),
        ((CLIENT, 50000), 1, 5, 0),
    ]


def test_speaking_again_after_a_silence_is_a_stalled_turn():
    connection = (
        Connection().open(0).send(0, 0.1, "PA", 9).send(0, 0.2, "PA", 9).send(0, 5, "PA", 9).send(0, 10, "PA", 9)
    )
    (flow,) = flows(trace(connection))
    assert (flow["turns"], flow["stalled_turns"], flow["first_request"]) == (3, 2, 18)


def test_reports_come_within_a_tick_and_then_at_doubling_ages_with_what_is_new():
    steady = [packet(0.1 + step / 4, HERE, THERE, payload=1) for step in range(60)]
    rows = reports(trace(steady, [packet(500, (CLIENT, 1), THERE)]))
    assert [(row["at"], row["added"].client_packets) for row in rows if row["flow"] == 0] == [
        (0.25, 1),
        (1, 3),
        (2, 4),
        (4, 8),
        (8, 16),
        (16, 28),
    ]


def test_a_clock_that_is_set_back_does_not_squeeze_what_follows():
    packets = np.concatenate(
        [trace([packet(start + step, (CLIENT, 2000 + step), THERE) for step in range(100)]) for start in (9000, 0)]
    )
    packets["source_port"][100:] += 100
    meter = Meter()
    assert max(row["service_short_flows"] for row in reports(packets, meter)) < 12
    assert meter.counters["clock steps"] == 1


def test_resetting_a_reflected_syn_ack_leaves_it_unsolicited():
    (flow,) = flows(trace([packet(0, THERE, HERE, TCP, "SA"), packet(0.001, HERE, THERE, TCP, "R")]))
    assert (flow["client"], flow["unsolicited"]) == (HERE, 1)
