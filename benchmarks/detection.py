"""What each member and threshold adds on labelled captures. It prints the table of docs/detection.md."""

import argparse
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.side_by_side import PUBLIC
from vedette.detection import Detection, Detector, load_scorer
from vedette.evaluation import Evaluation, judge, matches
from vedette_contracts import manifest
from vedette_contracts.bundle import ENSEMBLE, NETWORK
from vedette_contracts.classes import BENIGN
from vedette_contracts.incident import Incident, final_states, moment
from vedette_contracts.manifest import Entry
from vedette_contracts.records import Batch
from vedette_contracts.settings import Settings
from vedette_contracts.wording import duration
from vedette_processor.detectors import DETECTORS, THRESHOLDS
from vedette_processor.scoring.scorer import Scorer
from vedette_sensor.inputs.reading import Examined, Reading
from vedette_sensor.meter import Meter
from vedette_trainer.data.examples import covered

Alerts = Callable[[Entry], list[Incident]]


def is_set_aside(entry: Entry) -> bool:
    """A third of the publishers, by a hash of their name."""
    return entry.use == "evaluate" and zlib.crc32(entry.credit.split("/")[0].encode()) % 3 == 0


def only(scorer: Scorer, voters: set[str]) -> Scorer:
    """Without the network there is no first stage, so the others see every row."""
    about, consensus = scorer.bundle.description, scorer.consensus
    weights = {voter: weight * (voter in voters) for voter, weight in scorer.weights.items()}
    consensus = consensus.model_copy(update={"weights": weights, "screen": consensus.screen * (NETWORK in voters)})
    return Scorer(replace(scorer.bundle, description=about.model_copy(update={"consensus": consensus})))


def line_ups(scorer: Scorer) -> dict[str, Scorer]:
    members = set(scorer.bundle.members)
    everyone = members | set(THRESHOLDS)
    chosen = {"INT8 network alone": {NETWORK}, "Ensemble alone": set(ENSEMBLE), "**Full consensus**": everyone}
    chosen["Every threshold off"] = members
    chosen |= {f"Without {voter}": everyone - {voter} for voter in ENSEMBLE}
    return {name: only(scorer, voters) for name, voters in chosen.items()}


def table_row(name: str, alerts_of: Alerts, entries: list[Entry], rows: dict[Entry, list[Batch]]) -> str:
    everything, aside = Evaluation(), Evaluation()
    delays: dict[str, list[float]] = {attack: [] for attack in DETECTORS}
    for entry in entries:
        alerts = alerts_of(entry)
        for evaluation in (everything, aside)[: 1 + is_set_aside(entry)]:
            judge(evaluation, [entry], final_states(alerts))
        if entry.label != BENIGN and (
            first := next((one for one in alerts if one.shown and matches(one, entry)), None)
        ):
            starts = [start for batch in rows[entry] for start in batch.rows["start"][covered(batch, entry)].tolist()]
            delays[entry.label].append(max((first.end - moment(min(starts))).total_seconds(), 0) if starts else 0)
    total, third = everything.score(), aside.score()
    cells = [
        name,
        total.caught,
        total.named,
        total.false,
        f"{total.noise or 0:.2f}",
        f"{third.caught} / {third.named} / {third.false}",
    ]
    for attack, seconds in delays.items():
        cells.append(f"{everything.score(attack).named}, {duration(median(seconds)) if seconds else '-'}")
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--manifest", type=Path, default=PUBLIC)
    parser.add_argument("--flows", type=Path, default=Path("../shared/data/flows/cicids2017.parquet"))
    parser.add_argument("--bundle", type=Path)
    options = parser.parse_args()
    entries, settings = manifest.read(options.manifest), Settings(bundle=options.bundle)
    rows = {
        entry: [
            Batch(one.rows.copy(), one.features.copy(), one.clock) for one in Reading([entry.path], Meter(), Examined())
        ]
        for entry in entries
    }
    sizes = {attack: sum(entry.label == attack for entry in entries) for attack in DETECTORS}
    aside = [entry.label != BENIGN for entry in entries if is_set_aside(entry)]
    header = ["Detector", f"Caught of {sum(sizes.values())}", "Named", "False", "Noise"]
    header += [
        f"Apart: {sum(aside)} attacks, {aside.count(False)} benign",
        *(f"{name} ({size})" for name, size in sizes.items()),
    ]
    print(f"| {' | '.join(header)} |\n|---{'|--:' * (len(header) - 1)}|")

    from benchmarks.seed_detector import SeedDetector

    seed = SeedDetector(options.flows, entries[0].path)
    print(table_row("The `ann` recipe", lambda entry: seed.alerts(entry.path), entries, rows), flush=True)

    def alerts_of(scorer: Scorer, entry: Entry) -> list[Incident]:
        return list(Detector(scorer, settings).alerts(rows[entry], Detection()))

    for name, scorer in line_ups(load_scorer(settings)).items():
        print(table_row(name, partial(alerts_of, scorer), entries, rows), flush=True)


if __name__ == "__main__":
    main()
