"""Rows in, alerts out, for one site. `detect`, the worker and the gate all call `step`."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from vedette_contracts.features import COLUMN
from vedette_contracts.incident import Incident
from vedette_contracts.policy import Policy
from vedette_contracts.records import ROW, Batch
from vedette_processor.detector import Detector
from vedette_processor.detectors import DETECTORS
from vedette_processor.incidents.evidence import as_batch
from vedette_processor.incidents.findings import findings_of
from vedette_processor.incidents.merger import Merger
from vedette_processor.incidents.rules import SiteRules
from vedette_processor.incidents.tracker import Report, Tracker
from vedette_processor.scoring.scorer import Scorer, Uncleared, together
from vedette_processor.scoring.suspects import Suspects

UNRAISED = {"allowed": "incidents allowed by the policy", "notice": "notices of what may be polling"}
# The ensemble is several times quicker on many rows at once.
GATHERED_ROWS = 2048


class Stream(NamedTuple):
    """Rows on one clock. Each stream has its own cases, so none can close another's."""

    sensor: str
    run: str = ""


class Pipeline:
    def __init__(
        self,
        site: str,
        scorer: Scorer | None = None,
        detectors: Mapping[str, Detector] = DETECTORS,
        *,
        sampling: bool = False,
        notices: bool = False,
        live: bool = True,
    ) -> None:
        """With no scorer, it takes suspects only.

        If not `live`, nobody waits: it gathers the rows of its one stream, and tells only how each incident ends.
        """
        self.policy, self.suspects = Policy(), 0
        self.trackers: dict[Stream, Tracker] = {}
        self.detectors = scorer.tuning.detectors if scorer else detectors
        self.merger = Merger(site, self.detectors, notices=notices)
        # With `sampling`, rows by incident id gather here for the caller to take.
        self.evidence: list[tuple[str, Batch]] = []
        self._scorer, self._sampling, self._live = scorer, sampling, live
        self._rules = SiteRules(self.policy, list(self.detectors))
        self._gathered: list[Uncleared] = []
        self._waiting = self._evicted = 0

    def step(self, batch: Batch | Suspects, stream: Stream) -> list[Incident]:
        """The incidents that opened, changed or closed. In the service, another worker has scored the batch."""
        if isinstance(batch, Suspects):
            return self._track(batch, stream)
        assert self._scorer
        if self._gathered and not len(self._gathered[-1].view):  # it only told the time
            self._gathered.pop()
        self._gathered.append(uncleared := self._scorer.uncleared(batch))
        self._waiting += len(uncleared.view)
        return self._flush(stream) if self._live or self._waiting >= GATHERED_ROWS else []

    def finish(self, stream: Stream) -> list[Incident]:
        """The stream has ended or gone silent."""
        alerts = self._flush(stream)
        if (tracker := self.trackers.pop(stream, None)) is None:
            return alerts
        self._evicted += tracker.evicted
        return alerts + self._merge(tracker.finish())

    def tracker_of(self, stream: Stream) -> Tracker:
        if stream not in self.trackers:
            self.trackers[stream] = Tracker(stream.sensor, self.detectors, sampling=self._sampling, updates=self._live)
        return self.trackers[stream]

    def _flush(self, stream: Stream) -> list[Incident]:
        parts, self._gathered, self._waiting = self._gathered, [], 0
        return self._track(self._scorer.judge(together(parts)), stream) if parts and self._scorer else []

    def _track(self, suspects: Suspects, stream: Stream) -> list[Incident]:
        self.suspects += len(suspects.batch.rows)
        tracker, verdicts = self.trackers.get(stream), suspects.verdicts
        if not verdicts.attack.any() and (not tracker or verdicts.stands_for.all()):
            return self._merge(tracker.pass_time(suspects.batch.clock)) if tracker else []
        if self._rules.policy is not self.policy:
            self._rules = SiteRules(self.policy, list(self.detectors))
        return self._merge(self.tracker_of(stream).observe(findings_of(suspects, self.detectors, self._rules)))

    def _merge(self, reports: list[Report]) -> list[Incident]:
        alerts = []
        for view, samples in reports:
            alerts += (raised := self.merger.add(view, self.policy))
            if raised and samples:
                self.evidence.append((raised[-1].id, as_batch(samples)))
        return alerts

    @property
    def evicted(self) -> int:
        return self._evicted + sum(tracker.evicted for tracker in self.trackers.values())

    @property
    def counters(self) -> Counter[str]:
        counters = Counter({"cases evicted": self.evicted})
        for (outcome, _), count in self.merger.counts.items():
            counters[UNRAISED.get(outcome, "")] += count * (outcome in UNRAISED)
        return +counters


def warm_up(scorer: Scorer) -> None:
    """Load or compile the kernels now, so that the first attack does not wait for that."""
    features, pipeline, stream = scorer.test_rows, Pipeline("", scorer), Stream("")
    rows = np.zeros(len(features), ROW)
    rows["added"] = 1
    features[0, [COLUMN["beside_flood"], COLUMN["pair_long_ports"]]] = 1, 100  # so that one is a stage
    pipeline.step(Batch(rows, features, 0), stream)
    (tracker := pipeline.tracker_of(stream)).hold(tracker.table.cases)
    pipeline.finish(stream)
