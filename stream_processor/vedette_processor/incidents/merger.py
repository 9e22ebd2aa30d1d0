"""Makes one incident of the same attack as several sensors see it, and applies the site's policy."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import timedelta
from ipaddress import ip_address

from vedette_contracts.classes import DDOS, PORT_SCAN
from vedette_contracts.incident import Incident, Seen
from vedette_contracts.policy import Policy
from vedette_contracts.records import TCP, UDP, host_number

# Closed incidents that a late sensor, or a repeated replay, can still join.
REMEMBERED = 500
CLOCK_SLACK = timedelta(minutes=1)


def keys_of(view: Incident) -> list[str]:
    """Two sensors may name the same attack differently, so its service is a key as well as its class."""
    source, destination = view.main_sources[0], view.main_destinations[0]
    if view.attack in (PORT_SCAN, DDOS):
        return [f"{view.attack} {source if view.attack == PORT_SCAN else destination}"]
    return [f"{view.attack} {source} {destination}", f"{view.port} {source} {destination}"]


@dataclass(eq=False)
class Merged:
    id: str
    views: dict[str, Incident] = field(default_factory=dict)  # by sensor
    keys: list[str] = field(default_factory=list)
    sequence: int = 0
    counted: list[str] = field(default_factory=list)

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


class Merger:
    def __init__(self, site: str, incidents: list[Merged] | None = None, *, notices: bool = False) -> None:
        self._site, self._notices = site, notices
        # By outcome, "raised", "notice" or "allowed", and class.
        self.counts: Counter[tuple[str, str]] = Counter()
        self.incidents: dict[str, Merged] = {}
        self._by_view: dict[str, Merged] = {}
        self._by_key: dict[str, dict[Merged, None]] = {}
        self._closed: dict[Merged, None] = {}
        for merged in incidents or ():
            self._index(merged)

    def add(self, view: Incident, policy: Policy) -> list[Incident]:
        """The alerts that one sensor's report gives rise to. The last is of the incident that it belongs to."""
        alerts = []
        merged = self._by_view.get(view.id)
        twin = None if view.successor else self._twin(view, merged)
        if merged and twin:
            alerts += self._alert(merged, policy, successor=twin.id)
            self._unindex(merged)
            twin.views |= merged.views
        merged = twin or merged or Merged(view.id)
        merged.views[view.sensor] = view
        merged.keys += [key for key in keys_of(view) if key not in merged.keys]
        self._index(merged)
        while len(self._closed) > REMEMBERED:
            self._unindex(next(iter(self._closed)))
        successor = None
        if all(one.successor for one in merged.views.values()) and view.successor:
            successor = self._by_view[view.successor].id if view.successor in self._by_view else view.successor
        return alerts + self._alert(merged, policy, successor)

    @property
    def open(self) -> list[Incident]:
        leads = (merged.lead for merged in self.incidents.values() if merged not in self._closed)
        return [lead for lead in leads if lead.shown]

    def _twin(self, view: Incident, own: Merged | None) -> Merged | None:
        sensors = own.views.keys() if own else {view.sensor}
        others = [
            other
            for key in keys_of(view)
            for other in self._by_key.get(key, ())
            if sensors.isdisjoint(other.views) and not all(one.successor for one in other.views.values())
        ]
        # One that is open now is the same attack even if the two clocks disagree.
        return next((one for one in others if one.is_also(view)), None) or next(
            (one for one in others if not one.closed), None
        )

    def _index(self, merged: Merged) -> None:
        self.incidents[merged.id] = merged
        self._by_view |= {view.id: merged for view in merged.views.values()}
        for key in merged.keys:
            self._by_key.setdefault(key, {})[merged] = None
        self._closed.pop(merged, None)
        if merged.closed:
            self._closed[merged] = None

    def _unindex(self, merged: Merged) -> None:
        del self.incidents[merged.id]
        self._closed.pop(merged, None)
        for view in merged.views.values():
            del self._by_view[view.id]
        for key in merged.keys:
            del self._by_key[key][merged]
            if not self._by_key[key]:
                del self._by_key[key]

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
        merged.sequence += 1
        source, destination = (host_number(ip_address(ends[0])) for ends in (lead.main_sources, lead.main_destinations))
        alert = replace(
            lead,
            id=merged.id,
            sequence=merged.sequence,
            closed=merged.closed or lead.allowed or bool(successor),
            successor=successor,
            site=self._site,
            sensors=tuple(Seen(view.sensor, view.packets, view.bytes) for view in views),
            direction=policy.direction(source, destination),
            source_name=lead.source and policy.name_of(source),
            destination_name=lead.destination and policy.name_of(destination),
        )
        return [alert]
