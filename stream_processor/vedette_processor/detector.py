"""What a detector is: the key, limits, wording and picture of one class. Its limits are the fields."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from vedette_contracts.classes import Signature
from vedette_contracts.features import COLUMN
from vedette_contracts.finding import NO_DOUBT
from vedette_contracts.incident import Picture
from vedette_processor.story import Story

MINUTE, HOUR, DAY = 60, 3600, 86_400
MOST_SIZES = 4


def limit(meaning: str, least: float = 0, most: float = 1e9) -> object:
    return Field(description=meaning, ge=least, le=most, strict=True)


class Limits(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


Amount = Annotated[float, Field(ge=0, strict=True)]


class Size(NamedTuple):
    """It is reached when each of these is."""

    flows: Amount = 0
    requests: Amount = 0
    packets: Amount = 0
    seconds: Amount = 0


Patience = Annotated[float, limit("Seconds of silence that close it. Its evidence fades at this pace", 1, 30 * DAY)]
Least = Annotated[
    tuple[Size, ...],
    Field(
        description="It opens only once it has one of these sizes, in flows, requests, packets and seconds",
        max_length=MOST_SIZES,
    ),
]
LeadIn = Annotated[float, limit("Seconds before its first suspect row that count as part of it", 0, 30 * DAY)]
Capacity = Annotated[int, limit("Cases of this class that a sensor may have at once", 1, 1 << 20)]
SameSession = Annotated[float, limit("Seconds within which rows of another class at its service may be part of it")]


class Key(Enum):
    """What an attack's rows have in common: whether its source, and whether its destination."""

    SOURCE = True, False
    PAIR = True, True
    DESTINATION = False, True


class Threshold(NamedTuple):
    """A plain attack that no label can teach the models to miss. It votes when `feature` reaches the limit."""

    feature: str
    limit: float
    guards: dict[str, float]  # each of these features must be under its value
    meaning: str


@dataclass
class Rows:
    """The suspect rows of one class. Index it by a feature's name."""

    features: np.ndarray
    places: np.ndarray
    port: np.ndarray
    is_inside: Callable[[], np.ndarray]  # whether the destination is in the home networks

    def __getitem__(self, feature: str) -> np.ndarray:
        return self.features[:, COLUMN[feature]][self.places]


class Detector(Limits):
    name: ClassVar[str]
    signature: ClassVar[Signature]
    key: ClassVar[Key] = Key.PAIR
    # The wider class that takes over a case of this one at the same destination.
    part_of: ClassVar[str] = ""
    # The classes that its first moments can be mistaken for, where only one of the two is aimed at a single host.
    resembles: ClassVar[tuple[str, ...]] = ()
    thresholds: ClassVar[dict[str, Threshold]] = {}
    # Training teaches an attack as this class once it has any one of these amounts. None: the models do not learn it.
    evident: ClassVar[Size | None] = None
    # The features, or the keys of `derive`, that its wording needs.
    facts: ClassVar[tuple[str, ...]] = ()

    patience: Patience = 20 * MINUTE
    least: Least = ()
    # In an attack, nearly every row of the neighbourhood is suspect. In a long ordinary session a few always are.
    least_share: Annotated[float, limit("Share of its neighbourhood's recent activity that must be suspect", 0, 1)] = (
        0.25
    )
    packets_per_row: Annotated[float, limit("Packets in one row that weigh as much as another row", 1)] = 100
    requests_per_row: Annotated[float, limit("Requests in one row that weigh as much as another row", 1)] = 3
    lead_in: LeadIn = 10 * MINUTE
    same_session: SameSession = MINUTE
    same_burst: Annotated[float, limit("Seconds within which a class that it resembles may be part of it")] = 5
    settled: Annotated[float, limit("Seconds after which another class that outpaces it is another attack")] = MINUTE
    several_ports: Annotated[float, limit("With fewer ports or hosts, a source is after one service")] = 5
    most_tries: Annotated[float, limit("With more flows for each port, it is not spread thin")] = 5
    notice_settles: Annotated[float, limit("Seconds after which a notice stays one")] = HOUR
    update_interval: Annotated[float, limit("Least seconds between two updates of an incident", 1)] = 10
    update_load: Annotated[int, limit("With more open incidents than this, updates slow in proportion", 1)] = 200
    capacity: Capacity = 16_384

    def neighbours(self, rows: Rows) -> np.ndarray:
        """How many flows and requests lately could be part of the same attack."""
        return rows["service_long_flows"] + rows["service_long_turns"]

    def derive(self, rows: Rows) -> dict[str, np.ndarray]:
        """Facts that are not features. One named `mark` is sampled over time, for the picture."""
        return {}

    def doubts(self, rows: Rows) -> np.ndarray | int:
        """For each row, the number of a reason why this may be ordinary."""
        return NO_DOUBT

    def notice(self, doubt: int, story: Story) -> str | None:
        return None

    def reason(self, story: Story) -> str:
        """It follows the attacker's name."""
        return f"sent {story.counted(story.totals.source_packets, 'packet')} to {story.service} {story.lasting}"

    def picture(self, story: Story) -> Picture:
        return (
            story.rates("requests", story.requests) if story.requests.any() else story.rates("packets", story.packets)
        )

    def signature_for(self, direction: str) -> Signature:
        return self.signature
