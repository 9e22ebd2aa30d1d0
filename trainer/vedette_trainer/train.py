"""`vedette train`: a new bundle from captures of attacks, or an adapted one from anything less."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from vedette_contracts import bundle
from vedette_contracts.bundle import NETWORK, Bundle, Inputs
from vedette_contracts.classes import BENIGN
from vedette_contracts.errors import VedetteError
from vedette_contracts.manifest import Entry
from vedette_contracts.wording import count
from vedette_processor.detectors import CLASSES
from vedette_processor.scoring.scaling import Scaler
from vedette_processor.scoring.scorer import Scorer
from vedette_store.history import History
from vedette_trainer.data import captures
from vedette_trainer.data.balance import balanced
from vedette_trainer.data.captures import Report
from vedette_trainer.data.crowding import crowded
from vedette_trainer.data.datasets.table import FlowTable
from vedette_trainer.data.examples import Examples
from vedette_trainer.data.splits import TEST, TRAIN, VALIDATION, split_groups
from vedette_trainer.feedback import replay_set
from vedette_trainer.feedback.adapt import Material, adapt
from vedette_trainer.feedback.gate import REFUSED, UNCHANGED
from vedette_trainer.models import card, ensemble, flow_only, network, neural, prefilter
from vedette_trainer.models.assembly import Draft, assemble
from vedette_trainer.models.metrics import measure
from vedette_trainer.outputs import write_files


@dataclass
class Job:
    entries: list[Entry]
    flows: dict[str, FlowTable]
    output: Path
    seed: int
    report: Report
    history: History | None = None  # whose verdicts to learn from


def write(job: Job, built: Bundle, **files: bytes) -> str:
    metrics = built.description.metrics
    write_files(
        job.output, {"model.vedette": built.packed, "model-card.html": card.render(built).encode()} | files, metrics
    )
    return f"Wrote {job.output / 'model.vedette'} (bundle {built.id}), with its metrics and model card."


def split_captures(job: Job) -> tuple[dict[str, Examples], list[Entry]]:
    """The rows of each split, and the entries that are not trained on."""
    metered = captures.metered(job.entries, job.seed, job.report)
    splits = split_groups(job.entries, job.seed)
    sets = {
        split: Examples.joined([rows for entry, rows in metered if splits[entry.group] == split])
        for split in (TRAIN, VALIDATION, TEST)
    }
    learnable = set(sets[TRAIN].labels.tolist())
    if 0 not in learnable or len(learnable) < 2:
        raise VedetteError("a new bundle needs rows of benign traffic and of at least one attack; or pass --adapt")
    if not len(sets[VALIDATION]) or not len(sets[TEST]):
        raise VedetteError(
            "a new bundle needs at least three captures of one class, to split by capture; or pass --adapt"
        )
    if absent := [name for label, name in enumerate(CLASSES) if label not in learnable]:
        job.report(f"there are no rows of {', '.join(absent)}, so this bundle will not find them")
    job.report(", ".join(f"{count(len(rows), 'row')} for {split}" for split, rows in sets.items()))
    return sets, [entry for entry, _ in metered if splits[entry.group] != TRAIN]


def from_scratch(job: Job) -> str:
    members = flow_only.fit(job.flows, job.seed, job.report) if job.flows else flow_only.NONE
    (sets, held_out), seed = split_captures(job), job.seed
    sets[TRAIN] = crowded(sets[TRAIN], seed)
    scaler = Scaler.fit(sets[TRAIN].features)
    train, test = balanced(sets[TRAIN].scaled(scaler), seed), sets[TEST].scaled(scaler)
    float_network, losses = network.fit(train, sets[VALIDATION].scaled(scaler), seed, job.report)
    stored = {NETWORK: network.quantize(float_network, train, seed)} | ensemble.fit(train, seed, job.report)
    job.report("distilling the prefilter")
    distilled = prefilter.distil(stored[NETWORK], train, scaler, seed)
    stored |= prefilter.if_lossless(distilled, stored, Inputs(core=scaler.inputs), sets[VALIDATION].features)
    exact = measure(neural.predict(float_network, test.features), test.labels)
    cost = 100 * (
        exact["macro_f1"] - measure(neural.predict_quantized(stored[NETWORK], test.features), test.labels)["macro_f1"]
    )
    metrics = {
        "quantization_cost_points": round(cost, 3),
        "members": {"float_network": exact},
        "losses": losses,
        "captures": Counter(entry.label for entry in job.entries),
        "rows": {split: Counter(CLASSES[label] for label in rows.labels) for split, rows in sets.items()},
    }
    draft = Draft(
        stored, Inputs(core=scaler.inputs), None, metrics, [entry.credit for entry in job.entries if entry.credit]
    )
    draft.take(members)
    job.report("calibrating the consensus, and sampling rows for later retraining")
    scorer = assemble(draft, sets[VALIDATION], sets[TEST], seed)
    sample = replay_set.pack(replay_set.gather(sets, held_out, scorer, seed), scaler)
    return (
        f"{write(job, scorer.bundle, **{'rehearsal.npz': sample})} On held-out captures its rows score a macro F1 of "
        f"{scorer.bundle.description.metrics['macro_f1']:.3f}; quantizing cost the network {cost:.2f} points."
    )


def from_base(job: Job, base: Scorer, replay_set_path: Path) -> str:
    known = replay_set.read(replay_set_path)
    if job.flows:
        draft = Draft.of(base.bundle)
        draft.take(flow_only.fit(job.flows, job.seed, job.report))
        base = assemble(draft, known.sets[VALIDATION], known.sets[TEST], job.seed)
    if not job.entries and not job.history:
        return write(job, base.bundle)
    labelled = [sequence for entry in job.entries for sequence in captures.sequences_of(entry, base)]
    last_label = job.history.last_label if job.history else 0
    labelled += job.history.labelled() if job.history else []
    # Suspect rows come with the sequences, which hold some of them out.
    metered = captures.metered(job.entries, job.seed, job.report) if job.entries else []
    rows = Examples.joined([rows for _, rows in metered])
    calm = rows[(rows.labels > 0) | (replay_set.benign_share(base, rows.features) > 1 - captures.NEARLY)]
    outcome = adapt(base, base, Material(known, labelled, calm), job.seed, job.report)
    for offer in outcome.offers:
        job.report(offer)
    built = bundle.unpack(outcome.packed, "that was just built") if outcome.packed else None
    if job.history:
        result = "passed" if built else REFUSED if outcome.mistakes else UNCHANGED
        job.history.add_retraining(last_label, result, built.id if built else None, outcome)
    if not outcome.mistakes:
        return f"{write(job, base.bundle)} Its models are unchanged: they make no mistake on what is labelled."
    if not built:
        raise VedetteError(f"the gate refused: {outcome.reason}")
    return f"{write(job, built)} The gate passed it: {outcome.reason}."


def train(job: Job, base: Callable[[], Scorer], replay_set_path: Path, *, adapting: bool) -> str:
    """Write the files, and return a line that sums them up."""
    if not (job.entries or job.flows or job.history):
        raise VedetteError("there is nothing to train on")
    if adapting or job.history or all(entry.label == BENIGN for entry in job.entries):
        return from_base(job, base(), replay_set_path)
    return from_scratch(job)
