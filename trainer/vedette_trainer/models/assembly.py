"""Measures fitted models as `detect` will run them, and packs them into a checked bundle."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vedette_contracts import bundle
from vedette_contracts.bundle import ENSEMBLE, FLOW_ONLY, Bundle, Consensus, Description, Inputs, Probe
from vedette_contracts.errors import VedetteError
from vedette_contracts.features import COLUMN
from vedette_processor.detectors import CLASSES
from vedette_processor.scoring.consensus import join
from vedette_processor.scoring.drift import profile_of
from vedette_processor.scoring.scorer import Scorer
from vedette_processor.scoring.voters import Voters
from vedette_processor.tuning import UNTUNED, Tuning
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
        if was.classes != CLASSES:
            raise VedetteError(f"bundle {base.id} has other classes than this version learns: adapt the shipped one")
        kept = {name: was.metrics[name] for name in ("flow_only", "rows", "captures") if name in was.metrics}
        return cls(dict(base.models), was.inputs, was.consensus, kept | {"based_on": base.id}, list(was.credits))

    def take(self, members: FlowOnly) -> None:
        self.stored = {name: model for name, model in self.stored.items() if name not in FLOW_ONLY} | members.stored
        self.inputs = Inputs(core=self.inputs.core, flow_only=members.inputs, image_size=members.image_size)
        self.metrics["flow_only"], self.consensus = members.metrics, None
        self.credits = sorted({*self.credits, *members.credits})


def assemble(draft: Draft, validation: Examples, test: Examples, seed: int, tuning: Tuning = UNTUNED) -> Scorer:
    """A member that earns no weight is measured, and then left out."""
    voters = Voters(draft.stored, draft.inputs, CLASSES)
    consensus = draft.consensus or fit_consensus(voters.votes(validation.features), validation.labels)
    votes, labels = voters.votes(test.features), test.labels
    members = {member: said for member, said in votes.items() if member != bundle.SPECTROGRAM}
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
    idle = {member for member in FLOW_ONLY if not consensus.weights.get(member)}
    said = {member: shares.tolist() for member, shares in voters.votes(rows).items() if member not in idle}
    probes = [
        Probe(features=dict(zip(COLUMN, features, strict=True)), votes={member: said[member][at] for member in said})
        for at, features in enumerate(rows.tolist())
    ]
    benign = validation.features[validation.labels == 0]
    description = Description(
        classes=CLASSES,
        inputs=draft.inputs if idle != set(FLOW_ONLY) else Inputs(core=draft.inputs.core),
        consensus=consensus,
        probes=probes,
        profile=profile_of(benign, voters.scaler) if len(benign) else {},
        metrics=metrics,
        credits=draft.credits,
    )
    used = {member: model for member, model in draft.stored.items() if member not in idle}
    return Scorer(bundle.unpack(bundle.pack(description, used), "that was just built"), tuning)
