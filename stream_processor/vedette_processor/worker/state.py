"""What a checkpoint holds, once it is read."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from vedette_processor.incidents.evidence import Samples
from vedette_processor.incidents.merger import Merged
from vedette_processor.pipeline import Pipeline, Stream


@dataclass
class Heard:
    """What has come under one sensor's name."""

    runs: dict[str, int] = field(default_factory=dict)  # the highest sequence of each, latest heard last
    # These two are of the run that was heard last.
    clock: int = 0
    began: int = -1
    time: float = 0  # by the broker's clock


class Cases(NamedTuple):
    cases: np.ndarray
    voters: list[str]
    samples: dict[int, Samples]


@dataclass
class SiteState:
    site: str
    # It holds every message of this partition of the suspects before this offset.
    partition: int
    offset: int
    sensors: dict[str, Heard]
    trackers: dict[Stream, Cases]
    incidents: list[Merged]

    def put_into(self, pipeline: Pipeline) -> None:
        for stream, (cases, voters, samples) in self.trackers.items():
            tracker = pipeline.tracker_of(stream)
            tracker.voters, tracker.samples = voters, samples
            tracker.hold(cases)
        pipeline.merger.hold(self.incidents)
