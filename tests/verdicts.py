"""Rows with given votes, to drive the tracker with no model involved."""

from ipaddress import ip_address

import numpy as np
from support import CLIENT, EPOCH, SERVER

from vedette_contracts.bundle import CORE, VOTERS, Opening
from vedette_contracts.classes import CLASSES, PORT_SCAN
from vedette_contracts.features import COLUMN, FEATURES
from vedette_contracts.policy import Policy
from vedette_contracts.records import ROW, SECOND, TCP, Added, Batch, halves
from vedette_processor.pipeline import Site
from vedette_processor.scoring.scorer import Suspects

DEFAULT_POLICY = Policy()


def verdict(
    seconds, attack, source=CLIENT, destination=SERVER, port=80, confidence=1.0, packets=1, turns=0, **features
):
    row = np.zeros((), ROW)
    row["clock"] = row["start"] = row["end"] = EPOCH * SECOND + int(seconds * SECOND)
    row["client_high"], row["client_low"] = halves(ip_address(source))
    row["server_high"], row["server_low"] = halves(ip_address(destination))
    row["client_port"], row["server_port"], row["protocol"] = 40000, port, TCP
    row["added"] = Added(1, 1, 0, turns, 1, 1, packets, 0, 60 * packets, 0)
    values, shares = np.zeros(len(FEATURES), np.float32), np.zeros(len(CLASSES))
    values[[COLUMN[name] for name in features]] = list(features.values())
    shares[0], shares[CLASSES.index(attack)] = 1 - confidence, confidence
    return row, values, shares


def suspects(verdicts):
    rows, features, shares = map(np.array, zip(*verdicts, strict=True))
    return Suspects(
        Batch(rows, features, int(rows["clock"][-1])),
        np.stack([shares * (voter in CORE) for voter in VOTERS], 1),
        shares,
        "b",
        Opening(0.8, 3.5),
    )


def alerts(*runs, step=10**6, policy=DEFAULT_POLICY):
    verdicts = sorted((one for run in runs for one in run), key=lambda one: one[0]["clock"])
    judge = Site("test")
    found = [
        one
        for at in range(0, len(verdicts), step)
        for one in judge.observe("a", suspects(verdicts[at : at + step]), policy)
    ]
    return found + judge.finish("a", policy)


def incidents(*runs, **options):
    return list({alert.id: alert for alert in alerts(*runs, **options)}.values())


def run(attack, start=0, count=10, gap=0.1, **options):
    return [verdict(start + number * gap, attack, **options) for number in range(count)]


def scan(start=0, count=10):
    return [verdict(start + port / 10, PORT_SCAN, port=port + 1) for port in range(count)]


def crowd(attack, start=0, **options):
    return [verdict(start + host / 10, attack, f"192.0.2.{host}", **options) for host in range(1, 121)]
