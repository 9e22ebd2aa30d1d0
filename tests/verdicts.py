"""Rows with given verdicts, to drive the tracker with no model involved."""

from ipaddress import ip_address

import numpy as np
from support import CLIENT, EPOCH, SERVER

from vedette_contracts.bundle import CORE, Opening
from vedette_contracts.classes import BOT, DOS, PORT_SCAN, WEB_ATTACK
from vedette_contracts.features import COLUMN, FEATURES
from vedette_contracts.policy import Policy
from vedette_contracts.records import ROW, SECOND, TCP, Added, Batch, halves
from vedette_contracts.settings import Settings
from vedette_processor.detectors import CLASSES
from vedette_processor.pipeline import Pipeline, Stream
from vedette_processor.scoring.suspects import Suspects, Verdicts
from vedette_processor.tuning import tuning_of
from vedette_processor.worker import checkpoints
from vedette_runtime.kafka.offsets import Partition
from vedette_runtime.kafka.reading import Record

DEFAULT_POLICY, STREAM = Policy(), Stream("a")
# With these, a run has the least size of its class.
USUAL = {DOS: {"packets": 100}, WEB_ATTACK: {"count": 60, "turns": 1}, BOT: {"gap": 10}}


def verdict(
    seconds, attack, source=CLIENT, destination=SERVER, port=80, confidence=1.0, packets=1, turns=0, **features
):
    row = np.zeros((), ROW)
    row["clock"] = row["start"] = row["end"] = EPOCH * SECOND + int(seconds * SECOND)
    row["client_high"], row["client_low"] = halves(ip_address(source))
    row["server_high"], row["server_low"] = halves(ip_address(destination))
    row["client_port"], row["server_port"], row["protocol"] = 40000, port, TCP
    row["added"] = Added(1, 1, 0, turns, 1, 1, packets, 0, 60 * packets, 0)
    values = np.zeros(len(FEATURES), np.float32)
    values[[COLUMN[name] for name in features]] = list(features.values())
    return row, values, CLASSES.index(attack), confidence


def suspects(verdicts):
    rows, features, attacks, confidence = map(np.array, zip(*verdicts, strict=True))
    votes = confidence.astype(np.float32)[:, None].repeat(len(CORE), 1)
    said = Verdicts(attacks, confidence, np.ones(len(rows)), votes, np.full_like(votes, 1 / len(CORE)))
    return Suspects(Batch(rows, features, int(rows["clock"][-1])), CLASSES, CORE, said, "b", Opening(0.8, 3.5))


def pipeline(policy=DEFAULT_POLICY, limits=None, **options):
    made = Pipeline("test", detectors=tuning_of(Settings(detectors=limits or {})).detectors, **options)
    made.policy = policy
    return made


def alerts(*runs, step=10**6, **options):
    verdicts, judge = sorted((one for run in runs for one in run), key=lambda one: one[0]["clock"]), pipeline(**options)
    steps = (suspects(verdicts[at : at + step]) for at in range(0, len(verdicts), step))
    return [one for batch in steps for one in judge.step(batch, STREAM)] + judge.finish(STREAM)


def incidents(*runs, **options):
    return list({alert.id: alert for alert in alerts(*runs, **options)}.values())


def run(attack, start=0, **options):
    options = {"count": 10, "gap": 0.1} | USUAL.get(attack, {}) | options
    count, gap = options.pop("count"), options.pop("gap")
    return [verdict(start + number * gap, attack, **options) for number in range(count)]


def scan(start=0, count=10, **options):
    return [verdict(start + port / 10, PORT_SCAN, port=port + 1, **options) for port in range(count)]


def crowd(attack, start=0, **options):
    return [verdict(start + host / 10, attack, f"192.0.2.{host}", **options) for host in range(1, 121)]


class Topic(list):
    """Stands for the topic of checkpoints."""

    def send(self, *parts):
        for key, (value, headers) in (entry for part in parts for entry in part.items()):
            self.append(Record(Partition("checkpoints", 0), len(self), key.encode(), value, dict(headers), 0))
        return self

    def restored(self, **options):
        """A pipeline that goes on from it, the writer of its next checkpoints, and the offset."""
        refused = []
        ((state, keys),) = checkpoints.restored(self, {0}, lambda _, reason: refused.append(reason))
        state.put_into(made := pipeline(**options))
        self.refused = refused
        return made, checkpoints.Writer(state.site, keys), state.offset
