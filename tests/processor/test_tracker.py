"""How verdicts on rows become incidents. The verdicts are given, so no model is involved."""

import numpy as np
import pytest
from support import CLIENT, SERVER
from verdicts import STREAM, alerts, crowd, incidents, pipeline, run, scan, suspects, verdict

from vedette_contracts.classes import BENIGN, BOT, BRUTE_FORCE, DDOS, DOS, PORT_SCAN, WEB_ATTACK
from vedette_contracts.records import OTHER_DESTINATIONS, OTHER_SOURCES
from vedette_processor.detectors import CLASSES


@pytest.mark.parametrize("rows", [run(DOS, count=3), run(DOS, confidence=0.7), run(BENIGN), run(DOS, gap=290)])
def test_few_unsure_or_scattered_rows_open_nothing(rows):
    assert incidents(rows) == []


def test_one_row_of_a_flood_inside_one_flow_is_enough():
    (incident,) = incidents([verdict(0, DOS, packets=10_000)])
    assert (incident.source_packets, incident.source_bytes) == (10_000, 600_000)


def test_an_incident_opens_is_updated_at_a_bounded_rate_and_closes():
    found = alerts(run(BRUTE_FORCE, count=600))
    assert [alert.sequence for alert in found] == [1, 2, 3, 4, 5, 6, 7]
    assert [alert.ecs()["event"]["action"] for alert in found] == ["opened", *["updated"] * 5, "closed"]
    assert len({alert.id for alert in found}) == 1
    assert (found[0].flows, found[-1].flows) == (4, 600)


def test_from_a_file_only_the_last_state_is_worded_and_it_is_the_same():
    rows = run(BRUTE_FORCE, count=600)
    assert [one.ecs() for one in alerts(rows, live=False)] == [alerts(rows)[-1].ecs()]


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
    found = alerts(scan(), run(DOS, 1, count=100, pair_long_ports=10))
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
    found = incidents(run(BRUTE_FORCE, count=6), run(WEB_ATTACK, 0.05))
    assert [incident.attack for incident in found] == [WEB_ATTACK]


def test_stray_verdicts_late_in_a_long_attack_open_no_second_incident():
    found = incidents(run(DOS, count=3000), run(BRUTE_FORCE, 200, count=100, gap=0.01))
    assert [(incident.attack, incident.flows) for incident in found] == [(DOS, 3100)]


def test_a_long_check_in_takes_in_stray_verdicts_and_not_an_attack_that_outpaces_it():
    polls = run(BOT, count=240, gap=60)
    assert [one.attack for one in incidents(polls, run(BRUTE_FORCE, 3630, count=60, gap=120))] == [BOT]
    assert [one.attack for one in incidents(polls, run(BRUTE_FORCE, 14_000, count=12))] == [BOT, BRUTE_FORCE]


def test_a_ddos_absorbs_the_dos_of_its_first_source():
    absorbed, wider = incidents(run(DOS), crowd(DDOS, 1), run(DOS, 14))
    assert (absorbed.attack, absorbed.closed, absorbed.successor) == (DOS, True, wider.id)
    assert (wider.attack, wider.source_packets) == (DDOS, 2120)


def test_reflected_replies_name_their_receiver_as_the_victim():
    replies = [verdict(host / 10, DDOS, SERVER, f"192.0.2.{host}", unsolicited=1) for host in range(1, 121)]
    (incident,) = incidents(replies)
    assert (incident.source, incident.destination) == (None, SERVER)


@pytest.mark.parametrize(("mixed", "packets"), [(0, 10_000), (OTHER_SOURCES, 1000), (OTHER_DESTINATIONS, 1000)])
def test_a_thinned_row_lends_its_own_hosts_nothing_of_others(mixed, packets):
    rows = run(DOS)
    for row, *_ in rows:
        row["added"] *= 10
        row["mixed"] = mixed
    assert incidents(rows)[0].source_packets == packets


def test_rows_that_were_spared_a_hearing_add_to_an_incident_and_open_none():
    for heard, expected in ((0, []), (4, [100])):
        rows, judge = suspects(run(BRUTE_FORCE, count=100)), pipeline(live=False)
        rows.verdicts.stands_for[heard:] = 0
        assert [one.flows for one in judge.step(rows, STREAM) + judge.finish(STREAM)] == expected


