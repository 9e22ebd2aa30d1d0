"""A site's state, stored in pieces and read back."""

import pytest
from support import DEMO, metered
from verdicts import STREAM, Topic, pipeline, run, scan, suspects

from lab import traces
from vedette_contracts.classes import BRUTE_FORCE
from vedette_contracts.records import Batch
from vedette_processor.pipeline import Stream
from vedette_processor.worker.checkpoints import NewerCheckpointError, Writer


def scanners(count):
    rows = [one for host in range(count) for one in scan(source=f"10.1.{host >> 8}.{host & 255}", count=5)]
    return suspects(sorted(rows, key=lambda one: one[0]["clock"]))


def live_keys(topic):
    return {key for key, value in {record.key: record.value for record in topic}.items() if value}


def test_a_new_owner_after_every_batch_changes_no_alert_and_no_evidence(scorer):
    rows, features = metered(traces.read(DEMO))
    batches = [scorer.score(part) for part in Batch(rows, features, int(rows["clock"][-1])).parts(60)]

    def outputs(*, hand_over):
        site, writer, topic, found = pipeline(sampling=True), Writer("test"), Topic(), []
        for offset, batch in enumerate(batches):
            found += site.step(batch, STREAM) + site.step(batch, Stream("b"))
            found += [
                (incident, rows.rows.tolist().__repr__(), rows.features.tobytes()) for incident, rows in site.evidence
            ]
            site.evidence.clear()
            if hand_over:
                site, writer, _ = topic.send(*writer.checkpoint(site, {}, 0, offset)).restored(sampling=True)
        return found + site.finish(STREAM)

    assert len(expected := outputs(hand_over=False)) > 40
    assert outputs(hand_over=True) == expected


def test_only_the_pieces_that_changed_are_written_and_those_that_are_gone_are_removed():
    site, writer = pipeline(sampling=True), Writer("test")
    site.step(scanners(1000), STREAM)
    topic = Topic().send(*(first := writer.checkpoint(site, {}, 0, 1)))
    site.step(suspects(run(BRUTE_FORCE, 1)), STREAM)
    topic.send(*(second := writer.checkpoint(site, {}, 0, 2)))
    assert (len(first.pieces), len(second.pieces), len(writer.checkpoint(site, {}, 0, 3).pieces)) == (32, 2, 0)
    assert len(topic.restored()[0].finish(STREAM)) == 1001
    site.finish(STREAM)
    topic.send(*writer.checkpoint(site, {}, 0, 4))
    assert not any(b"." in key for key in live_keys(topic))  # no page of cases is left


def test_a_crash_between_the_pieces_and_the_head_leaves_the_checkpoint_before():
    site, writer, topic = pipeline(), Writer("test"), Topic()
    for offset in range(4):
        site.step(suspects(run(BRUTE_FORCE, offset)), STREAM)
        topic.send(*writer.checkpoint(site, {}, 0, offset)[: 3 if offset < 3 else 1])
    resumed, _, offset = topic.restored()
    assert (offset, resumed.finish(STREAM)[0].flows, topic.refused) == (2, 30, [])


def test_an_owner_that_wakes_from_a_freeze_spoils_nothing_and_its_keys_go():
    site, frozen = pipeline(), Writer("test")
    site.step(scanners(100), STREAM)
    topic = Topic().send(*frozen.checkpoint(site, {}, 0, 1))
    heir, writer, _ = topic.restored()
    heir.step(suspects(run(BRUTE_FORCE, 1) + run(BRUTE_FORCE, 2)), STREAM)
    topic.send(*writer.checkpoint(heir, {}, 0, 3))
    site.step(suspects(run(BRUTE_FORCE, 1)), STREAM)
    last, writer, offset = topic.send(*frozen.checkpoint(site, {}, 0, 2)).restored()
    checkpoint = writer.checkpoint(last, {}, 0, offset)
    assert (offset, len(last.finish(STREAM))) == (3, 101)
    assert live_keys(topic.send(*checkpoint)) == {key.encode() for key in checkpoint.pieces | checkpoint.head}


def test_a_damaged_piece_is_named_and_a_whole_older_state_is_used():
    site, topic = pipeline(), Topic()
    for offset in (1, 2):
        site.step(suspects(run(BRUTE_FORCE, offset)), STREAM)
        topic.send(*Writer("test").checkpoint(site, {}, 0, offset))
    topic[-2] = topic[-2]._replace(value=b"a bad disk")
    assert topic.restored()[2] == 1
    assert "is missing or damaged" in str(topic.refused[0])


def test_a_newer_format_stops_the_worker():
    topic = Topic().send(*Writer("test").checkpoint(pipeline(), {}, 0, 1))
    topic[0].headers["format"] = b"3"
    with pytest.raises(NewerCheckpointError, match="upgrade"):
        topic.restored()
