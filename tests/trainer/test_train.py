import json

import numpy as np
import pytest
from support import CLIENT, RECORDINGS, SERVER, Connection, metered, packet, trace
from support import vedette as run

import vedette
from vedette_contracts import bundle, manifest
from vedette_contracts.records import TCP, Batch
from vedette_processor.detectors import CLASSES
from vedette_trainer.data.balance import balanced
from vedette_trainer.data.examples import UNLABELLED, Examples, Labeller
from vedette_trainer.data.splits import split_groups

SCENARIOS = {
    "benign/browsing": "Benign",
    "benign/chat": "Benign",
    "port-scan/nmap-tcp": "Port Scan",
    "ddos/crowd-tcp": "DDoS",
}


def entries(text, folder=RECORDINGS):
    return manifest.parse(text.splitlines(), folder / "manifest.csv")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("train")
    lines = [
        f"{RECORDINGS}/{name}-{seed}.pcap.gz,{label},train" for name, label in SCENARIOS.items() for seed in range(1, 9)
    ]
    # Reading this file at all would stop the run.
    (folder / "manifest.csv").write_text("\n".join(["file,label,use", *lines, "absent.pcap,Bot,evaluate"]))
    done = run("train", "--captures", folder / "manifest.csv", "--output", folder / "out")
    assert done.returncode == 0, done.stderr
    return folder, done


def test_a_trained_bundle_detects_a_capture_that_it_never_saw(trained):
    model = trained[0] / "out/model.vedette"
    found = vedette.detect(RECORDINGS / "port-scan/nmap-tcp-0.pcap.gz", bundle=model)
    assert [(incident.attack, incident.bundle) for incident in found] == [("Port Scan", bundle.read(model).id)]
    assert vedette.detect(RECORDINGS / "benign/browsing-0.pcap.gz", bundle=model) == []


def test_training_reports_what_it_left_out_and_how_it_did(trained):
    folder, done = trained
    assert "leaving out 1 capture marked evaluate" in done.stderr
    assert "no rows of DoS, Brute Force, Web Attack, Bot" in done.stderr
    metrics = json.loads((folder / "out/metrics.json").read_text())
    assert set(metrics["classes"]) == {"Benign", "Port Scan", "DDoS"}
    assert metrics["macro_f1"] > 0.9


def test_the_network_is_integer_throughout(trained):
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=bundle.read(trained[0] / "out/model.vedette").models["network"])
    tensors = interpreter.get_tensor_details()
    assert {tensor["dtype"] for tensor in tensors} == {np.int8, np.int32}
    assert {(100, 250), (50, 100), (7, 50)} <= {tuple(tensor["shape"]) for tensor in tensors}


def test_the_same_seed_gives_the_same_bundle(trained):
    folder, _ = trained
    run("train", "--captures", folder / "manifest.csv", "--output", folder / "again")
    assert bundle.read(folder / "again/model.vedette").id == bundle.read(folder / "out/model.vedette").id


@pytest.mark.slow
def test_one_class_is_not_enough(tmp_path):
    (tmp_path / "manifest.csv").write_text(f"file,label\n{RECORDINGS}/dos/hping-tcp-1.pcap.gz,DoS\n")
    done = run("train", "--captures", tmp_path / "manifest.csv", "--output", tmp_path)
    assert done.returncode == 1
    assert "at least one attack" in done.stderr.splitlines()[-1]


def test_a_group_stays_in_one_split_and_every_class_reaches_all_three():
    listed = entries("file,label,group\n" + "\n".join(f"{n},{CLASSES[n % 7]},{n % 40}" for n in range(140)))
    splits = split_groups(listed, 3)
    for label in CLASSES:
        assert {splits[entry.group] for entry in listed if entry.label == label} == {"train", "validation", "test"}


def test_an_attack_is_labelled_once_it_is_evident_and_other_traffic_is_not():
    scan = [packet(port, (CLIENT, 40000), (SERVER, port), TCP, "S") for port in range(1, 21)]
    rows, features = metered(trace(scan, Connection(client="10.0.0.7").open(30)))
    for background, other in (("", UNLABELLED), ("Benign", 0)):
        labeller = Labeller(entries(f"file,label,source,background\na,Port Scan,10.0.0.0/30,{background}"))
        assert labeller.label(Batch(rows, features, 0))[0].tolist() == [0] * 4 + [UNLABELLED] * 7 + [1] * 9 + [other]


def test_balancing_lifts_rare_attacks_and_leaves_benign():
    labels = np.repeat([0, 1, 2, 3], [500, 100, 40, 5])
    assert np.bincount(balanced(Examples(labels[:, None].astype(float), labels), 0).labels).tolist() == [
        500,
        100,
        40,
        40,
    ]
