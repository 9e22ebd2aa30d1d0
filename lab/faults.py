"""Breaks a running service in the middle of a replay, and checks that it still equals `vedette detect`."""

import random
import secrets
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lab.cluster import Cluster, Process, wait_for
from vedette.detection import Detector, load_scorer
from vedette_contracts.settings import Settings
from vedette_processor.worker.app import SESSION_SECONDS

CAPTURE = Path(__file__).parent.parent / "examples/demo.pcap.gz"
CAPTURE_SECONDS = 300
SITES = 2


def embedded(capture: Path, sensor: str, site: str) -> dict[str, dict[str, Any]]:
    """What `detect` finds, as the service would send it."""
    found = Detector(load_scorer(Settings()), Settings(sensor=sensor, site=site)).files([capture])
    return {one.id: {name: value for name, value in one.ecs().items() if name != "log"} for one in found}


@dataclass
class Trial:
    cluster: Cluster
    workers: list[Process]
    rng: random.Random
    sensors: dict[str, Process] = field(default_factory=dict)

    def replay(self, seconds: float, names: list[str] | None = None) -> None:
        """Each sensor is a site of its own. Return at a random moment of the replay."""
        for name in names or [secrets.token_hex(4) for _ in range(SITES)]:
            options = "--sensor", name, "--site", name, "--speed", CAPTURE_SECONDS / seconds
            self.sensors[name] = self.cluster.vedette("sensor", "--replay", CAPTURE, *options)
        for sensor in self.sensors.values():
            wait_for(lambda: sensor.metric("vedette_sensor_messages_total") or not sensor.running, "rows")  # noqa: B023
        time.sleep(self.rng.uniform(0, 0.7 * seconds))

    def tracker(self) -> Process:
        """A worker that keeps one of the sites, since that one has most to lose."""
        heard = "vedette_worker_sensor_last_heard_timestamp_seconds"
        trackers = [one for one in self.workers if any(one.metric(heard, site=name) for name in self.sensors)]
        return self.rng.choice(trackers or self.workers)

    def replace(self, worker: Process, number: int) -> None:
        worker.stop(number)
        self.workers.remove(worker)
        self.workers.append(self.cluster.vedette("worker"))


def kill_a_worker(trial: Trial) -> None:
    trial.replay(8)
    trial.replace(trial.tracker(), signal.SIGKILL)


def join_and_leave(trial: Trial) -> None:
    trial.replay(8)
    trial.workers.append(trial.cluster.vedette("worker").says("working on"))
    time.sleep(trial.rng.uniform(0, 1))
    trial.workers.remove(leaving := trial.tracker())
    if leaving.stop() != 0:
        raise AssertionError(f"a worker did not stop cleanly:\n{leaving.log}")


def freeze_a_worker(trial: Trial) -> None:
    trial.replay(12)
    (frozen := trial.tracker()).send(signal.SIGSTOP)
    time.sleep(SESSION_SECONDS + trial.rng.uniform(2, 6))
    frozen.send(signal.SIGCONT)


def restart_the_broker(trial: Trial) -> None:
    trial.replay(8)
    trial.cluster.stop_broker(trial.rng.choice([signal.SIGTERM, signal.SIGKILL]))
    trial.cluster.start_broker()


def restart_a_sensor_in_an_outage(trial: Trial) -> None:
    trial.replay(6)
    trial.cluster.stop_broker(signal.SIGKILL)
    time.sleep(trial.rng.uniform(0, 2.5))
    for sensor in trial.sensors.values():
        sensor.stop(trial.rng.choice([signal.SIGTERM, signal.SIGKILL]))
    trial.replay(2, list(trial.sensors))
    trial.cluster.start_broker()


FAULTS: dict[str, Callable[[Trial], None]] = {
    fault.__name__: fault
    for fault in (kill_a_worker, join_and_leave, freeze_a_worker, restart_the_broker, restart_a_sensor_in_an_outage)
}


def differences(fault: str, cluster: Cluster, workers: list[Process], rng: random.Random) -> list[str]:
    """Run one trial. `workers` is kept up to date."""
    trial = Trial(cluster, workers, rng)
    FAULTS[fault](trial)
    found = [f"a sensor failed: {sensor.log}" for sensor in trial.sensors.values() if sensor.wait(180)]
    cluster.settle()
    found += [f"a worker ended with {worker.wait()}: {worker.log}" for worker in workers if not worker.running]
    for name in trial.sensors:
        expected, distributed = embedded(CAPTURE, name, name), cluster.incidents(name)
        if FAULTS[fault] is restart_a_sensor_in_an_outage:  # it replays from the start, so incidents reopen
            for alert in (*expected.values(), *distributed.values()):
                del alert["event"]["sequence"]
        if not expected or distributed != expected:
            ours, theirs = ([one["message"] for one in side.values()] for side in (distributed, expected))
            found.append(f"site {name} has {ours}, and detect has {theirs}")
        first: dict[tuple[str, int], dict[str, Any]] = {}
        for alert in cluster.alerts(name):
            if first.setdefault((alert["event"]["id"], alert["event"]["sequence"]), alert) != alert:
                found.append(f"two different alerts share a sequence: {alert}")
    return found
