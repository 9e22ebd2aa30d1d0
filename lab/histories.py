"""Fills a history with many incidents, for the tests and benchmarks of the triage page."""

import json
import random
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from ipaddress import ip_address
from pathlib import Path

import vedette
from vedette_contracts.incident import Incident
from vedette_store.history import History

EXAMPLES = Path(__file__).parent.parent / "examples"


def varied(number: int, seed: int = 0) -> Iterator[Incident]:
    """The examples' incidents again and again, a few minutes apart, from other sources and sensors."""
    rng, originals = random.Random(seed), vedette.detect(sorted(EXAMPLES.glob("*.pcap.gz")), separately=True)
    for place in range(number):
        one, earlier, sensor = rng.choice(originals), timedelta(minutes=3 * place), f"pi-{rng.randrange(20)}"
        source = str(ip_address("10.64.0.0") + rng.randrange(1 << 16))
        yield replace(
            one,
            id=f"{rng.getrandbits(64):016x}",
            start=one.start - earlier,
            end=one.end - earlier,
            source=one.source and source,
            main_sources=(source,),
            sensor=sensor,
            sensors=(one.sensors[0]._replace(sensor=sensor),),
            file=None,
        )


def fill(path: Path, incidents: Iterable[Incident]) -> None:
    with closing(History(path)) as history, history.transaction():
        for incident in incidents:
            history.add_alert(json.dumps(incident.ecs()).encode())
