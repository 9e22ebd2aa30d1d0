"""Learning from labels: the history, the gate, and the whole loop on a real broker."""

import json
import secrets
import signal
import sqlite3

import numpy as np
import pytest
from support import DEMO, RECORDINGS, metered, poller
from support import vedette as run

import vedette
from lab import containers, effects, traces
from lab.cluster import wait_for
from vedette.detection import SHIPPED_BUNDLE, SHIPPED_REPLAY_SET
from vedette.web import status
from vedette.web.desk import Desk
from vedette_contracts import bundle, wire
from vedette_contracts.errors import VedetteError
from vedette_contracts.labels import Label
from vedette_contracts.records import IPV4_PREFIX, Batch
from vedette_contracts.settings import Settings
from vedette_contracts.topics import MODELS
from vedette_runtime.kafka import offsets
from vedette_store import history
from vedette_store.history import History
from vedette_trainer.feedback import replay_set
from vedette_trainer.feedback.gate import mistakes

ONE, OTHER = "1" * 16, "2" * 16


def saved(folder, name, *parts):
    containers.write(traces.merged(*parts), folder / name)
    return folder / name


def real_beacon():
    return effects.stretched(traces.read(RECORDINGS / "bot/beacon-reconnecting-0.pcap.gz"), 100)


def five_of(name):
    parts = [traces.read(RECORDINGS / f"{name}.pcap.gz") for _ in range(5)]
    for network, part in enumerate(parts, 1):
        traces.relocate(part, network)
    return parts


def test_the_replay_set_holds_no_address_and_was_not_picked_to_pass(scorer):
    sequences = replay_set.read(SHIPPED_REPLAY_SET).sequences
    rows = np.concatenate([sequence.batch.rows for sequence in sequences])
    assert all(
        (rows[f"{side}_low"] - IPV4_PREFIX).max() <= 2 * replay_set.SEQUENCE_ROWS for side in ("client", "server")
    )
    assert len({sequence.label for sequence in sequences}) == 7
    assert 0 < sum(mistakes(sequence, scorer) > 0 for sequence in sequences) < 0.1 * len(sequences)


def test_the_latest_verdict_counts_and_pruning_spares_what_was_labelled(tmp_path, monkeypatch, scorer):
    kept = History(tmp_path / "history")
    for incident in (ONE, OTHER):
        kept.add_evidence(incident, wire.encode(Batch(*metered(poller(1)), 0), {"clock": 0}))
    kept.add_bundle(scorer.bundle)
    for verdict, expected in (("benign", ["Benign"]), ("port scan", ["Port Scan"]), (None, [])):
        kept.add_label(Label(incident=ONE, verdict=verdict))
        assert [sequence.label for sequence in kept.labelled()] == expected
    monkeypatch.setattr(history, "KEEP_EVIDENCE", -1)
    kept.prune()
    assert (kept.evidence(ONE) is not None, kept.evidence(OTHER), kept.one("select count(*) from bundles")) == (
        True,
        None,
        1,
    )


def test_a_history_from_a_newer_version_or_a_wrong_file_is_left_alone(tmp_path):
    sqlite3.connect(tmp_path / "newer").execute("pragma user_version = 99")
    (tmp_path / "text").write_text("not a database, but long enough to have a header" * 5)
    for name, cause in (("newer", "needs a newer Vedette"), ("text", "not a database")):
        with pytest.raises(VedetteError, match=cause):
            History(tmp_path / name)


@pytest.mark.slow
def test_a_benign_capture_adapts_the_shipped_bundle_with_no_broker(tmp_path):
    ours, fresh = saved(tmp_path, "ours", poller(1), poller(2)), saved(tmp_path, "fresh", poller(9))
    assert [incident.attack for incident in vedette.detect(fresh)] == ["Bot"]
    (tmp_path / "manifest.csv").write_text(f"file,label\n{ours},Benign\n")
    done = run("train", "--captures", tmp_path / "manifest.csv", "--output", tmp_path)
    assert "The gate passed it" in done.stdout, done.stderr
    assert vedette.detect(fresh, bundle=tmp_path / "model.vedette") == []
    assert len(vedette.detect(DEMO, bundle=tmp_path / "model.vedette")) == 4
    assert "It was adapted from bundle" in (tmp_path / "model-card.html").read_text()


@pytest.mark.slow
def test_verdicts_given_with_no_broker_train_a_bundle_and_the_history_says_so(local, tmp_path):
    ours, path = saved(tmp_path, "ours", poller(1), poller(2)), tmp_path / "history"
    local.vedette("detect", ours, "--console", "--history", path, "--console-address", 0).says("Ctrl-C").stop()
    desk = Desk(Settings(history=path))
    desk.judge([incident.id for incident in vedette.detect(ours)], "Benign")
    assert "The gate passed it" in run("train", "--history", path, "--output", tmp_path).stdout
    assert vedette.detect(saved(tmp_path, "fresh", poller(9)), bundle=tmp_path / "model.vedette") == []
    learning = status.learning(History(path), "default", None)
    assert (learning.waiting, learning.retrainings[0].outcome) == (0, "passed")
    assert "is passed" in learning.retrainings[0].notes[-1]


