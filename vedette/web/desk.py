"""Takes a person's decisions. With no broker, the history is all that there is to tell."""

import threading
from contextlib import closing

from pydantic import ValidationError

from vedette_contracts.allowance import MOST_ALLOWANCES, Allowance
from vedette_contracts.errors import VedetteError, cause_of
from vedette_contracts.labels import Label
from vedette_contracts.settings import Settings
from vedette_store.history import History

CONFIRM = "confirm"
SHOWN_RULES = 3


class WideRulesError(Exception):
    """Nothing was stored: a person must see these first."""

    def __init__(self, rules: list[Allowance]) -> None:
        more = f"; and {len(rules) - SHOWN_RULES} more like these" * (len(rules) > SHOWN_RULES)
        super().__init__(f"Not allowed yet. This would allow {'; '.join(map(str, rules[:SHOWN_RULES]))}{more}.")


class Desk:
    offline = True

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.problem = ""
        self.own_bundle: str | None = None
        self._one_at_a_time = threading.Lock()
        with closing(History(settings.history)) as history:
            self.path = history.path

    def history(self) -> closing[History]:
        """A connection of its own, since requests run in several threads."""
        return closing(History(self.path))

    def judge(self, incidents: list[str], verdict: str | None) -> None:
        with self._one_at_a_time, self.history() as history:
            labels = [
                Label(incident=alert.id, verdict=alert.attack if verdict == CONFIRM else verdict)
                for alert in map(history.alert, incidents)
            ]
            self._send_labels(labels)
            with history.transaction():
                for label in labels:
                    history.add_label(label)

    def allow(self, incidents: list[str], *, wide: bool) -> list[Allowance]:
        """Return the rules that are new. Unless `wide`, each must name both a source and a destination."""
        with self._one_at_a_time, self.history() as history:
            holding, new = {one.id for one in history.allowances()}, {}
            for alert in map(history.alert, incidents):
                try:
                    allowance = Allowance.covering(alert)
                except ValidationError as invalid:
                    raise VedetteError(
                        f"incident {alert.id} cannot be allowed: {cause_of(invalid.errors()[0])}"
                    ) from None
                if allowance.id not in holding:
                    new[allowance.id] = allowance
            if len(holding) + len(new) > MOST_ALLOWANCES:
                raise VedetteError(f"the limit is {MOST_ALLOWANCES:,} rules: allow whole networks in the policy file")
            if not wide and (open_ended := [one for one in new.values() if not (one.source and one.destination)]):
                raise WideRulesError(open_ended)
            self._change_rules(history, list(new.values()))
            return list(new.values())

    def disallow(self, rules: list[str]) -> int:
        with self._one_at_a_time, self.history() as history:
            ended = [one.model_copy(update={"holds": False}) for one in history.allowances() if one.id in rules]
            self._change_rules(history, ended)
            return len(ended)

    def _change_rules(self, history: History, allowances: list[Allowance]) -> None:
        self._send_rules(allowances)
        with history.transaction():
            for allowance in allowances:
                history.add_allowance(allowance, published=not self.offline)

    def _send_labels(self, labels: list[Label]) -> None:
        """Before they are stored, so that the page never shows what a broker did not get."""

    def _send_rules(self, allowances: list[Allowance]) -> None:
        """Likewise."""
