"""Teaches a bundle from labelled sequences, and offers a candidate only if the gate passes it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from vedette_contracts.bundle import NETWORK, PREFILTER
from vedette_contracts.classes import BENIGN, BOT
from vedette_contracts.labels import Outcome, Sequence
from vedette_contracts.wording import count
from vedette_processor.detectors import CLASSES
from vedette_processor.scoring.scorer import Scorer
from vedette_processor.scoring.stages import focused
from vedette_trainer.data.datasets.table import FlowTable
from vedette_trainer.data.examples import Examples
from vedette_trainer.data.splits import TEST, TRAIN, VALIDATION
from vedette_trainer.feedback.gate import Gate, allow_rules
from vedette_trainer.feedback.replay_set import ReplaySet
from vedette_trainer.models import ensemble, flow_only, network
from vedette_trainer.models.assembly import Draft, assemble


class Plan(NamedTuple):
    share: float  # of the training rows that come from the labels
    whole: bool  # refit the ensemble too


# The gentlest goes first. The network alone can clear a false incident, since it is the first stage.
PLANS = (Plan(0.04, whole=False), Plan(0.04, whole=False), Plan(0.12, whole=False), Plan(0.06, whole=True))
# Polling and check-ins differ so little that a poller's lesson spills onto the nearest beacons, so later candidates are
# reminded of what was harmed. Labels that first harm another class, or harm more than this, get no help past the gate.
MOST_REMINDERS = 4


@dataclass
class Material:
    replay_set: ReplaySet
    labelled: list[Sequence]
    captures: Examples = field(default_factory=lambda: Examples.joined([]))
    flows: dict[str, FlowTable] = field(default_factory=dict)


def lessons(sequences: list[Sequence], rows: int, rng: np.random.Generator) -> Examples:
    """Each sequence gets an equal part, however long it is."""
    each = max(rows // len(sequences), 1)
    return Examples.joined(
        [
            Examples(focused(rng.choice(one.batch.features, each)), np.full(each, CLASSES.index(one.label)))
            for one in sequences
        ]
    )


def adapt(base: Scorer, incumbent: Scorer, material: Material, seed: int, report: Callable[[str], None]) -> Outcome:
    """Every candidate starts from `base`, so a label that was withdrawn leaves no trace in the next one."""
    offers = {one.name: allow_rules(one, incumbent) for one in material.labelled}
    labelled = [one for one in material.labelled if not offers[one.name] and one.label in CLASSES]
    gate = Gate(incumbent, material.replay_set.sequences, labelled)
    outcome = Outcome(
        "",
        mistakes=sum(gate.before) + sum(map(len, offers.values())),
        offers=[rule for found in offers.values() for rule in found],
    )
    taught = [one for one in labelled if not one.held_out]
    if not sum(gate.before) or not taught:
        held = f"{count(len(outcome.offers), 'label')} would call a plain attack benign, and " * bool(outcome.offers)
        return replace(outcome, reason=f"{held}no labelled mistake is left that training could mend")

    scaler, sets = base.voters.scaler, material.replay_set.sets
    start = Draft.of(base.bundle)
    if material.flows:
        start.take(flow_only.fit(material.flows, seed, report))
    attacks = [focused(one.batch.features) for one in taught if one.label != BENIGN]
    attacks.append(material.captures.features[material.captures.labels > 0])
    if any(base.voters.first_stage(rows, 1).prefiltered < len(rows) for rows in attacks):
        start.stored.pop(PREFILTER, None)  # it would hide the very rows that are to be learned
    known = Examples.joined([sets[TRAIN], material.captures])
    reminders: list[Sequence] = []
    for number, plan in enumerate(PLANS, 1):
        report(f"training candidate {number} of at most {len(PLANS)}, from {count(len(taught), 'labelled sequence')}")
        size, rng = int(plan.share * len(known)), np.random.default_rng(seed)
        rows = Examples.joined([known, *(lessons(group, size, rng) for group in (taught, reminders) if group)])
        train, validation = rows.scaled(scaler), sets[VALIDATION].scaled(scaler)
        tuned = network.tune(base.bundle.models[NETWORK], train, validation, seed + number)
        stored = {NETWORK: network.quantize(tuned, train, seed)} | (
            ensemble.fit(train, seed, report) if plan.whole else {}
        )
        metrics = start.metrics | {"labelled_sequences": len(taught)}
        candidate = assemble(
            replace(start, stored=start.stored | stored, metrics=metrics),
            sets[VALIDATION],
            sets[TEST],
            seed,
            incumbent.tuning,
        )
        verdict = gate.judge(candidate)
        outcome.steps += [
            f"candidate {candidate.bundle.id} is {'refused' if verdict.objections else 'passed'}: {verdict}"
        ]
        report(outcome.steps[-1])
        if not verdict.objections:
            return replace(outcome, reason=str(verdict), packed=candidate.bundle.packed)
        outcome.reason = outcome.reason or str(verdict)
        about_polling = reminders or (number == 1 and all(one.label == BOT for one in verdict.harmed))
        if about_polling and len(reminders) + len(verdict.harmed) <= MOST_REMINDERS:
            reminders += verdict.harmed
    return outcome
