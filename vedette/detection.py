"""All the stages in one process, with no broker."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from vedette_contracts import bundle
from vedette_contracts.incident import Incident, final_states
from vedette_contracts.records import Batch, in_order
from vedette_contracts.settings import Settings
from vedette_processor.pipeline import Pipeline, Stream
from vedette_processor.scoring.scorer import Scorer
from vedette_processor.tuning import tuning_of
from vedette_runtime.policies import Policies
from vedette_sensor.inputs.reading import Examined, PathLike, Progress, Reading
from vedette_sensor.meter import Meter, Sizes
from vedette_sensor.timeline import Timeline

SHIPPED_BUNDLE = Path(__file__).with_name("default.vedette")
SHIPPED_REPLAY_SET = Path(__file__).with_name("rehearsal.npz")
TRAFFIC_BUCKETS = 200


class Detection(list[Incident]):
    """Incidents in their final state, and what was examined to find them."""

    def __init__(self) -> None:
        self.examined = Examined()
        self.rows = 0
        self.suspects = 0
        self.earlier = 0  # incidents of a long live run that are no longer listed
        # Only if the detector is illustrated: rows by incident, and packets over time by file, or under None for all.
        self.evidence: dict[str, list[Batch]] = {}
        self.traffic: dict[str | None, Timeline] = {}

    def evidence_of(self, incident: str) -> Batch | None:
        return in_order(self.evidence.get(incident, []))


def load_scorer(settings: Settings) -> Scorer:
    return Scorer(bundle.read(settings.bundle or SHIPPED_BUNDLE), tuning_of(settings))


@dataclass
class Detector:
    scorer: Scorer
    settings: Settings
    illustrated: bool = False
    policies: Policies = field(init=False)

    def __post_init__(self) -> None:
        self.policies = Policies(self.settings.policy)

    def charted(self, meter: Meter, detection: Detection, file: str | None) -> Meter:
        if self.illustrated:
            meter.traffic = detection.traffic.setdefault(file, Timeline(TRAFFIC_BUCKETS))
        return meter

    def alerts(
        self,
        batches: Iterable[Batch],
        detection: Detection,
        keep: Callable[[str, Batch], None] | None = None,
        *,
        live: bool = True,
    ) -> Iterator[Incident]:
        """Every closing and, if `live`, opening and update. The counts go to `detection`, and evidence to `keep`."""
        settings, stream, sampling = self.settings, Stream(self.settings.sensor), bool(self.illustrated or keep)
        pipeline = Pipeline(settings.site, self.scorer, sampling=sampling, notices=settings.notices, live=live)

        def with_evidence(alerts: list[Incident]) -> list[Incident]:
            for incident, rows in pipeline.evidence:
                if self.illustrated:
                    detection.evidence.setdefault(incident, []).append(rows)
                if keep:
                    keep(incident, rows)
            pipeline.evidence.clear()
            return alerts

        for batch in batches:
            detection.rows += len(batch.rows)
            pipeline.policy = self.policies.of(settings.site)
            yield from with_evidence(pipeline.step(batch, stream))
        yield from with_evidence(pipeline.finish(stream))
        detection.suspects += pipeline.suspects
        detection.examined.counters += pipeline.counters

    def files(
        self, paths: Sequence[PathLike], *, separately: bool = False, progress: Progress | None = None
    ) -> Detection:
        detection = Detection()
        for files in [[path] for path in paths] if separately else [paths]:
            meter = Meter(sizes=Sizes.holding(self.settings.max_flows))
            self.charted(meter, detection, os.fspath(files[0]) if separately else None)
            reading = Reading(files, meter, detection.examined, progress)
            found = final_states(self.alerts(reading, detection, live=False), notices=self.settings.notices)
            detection += [replace(incident, file=reading.file_of(incident.first_flow)) for incident in found]
        return detection
