"""Headers cannot tell a check-in from polling. What the site knows of the two hosts often can."""

from vedette_contracts.classes import BOT
from vedette_contracts.policy import Policy, within
from vedette_contracts.records import SECOND
from vedette_contracts.wording import count
from vedette_processor.incidents.cases import Case

# A server that this many of the site's hosts use is part of its life.
POPULAR_INSIDE, POPULAR_OUTSIDE = 3.5, 7.5
# A host that visits this many neighbours in turn is their monitor.
MONITORED, NEIGHBOURLY = 4.5, 0.3
# Under 128 bytes there is no room for an HTTP request, and every chat and push service has such a heartbeat.
HEARTBEAT_LOG2_BYTES = 7
# Polling that began as a notice stays one, if its server is inside or it has lasted this long.
SETTLED = 3600 * SECOND


def doubt_about(case: Case, policy: Policy, earlier: str | None) -> str | None:
    """Why a Bot case is only a notice, if it is."""
    if case.attack != BOT:
        return None
    measures, inside = case.latest.measures, within(case.latest.destination, policy.home)
    if (clients := measures["destination_long_peers"]) >= (POPULAR_INSIDE if inside else POPULAR_OUTSIDE):
        return f"{count(clients, 'host')} use that server"
    if inside and measures["source_long_peers"] >= MONITORED and measures["nearby_peers"] >= NEIGHBOURLY:
        return "it visits several servers of one subnet inside the site, as a monitor does"
    if 0 < measures["request_size"] < HEARTBEAT_LOG2_BYTES:
        return "its requests are as small as a keep-alive's"
    return earlier if case.latest.clock - case.first.clock >= SETTLED or inside else None
