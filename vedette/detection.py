"""All the stages in one process, with no broker."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from vedette_contracts import bundle
from vedette_contracts.incident import Incident, final_states
from vedette_contracts.policy import Policies
from vedette_contracts.rows import Batch
from vedette_contracts.settings import Settings
from vedette_processor.score import Scorer
from vedette_processor.site import Site
from vedette_sensor.meter import Meter, Sizes
from vedette_sensor.reading import Examined, PathLike, Progress, Reading

SHIPPED_BUNDLE = Path(__file__).with_name("default.vedette")
SHIPPED_REHEARSAL = Path(__file__).with_name("rehearsal.npz")


class Detection(list[Incident]):
    """Incidents in their final state, and what was examined to find them."""

    def __init__(self) -> None:
        self.examined = Examined()
        self.rows = 0
        self.suspects = 0
        self.earlier = 0  # incidents of a long live run that are no longer listed


def load_scorer(settings: Settings) -> Scorer:
    return Scorer(bundle.read(settings.bundle or SHIPPED_BUNDLE), settings.thresholds)


@dataclass
class Detector:
    scorer: Scorer
    settings: Settings
    policies: Policies = field(init=False)

    def __post_init__(self) -> None:
        self.policies = Policies(self.settings.policy)

    def alerts(self, batches: Iterable[Batch], detection: Detection) -> Iterator[Incident]:
        """Every opening, update and closing. The counts go to `detection`."""
        site, sensor = Site(self.settings.site, notices=self.settings.notices), self.settings.sensor
        for batch in batches:
            suspects = self.scorer.score(batch)
            detection.rows += len(batch.rows)
            detection.suspects += len(suspects.votes)
            yield from site.observe(sensor, suspects, self.policies.of(self.settings.site))
        yield from site.finish(sensor, self.policies.of(self.settings.site))
        detection.examined.counters += site.counters

    def files(
        self, paths: Sequence[PathLike], *, separately: bool = False, progress: Progress | None = None
    ) -> Detection:
        detection = Detection()
        for files in [[path] for path in paths] if separately else [paths]:
            reading = Reading(files, Meter(sizes=Sizes.holding(self.settings.max_flows)), detection.examined, progress)
            found = final_states(self.alerts(reading, detection), notices=self.settings.notices)
            detection += [replace(incident, file=reading.file_of(incident.first_flow)) for incident in found]
        return detection
