"""Keras's recurrent layers, which TensorFlow's converter writes as while loops over lists."""

import re
import subprocess

import keras
import numpy as np
import pytest
import tensorflow as tf
from harness import ALL_KERNELS, PROGRAM, difference, reference_interpreter
from keras import layers

LOOP_PASSES = ["write-lists-in-place", "hoist-invariants", "recognize-recurrent", "hoist-products", "read-last-state"]


def network(batch):
    """Two LSTMs, three GRUs, a simple RNN, and a masked LSTM that stays a loop. Each has an output of its own."""
    frames = keras.Input((6, 32), batch_size=batch)
    biased = {"bias_initializer": "random_normal"}
    outputs = [
        *layers.LSTM(16, return_sequences=True, return_state=True, **biased)(frames),
        layers.LSTM(17, activation="relu", use_bias=False, go_backwards=True)(frames),
        layers.Bidirectional(layers.GRU(19, return_sequences=True, **biased))(frames),
        layers.GRU(34, reset_after=False, **biased)(frames),
        layers.SimpleRNN(33, return_sequences=True, **biased)(frames)[:, -1],
        layers.LSTM(9, return_sequences=True)(layers.Masking()(frames)),
    ]
    return keras.Model(frames, outputs)


def run(folder, *flags):
    command = [PROGRAM, "run", "model.tflite", "--input", "arg0=in.npy", "--no-cache", "--output-dir", "out", *flags]
    subprocess.run(command, cwd=folder, check=True, timeout=600)
    return [np.load(path) for path in sorted((folder / "out").iterdir())]


@pytest.mark.filterwarnings("ignore::UserWarning")  # Keras's, that the mask ends at the layer
@pytest.mark.parametrize(("batch", "dynamic_range"), [(1, True), (3, False)])
def test_loops_are_recognised(tmp_path, batch, dynamic_range):
    keras.utils.set_random_seed(batch)
    converter = tf.lite.TFLiteConverter.from_keras_model(network(batch))
    converter.optimizations = [tf.lite.Optimize.DEFAULT] if dynamic_range else []
    model = converter.convert()
    frames = np.random.default_rng(0).standard_normal((batch, 6, 32), "float32")
    frames[0, 2] = 0
    (tmp_path / "model.tflite").write_bytes(model)
    np.save(tmp_path / "in.npy", frames)

    # The reference resolver lacks the dynamic-range product with a scale for each row.
    interpreter = reference_interpreter(model, ALL_KERNELS if dynamic_range else "BUILTIN_REF")
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], frames)
    interpreter.invoke()
    expected = [interpreter.get_tensor(output["index"]) for output in interpreter.get_output_details()]

    (tmp_path / "dump").mkdir()
    routes = [("--engine", "jit"), ("--engine", "reference", "--dump", "dump")]
    for flags in routes + [("--engine", "reference", "--disable", name) for name in LOOP_PASSES]:
        faults = [difference(got, want, 2e-5) for got, want in zip(run(tmp_path, *flags), expected, strict=True)]
        assert not any(faults), (flags, faults)

    text = next((tmp_path / "dump").glob("*-read-last-state.mlir")).read_text()
    assert sorted(re.findall(r"hub\.(while|rnn|gru|lstm)\b", text)) == ["gru"] * 3 + ["lstm"] * 2 + ["rnn", "while"]
    assert "?" not in max((tmp_path / "dump").glob("[0-9]*.mlir")).read_text()