@pytest.mark.slow
def test_flow_files_alone_refit_and_measure_the_flow_only_members(shared, tmp_path):
    done = run(
        "train",
        "--flows",
        shared / "flows/cicids2018_improved.parquet",
        shared / "flows/as-found",
        "--output",
        tmp_path,
    )
    built, shipped = bundle.read(tmp_path / "model.vedette"), bundle.read(SHIPPED_BUNDLE)
    assert done.returncode == 0
    assert built.models == shipped.models  # they earn no weight
    assert built.description.metrics["flow_only"]["data"] != shipped.description.metrics["flow_only"]["data"]
    assert "Sharafaldin" in (tmp_path / "model-card.html").read_text()
    assert set(json.loads((tmp_path / "metrics.json").read_text())["what_cic_adds"]) == {
        "without",
        "as_fitted",
        "as_equals",
    }


@pytest.fixture
def service(cluster, tmp_path):
    """A worker and a trainer on a channel of their own. Earlier tests' labels are not theirs to learn from."""
    variables = {"VEDETTE_CHANNEL": secrets.token_hex(4), "VEDETTE_HISTORY": str(tmp_path / "history")}
    kept = History(tmp_path / "history")
    for partition, end in offsets.ends(cluster.client, cluster.partitions("vedette.labels")).items():
        kept.reached(partition, end)

    class Service:
        (worker,) = cluster.workers(1, **variables)
        history, channel = kept, variables["VEDETTE_CHANNEL"]

        def command(self, *arguments):
            return cluster.vedette(*arguments, **variables)

        def output(self, *arguments):
            process = self.command(*arguments)
            return (process.wait(), process.output + process.log)[1]

        def replay(self, name, *parts):
            assert (
                self.command(
                    "sensor", "--replay", saved(tmp_path, name, *parts), "--site", name, "--sensor", name
                ).wait()
                == 0
            )
            cluster.settle()
            return {id: alert["rule"]["name"] for id, alert in cluster.incidents(name).items()}

        def label(self, ids, verdict):
            assert [process.wait() for process in [self.command("label", id, verdict) for id in ids]] == [0] * len(ids)

    return Service()


def test_five_labels_silence_a_look_alike_and_a_real_attack_is_still_named(service, scorer):
    trainer = service.command("trainer").says("keeping the history")
    false = service.replay("lookalikes", *map(poller, range(1, 6)))
    assert list(false.values()) == ["Bot"] * 5
    service.label(false, "benign")
    trainer.says("training candidate").stop(signal.SIGKILL)
    assert service.history.one("pragma integrity_check") == "ok"

    trainer = service.command("trainer")
    wait_for(lambda: service.history.one("select outcome from retrainings"), "a retraining", 180)
    promoted = service.history.one("select bundle from retrainings where outcome = 'promoted'")
    assert promoted, trainer.log
    service.worker.says(f"now using bundle {promoted}")
    assert service.replay("fresh", poller(9)) == {}
    assert list(service.replay("real", real_beacon()).values()) == ["Bot"]
    assert trainer.metric("vedette_trainer_retrainings_total", outcome="promoted") == 1

    assert promoted in service.output("bundle", "show")
    assert "their own bundle" in service.output("bundle", "rollback")
    service.worker.says(f"now using bundle {scorer.bundle.id}")
    assert promoted in service.output("bundle", "promote", promoted)


@pytest.mark.parametrize(
    ("recording", "cause"),
    [("port-scan/nmap-range-0", 'allow = [{ source = "10.40.0.1"'), ("brute-force/ssh-loop-0", "named attack")],
)
def test_labels_that_call_plain_attacks_benign_are_stopped(recording, cause, service):
    found = service.replay(recording.partition("/")[0], *five_of(recording))
    assert len(found) == 5
    service.label(found, "benign")
    trainer = service.command("trainer", "--once")
    assert trainer.wait(300) == 1
    assert "refused: " in trainer.log
    assert cause in trainer.log
    assert "now using" not in service.worker.log


def test_a_worker_keeps_its_bundle_if_the_new_one_fails_and_loses_nothing_in_a_swap(service, cluster, scorer, tmp_path):
    twin = tmp_path / "twin"
    twin.write_bytes(bundle.pack(scorer.bundle.description.model_copy(update={"credits": []}), scorer.bundle.models))
    sensor = service.command("sensor", "--replay", DEMO, "--speed", 40, "--site", "swap", "--sensor", "swap")
    cluster.produce(MODELS, service.channel, scorer.bundle.packed[:-100])
    service.worker.says(f"bundle {scorer.bundle.id} stays")
    service.output("bundle", "promote", twin)
    service.worker.says("now using")
    sensor.wait()
    cluster.settle()
    packets = {id: alert["network"]["packets"] for id, alert in cluster.incidents("swap").items()}
    assert packets == {incident.id: incident.packets for incident in vedette.detect(DEMO, sensor="swap")}


def test_a_wrong_id_or_verdict_is_refused(service):
    assert "there is no incident" in service.output("label", ONE, "benign")
    assert "'spam' is not a class" in service.output("label", ONE, "spam")
    assert "is labelled Port Scan" in service.output("label", ONE, "port", "scan", "--force")
    assert "is withdrawn" in service.output("label", ONE, "withdraw", "--force")
