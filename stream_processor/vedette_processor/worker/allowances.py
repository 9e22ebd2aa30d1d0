"""Follows the allow rules that the triage page publishes."""

import logging

from pydantic import ValidationError

from vedette_contracts.allowance import Allowance, rules_by_site
from vedette_contracts.topics import RULES
from vedette_processor.worker.metrics import Metrics
from vedette_runtime.kafka.broker import Broker
from vedette_runtime.kafka.reading import Record, follow
from vedette_runtime.policies import Policies

log = logging.getLogger(__name__)


class Allowances:
    """Those that exist hold before the first row is judged."""

    def __init__(self, broker: Broker, policies: Policies, metrics: Metrics) -> None:
        self._policies, self._metrics = policies, metrics
        self._latest: dict[str, Allowance] = {}
        follow(broker, RULES, self._take)

    def _take(self, records: list[Record]) -> None:
        for record in records:
            try:
                allowance = Allowance.model_validate_json(record.value)
            except ValidationError:
                self._metrics.policy_refusals.inc()
                log.warning("skipped offset %d of %s, which is not an allow rule", record.offset, RULES)
            else:
                self._latest[allowance.id] = allowance
        self._latest = {id: allowance for id, allowance in self._latest.items() if allowance.holds}
        self._policies.also_allow(rules_by_site(list(self._latest.values())))
        self._metrics.allowances.set(len(self._latest))
