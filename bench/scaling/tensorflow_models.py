"""The models that TensorFlow and Keras write themselves: sequences, and weights in a checkpoint."""

from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from bench.cases import Array
from bench.scaling.graphs import heavy

# Enough for a copy of the whole sequence in each step to show.
BATCH, WIDTH = 16, 32

Function = Callable[[tf.Tensor], tf.Tensor]


def lstm(steps: int) -> keras.Model:
    keras.utils.set_random_seed(0)
    return keras.Sequential(
        [keras.Input((steps, WIDTH), BATCH, name="x"), keras.layers.LSTM(WIDTH, return_sequences=True)]
    )


def loop(steps: int, collects: bool) -> Function:
    """A recurrence by tf.while_loop. If it `collects`, it reads one TensorList and writes another."""
    matrix = np.random.default_rng(0).uniform(-0.2, 0.2, (WIDTH, WIDTH)).astype(np.float32)

    def last_state(x: tf.Tensor) -> tf.Tensor:
        def turn(step: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return step + 1, tf.sin(state @ matrix + tf.gather(x, step, axis=1))

        return tf.while_loop(lambda step, _: step < steps, turn, (0, x[:, 0]))[1]

    def every_state(x: tf.Tensor) -> tf.Tensor:
        return tf.scan(lambda state, given: tf.sin(state @ matrix + given), tf.transpose(x, (1, 0, 2)))

    return every_state if collects else last_state


def save(function: Function, held: object, sample: Array, folder: Path) -> None:
    module = tf.Module()
    module.held = held
    module.serve = tf.function(lambda x: function(x), [tf.TensorSpec(sample.shape, name="x")], autograph=False)
    tf.saved_model.save(module, str(folder / "model"), module.serve)


def write_heavy(folder: Path, megabytes: int) -> tuple[Array, list[Array]]:
    graph = heavy(megabytes)
    expected = graph.evaluate(graph.sample())
    variables = [tf.Variable(graph.matrices.pop(0)) for _ in range(len(graph.matrices))]

    def function(x: tf.Tensor) -> tf.Tensor:
        for variable in variables:
            x = tf.tanh(x @ variable)
        return x

    save(function, variables, graph.sample(), folder)
    return graph.sample(), expected


def write(folder: Path, shape: str, form: str, size: int) -> tuple[Array, list[Array]]:
    """Returns an input and its outputs."""
    if shape == "heavy":
        return write_heavy(folder, size)
    sample = np.random.default_rng(1).uniform(-1, 1, (BATCH, size, WIDTH)).astype(np.float32)
    model = lstm(size) if shape == "lstm" else loop(size, collects=shape == "lists")
    if form == "keras":
        keras.saving.save_model(model, folder / "model.keras")
    else:
        save(model, [weight.value for weight in getattr(model, "weights", [])], sample, folder)
    return sample, [tf.function(model, autograph=False)(tf.constant(sample)).numpy()]
