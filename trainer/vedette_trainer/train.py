"""From a manifest to a checked bundle."""

import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from joblib import Parallel, delayed

from vedette_contracts import bundle, manifest
from vedette_contracts.bundle import ENSEMBLE, MEMBERS, NETWORK, Description, Probe
from vedette_contracts.classes import CLASSES
from vedette_contracts.errors import VedetteError
from vedette_contracts.files import replacing
from vedette_contracts.manifest import Entry
from vedette_contracts.wording import count
from vedette_processor.consensus import join
from vedette_processor.members import Models
from vedette_processor.scaling import Scaler
from vedette_processor.score import Scorer
from vedette_sensor.capture import check_readable
from vedette_sensor.reading import Examined
from vedette_trainer import ensemble, network
from vedette_trainer.balance import balanced, equal_sample
from vedette_trainer.calibration import fit_consensus
from vedette_trainer.examples import Examples, meter_capture
from vedette_trainer.metrics import measure
from vedette_trainer.splits import TEST, TRAIN, VALIDATION, split_groups

PROBES_PER_CLASS = 4
Report = Callable[[str], None]


def gather(entries: list[Entry], seed: int, report: Report) -> dict[str, Examples]:
    captures = list(manifest.by_capture(entries).values())
    check_readable(parts[0].path for parts in captures)
    report(f"metering {count(len(captures), 'capture')}")
    accounts = [Examined() for _ in captures]
    metered = Parallel(n_jobs=-1, prefer="threads")(
        delayed(meter_capture)(parts, seed, examined) for parts, examined in zip(captures, accounts, strict=True)
    )
    for examined in accounts:
        for problem in examined.problems:
            report(problem)
    splits = split_groups([part for parts in captures for part in parts if part.group == parts[0].group], seed)
    sets = {
        split: Examples.joined(
            [rows for rows, parts in zip(metered, captures, strict=True) if splits[parts[0].group] == split]
        )
        for split in (TRAIN, VALIDATION, TEST)
    }
    learnable = set(sets[TRAIN].labels.tolist())
    if 0 not in learnable or len(learnable) < 2:
        raise VedetteError(
            "training needs rows of benign traffic and of at least one attack, and the captures lack one"
        )
    if not len(sets[VALIDATION]) or not len(sets[TEST]):
        raise VedetteError("training splits by capture, so it needs at least three captures of one class")
    if absent := [name for label, name in enumerate(CLASSES) if label not in learnable]:
        report(f"there are no rows of {', '.join(absent)}, so this bundle will not find them")
    return sets


def train_bundle(entries: list[Entry], output: Path, seed: int, report: Report) -> str:
    """Write `model.vedette` and `metrics.json`, and return a line that sums them up."""
    held_back = {entry.path.resolve() for entry in entries if entry.use == "evaluate"}
    entries = [entry for entry in entries if entry.path.resolve() not in held_back]
    if held_back:
        report(f"leaving out {count(len(held_back), 'capture')} marked evaluate")
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise VedetteError(f"cannot write to {output}: {error.strerror}") from None
    sets = gather(entries, seed, report)
    report(
        ", ".join(f"{count(len(rows), 'row')} to {split}" for split, rows in sets.items()).replace(
            "validation", "validate"
        )
    )

    scaler = Scaler.fit(sets[TRAIN].features)
    scaled = {split: Examples(scaler.scale(rows.features), rows.labels) for split, rows in sets.items()}
    train = balanced(scaled[TRAIN], seed)
    float_network = network.fit(train, scaled[VALIDATION], seed, report)
    stored = {NETWORK: network.quantize(float_network, train, seed)} | ensemble.fit(train, seed, report)

    # From here on everything is measured on the stored models, as `detect` runs them.
    models, test = Models(stored, scaler), sets[TEST]
    consensus = fit_consensus(models.votes(sets[VALIDATION].features), sets[VALIDATION].labels)
    votes = models.votes(test.features)
    members = {member: measure(votes[:, place], test.labels) for place, member in enumerate(MEMBERS)}
    members["float_network"] = measure(network.predict(float_network, scaled[TEST].features), test.labels)
    members["ensemble"] = measure(votes[:, [MEMBERS.index(one) for one in ENSEMBLE]].mean(axis=1), test.labels)
    cost = 100 * (members["float_network"]["macro_f1"] - members[NETWORK]["macro_f1"])
    metrics = measure(join(votes, consensus.weights, consensus.temperature), test.labels) | {
        "quantization_cost_points": round(cost, 3),
        "members": members,
        "rows": {split: Counter(CLASSES[label] for label in rows.labels) for split, rows in sets.items()},
        "seed": seed,
    }

    probe_rows = equal_sample(sets[TRAIN], PROBES_PER_CLASS, seed).features
    probes = [
        Probe(features=features, votes=dict(zip(MEMBERS, said, strict=True)))
        for features, said in zip(probe_rows.tolist(), models.votes(probe_rows).tolist(), strict=True)
    ]
    credits = sorted({entry.credit for entry in entries if entry.credit})
    description = Description(
        inputs=scaler.inputs, consensus=consensus, probes=probes, metrics=metrics, credits=credits
    )
    packed, path = bundle.pack(description, stored), output / "model.vedette"
    checked = Scorer(bundle.unpack(packed, str(path))).bundle
    with replacing(path) as partial:
        partial.write_bytes(packed)
    with replacing(output / "metrics.json") as partial:
        partial.write_text(json.dumps(metrics, indent=2) + "\n")
    return (
        f"Wrote {path} (bundle {checked.id}). On held-out captures its rows score a macro F1 of "
        f"{metrics['macro_f1']:.3f}; quantizing cost the network {cost:.2f} points."
    )
