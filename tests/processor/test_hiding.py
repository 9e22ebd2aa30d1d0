"""No incident hides or starves another. These run the models on packets."""

from collections import Counter

import numpy as np
import pytest
from support import RECORDINGS, Connection, trace

import vedette
from lab import containers, crowds, traces
from lab.network import CLIENTS, SERVERS
from vedette_contracts.records import SECOND

HOURS = 4


def polling(port, request):
    rng, ends = np.random.default_rng(0), (CLIENTS.address(0), SERVERS.address(0))
    starts = 60 * np.arange(60 * HOURS) + rng.uniform(0, 1, 60 * HOURS)
    calls = [Connection(20_000 + number, port, *ends).open(start) for number, start in enumerate(starts)]
    return trace(
        *(one.exchange(at + 0.02, request, 344).close(at + 0.05) for one, at in zip(calls, starts, strict=True))
    )


@pytest.mark.parametrize(("request_bytes", "policy"), [(610, '[[allow]]\nclass = "Bot"'), (610, ""), (60, "")])
@pytest.mark.parametrize(
    "name", ["brute-force/hydra-ssh-0", "brute-force/hydra-form-0", "web-attack/sqlmap-0", "web-attack/sqlmap-1"]
)
def test_hours_of_polling_do_not_hide_an_attack_on_the_same_service(name, request_bytes, policy, tmp_path):
    attack, (alone,) = traces.read(path := RECORDINGS / f"{name}.pcap.gz"), vedette.detect(path)
    polls = polling(alone.port, request_bytes)
    attack["time"] += polls["time"].max() + 20 * SECOND - attack["time"][0]
    containers.write(traces.merged(polls, attack), tmp_path / "capture")
    (tmp_path / "policy").write_text(policy)
    found = vedette.detect(tmp_path / "capture", policy=tmp_path / "policy")
    assert [(one.attack, one.source, one.port) for one in found if one.attack != "Bot"] == [
        (alone.attack, alone.source, alone.port)
    ]


@pytest.mark.parametrize("scanners", [7000, pytest.param(50_000, marks=pytest.mark.slow)])
def test_very_many_scanners_hide_no_guessing_and_no_beacon(scanners, tmp_path):
    containers.write(crowds.traffic(scanners, 20, 540), tmp_path / "capture")
    found = vedette.detect(tmp_path / "capture")
    assert {(one.attack, one.source) for one in found if one.attack != "Port Scan"} == crowds.AMONG_THEM
    assert Counter(one.attack for one in found)["Port Scan"] > 0.9 * scanners
    assert "cases evicted" not in found.examined.counters
