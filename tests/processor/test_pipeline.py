"""Several sensors at one site."""

from itertools import islice

import numpy as np
from support import metered
from verdicts import STREAM, crowd, pipeline, run, scan, suspects

from benchmarks import side_by_side
from lab import traces
from vedette_contracts.classes import BOT, BRUTE_FORCE, DDOS, DOS, WEB_ATTACK
from vedette_contracts.records import Batch
from vedette_contracts.wire import Envelope
from vedette_processor.pipeline import Pipeline, Stream
from vedette_processor.worker.messages import decode_suspects, encode_suspects

YEAR = 365 * 86_400


def play(*steps):
    """A step is a sensor and its rows, or a sensor alone when it ends."""
    site, alerts = pipeline(), []
    for sensor, *rows in steps:
        alerts += site.step(suspects(rows[0]), Stream(sensor)) if rows else site.finish(Stream(sensor))
    return list({alert.id: alert for alert in alerts}.values())


def test_one_attack_at_two_sensors_is_one_incident_with_the_larger_count():
    (incident,) = play(("a", run(DOS, count=10)), ("b", run(DOS, count=25)), ("a",), ("b",))
    assert incident.sensors == (("a", 1000, 60_000), ("b", 2500, 150_000))
    assert (incident.packets, incident.sensor, incident.closed) == (2500, "b", True)


def test_it_stays_open_until_each_sensor_has_closed_it():
    (incident,) = play(("a", run(DOS)), ("b", run(DOS)), ("a",))
    assert not incident.closed


def test_a_late_sensor_joins_the_closed_incident_but_a_later_attack_does_not():
    first, second = play(
        ("a", run(DOS)), ("a",), ("b", run(DOS)), ("b",), ("c", run(BOT, 9000, destination="10.9.9.9"))
    )
    assert [seen.sensor for seen in first.sensors] == ["a", "b"]
    assert [seen.sensor for seen in second.sensors] == ["c"]
    assert len(play(("a", run(DOS)), ("a",), ("b", run(DOS, 9000, port=81)))) == 2


def test_a_wrong_clock_neither_closes_nor_hides_another_sensors_incident():
    steps = ("a", run(DOS)), ("future", run(BOT, YEAR, port=1)), ("past", scan(-YEAR)), ("a", run(DOS, 2)), ("a",)
    flood, *others = play(*steps)
    assert (flood.attack, flood.packets, flood.sequence) == (DOS, 2000, 2)
    assert len(others) == 2


def test_sensors_with_different_clocks_still_share_an_open_incident():
    (incident,) = play(("a", crowd(DDOS)), ("b", crowd(DDOS, YEAR, port=81)))
    assert len(incident.sensors) == 2


def test_sensors_that_name_one_attack_differently_share_its_incident():
    assert len(play(("a", run(BRUTE_FORCE)), ("b", run(WEB_ATTACK)))) == 1
    flood = run(DOS, 1, count=100, pair_long_ports=10)
    absorbed, kept = play(("a", scan()), ("b", flood), ("a", flood))
    assert (absorbed.successor, absorbed.closed, len(kept.sensors)) == (kept.id, True, 2)


def test_evidence_is_a_bounded_sample_from_the_whole_life():
    site = pipeline(sampling=True)
    site.step(suspects(run(DOS, count=5000)), STREAM)
    (closed,) = site.finish(STREAM)
    clocks = np.concatenate([batch.rows["clock"] for _, batch in site.evidence])
    assert {incident for incident, _ in site.evidence} == {closed.id}
    assert 20 < len(clocks) < 50
    assert np.ptp(clocks) > 0.75 * 500e9


def test_suspects_that_cross_a_topic_give_the_same_alerts(scorer):
    batch = Batch(*metered(traces.merged(*islice(side_by_side.siege(0), 2))), 0)
    here, there = Pipeline("test", scorer), pipeline()
    message = encode_suspects(Envelope("test", "a", "run", 1, 0), scorer.score(batch.only(slice(14_000))))
    sent = decode_suspects(message.value, dict(message.headers))
    assert np.count_nonzero(sent.verdicts.stands_for == 0) > 1000
    expected = here.step(batch.only(slice(14_000)), STREAM) + here.finish(STREAM)
    assert there.step(sent, STREAM) + there.finish(STREAM) == expected != []
