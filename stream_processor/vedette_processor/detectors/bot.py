"""A host checks in with its controller. Headers cannot tell that from polling, but what the site knows often can."""

from typing import Annotated

import numpy as np

from vedette_contracts.classes import BOT, Mitre, Signature
from vedette_contracts.finding import KEEP_DOUBT, NO_DOUBT
from vedette_contracts.incident import Picture
from vedette_contracts.wording import count, duration
from vedette_processor.detector import DAY, HOUR, Detector, LeadIn, Least, Patience, Rows, SameSession, Size, limit
from vedette_processor.story import AT_LEAST, Story

COMMAND_AND_CONTROL = Mitre("TA0011", "Command and Control", "T1071", "Application Layer Protocol")
POPULAR, MONITORED, HEARTBEAT = range(1, 4)


class Bot(Detector):
    name = BOT
    signature = Signature(9_100_006, "high", COMMAND_AND_CONTROL, "Malware Command and Control Activity Detected")
    evident = Size(flows=9, requests=18)
    facts = "gap", "gaps", "request_repeats", "destination_long_peers"

    patience: Patience = 2 * HOUR
    lead_in: LeadIn = 30 * DAY
    same_session: SameSession = 2 * HOUR
    # A page or an app that is starting repeats a request a few dozen times at most, and soon stops.
    least: Least = Size(seconds=30), Size(requests=40, seconds=10)
    popular_inside: Annotated[float, limit("Notice: recent clients that make an inside server part of the site")] = 3.5
    popular_outside: Annotated[float, limit("Notice: recent clients that do so for an outside server")] = 7.5
    monitored: Annotated[float, limit("Notice: inside servers that a monitor visits")] = 4.5
    neighbourly: Annotated[float, limit("Notice: how often a monitor's next one is in the same subnet", 0, 1)] = 0.3
    # There is no room in less for an HTTP request, and every chat and push service has such a heartbeat.
    heartbeat_bytes: Annotated[float, limit("Notice: requests under this size are a keep-alive's", 1)] = 128
    telling_repeats: Annotated[float, limit("Share of requests repeating a size that the reason mentions", 0, 1)] = 0.5

    def derive(self, rows: Rows) -> dict[str, np.ndarray]:
        """By the slowest beat that most of the service's pauses belong to."""
        visits = rows["visit_gaps"] > rows["burst_gaps"] / 2
        slow = {name: np.where(visits, rows[f"visit_{name}"], rows[f"burst_{name}"]) for name in ("gap", "gaps")}
        common = slow["gaps"] > rows["request_gaps"] / 10
        beat = {name: np.where(common, values, rows[f"request_{name}"]) for name, values in slow.items()}
        return beat | {"mark": beat["gaps"]}

    def doubts(self, rows: Rows) -> np.ndarray:
        inside, size = rows.is_inside(), rows["request_size"]
        reasons = {
            POPULAR: rows["destination_long_peers"] >= np.where(inside, self.popular_inside, self.popular_outside),
            MONITORED: inside
            & (rows["source_long_peers"] >= self.monitored)
            & (rows["nearby_peers"] >= self.neighbourly),
            HEARTBEAT: (size > 0) & (size < np.log2(self.heartbeat_bytes)),
            KEEP_DOUBT: inside,
        }
        return np.select(list(reasons.values()), list(reasons), NO_DOUBT)

    def notice(self, doubt: int, story: Story) -> str | None:
        return {
            POPULAR: f"{count(story.peaks['destination_long_peers'], 'host')} use that server",
            MONITORED: "it visits several servers of one subnet inside the site, as a monitor does",
            HEARTBEAT: "its requests are as small as a keep-alive's",
        }.get(doubt)

    def reason(self, story: Story) -> str:
        if not story.facts["gaps"]:
            return story.exchanges
        period = duration((2 ** min(story.facts["gap"], 40) - 1) / 1000)
        visits = count(min(story.facts["gaps"] + 1, max(story.totals.requests, 1)), "time")
        times = (story.qualifier or AT_LEAST * story.facts_are_old) + visits
        sameness = story.share("request_repeats", self.telling_repeats, "of recent requests repeat a size")
        return f"checked in with {story.service} about every {period}, {times}{sameness}"

    def picture(self, story: Story) -> Picture:
        visits, pauses = np.diff(story.marks), np.diff(story.mark_times)
        if (between := (visits >= 1) & (pauses > 0)).sum() > 1:
            return story.samples("intervals", story.mark_times[1:][between], pauses[between] / visits[between])
        return super().picture(story)
