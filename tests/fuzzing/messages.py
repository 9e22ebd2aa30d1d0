"""Fuzzers of what arrives on the topics: rows, suspects, labels, rules and alerts."""

import json
from contextlib import suppress
from functools import cache

import numpy as np
from pydantic import ValidationError
from support import DEMO, metered
from verdicts import STREAM, Topic, pipeline, run, suspects

import vedette
from fuzzing.damage import ODD_WORDS, altered, damaged
from lab import traces
from vedette.detection import load_scorer
from vedette.web import listing, status
from vedette.web.view import incident_view, render
from vedette_contracts import wire
from vedette_contracts.allowance import Allowance
from vedette_contracts.features import FEATURES
from vedette_contracts.incident import read_alert
from vedette_contracts.labels import Label
from vedette_contracts.policy import Policy
from vedette_contracts.records import LATEST_TIME, Batch
from vedette_contracts.settings import Settings
from vedette_contracts.wire import ZSTD, Envelope, UnreadableError
from vedette_processor.worker.checkpoints import Writer
from vedette_processor.worker.messages import decode_suspects, encode_suspects
from vedette_store.history import History

ENVELOPE = Envelope("site", "sensor", "run", 1, 0)


@cache
def scorer():
    return load_scorer(Settings())


@cache
def attack_rows():
    return scorer().uncleared(Batch(*metered(traces.read(DEMO)), 0)).batch


@cache
def sound_alerts():
    return [incident.ecs() for incident in vedette.detect(DEMO)]


@cache
def history_in(folder):
    return History(folder / "history")


def judged(found):
    """What a worker would do, and then the triage page."""
    site = pipeline(sampling=True, notices=True)
    alerts = site.step(found, STREAM)
    restored, *_ = Topic().send(*Writer("site").checkpoint(site, {}, 0, 0)).restored(notices=True)
    for alert in alerts + restored.finish(STREAM):
        json.dumps(alert.eve(), allow_nan=False)
        incident_view(read_alert(json.dumps(alert.ecs(), allow_nan=False)), found.batch)


def wild_batch(rng):
    start = rng.randrange(len(attack_rows().rows) - 60)
    batch = attack_rows().only(np.arange(start, start + 60))
    for _ in range(rng.randrange(4)):
        chosen, name = slice(rng.randrange(60), None, rng.choice([1, 60])), rng.choice(batch.rows.dtype.names)
        value = np.int64(rng.choice([0, 1, -1, 255, 10**15, LATEST_TIME, -LATEST_TIME, rng.getrandbits(62)]))
        batch.rows[name][chosen] = value.astype(batch.rows.dtype[name].base)
        columns = slice(rng.randrange(len(FEATURES)), None, rng.choice([1, len(FEATURES)]))
        batch.features[chosen, columns] = rng.choice([0, 0, 1, 1e-40, 9e14, np.nan])
    return batch


def spoiled(message, rng):
    value, headers = message.value, dict(message.headers)
    if value and rng.random() < 0.4:
        plain = damaged(ZSTD.decompress(value, int(headers["size"]), asbytes=True), rng, rng.choice([2500, 1 << 30]))
        value, headers["size"] = ZSTD.compress(plain, asbytes=True), str(len(plain)).encode()
    if rng.random() < 0.1:
        headers[rng.choice(list(headers))] = rng.choice([None, *map(str.encode, ODD_WORDS)])
    return damaged(value, rng) if value and rng.random() < 0.1 else value, headers


def batches(rng, _):
    value, headers = spoiled(wire.encode(wild_batch(rng), ENVELOPE._asdict()), rng)
    try:
        envelope, (batch, _) = wire.envelope_of(headers), wire.decode(value, headers)
        found = decode_suspects(*spoiled(encode_suspects(envelope, scorer().score(batch)), rng))
    except UnreadableError:
        return
    judged(found)


def as_json(tree, rng):
    text = json.dumps(altered(tree, rng)).encode()
    return damaged(text, rng) if rng.random() < 0.2 else text


def labels(rng, folder):
    """Labels, rules and alerts go into a history, whose pages must still open."""
    history, alert = history_in(folder), rng.choice(sound_alerts())
    rule, label = Allowance.covering(read_alert(json.dumps(alert))), Label(incident=alert["event"]["id"], verdict="Bot")
    history.database.rollback()
    history.database.execute("begin")
    with suppress(ValidationError):
        history.add_label(Label.model_validate_json(as_json(label.model_dump(), rng)))
    with suppress(ValidationError):
        history.add_allowance(Allowance.model_validate_json(as_json(rule.model_dump(mode="json"), rng)), published=True)
    with suppress(ValidationError):
        history.add_alert(as_json(alert, rng))
    for entry in listing.page(history, listing.Filters())["incidents"]:
        incident_view(history.alert(entry["id"]), None)
    pipeline(Policy().allowing([one.rule for one in history.allowances()])).step(suspects(run("DoS")), STREAM)
    render("rules.html", allowances=history.allowances(), made=status.made)
