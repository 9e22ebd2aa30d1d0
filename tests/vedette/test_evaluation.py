"""Manifests as users save them, and the rules of scoring."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from support import DEMO, RECORDINGS

import vedette
from vedette.detection import Detector
from vedette.evaluation import Evaluation, evaluate, judge, matches
from vedette_contracts import manifest
from vedette_contracts.errors import VedetteError
from vedette_contracts.settings import Settings
from vedette_processor.detectors import CLASSES

CLEAN = "file,label,source,start\na.pcap,Port Scan,10.0.0.1|10.1.0.0/16,2017-07-04T13:20:00Z\nb.pcap,Benign,,\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "manifest.csv").write_bytes(text.encode())
        return manifest.read(tmp_path / "manifest.csv")

    return read


@pytest.fixture(scope="module")
def incident():
    start = datetime(2020, 1, 1, 12, tzinfo=UTC)
    changes = {"attack": "DoS", "source": "10.0.0.1", "destination": "10.0.0.2"}
    return replace(vedette.detect(DEMO)[0], start=start, end=start + timedelta(minutes=5), **changes)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Our captures\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("file,label", "File,LABEL").replace("Port Scan", "port_scan"),
        CLEAN.replace("2017-07-04T13:20:00Z", "2017/07/04 13:20"),
        CLEAN.replace("2017-07-04T13:20:00Z", "2017-07-04T10:20:00-03:00"),
        CLEAN.replace("2017-07-04T13:20:00Z", "1499174400"),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(text, read):
    assert read(text) == read(CLEAN)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,class\na,b\n", "no line has both a file and a label column"),
        ("file,label\n", "lists no captures"),
        (CLEAN.replace("Benign", "Heartbleed"), "line 3: 'Heartbleed' is not a class"),
        (CLEAN.replace("10.0.0.1", "10.0.0.256"), "line 2: '10.0.0.256'"),
        (CLEAN.replace("2017-07-04T13:20:00Z", "04/07/2017 13:20"), "line 2: the time '04/07/2017 13:20' is not clear"),
        ("file,label,use\na,Bot,test\n", "line 2: the use 'test'"),
    ],
)
def test_a_bad_manifest_is_refused_with_the_line_and_the_cause(text, cause, read):
    with pytest.raises(VedetteError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("labelled", "changes", "expected"),
    [
        ("10.0.0.1,10.0.0.2,,", {}, True),
        ("10.0.0.1,10.0.0.9,,", {}, False),
        ("10.0.0.2,10.0.0.1,,", {}, False),
        ("10.0.0.1,10.0.0.9|10.0.0.2,,", {}, True),
        ("10.0.0.1,10.0.0.9,,", {"destination": None}, True),
        ("*,10.0.0.2,,", {}, True),
        ("*,10.0.0.2,,", {"destination": None}, False),
        (",,,", {}, True),
        (",,2020-01-01 12:04,2020-01-01 13:00", {}, True),
        (",,2020-01-01 12:06,", {}, False),
    ],
)
def test_matching(labelled, changes, expected, read, incident):
    (entry,) = read(f"file,label,source,destination,start,end\na,DoS,{labelled}\n")
    assert matches(replace(incident, **changes), entry) == expected


def test_caught_named_false_and_noise(read, incident):
    flood, also, wrong, missed, benign = read(
        "file,label,also,source\na,DoS,,\nb,DDoS,DoS,\nc,Bot,,\nd,Bot,,10.9.9.9\ne,Benign,,\n"
    )
    evaluation = Evaluation()
    for entry, copies in ((flood, 3), (also, 1), (wrong, 2), (missed, 1), (benign, 2)):
        judge(evaluation, [entry], [incident] * copies)
    assert evaluation.score() == (4, 3, 2, 2, 2.0)
    assert evaluation.score("Bot") == (2, 1, 0, 0, 2.0)
    assert [stray.entry for stray in evaluation.unmatched] == [missed]


def test_the_shipped_bundle_keeps_its_figures_on_public_captures(shared, scorer):
    evaluation = evaluate(manifest.read(shared / "captures/manifest.csv"), Detector(scorer, Settings()))
    attacks, caught, named, false, noise = evaluation.score()
    assert (attacks, false, noise) == (59, 0, 1)
    assert (caught >= 57, named >= 54) == (True, True)
    assert all(evaluation.score(attack).named >= 0.75 * evaluation.score(attack).attacks for attack in CLASSES[1:])


def test_the_shipped_bundle_names_most_attacks_of_each_class_in_lab_recordings_that_it_never_saw(scorer):
    entries = [entry for entry in manifest.read(RECORDINGS / "manifest.csv") if entry.use == "evaluate"]
    evaluation = evaluate(entries, Detector(scorer, Settings()))
    for attack in CLASSES[1:]:
        assert evaluation.score(attack).named >= 0.75 * evaluation.score(attack).attacks > 0
    assert evaluation.score().false == 0
