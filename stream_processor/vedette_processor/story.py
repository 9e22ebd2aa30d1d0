"""What a case amounts to, in the terms that a detector words and draws it from."""

from dataclasses import dataclass

import numpy as np

from vedette_contracts.incident import Picture
from vedette_contracts.records import Totals
from vedette_contracts.wording import count, duration

EXACTLY, AT_LEAST, ABOUT = "", "at least ", "about "


@dataclass
class Story:
    totals: Totals
    qualifier: str  # how the totals stand to what the incident's filter selects
    seconds: float
    one_source: bool
    victim: str | None
    hosts: int
    port: int | None
    protocol: int | None
    facts: dict[str, float]  # at its latest row that had a hearing
    facts_are_old: bool  # it has had requests since
    peaks: dict[str, float]
    # Amounts in buckets of `step` seconds, and a sample of marks. Times are seconds since its start.
    first_bucket: float
    step: float
    packets: np.ndarray
    requests: np.ndarray
    mark_times: np.ndarray
    marks: np.ndarray

    def counted(self, number: float, noun: str) -> str:
        return self.qualifier + count(number, noun)

    @property
    def where(self) -> str:
        return self.victim or ABOUT + count(self.hosts, "host")

    @property
    def service(self) -> str:
        return self.where if self.port is None else f"{self.where} port {self.port}"

    @property
    def lasting(self) -> str:
        return f"in {duration(self.seconds)}"

    @property
    def exchanges(self) -> str:
        connections, requests = self.counted(self.totals.flows, "connection"), self.totals.requests
        traffic = f"sent {self.counted(requests, 'request')} over {connections}" if requests else f"made {connections}"
        return f"{traffic} to {self.service} {self.lasting}"

    def share(self, fact: str, least: float, wording: str) -> str:
        """A clause for a share that is high enough to speak for the class."""
        return f"; {self.facts[fact]:.0%} {wording}" if self.facts[fact] >= least else ""

    def rates(self, kind: str, amounts: np.ndarray) -> Picture:
        times = self.first_bucket + self.step * np.arange(len(amounts))
        rates = [float(f"{rate:.3g}") for rate in (amounts / self.step).tolist()]
        return Picture(kind, times.clip(0).round(3).tolist(), rates, self.step)

    def samples(self, kind: str, times: np.ndarray, values: np.ndarray) -> Picture:
        order = np.argsort(times, kind="stable")
        return Picture(kind, times[order].clip(0).round(3).tolist(), values[order].round(2).tolist())
