"""Renders the pages. Every value is escaped, so that names of sensors and files stay text."""

from dataclasses import replace
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from vedette.outputs.terminal import printable
from vedette.web import axes
from vedette_contracts.alert import ATTACK_SITE
from vedette_contracts.features import COLUMN
from vedette_contracts.incident import Incident, moment
from vedette_contracts.records import ICMP_REPLIES, PROTOCOL_NAMES, Batch, address
from vedette_contracts.wording import count, duration

SAMPLE_FLOWS = 8
CAPTIONS = {
    "ports": "Ports tried over time (a sample)",
    "intervals": "Seconds between check-ins",
    "packets": "Packets sent, per second",
    "requests": "Requests per second",
    "probes": "Probes per second",
}
VOTER_NAMES = {
    "network": "INT8 network",
    "forest": "Random forest",
    "mlp": "MLP",
    "xgboost": "XGBoost",
    "shape": "Shape model",
    "spectrogram": "Spectrogram CNN",
}


class SampleFlow(NamedTuple):
    start: datetime
    protocol: str
    client: str
    server: str
    packets: str
    payload: str
    outcome: str


def sample_flow(row: np.ndarray, features: np.ndarray) -> SampleFlow:
    protocol, value = int(row["protocol"]), dict(zip(COLUMN, features.tolist(), strict=True))

    def end(side: str) -> str:
        host, port = address(int(row[f"{side}_high"]), int(row[f"{side}_low"])), row[f"{side}_port"]
        if protocol in ICMP_REPLIES or not (row["client_port"] or row["server_port"]):
            return str(host)
        return f"{host}:{port}" if host.version == 4 else f"[{host}]:{port}"

    return SampleFlow(
        moment(int(row["start"])),
        PROTOCOL_NAMES.get(protocol, str(protocol)).upper(),
        end("client"),
        end("server"),
        f"{value['client_packets']:,.0f} / {value['server_packets']:,.0f}",
        f"{value['client_bytes']:,.0f} / {value['server_bytes']:,.0f}",
        next((name for name in ("unsolicited", "refused", "answered") if value[name]), "unanswered"),
    )


def sample_flows(evidence: Batch | None) -> list[SampleFlow]:
    """Each flow's latest row, for flows from across the incident's life."""
    if not evidence:
        return []
    rows = evidence.rows
    latest = list({key: place for place, key in enumerate(rows[["start", "flow"]].tolist())}.values())
    chosen = {latest[int(at)] for at in np.linspace(0, len(latest) - 1, SAMPLE_FLOWS).round()}
    return sorted(sample_flow(rows[place], evidence.features[place]) for place in chosen)


def size(octets: int) -> str:
    number = axes.short(octets)
    return f"{octets} B" if octets < 1000 else f"{number[:-1]}\N{NO-BREAK SPACE}{number[-1]}B"


@cache
def templates() -> Environment:
    pages = Environment(
        loader=PackageLoader("vedette.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.globals |= {"axes": axes, "captions": CAPTIONS, "voter_names": VOTER_NAMES, "attack_site": ATTACK_SITE}
    pages.globals["protocols"] = PROTOCOL_NAMES
    pages.filters |= {
        "counted": count,
        "duration": duration,
        "size": size,
        "utc": lambda time: f"{time:%Y-%m-%d %H:%M:%S}",
    }
    return pages


def render(template: str, **values: Any) -> str:
    return templates().get_template(template).render(values)


def legible(incident: Incident) -> Incident:
    """A file's name may hold bytes that are not text."""
    return replace(incident, file=incident.file and printable(incident.file))


def incident_view(incident: Incident, evidence: Batch | None) -> str:
    return render("incident.html", incident=legible(incident), flows=sample_flows(evidence))


def static(name: str) -> str:
    return (files("vedette.web") / "static" / name).read_text(encoding="utf-8")
