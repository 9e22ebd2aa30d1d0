"""The scoring agent's work: a batch of rows in, its suspects out. It keeps no state that alerts depend on."""

import time

import numpy as np

from vedette_contracts import wire
from vedette_contracts.topics import SUSPECTS
from vedette_processor.scoring.consensus import row_sums
from vedette_processor.scoring.drift import RecentRows
from vedette_processor.scoring.suspects import Suspects
from vedette_processor.worker.bundles import Bundles
from vedette_processor.worker.messages import encode_suspects
from vedette_processor.worker.metrics import Metrics
from vedette_processor.worker.outputs import Outputs
from vedette_runtime.kafka.reading import Record


class Scoring:
    def __init__(self, bundles: Bundles, outputs: Outputs, metrics: Metrics) -> None:
        self._bundles, self._outputs, self._metrics = bundles, outputs, metrics
        self._queue_seconds = metrics.stage_seconds.labels("queue")
        self._recent = RecentRows()
        metrics.readings.drift = self._drift

    def _drift(self) -> dict[str, float]:
        scorer = self._bundles.scorer
        return self._recent.drift(scorer.bundle.description.profile, scorer.voters.scaler)

    def take(self, record: Record) -> None:
        envelope = wire.envelope_of(record.headers)
        batch, _ = wire.decode(record.value, record.headers)
        suspects = self._bundles.scorer.score(batch)
        self._outputs.send(SUSPECTS, envelope.site, encode_suspects(envelope, suspects))
        self._queue_seconds.observe(max(time.time() - record.time, 0))
        self._recent.add(batch.features)
        self._metrics.rows.inc(len(batch.rows))
        if len(suspects.batch.rows):
            self._count_votes(suspects)

    def _count_votes(self, suspects: Suspects) -> None:
        metrics, verdicts = self._metrics, suspects.verdicts.attack[suspects.verdicts.stands_for > 0]
        metrics.suspect_rows.inc(len(suspects.batch.rows))
        for member, said in suspects.votes.items():
            chosen = said.argmax(axis=1)[voted := row_sums(said) > 0]
            if differing := np.count_nonzero(chosen != verdicts[voted]):
                metrics.disagreements.labels(member).inc(int(differing))
            for name, votes in zip(suspects.classes, np.bincount(chosen).tolist(), strict=False):
                if votes:
                    metrics.votes.labels(member, name).inc(votes)
