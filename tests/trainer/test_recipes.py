"""The published methods. Their full runs are in benchmarks/; here they run on less."""

import json

import numpy as np
import pytest
from scipy.signal import ShortTimeFFT
from scipy.signal.windows import hann

from vedette_processor.scoring import spectrogram
from vedette_trainer.data.balance import capped
from vedette_trainer.data.datasets import files
from vedette_trainer.data.selection import by_anova, least_redundant
from vedette_trainer.models import image_models
from vedette_trainer.recipes import ann, ensemble
from vedette_trainer.recipes import spectrogram as pictures
from vedette_trainer.recipes.common import NO_DUPLICATES, both_splits


def run(recipe, paths, rows, output):
    tables = {name: table.only(capped(table.labels, rows, 0)) for name, table in files.load(paths).items()}
    recipe.run(tables, output, 0, lambda _: None)
    metrics = json.loads((output / "metrics.json").read_text())
    for scores in (metrics, metrics[NO_DUPLICATES]):
        assert {"accuracy", "macro_f1", "auc", "false_positive_rate"} <= set(scores)
        assert {"precision", "recall"} <= set(scores["classes"]["Benign"])
    return metrics


@pytest.mark.slow
def test_ann_reaches_the_published_accuracy_in_int8(shared, tmp_path):
    metrics = run(ann, [shared / "flows/cicids2017.parquet"], 10**6, tmp_path)
    assert metrics["accuracy"] >= 0.97
    assert not set(metrics["features"]) & set(ann.WHOLE_FLOW)
    assert (tmp_path / "model.tflite").exists()


@pytest.mark.slow
def test_ensemble_groups_rare_classes_and_copes_with_unseen_categories(shared, tmp_path):
    table = files.load([shared / "flows/nsl-kdd/KDDTest+.txt.gz"])["NSL-KDD"]
    table = table.only(capped(table.labels, np.array([400, 400, 400, 0, 20, 0, 0]), 0))
    table.categories["service"][::50] = [f"once-{number}" for number in range(len(table.categories["service"][::50]))]
    ensemble.run({"NSL-KDD": table}, tmp_path, 0, lambda _: None)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert set(metrics["classes"]) == {"Benign", "Port Scan", "DoS", "Other"}
    assert metrics["accuracy"] > 0.9
    assert {path.name for path in tmp_path.glob("*.onnx")} == {"forest.onnx", "mlp.onnx", "xgboost.onnx"}


@pytest.mark.slow
def test_spectrogram_reports_its_baselines_thin_classes_and_smallest_image(shared, tmp_path, monkeypatch):
    monkeypatch.setattr(image_models, "STEPS", 200)
    monkeypatch.setattr(pictures, "SMALLER_SIZES", (17,))
    metrics = run(pictures, [shared / "flows/cicids2018.parquet"], 600, tmp_path)
    assert (metrics["parameters"], metrics["ann"]["parameters"]) == (8521, 249_662)
    assert metrics["accuracy"] > 0.9 > metrics["majority_class"]["accuracy"]
    assert "GoldenEye" in metrics["datasets"]["CSE-CIC-IDS2018"]["multi_class"]["too_thin_to_judge"]
    assert set(metrics["smallest_image"]["sizes"]) == {"129", "17"}


def test_the_image_is_the_ratio_of_scipys_spectrogram_to_itself_on_its_side():
    signal = np.random.default_rng(0).random((1, 129), np.float32)
    transform = ShortTimeFFT(hann(4, sym=False), hop=1, fs=1, mfft=256)
    power = np.abs(transform.stft(signal[0], p0=0, p1=129)).T ** 2 + spectrogram.FLOOR
    expected = (128 + spectrogram.GREYS_PER_NEPER * np.log(power / power.T)).clip(0, 255)
    assert spectrogram.images(signal, 129)[0, ..., 0] == pytest.approx(expected, abs=1.01)


def test_no_duplicate_crosses_the_strict_split_and_many_cross_the_random_one():
    values = np.random.default_rng(0).integers(20, size=(3000, 2)).astype(np.float32)
    crossing = {
        name: len({*map(bytes, values[parts["train"]])} & {*map(bytes, values[parts["test"]])})
        for name, parts in both_splits(values, (values[:, 0] > 9).astype(int), (0.1, 0.2), 0).items()
    }
    assert crossing[NO_DUPLICATES] == 0 < crossing["random_split"]


def test_selection_keeps_the_best_of_each_chain_of_look_alikes():
    rng = np.random.default_rng(0)
    target, noise = rng.integers(2, size=5000), rng.normal(size=(3, 5000))
    strong = target + noise[0]
    features = np.stack([strong + 0.3 * noise[1], np.ones(5000), strong, 0.3 * target + noise[2]], axis=1)
    assert least_redundant(features, target, 0.95) == [2, 3]
    assert by_anova(features, target) == [2, 0, 3]
