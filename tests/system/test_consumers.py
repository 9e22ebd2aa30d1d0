"""What programs that read the topics rely on."""

import json
import sys

import pytest
from jsonschema import Draft202012Validator
from support import DEMO, RECORDINGS, ROOT

import vedette
from lab.cluster import wait_for
from vedette_contracts.allowance import Allowance
from vedette_contracts.labels import Label
from vedette_contracts.topics import TOPICS


def validator(name):
    """Stricter than the published schema: a field that it does not declare is an error."""
    schema = json.loads((ROOT / f"docs/schemas/{name}.json").read_text())
    Draft202012Validator.check_schema(schema)
    for part in (schema, *schema.get("$defs", {}).values()):
        part.setdefault("additionalProperties", False)
    return Draft202012Validator(schema)


@pytest.fixture(scope="module")
def incidents():
    return vedette.detect([DEMO, *RECORDINGS.glob("*/*-0.pcap.gz")], separately=True, notices=True)


def test_alerts_of_every_class_fit_the_schemas(incidents):
    assert len({one.attack for one in incidents}) == 6
    ecs, eve, rule = map(validator, ("alert", "alert-eve", "rule"))
    for one in incidents:
        ecs.validate(one.ecs())
        eve.validate(one.eve())
        rule.validate(Allowance.covering(one).model_dump(mode="json"))
    assert not ecs.is_valid(incidents[0].ecs() | {"rule": {"id": "1", "category": ""}})


def test_labels_fit_theirs():
    label = validator("label")
    label.validate(json.loads((ROOT / "tests/stored/1/label.json").read_text()))
    label.validate(Label(incident="0" * 16, verdict=None).model_dump())
    assert not label.is_valid({"incident": "0" * 16, "verdict": "Fine"})


def test_a_picture_of_rates_adds_up_to_the_packets(incidents):
    floods = [one for one in incidents if one.picture.kind == "packets" and one.sources == 1]
    assert len(floods) > 5
    for one in floods:
        assert sum(one.picture.values) * one.picture.step == pytest.approx(one.source_packets, rel=0.01)


def test_the_documented_consumer_prints_alerts(cluster):
    page, program = (ROOT / "docs/consumers.md").read_text(), ROOT / "examples/consumer.py"
    assert program.read_text() in page
    assert [topic for topic in TOPICS if f"`{topic}`" not in page] == []
    cluster.workers(1)
    consumer = cluster.start([sys.executable, str(program)], VEDETTE_BROKERS=cluster.address)
    assert cluster.vedette("sensor", "--replay", DEMO, "--site", "consumer", "--sensor", "consumer").wait() == 0
    cluster.settle()
    wait_for(lambda: all(f"{id} closed" in consumer.output for id in cluster.incidents("consumer")), "the alerts")
    assert "opened Brute Force: 10.20.0.66" in consumer.output
