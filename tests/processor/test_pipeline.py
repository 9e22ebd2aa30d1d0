"""Several sensors at one site, and state that survives a checkpoint."""

import numpy as np
import pytest
from support import DEMO, metered
from verdicts import DEFAULT_POLICY, crowd, run, scan, suspects

from lab import traces
from vedette_contracts.classes import BOT, BRUTE_FORCE, DDOS, DOS, WEB_ATTACK
from vedette_contracts.records import Batch
from vedette_processor.pipeline import Site
from vedette_processor.worker import checkpoints
from vedette_processor.worker.checkpoints import Checkpoint

pytestmark = pytest.mark.usefixtures("any_size")

YEAR = 365 * 86_400


def play(*steps):
    """A step is a sensor and its rows, or a sensor alone when it ends."""
    site, alerts = Site("test"), []
    for sensor, *rows in steps:
        alerts += (
            site.observe(sensor, suspects(rows[0]), DEFAULT_POLICY) if rows else site.finish(sensor, DEFAULT_POLICY)
        )
    return list({alert.id: alert for alert in alerts}.values())


def test_one_attack_at_two_sensors_is_one_incident_with_the_larger_count():
    (incident,) = play(("a", run(DOS, count=10)), ("b", run(DOS, count=25)), ("a",), ("b",))
    assert incident.sensors == (("a", 10, 600), ("b", 25, 1500))
    assert (incident.packets, incident.sensor, incident.closed) == (25, "b", True)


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
    assert (flood.attack, flood.packets, flood.sequence) == (DOS, 20, 2)
    assert len(others) == 2


def test_sensors_with_different_clocks_still_share_an_open_incident():
    (incident,) = play(("a", crowd(DDOS)), ("b", crowd(DDOS, YEAR, port=81)))
    assert len(incident.sensors) == 2


def test_sensors_that_name_one_attack_differently_share_its_incident():
    assert len(play(("a", run(BRUTE_FORCE)), ("b", run(WEB_ATTACK)))) == 1
    flood = run(DOS, 1, 100, pair_long_ports=10)
    absorbed, kept = play(("a", scan()), ("b", flood), ("a", flood))
    assert (absorbed.successor, absorbed.closed, len(kept.sensors)) == (kept.id, True, 2)


def test_evidence_is_a_bounded_sample_from_the_whole_life():
    site = Site("test", sampling=True)
    site.observe("a", suspects(run(DOS, count=5000)), DEFAULT_POLICY)
    (closed,) = site.finish("a", DEFAULT_POLICY)
    clocks = np.concatenate([batch.rows["clock"] for _, batch in site.evidence])
    assert {incident for incident, _ in site.evidence} == {closed.id}
    assert 20 < len(clocks) < 50
    assert np.ptp(clocks) > 0.75 * 500e9


def demo_batches(scorer):
    rows, features = metered(traces.read(DEMO))
    return [scorer.score(part) for part in Batch(rows, features, int(rows["clock"][-1])).parts(25)]


def restored(message):
    return Site("test", sampling=True, state=checkpoints.decode(message.value, dict(message.headers)).site)


def test_a_checkpoint_after_every_batch_changes_no_alert(scorer):
    def alerts(between):
        site, found = Site("test", sampling=True), []
        for batch in demo_batches(scorer):
            found += site.observe("a", batch, DEFAULT_POLICY) + site.observe("b", batch, DEFAULT_POLICY)
            site = between(site)
        return found + site.finish("a", DEFAULT_POLICY)

    expected = alerts(lambda site: site)
    assert len(expected) > 20
    assert alerts(lambda site: restored(checkpoints.encode(Checkpoint(site.state(), {}, 0, 0)))) == expected
