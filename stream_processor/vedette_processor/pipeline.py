"""All that is kept for one site. Each sensor has its own cases and clock, so none can close another's."""

from collections import Counter
from dataclasses import dataclass

from vedette_contracts.incident import Incident
from vedette_contracts.policy import Policy
from vedette_contracts.records import Batch
from vedette_processor.incidents.evidence import as_batch
from vedette_processor.incidents.merger import Merged, Merger
from vedette_processor.incidents.tracker import Report, Tracker, TrackerState
from vedette_processor.scoring.scorer import Suspects

UNRAISED = {"allowed": "incidents allowed by the policy", "notice": "notices of what may be polling"}


@dataclass
class SiteState:
    keepers: dict[str, TrackerState]
    incidents: list[Merged]


class Site:
    def __init__(
        self, name: str, *, sampling: bool = False, notices: bool = False, state: SiteState | None = None
    ) -> None:
        state = state or SiteState({}, [])
        self._sampling = sampling
        self.trackers = {
            sensor: Tracker(sensor, sampling=sampling, state=kept) for sensor, kept in state.keepers.items()
        }
        self.merger = Merger(name, state.incidents, notices=notices)
        # With `sampling`, rows by incident id gather here for the caller to take.
        self.evidence: list[tuple[str, Batch]] = []

    def state(self) -> SiteState:
        trackers = {sensor: tracker.state() for sensor, tracker in self.trackers.items() if len(tracker)}
        return SiteState(trackers, list(self.merger.incidents.values()))

    def observe(self, sensor: str, suspects: Suspects, policy: Policy) -> list[Incident]:
        """The incidents that opened, changed or closed."""
        if sensor not in self.trackers:
            self.trackers[sensor] = Tracker(sensor, sampling=self._sampling)
        return self._merge(self.trackers[sensor].observe(suspects, policy), policy)

    def finish(self, sensor: str, policy: Policy) -> list[Incident]:
        """The sensor has ended or gone silent."""
        return self._merge(self.trackers[sensor].finish(), policy) if sensor in self.trackers else []

    def _merge(self, reports: list[Report], policy: Policy) -> list[Incident]:
        alerts = []
        for view, samples in reports:
            alerts += (raised := self.merger.add(view, policy))
            if raised and samples:
                self.evidence.append((raised[-1].id, as_batch(samples)))
        return alerts

    @property
    def counters(self) -> Counter[str]:
        counters = Counter({"cases evicted": sum(tracker.evicted for tracker in self.trackers.values())})
        for (outcome, _), count in self.merger.counts.items():
            counters[UNRAISED.get(outcome, "")] += count * (outcome in UNRAISED)
        return +counters
