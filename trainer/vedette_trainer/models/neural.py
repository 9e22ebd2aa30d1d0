"""Fitting and quantizing Keras models, for the product and the recipes alike."""

import contextlib
import io
import os
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np

from vedette_processor.scoring.members import Int8Model, native_errors_muted
from vedette_trainer.data.examples import Examples

with native_errors_muted():
    import keras as keras
    import tensorflow as tf

FUNNEL = (250, 100, 50)
STEPS_PER_CALL = 16
PREDICTION_VALUES = 1 << 22


class Schedule(NamedTuple):
    steps: int
    epochs: int
    batch: int
    patience: int = 0  # epochs with no gain before it stops and takes the best; 0 never stops


def seed_all(seed: int) -> None:
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    tf.config.experimental.enable_op_determinism()
    tf.get_logger().setLevel("ERROR")


def rows_per_batch(features: np.ndarray) -> int:
    return max(min(PREDICTION_VALUES // features[0].size, 8192), 1)


def fit(
    model: keras.Model,
    optimizer: Any,
    train: Examples,
    validation: Examples,
    schedule: Schedule,
    seed: int,
    report: Callable[[str], None],
) -> dict[str, list[float]]:
    """Return the loss on both sets after each epoch."""
    model.compile(optimizer, "sparse_categorical_crossentropy", steps_per_execution=STEPS_PER_CALL)
    # TensorFlow never frees what a graph has captured, so it gets batches and not the arrays.
    arrays = [train.features, train.labels]
    kinds = [tf.TensorSpec((schedule.batch, *array.shape[1:]), array.dtype) for array in arrays]

    def batch(chosen: Any) -> tuple[Any, ...]:
        parts = tf.numpy_function(
            lambda rows: [array[rows] for array in arrays], [chosen], [kind.dtype for kind in kinds], stateful=False
        )
        return tuple(tf.ensure_shape(part, kind.shape) for part, kind in zip(parts, kinds, strict=True))

    order = (
        tf.data.Dataset.range(len(train)).shuffle(len(train), seed).repeat().batch(schedule.batch, drop_remainder=True)
    )

    def progress(epoch: int, logs: dict[str, float]) -> None:
        report(f"epoch {epoch + 1} of {schedule.epochs}, validation loss {logs['val_loss']:.4f}")

    callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=progress)]
    if schedule.patience:
        callbacks.append(
            keras.callbacks.EarlyStopping(min_delta=1e-4, patience=schedule.patience, restore_best_weights=True)
        )
    history = model.fit(
        order.map(batch),
        epochs=schedule.epochs,
        steps_per_epoch=max(schedule.steps // schedule.epochs // STEPS_PER_CALL, 1) * STEPS_PER_CALL,
        validation_data=(validation.features, validation.labels),
        validation_batch_size=rows_per_batch(validation.features) // STEPS_PER_CALL + 1,
        callbacks=callbacks,
        shuffle=False,
        verbose=0,
    )
    arrays.clear()
    return {name: np.round(values, 5).tolist() for name, values in history.history.items()}


def predict(model: keras.Model, features: np.ndarray) -> np.ndarray:
    step = rows_per_batch(features)
    return np.concatenate(
        [model(features[start : start + step].astype(np.float32)) for start in range(0, len(features), step)]
    )


def quantize(model: keras.Model, calibration: np.ndarray) -> bytes:
    """Calibrate on the same number of rows from each class, or benign rows would set every range."""
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([row[None].astype(np.float32)] for row in calibration)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    with native_errors_muted(), contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        return bytes(converter.convert())


def predict_quantized(stored: bytes, features: np.ndarray) -> np.ndarray:
    model, step = Int8Model(stored), rows_per_batch(features)
    return np.concatenate([model.votes(features[start : start + step]) for start in range(0, len(features), step)])
