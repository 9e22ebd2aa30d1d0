"""How a case unfolded, kept in bounded room, and the picture of it that suits its class."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from vedette_contracts.classes import BOT, DDOS, DOS, PORT_SCAN
from vedette_contracts.incident import Picture
from vedette_contracts.records import SECOND
from vedette_contracts.timeline import Timeline
from vedette_processor.incidents.sightings import NO_PORT, Sighting

MOST_MARKS = 96


@dataclass
class Marks:
    """An even sample of values over time: when it is full, every second one goes."""

    kept: list[tuple[int, float]] = field(default_factory=list)
    seen: int = 0
    every: int = 1

    def add(self, time: int, value: float) -> None:
        if self.seen % self.every == 0:
            self.kept.append((time, value))
            if len(self.kept) > MOST_MARKS:
                self.kept, self.every = self.kept[::2], 2 * self.every
        self.seen += 1


@dataclass
class Activity:
    packets: Timeline = field(default_factory=Timeline)
    requests: Timeline = field(default_factory=Timeline)
    ports: Marks = field(default_factory=Marks)
    intervals: Marks = field(default_factory=Marks)

    def add(self, sighting: Sighting, previous: Sighting) -> None:
        # Flows report at doubling ages, so what a later row adds happened in the second half of its flow.
        end = max(sighting.start, sighting.end)
        start = sighting.start if sighting.added.flows else (sighting.start + end) // 2
        self.packets.add(start, end, sighting.added.client_packets)
        if requests := max(sighting.added.requests, sighting.added.flows):
            self.requests.add(start, end, requests)
        if sighting.attack == PORT_SCAN and sighting.port != NO_PORT and sighting.added.flows:
            self.ports.add(sighting.start, sighting.port)
        if sighting.attack == BOT:
            gaps = f"{sighting.beat}_gaps"
            if (visits := sighting.measures[gaps] - previous.measures[gaps]) >= 1 and end > previous.end:
                self.intervals.add(end, (end - previous.end) / SECOND / visits)

    def picture(self, attack: str, start: int, *, one_port: bool) -> Picture | None:
        def since_start(times: Iterable[int]) -> list[float]:
            return [round(max(time - start, 0) / SECOND, 3) for time in times]

        marks = self.intervals if attack == BOT else self.ports if attack == PORT_SCAN and not one_port else Marks()
        if len(marks.kept) > 1:
            times, values = zip(*sorted(marks.kept), strict=True)
            kind = "intervals" if attack == BOT else "ports"
            return Picture(kind, since_start(times), [round(float(value), 2) for value in values])
        flood = attack in (DOS, DDOS) or not self.requests.amounts
        timeline, kind = self.packets if flood else self.requests, "probes" if attack == PORT_SCAN else "requests"
        if not timeline.amounts:  # a case from a checkpoint that held none
            return None
        step = timeline.step / SECOND
        rates = [float(f"{amount / step:.3g}") for amount in timeline.amounts]
        return Picture("packets" if flood else kind, since_start(timeline.starts), rates, step)
