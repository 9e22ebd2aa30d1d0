"""Measures fitted models as `detect` will run them, and packs them into a checked bundle."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vedette_contracts import bundle
from vedette_contracts.bundle import ENSEMBLE, FLOW_ONLY, VOTERS, Bundle, Consensus, Description, Inputs, Probe
from vedette_contracts.features import COLUMN
from vedette_processor.scoring.consensus import join
from vedette_processor.scoring.drift import profile_of
from vedette_processor.scoring.scorer import Scorer
from vedette_processor.scoring.voters import Voters
from vedette_trainer.data.balance import equal_sample
from vedette_trainer.data.examples import Examples
from vedette_trainer.models.calibration import fit_consensus, log_loss
from vedette_trainer.models.flow_only import FlowOnly
from vedette_trainer.models.metrics import curves, measure

PROBES_PER_CLASS = 4


@dataclass
class Draft:
    stored: dict[str, bytes]
    inputs: Inputs
    consensus: Consensus | None = None  # fitted anew if None
    metrics: dict[str, Any] = field(default_factory=dict)
    credits: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, base: Bundle) -> "Draft":
        was = base.description
        kept = {name: was.metrics[name] for name in ("flow_only", "rows", "captures") if name in was.metrics}
        return cls(dict(base.models), was.inputs, was.consensus, kept | {"based_on": base.id}, list(was.credits))

    def take(self, members: FlowOnly) -> None:
        self.stored = {name: model for name, model in self.stored.items() if name not in FLOW_ONLY} | members.stored
        self.inputs = Inputs(core=self.inputs.core, flow_only=members.inputs, image_size=members.image_size)
        self.metrics["flow_only"], self.consensus = members.metrics, None
        self.credits = sorted({*self.credits, *members.credits})


def assemble(draft: Draft, validation: Examples, test: Examples, seed: int) -> Scorer:
    voters, voting = Voters(draft.stored, draft.inputs), [member for member in draft.stored if member in VOTERS]
    consensus = draft.consensus or fit_consensus(voters.votes(validation.features), validation.labels)
    votes, labels = voters.votes(test.features), test.labels
    members = {member: votes[:, VOTERS.index(member)] for member in voting if member != bundle.SPECTROGRAM}
    members["ensemble"] = np.mean([members[member] for member in ENSEMBLE], axis=0)
    confidence = join(votes, consensus.weights, consensus.temperature)
    metrics = measure(confidence, labels) | draft.metrics | {"seed": seed, "curves": curves(confidence, labels)}
    metrics["members"] = {name: measure(said, labels) for name, said in members.items()} | draft.metrics.get(
        "members", {}
    )
    if present := [member for member in FLOW_ONLY if member in draft.stored]:
        trials = {"without": dict.fromkeys(present, 0.0), "as_fitted": {}, "as_equals": dict.fromkeys(present, 1.0)}
        metrics["what_cic_adds"] = {
            name: {
                "macro_f1": measure(join(votes, consensus.weights | changes, consensus.temperature), labels)[
                    "macro_f1"
                ],
                "log_loss": round(log_loss(votes, labels, consensus.weights | changes, consensus.temperature), 5),
            }
            for name, changes in trials.items()
        }

    # Rows whose class is in doubt would make the CNN vote on one machine and abstain on another.
    clear = test[confidence.max(axis=1) >= min(0.9, confidence.max())]
    rows = equal_sample(clear, PROBES_PER_CLASS, seed).features
    probes = [
        Probe(
            features=dict(zip(COLUMN, features, strict=True)),
            votes={one: said[VOTERS.index(one)] for one in voting},
        )
        for features, said in zip(rows.tolist(), voters.votes(rows).tolist(), strict=True)
    ]
    benign = validation.features[validation.labels == 0]
    description = Description(
        inputs=draft.inputs,
        consensus=consensus,
        probes=probes,
        profile=profile_of(benign, voters.scaler) if len(benign) else {},
        metrics=metrics,
        credits=draft.credits,
    )
    return Scorer(bundle.unpack(bundle.pack(description, draft.stored), "that was just built"))
