"""Turns one sensor's findings into incidents, on that sensor's clock. Each class has its own share of the room."""

from collections.abc import Mapping
from itertools import count
from typing import NamedTuple

import numpy as np

from vedette_contracts.features import FEATURES
from vedette_contracts.finding import FINDING, Findings
from vedette_contracts.incident import Incident
from vedette_contracts.records import ROW, Batch
from vedette_processor.detector import Detector
from vedette_processor.incidents import grouping
from vedette_processor.incidents import table as t
from vedette_processor.incidents.cases import CASE, MOST_VOTERS, limits_of
from vedette_processor.incidents.evidence import Samples, sample_of
from vedette_processor.incidents.explain import explain

NAMES = count()  # for the pieces of a checkpoint
EVICTED_AT_ONCE = 1 / 16
NO_ROWS = Batch(np.empty(0, ROW), np.empty((0, len(FEATURES)), np.float32), 0)
NO_VOTES = np.empty((0, 0), np.float32)
NO_FINDINGS = Findings(NO_ROWS, NO_ROWS.rows, np.empty(0, FINDING), (), NO_VOTES, NO_VOTES, 1, "", "")


class Report(NamedTuple):
    """An incident as one sensor sees it, and the evidence that has not been sent yet."""

    incident: Incident
    samples: Samples


def packed_name(bundle: str) -> np.ndarray:
    size = CASE["bundle"].itemsize
    return np.frombuffer(bytearray(bundle.encode()[:size].ljust(size, b"\0")), np.int64)


class Tracker:
    def __init__(self, sensor: str, detectors: Mapping[str, Detector], *, sampling: bool, updates: bool) -> None:
        """Without `updates`, it reports each incident only as it closes."""
        self.sensor, self.name, self.evicted = sensor, next(NAMES), 0
        self.voters: list[str] = []  # in the order that its cases keep them
        self.samples: dict[int, Samples] = {}  # by slot
        self._detectors, self._limits = list(detectors.values()), limits_of(detectors)
        self._options = {"sampling": sampling, "updates": updates}
        self.hold(np.empty(0, CASE))

    def __len__(self) -> int:
        return int(self.table.counts[:, t.CASES].sum())

    def hold(self, cases: np.ndarray, spare: int = 0) -> None:
        """Begin again with these cases, in the same slots."""
        roomy = np.zeros(max(1 << (len(cases) + spare - 1).bit_length(), t.PAGE), CASE)
        roomy.view(np.uint8)[: cases.nbytes] = cases.view(np.uint8)
        self.table = t.new_table(roomy, self._limits, **self._options)
        self.table.changed[:] = True

    def observe(self, findings: Findings) -> list[Report]:
        """Report the incidents that opened, changed or closed."""
        self.voters += [name for name in findings.voters if name not in self.voters][: MOST_VOTERS - len(self.voters)]
        return self._track(findings, findings.batch.clock)

    def pass_time(self, clock: int) -> list[Report]:
        return self._track(NO_FINDINGS, clock) if self.table.state["next_due"][0] < clock else []

    def finish(self) -> list[Report]:
        if not len(self):
            return []
        t.end_all(self.table, np.flatnonzero(self.table.kinds >= 0))
        return self.pass_time(0)

    def _track(self, found: Findings, clock: int) -> list[Report]:
        lanes = np.array([self.voters.index(name) for name in found.voters if name in self.voters], np.int64)
        about = lanes, packed_name(found.bundle), float(found.support), int(found.rules or "0", 16), clock
        given = grouping.Given(found.rows, found.findings, found.votes, found.weights, *about)
        reports, line, need = list[Report](), 0, grouping.EVENTS_WAIT
        while need != grouping.DONE:
            line, need = grouping.track(self.table, given, line)
            reports += self._take_events(found.batch)
            if need == grouping.CLASS_IS_FULL:
                self._evict(found.findings["attack"][line])
            elif need == grouping.TABLE_IS_FULL:
                self.hold(self.table.cases, spare=1)
        if not len(self) and len(self.table.cases) > t.PAGE:  # give back the room that a siege took
            self.hold(np.empty(0, CASE))
        return reports

    def _take_events(self, batch: Batch) -> list[Report]:
        state, reports = self.table.state[0], []
        for kind, slot, place in self.table.events[: state["events"]].tolist():
            if kind == t.SAMPLED:
                self.samples.setdefault(slot, []).append(sample_of(batch, place))
                continue
            samples = self.samples.pop(slot, [])
            if kind == t.TOLD:
                case = self.table.told[place]
                reports.append(
                    Report(explain(case, self._detectors[case["attack"]], self.sensor, self.voters), samples)
                )
        state["events"] = state["told"] = 0
        return reports

    def _evict(self, attack: int) -> None:
        """Those that have not opened go first, and of each kind the stalest."""
        cases, slots = self.table.cases, np.flatnonzero(self.table.kinds == attack)
        order = np.lexsort((cases["clock"][slots], cases["sequence"][slots] > 0))
        evicted = slots[order[: max(int(len(slots) * EVICTED_AT_ONCE), 1)]]
        self.evicted += len(evicted)
        t.end_all(self.table, evicted)
