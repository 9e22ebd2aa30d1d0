"""What users stored must open in every later release. The files in tests/stored never change."""

import shutil

import pytest
from support import RECORDINGS, ROOT
from verdicts import Topic, pipeline

import vedette
from vedette.web import listing
from vedette.web.view import incident_view
from vedette_contracts import wire
from vedette_contracts.allowance import Allowance
from vedette_contracts.incident import read_alert
from vedette_contracts.labels import Label
from vedette_processor.pipeline import Stream
from vedette_processor.worker.messages import decode_suspects
from vedette_sensor.uplink.spool import Spool
from vedette_store.history import History


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(ROOT / "tests/stored/1", tmp_path / "1")


def message(stored, number):
    """A spool's file is a whole message, so the samples of the other topics are kept in that form too."""
    found = Spool(stored / "messages", 1 << 20).read(number)
    return found.value, dict(found.headers)


def resumed(stored, *numbers):
    """A pipeline that goes on from these messages of a checkpoint, and its one stream."""
    topic = Topic()
    for value, headers in (message(stored, number) for number in numbers):
        topic.send({headers.get("key", b"old").decode(): (value, headers)})
    site, *_ = topic.restored(sampling=True)
    return site, *site.trackers


def test_a_bundle(stored):
    found = vedette.detect(RECORDINGS / "port-scan/nmap-tcp-0.pcap.gz", bundle=stored / "model.vedette")
    assert [incident.attack for incident in found] == ["Port Scan"]


def test_spooled_rows_and_their_suspects(stored, scorer):
    value, headers = message(stored, 1)
    batch, _ = wire.decode(value, headers)
    assert (wire.envelope_of(headers).sensor, int(batch.rows["added"][:, 1].sum())) == ("pi", 92)
    for suspects in (scorer.score(batch), decode_suspects(*message(stored, 2))):
        assert pipeline().step(suspects, Stream("pi"))[0].attack == "Port Scan"


def test_a_checkpoint_goes_on_with_its_open_incident(stored):
    site, stream = resumed(stored, 3)
    assert site.step(decode_suspects(*message(stored, 2)), stream) == []
    (closed,) = site.finish(stream)
    assert (closed.id, closed.sequence) == (Label.model_validate_json((stored / "label.json").read_text()).incident, 2)


def test_a_history(stored):
    (sequence,) = History(stored / "history.sqlite").labelled()
    assert (sequence.label, len(sequence.batch.rows) > 3) == ("Benign", True)


def test_a_first_history_gains_its_listing(stored):
    history = History(stored / "history.sqlite")
    (entry,) = listing.page(history, listing.Filters())["incidents"]
    assert (entry["class"], entry["verdict"]) == ("Port Scan", "Benign")
    assert "Sample flows" in incident_view(history.alert(entry["id"]), history.evidence(entry["id"]))


def test_rows_with_an_offset_and_a_checkpoint_with_a_picture(tmp_path):
    stored = shutil.copytree(ROOT / "tests/stored/2", tmp_path / "2")
    assert set(wire.decode(*message(stored, 1))[0].rows["offset"].tolist()) == {0, 3_599_999_990_000}
    site, stream = resumed(stored, 2)
    (closed,) = site.finish(stream)
    assert (closed.attack, closed.picture.kind, (closed.end - closed.start).seconds < 60) == (
        "Brute Force",
        "requests",
        True,
    )


def test_a_second_history_and_its_allow_rule(tmp_path):
    stored = shutil.copytree(ROOT / "tests/stored/2", tmp_path / "2")
    history, rule = (
        History(stored / "history.sqlite"),
        Allowance.model_validate_json((stored / "rule.json").read_text()),
    )
    assert (history.allowances(), len(history.labelled())) == ([rule], 2)
    (allowed,) = listing.page(history, listing.Filters(state="allowed"))["incidents"]
    assert Allowance.covering(history.alert(allowed["id"])).id == rule.id


def test_rows_with_totals_their_named_suspects_a_checkpoint_in_pieces_and_an_alert_with_weights(tmp_path, scorer):
    stored = shutil.copytree(ROOT / "tests/stored/3", tmp_path / "3")
    alert = read_alert((stored / "alert.json").read_text())
    for suspects in (scorer.score(wire.decode(*message(stored, 1))[0]), decode_suspects(*message(stored, 2))):
        site, stream = resumed(stored, 3, 4, 5)
        site.step(suspects, stream)
        closed = {one.attack: one for one in site.finish(stream)}
        assert (closed[alert.attack].id, closed["Port Scan"].flows, closed["Port Scan"].estimated) == (
            alert.id,
            224,
            (),
        )
        assert closed[alert.attack].flows >= alert.flows
        assert site.evidence
