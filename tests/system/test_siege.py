"""A worker under very many attacks at once. It has a broker of its own, which the other tests need not read."""

import shutil
import signal
from collections import Counter

import pytest

from lab import cluster as clusters
from lab import containers, crowds
from lab.cluster import wait_for
from vedette_contracts import topics


@pytest.mark.slow
def test_thousands_of_open_incidents_pass_to_the_next_worker_and_none_is_lost(tmp_path, need):
    need(shutil.which("java") and shutil.which("mvn"), "the broker needs Java and Maven")
    containers.write(crowds.traffic(4900, 95, 480), tmp_path / "capture")
    with clusters.running(tmp_path) as cluster:
        (worker,) = cluster.workers(1)
        sensor = cluster.vedette("sensor", "--replay", tmp_path / "capture", "--site", "siege", "--speed", 16)
        wait_for(lambda: worker.metric("vedette_worker_open_incidents") > 4000, "open incidents")
        wait_for(lambda: len(cluster.records(topics.CHECKPOINTS)) > 150, "their checkpoint")
        worker.stop(signal.SIGKILL)
        (heir,) = cluster.workers(1)
        assert sensor.wait() == 0
        cluster.settle()
        found = cluster.incidents("siege").values()
        assert {(one["rule"]["name"], one["source"]["ip"]) for one in found} > crowds.AMONG_THEM
        assert Counter((one["rule"]["name"], one["event"]["action"]) for one in found)["Port Scan", "closed"] == 4900
        assert (heir.running, "starting again" in worker.log + heir.log) == (True, False)
