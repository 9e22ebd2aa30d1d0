"""How verdicts on rows become incidents. The votes are given, so no model is involved."""

import numpy as np
import pytest
from support import CLIENT, SERVER
from verdicts import DEFAULT_POLICY, alerts, crowd, incidents, run, scan, suspects, verdict

from vedette_contracts.classes import BENIGN, BOT, BRUTE_FORCE, CLASSES, DDOS, DOS, PORT_SCAN, WEB_ATTACK
from vedette_processor.incidents import tracker
from vedette_processor.incidents.tracker import Tracker
from vedette_processor.pipeline import Site

pytestmark = pytest.mark.usefixtures("any_size")


@pytest.mark.parametrize("rows", [run(DOS, count=3), run(DOS, confidence=0.7), run(BENIGN), run(DOS, gap=290)])
def test_few_unsure_or_scattered_rows_open_nothing(rows):
    assert incidents(rows) == []


def test_one_row_of_a_flood_inside_one_flow_is_enough():
    (incident,) = incidents([verdict(0, DOS, packets=10_000)])
    assert (incident.source_packets, incident.source_bytes) == (10_000, 600_000)


def test_an_incident_opens_is_updated_at_a_bounded_rate_and_closes():
    found = alerts(run(BRUTE_FORCE, count=600))
    assert [alert.sequence for alert in found] == [1, 2, 3, 4, 5, 6, 7]
    assert [alert.closed for alert in found] == [False] * 6 + [True]
    assert len({alert.id for alert in found}) == 1
    assert (found[0].flows, found[-1].flows) == (4, 600)


def test_a_scan_gathers_by_source_and_a_ddos_by_destination():
    sweep = [verdict(host, PORT_SCAN, destination=f"10.1.0.{host}") for host in range(1, 21)]
    first, second = incidents(sweep, crowd(DDOS, 100))
    assert (first.attack, first.source, first.destination, first.destinations) == (PORT_SCAN, CLIENT, None, 20)
    assert (second.attack, second.source, second.destination, second.sources) == (DDOS, None, SERVER, 120)


def test_a_scan_that_repeats_each_minute_is_one_incident_and_a_later_one_is_another():
    first, second = incidents(*(scan(60 * minute) for minute in (0, 1, 2, 3, 60)))
    assert (first.flows, second.flows) == (40, 10)
    assert (first.end - first.start).seconds == 180


def test_a_flood_that_starts_like_a_scan_keeps_its_id_and_changes_class():
    found = alerts(scan(), run(DOS, 1, 100, pair_long_ports=10))
    assert (found[0].attack, found[-1].attack) == (PORT_SCAN, DOS)
    assert len({alert.id for alert in found}) == 1


def test_a_flood_of_one_service_is_not_the_scan_just_before_or_after_it():
    flood = {"count": 100, "pair_long_ports": 1}
    assert [one.attack for one in incidents(scan(), run(DOS, 1, **flood))] == [PORT_SCAN, DOS]
    assert [one.attack for one in incidents(run(DOS, **flood), scan(11))] == [DOS, PORT_SCAN]


def test_the_steps_of_an_intrusion_are_separate_incidents():
    found = incidents(scan(), run(BRUTE_FORCE, 1, port=22), run(WEB_ATTACK, 2), run(DOS, 200))
    assert [incident.attack for incident in found] == [PORT_SCAN, BRUTE_FORCE, WEB_ATTACK, DOS]


def test_mixed_verdicts_on_one_service_are_one_incident_of_the_majority_class():
    assert [incident.attack for incident in incidents(run(BOT, count=6), run(WEB_ATTACK, 0.05, 30))] == [WEB_ATTACK]


def test_a_ddos_absorbs_the_dos_of_its_first_source():
    absorbed, wider = incidents(run(DOS), crowd(DDOS, 1), run(DOS, 14))
    assert (absorbed.attack, absorbed.closed, absorbed.successor) == (DOS, True, wider.id)
    assert (wider.attack, wider.source_packets) == (DDOS, 140)


def test_reflected_replies_name_their_receiver_as_the_victim():
    replies = [verdict(host / 10, DDOS, SERVER, f"192.0.2.{host}", unsolicited=1) for host in range(1, 121)]
    (incident,) = incidents(replies)
    assert (incident.source, incident.destination) == (None, SERVER)


def test_alerts_do_not_depend_on_where_batches_end():
    rng = np.random.default_rng(0)
    times = rng.exponential(rng.choice([0.1, 2, 200], 2000, p=[0.8, 0.18, 0.02])).cumsum()
    rows = [
        verdict(time, rng.choice(CLASSES), *(f"10.0.0.{host}" for host in rng.integers(3, size=2))) for time in times
    ]
    assert len(alerts(rows)) > 50
    assert alerts(rows) == alerts(rows, step=1) == alerts(rows, step=37)


def test_cases_are_capped_and_open_incidents_go_last(monkeypatch):
    monkeypatch.setattr(tracker, "MOST_CASES", 10)
    judge = Tracker("test")
    judge.observe(suspects(run(BOT) + crowd(WEB_ATTACK, 2)), DEFAULT_POLICY)
    assert judge.evicted == 111
    assert [report.incident.attack for report in judge.finish()] == [BOT]


@pytest.mark.parametrize(
    ("server", "knowledge", "notice"),
    [
        (SERVER, {"destination_long_peers": 1}, None),
        (SERVER, {"destination_long_peers": 5}, "5 hosts use that server"),
        ("8.8.8.8", {"request_size": 6}, "keep-alive"),
        ("8.8.8.8", {"destination_long_peers": 5}, None),
        ("8.8.8.8", {"destination_long_peers": 20}, "20 hosts use that server"),
        (SERVER, {"source_long_peers": 9, "nearby_peers": 0.6}, "as a monitor does"),
        ("8.8.8.8", {"source_long_peers": 9, "nearby_peers": 0.6}, None),
    ],
)
def test_a_check_in_that_the_site_can_explain_is_a_notice_shown_only_on_request(server, knowledge, notice):
    rows = run(BOT, destination=server, **knowledge)
    assert len(incidents(rows)) == (notice is None)
    (found,) = Site("test", notices=True).observe("a", suspects(rows), DEFAULT_POLICY)
    assert found.notice is None if notice is None else notice in found.notice
    assert (found.severity, found.ecs()["event"]["kind"]) == (("low", "event") if notice else ("high", "alert"))


def test_a_crowd_that_comes_later_does_not_turn_an_incident_into_a_notice():
    (incident,) = incidents(run(BOT), run(BOT, 20, destination_long_peers=50))
    assert incident.shown


def test_a_short_attack_is_told_whole_ten_seconds_on_without_waiting_to_close():
    opened, updated, closed = alerts(scan(count=40), [verdict(11, BENIGN), verdict(60, BENIGN)], step=1)
    assert [(one.flows, one.closed) for one in (opened, updated, closed)] == [(4, False), (40, False), (40, True)]
