import io
import random
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from support import DEMO, RECORDINGS, ROOT, metered

from lab import traces
from vedette.detection import SHIPPED_BUNDLE
from vedette_contracts import bundle
from vedette_contracts.bundle import BundleError
from vedette_contracts.records import Batch
from vedette_processor.scoring.consensus import join
from vedette_processor.scoring.scaling import Scaler
from vedette_processor.scoring.scorer import Scorer

PACKED = SHIPPED_BUNDLE.read_bytes()
SHIPPED = bundle.unpack(PACKED, "shipped")


def changed(models=None, **fields):
    return bundle.pack(SHIPPED.description.model_copy(update=fields), SHIPPED.models | (models or {}))


def rezipped(**replacements):
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(PACKED)) as old, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as new:
        for name, data in ({name: old.read(name) for name in old.namelist()} | replacements).items():
            if data is not None:
                new.writestr(name, data)
    return packed.getvalue()


def first_input(**fields):
    first, *rest = SHIPPED.description.inputs.core
    return SHIPPED.description.inputs.model_copy(update={"core": [first.model_copy(update=fields), *rest]})


REFUSALS = {
    "damaged, or is not a bundle": lambda: PACKED[: len(PACKED) // 2],
    "mlp.onnx does not match its checksum": lambda: rezipped(**{"mlp.onnx": b"other"}),
    "bundle.json does not match its checksum": lambda: rezipped(**{"bundle.json": b"{}"}),
    "it lacks forest.onnx": lambda: rezipped(**{"forest.onnx": None}),
    "larger than the limit of 8 MB": lambda: bytes(9 << 20),
    "unpacks to more than the limit": lambda: rezipped(bomb=bytes(200 << 20)),
    "it has format 99": lambda: changed(format=99),
    "made for other classes": lambda: changed(classes=("Benign", "Evil")),
    "made for other features; this version lacks Init_Win": lambda: changed(inputs=first_input(name="Init_Win")),
    "made for other features; this version lacks duration in hours": lambda: changed(inputs=first_input(unit="hours")),
    "a model does not run": lambda: changed({"network": b"not a model"}),
    "its mlp does not give the stored answers": lambda: changed({"mlp": SHIPPED.models["forest"]}),
}


@pytest.mark.parametrize("reason", REFUSALS)
@pytest.mark.field_report(5)
def test_a_bad_bundle_is_refused_with_the_reason(reason):
    with pytest.raises(BundleError, match=reason):
        Scorer(bundle.unpack(REFUSALS[reason](), "test"))


def test_no_flipped_byte_changes_a_bundle_unnoticed():
    rng = random.Random(0)
    for place in [*rng.sample(range(len(PACKED)), 20), *range(0, 40, 2), *range(len(PACKED) - 400, len(PACKED), 7)]:
        data = bytearray(PACKED)
        data[place] ^= 1 << rng.randrange(8)
        try:
            opened = bundle.unpack(bytes(data), "shipped")
        except BundleError:
            continue
        assert opened == SHIPPED


def test_quantizing_the_shipped_network_cost_under_half_a_point():
    members = SHIPPED.description.metrics["members"]
    assert members["float_network"]["macro_f1"] - members["network"]["macro_f1"] < 0.005


@pytest.mark.field_report(5)
def test_inputs_are_chosen_by_name():
    _, features = metered(traces.read(DEMO))
    inputs = SHIPPED.description.inputs.core
    assert (Scaler(inputs[5:1:-1]).scale(features) == Scaler(inputs).scale(features)[:, 5:1:-1]).all()


def test_scaling_is_logarithmic_and_clipped():
    scaler = Scaler([bundle.Input(name="duration", unit="ms", low=1, high=5)])
    features = np.array([[0], [1], [3], [15], [31], [1e9]], np.float32)
    assert scaler.scale(features).ravel().tolist() == [0, 0, 0.25, 0.75, 1, 1]
    assert scaler.quantize(features, 1 / 255, -128).ravel().tolist() == [-128, -128, -64, 63, 127, 127]
    assert scaler.unscale(scaler.scale(features))[:, 0].tolist() == [1, 1, 3, 15, 31, 31]


def test_the_prefilter_spares_the_network_most_rows_and_costs_no_finding(scorer):
    bare = Scorer(replace(SHIPPED, models={name: model for name, model in SHIPPED.models.items() if name != "sieve"}))
    rows = prefiltered = 0
    for path in sorted(RECORDINGS.glob("*/*-0.pcap.gz")):
        batch = Batch(*metered(traces.read(path)), 0)
        assert len({np.count_nonzero(one.score(batch).verdicts.attack) for one in (scorer, bare)}) == 1, path
        if path.parent.name == "benign":
            rows, prefiltered = (
                rows + len(batch.rows),
                prefiltered + scorer.voters.first_stage(batch.features, 0.1).prefiltered,
            )
    assert prefiltered < 0.5 * rows


def test_scores_do_not_depend_on_the_batch(scorer):
    rows, features = metered(traces.read(DEMO))
    whole = scorer.score(Batch(rows, features, 0))
    parts = [scorer.score(Batch(rows[at : at + 7], features[at : at + 7], 0)) for at in range(0, len(rows), 7)]
    assert 0 < len(whole.batch.rows) < len(rows)
    for place, column in enumerate(whole.verdicts):
        assert (np.concatenate([part.verdicts[place] for part in parts]) == column).all()


def test_the_ensemble_is_spared_only_where_it_could_change_nothing(scorer):
    consensus, spared = scorer.consensus, 0
    for path in sorted(RECORDINGS.glob("*/*-1.pcap.gz")):
        view = scorer.uncleared(Batch(*metered(traces.read(path)), 0)).view
        network = scorer.voters.network_votes(view)
        some, every = (scorer.voters.second_stage(view, network, one) for one in (consensus, None))
        first, second = (join(votes, consensus.weights, consensus.temperature) for votes in (some, every))
        assert (first.argmax(axis=1) == second.argmax(axis=1)).all()
        assert len({tuple(1 - one[one.argmax(axis=1) > 0, 0] >= consensus.confidence) for one in (first, second)}) == 1
        spared += np.count_nonzero(~some["xgboost"].any(axis=1))
    assert spared > 1000


def test_a_member_with_no_weight_is_not_shipped_and_one_in_an_old_bundle_is_not_run():
    old = bundle.read(ROOT / "tests/stored/1/model.vedette")
    broken = replace(old, models=old.models | dict.fromkeys(bundle.FLOW_ONLY, b"not a model"))
    assert set(SHIPPED.models) == {*bundle.CORE, bundle.PREFILTER}
    assert set(bundle.FLOW_ONLY) <= old.models.keys()
    assert Scorer(broken).weights.keys().isdisjoint(bundle.FLOW_ONLY)
