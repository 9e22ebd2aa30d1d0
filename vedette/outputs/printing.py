"""Prints alerts as they come."""

import json

from rich.text import Text

from vedette.outputs import terminal
from vedette.outputs.notify import Alert, News
from vedette_contracts.classes import SEVERITY_NAMES


class AlertPrinter:
    """As JSON, every alert. For people, a line when an incident opens, changes class or closes."""

    def __init__(self, format: str) -> None:
        self._format, self._is_news, self._console = format, News(), terminal.console()

    def show(self, alert: Alert) -> None:
        if self._format != "table":
            print(json.dumps(alert), flush=True)
        elif self._is_news(alert):
            event, severity = alert["event"], SEVERITY_NAMES.get(alert["event"]["severity"], "")
            line = Text(f"{event['end'][:19].replace('T', ' ')}  ")
            line.append(severity, terminal.STYLES.get(severity, "")).append(" " * (10 - len(severity)))
            line.append(terminal.printable(f"{event['action']:9}{alert['message']}  "))
            self._console.print(line.append(terminal.printable(event["id"]), "dim"), soft_wrap=True)