def test_alerts_do_not_depend_on_where_batches_end():
    rng = np.random.default_rng(0)
    times = rng.exponential(rng.choice([0.1, 2, 200], 2000, p=[0.8, 0.18, 0.02])).cumsum()
    rows = [
        verdict(time, rng.choice(CLASSES), *(f"10.0.0.{host}" for host in rng.integers(3, size=2)), packets=50, turns=3)
        for time in times
    ]
    assert len({alert.attack for alert in alerts(rows)}) == len(CLASSES) - 1
    assert alerts(rows) == alerts(rows, step=1) == alerts(rows, step=37)


def test_each_class_has_its_own_room_and_open_incidents_go_last():
    judge = pipeline(limits={"web attack": {"capacity": 10}, "bot": {"capacity": 1}})
    waiting = run(BOT, port=1)
    judge.step(suspects(waiting[:3] + run(WEB_ATTACK, 21) + crowd(WEB_ATTACK, 27) + waiting[4:]), STREAM)
    assert judge.counters == {"cases evicted": 111}
    assert sorted(one.attack for one in judge.finish(STREAM)) == [BOT, WEB_ATTACK]


def test_updates_slow_down_when_very_many_incidents_of_a_class_are_open():
    def updates(load):
        rows = [one for host in range(1, 21) for one in run(BRUTE_FORCE, count=100, gap=1, source=f"10.1.0.{host}")]
        return len(alerts(rows, limits={"brute force": {"update_load": load}}))

    assert updates(4) < updates(200) / 2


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
    (found,) = incidents(rows, notices=True)
    assert found.notice is None if notice is None else notice in found.notice
    assert (found.severity, found.ecs()["event"]["kind"]) == (("low", "event") if notice else ("high", "alert"))


def test_a_notice_that_becomes_an_incident_opens_then():
    quiet, alone = (run(BOT, at, destination="8.8.8.8", destination_long_peers=n) for at, n in ((0, 20), (100, 1)))
    assert alerts(quiet, alone)[0].ecs()["event"]["action"] == "opened"


def test_a_crowd_that_comes_later_does_not_turn_an_incident_into_a_notice():
    (incident,) = incidents(run(BOT), run(BOT, 100, destination_long_peers=50))
    assert incident.shown


def test_a_short_attack_is_told_whole_ten_seconds_on_without_waiting_to_close():
    opened, updated, closed = alerts(scan(count=40), [verdict(11, BENIGN), verdict(60, BENIGN)], step=1)
    assert [(one.flows, one.closed) for one in (opened, updated, closed)] == [(4, False), (40, False), (40, True)]


@pytest.mark.parametrize(
    ("attack", "feature"), [(BRUTE_FORCE, "reply_repeats"), (WEB_ATTACK, "reply_repeats"), (BOT, "request_repeats")]
)
def test_a_reason_gives_only_what_speaks_for_the_class(attack, feature):
    low, high = (incidents(run(attack, request_gaps=9, **{feature: share}))[0].reason for share in (0.1, 0.9))
    assert ("%" in low, "90% of recent" in high) == (False, True)


def test_two_incidents_that_begin_with_the_same_flow_have_two_ids():
    sweep = [verdict(host / 10, PORT_SCAN, destination=f"10.0.0.{host + 2}") for host in range(20)]
    (flood,) = rows = [verdict(3, DOS, packets=10_000)]
    flood[0]["start"] = sweep[0][0]["start"]
    assert [one.attack for one in incidents(sweep, rows)] == [PORT_SCAN, DOS]


def test_rows_that_were_spared_a_hearing_prolong_nothing_and_join_no_other_service():
    rows, judge = run(BRUTE_FORCE) + run(BENIGN, 2, port=81) + run(BENIGN, 5, count=200, gap=10), pipeline()
    (given := suspects(rows)).verdicts.stands_for[10:] = 0
    last = judge.step(given, STREAM)[-1]
    assert (last.closed, last.flows, last.port) == (True, 16, 80)


def test_one_connection_is_one_incident_however_its_verdicts_change():
    later = run(WEB_ATTACK, 100, count=3, gap=10, turns=30)
    for row, *_ in later:
        row["added"][1] = 0
    assert len(incidents(run(BRUTE_FORCE, gap=10), later)) == 1
