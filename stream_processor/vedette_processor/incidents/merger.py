"""Makes one incident of the same attack as several sensors see it, and applies the site's policy."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from ipaddress import ip_address
from itertools import compress, count
from typing import Any

from vedette_contracts.incident import Incident, Seen
from vedette_contracts.policy import Policy
from vedette_contracts.records import TCP, UDP, host_number
from vedette_processor.detector import Detector, Key

# Closed incidents that a late sensor, or a repeated replay, can still join.
REMEMBERED = 500
CLOCK_SLACK = timedelta(minutes=1)
SHARD = 64  # incidents in one piece of a checkpoint


def keys_of(view: Incident, key: Key) -> list[str]:
    """Two sensors may name the same attack on a service differently, so its port is a key as well as its class."""
    ends = " ".join(compress((view.main_sources[0], view.main_destinations[0]), key.value))
    return [f"{view.attack} {ends}", *[f"{view.port} {ends}"] * (key == Key.PAIR)]


@dataclass(eq=False)
class Merged:
    id: str
    views: dict[str, Incident] = field(default_factory=dict)  # by sensor
    keys: list[str] = field(default_factory=list)
    sequence: int = 0  # counts updates that were never worded too, so that a file's alerts end as the service's do
    counted: list[str] = field(default_factory=list)
    told: bool = False
    # Its places in the order of first reports, and of latest ones.
    number: int = 0
    turn: int = 0

    @property
    def closed(self) -> bool:
        return all(view.closed for view in self.views.values())

    @property
    def lead(self) -> Incident:
        """The view that its alerts show."""
        return max(
            self.views.values(), key=lambda view: (not view.allowed, not view.notice, not view.successor, view.packets)
        )

    def is_also(self, view: Incident) -> bool:
        """Whether it was at the same time, or began with the same connection whatever the clocks say."""
        return any(
            (own.start - CLOCK_SLACK <= view.end and view.start <= own.end + CLOCK_SLACK)
            or (own.community_id == view.community_id and view.protocol in (TCP, UDP))
            for own in self.views.values()
        )


def remove(groups: dict[Any, dict[Any, Any]], group: object, member: object) -> None:
    del groups[group][member]
    if not groups[group]:
        del groups[group]


class Merger:
    def __init__(self, site: str, detectors: Mapping[str, Detector], *, notices: bool = False) -> None:
        self._site, self._detectors, self._notices = site, detectors, notices
        # By outcome, "raised", "notice" or "allowed", and class.
        self.counts: Counter[tuple[str, str]] = Counter()
        self.open: Counter[tuple[str, str, str]] = Counter()  # those that are shown, by sensor, class and severity
        self.shards: dict[int, dict[str, Merged]] = {}
        self.changed: set[int] = set()  # shards, for a checkpoint to take
        self._numbers, self._turns = count(), count()
        self._by_view: dict[str, Merged] = {}
        self._by_key: dict[str, dict[Merged, None]] = {}
        self._closed: dict[Merged, None] = {}

    def hold(self, incidents: list[Merged]) -> None:
        self._numbers = count(max((one.number for one in incidents), default=-1) + 1)
        self._turns = count(max((one.turn for one in incidents), default=-1) + 1)
        for merged in sorted(incidents, key=lambda one: one.turn):
            self._index(merged)

    def add(self, view: Incident, policy: Policy) -> list[Incident]:
        """The alerts that one sensor's report gives rise to. The last is of the incident that it belongs to."""
        alerts, keys = [], keys_of(view, self._detectors[view.attack].key)
        own = self._by_view.get(view.id)
        twin = None if view.successor else self._twin(view, keys, own)
        for one in filter(None, (own, twin)):
            self._unindex(one)
        if own and twin:
            own.sequence += 1
            alerts += self._alert(own, policy, successor=twin.id)
            twin.views |= own.views
        merged = twin or own or Merged(view.id, number=next(self._numbers))
        earlier = merged.views.get(view.sensor)
        merged.sequence += max(view.sequence - (earlier.sequence if earlier else 0), 1)
        merged.views[view.sensor], merged.turn = view, next(self._turns)
        merged.keys += [key for key in keys if key not in merged.keys]
        self._index(merged)
        while len(self._closed) > REMEMBERED:
            self._unindex(next(iter(self._closed)))
        successor = None
        if all(one.successor for one in merged.views.values()) and view.successor:
            successor = self._by_view[view.successor].id if view.successor in self._by_view else view.successor
        return alerts + self._alert(merged, policy, successor)

    def _twin(self, view: Incident, keys: list[str], own: Merged | None) -> Merged | None:
        sensors = own.views.keys() if own else {view.sensor}
        others = [
            other
            for key in keys
            for other in self._by_key.get(key, ())
            if sensors.isdisjoint(other.views) and not all(one.successor for one in other.views.values())
        ]
        others.sort(key=lambda one: one.number)
        # One that is open now is the same attack even if the two clocks disagree.
        return next((one for one in others if one.is_also(view)), None) or next(
            (one for one in others if not one.closed), None
        )

    def _index(self, merged: Merged) -> None:
        self.shards.setdefault(merged.number // SHARD, {})[merged.id] = merged
        self._by_view |= {view.id: merged for view in merged.views.values()}
        for key in merged.keys:
            self._by_key.setdefault(key, {})[merged] = None
        if merged.closed:
            self._closed[merged] = None
        self._count(merged, 1)

    def _unindex(self, merged: Merged) -> None:
        remove(self.shards, merged.number // SHARD, merged.id)
        for view in merged.views.values():
            self._by_view.pop(view.id, None)
        for key in merged.keys:
            remove(self._by_key, key, merged)
        self._closed.pop(merged, None)
        self._count(merged, -1)

    def _count(self, merged: Merged, change: int) -> None:
        self.changed.add(merged.number // SHARD)
        if not merged.closed and (lead := merged.lead).shown:
            self.open[lead.sensor, lead.attack, lead.severity] += change

    def _alert(self, merged: Merged, policy: Policy, successor: str | None) -> list[Incident]:
        views, lead = list(merged.views.values()), merged.lead
        outcome = "allowed" if lead.allowed else "notice" if lead.notice else "raised"
        was_raised = merged.counted[-1:] == ["raised"]
        if outcome not in merged.counted:
            self.counts[outcome, lead.attack] += 1
        merged.counted = [*(earlier for earlier in merged.counted if earlier != outcome), outcome]
        # One that was raised and is now allowed gets a last alert, which withdraws it.
        if (lead.allowed or (lead.notice and not self._notices)) and not was_raised:
            return []
        opening, merged.told = not merged.told, True
        source, destination = (host_number(ip_address(ends[0])) for ends in (lead.main_sources, lead.main_destinations))
        direction = policy.direction(source, destination)
        alert = replace(
            lead,
            id=merged.id,
            sequence=merged.sequence,
            closed=merged.closed or lead.allowed or bool(successor),
            successor=successor,
            site=self._site,
            sensors=tuple(Seen(view.sensor, view.packets, view.bytes) for view in views),
            opening=opening,
            direction=direction,
            signature=self._detectors[lead.attack].signature_for(direction),
            source_name=lead.source and policy.name_of(source),
            destination_name=lead.destination and policy.name_of(destination),
        )
        return [alert]
