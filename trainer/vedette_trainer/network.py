"""The 250-100-50 network, and its full-integer form."""

import contextlib
import io
import os
import warnings
from collections.abc import Callable

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np

from vedette_contracts.classes import CLASSES
from vedette_processor.members import native_errors_muted
from vedette_trainer.balance import equal_sample
from vedette_trainer.examples import Examples

with native_errors_muted():
    import keras
    import tensorflow as tf

LAYERS = (250, 100, 50)
EPOCHS = 16
BATCH = 512
STEPS_PER_CALL = 16
# Small sets get more epochs, so that they still converge.
FEWEST_STEPS = 1500
CALIBRATION_ROWS = 300


def fit(train: Examples, validation: Examples, seed: int, report: Callable[[str], None]) -> keras.Model:
    """Both sets are already scaled."""
    keras.utils.set_random_seed(seed)
    tf.config.experimental.enable_op_determinism()
    # Noise and dropout on the inputs stop any one feature, or its exact value, from deciding.
    layers = [keras.Input(train.features.shape[1:]), keras.layers.GaussianNoise(0.02), keras.layers.Dropout(0.03)]
    for width in LAYERS:
        # A bounded activation keeps the 256 steps of INT8 fine.
        layers += [keras.layers.Dense(width, "relu6"), keras.layers.Dropout(0.1)]
    model = keras.Sequential([*layers, keras.layers.Dense(len(CLASSES), "softmax")])
    steps = max(EPOCHS * len(train) // BATCH, FEWEST_STEPS)
    model.compile(
        keras.optimizers.AdamW(keras.optimizers.schedules.CosineDecay(3e-3, steps), weight_decay=0.05),
        "sparse_categorical_crossentropy",
        steps_per_execution=STEPS_PER_CALL,
    )
    features, labels = tf.constant(train.features), tf.constant(train.labels)
    order = tf.data.Dataset.range(len(train)).shuffle(len(train), seed).repeat().batch(BATCH, drop_remainder=True)

    def progress(epoch: int, logs: dict[str, float]) -> None:
        report(f"network: epoch {epoch + 1} of {EPOCHS}, validation loss {logs['val_loss']:.4f}")

    model.fit(
        order.map(lambda chosen: (tf.gather(features, chosen), tf.gather(labels, chosen))),
        epochs=EPOCHS,
        steps_per_epoch=steps // EPOCHS // STEPS_PER_CALL * STEPS_PER_CALL,
        validation_data=(validation.features, validation.labels),
        validation_batch_size=8192,
        callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=progress)],
        shuffle=False,
        verbose=0,
    )
    return model


def predict(model: keras.Model, scaled: np.ndarray) -> np.ndarray:
    return np.asarray(model.predict(scaled, batch_size=8192, verbose=0))


def quantize(model: keras.Model, train: Examples, seed: int) -> bytes:
    """Calibration takes the same number of rows from each class, or benign rows would set every range."""
    rows = equal_sample(train, CALIBRATION_ROWS, seed).features
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([row[None]] for row in rows)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    with native_errors_muted(), contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        return bytes(converter.convert())
