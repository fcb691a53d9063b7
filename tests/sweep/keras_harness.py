"""Checks families of Keras layers, over grids of options, against Keras 3 or, for the old formats, Keras 2.

A family is a function from a Bench and parameters to Keras tensors (or to None, for a point that makes no sense):

    def dense(bench, units):
        return bench.layers.Dense(units)(bench.input(2, 5))

    def test_dense(keras_sweep):
        keras_sweep.check(dense, units=[1, 8])

Many cases become one model with seeded weights. Its .keras file runs in both engines, and its .h5 file in one.
"""

import functools
import importlib
import subprocess
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf
from harness import PROGRAM, Sweep, difference

CASES_IN_A_MODEL = 64


def keras_of(release):
    return importlib.import_module("keras" if release == 3 else "tf_keras")


class Free(int):
    """A size that the model leaves open."""

    def __repr__(self):
        return f"?{int(self)}"


class Bench:
    """One case: its inputs with their values, its outputs, and what a family may change about its check."""

    def __init__(self, release, rng):
        self.old = release == 2
        self.keras = keras_of(release)
        self.layers = self.keras.layers
        self.rng = rng
        self.inputs, self.values, self.outputs = [], [], []
        self.name = ""
        # The largest error as a share of the largest value.
        self.tolerance = 2e-5
        # The outputs are those of this run, with state kept.
        self.runs = 1
        # Whether this Keras can write the case as .h5.
        self.fits_h5 = True
        # Whether TensorFlow can run the case only through XLA, having no kernel for a processor.
        self.needs_xla = False
        # Whether the case must stay out of the model of the others.
        self.apart = False

    @property
    def kind(self):
        """Cases of one kind can share a model."""
        return self.runs, self.fits_h5, self.needs_xla, self.apart

    def input(self, *shape, dtype="float32", values=None, fixed_batch=False):
        """The batch is free unless it is fixed, and so is each size that is Free."""
        sizes = [None if isinstance(size, Free) else size for size in shape]
        batch = shape[0] if fixed_batch else None
        self.inputs.append(self.keras.Input(sizes[1:], batch_size=batch, dtype=dtype))
        self.values.append(np.asarray(self.rng.normal(size=shape) * 2 if values is None else values).astype(dtype))
        return self.inputs[-1]

    def integers(self, limit, *shape, dtype="int32"):
        return self.input(*shape, dtype=dtype, values=self.rng.integers(limit, size=shape))

    def masked(self, batch, steps, width):
        """A sequence with hidden steps at its start, in its middle and at its end."""
        values = self.rng.normal(size=(batch, steps, width))
        values[0, -2:] = values[1, 0] = values[1, self.rng.integers(2, steps)] = 0
        return self.layers.Masking()(self.input(batch, steps, width, values=values))


def seed_weights(model, rng):
    """Values that keep signals near 1, and that tell every weight from every other."""
    for weight in model.weights:
        shape = tuple(weight.shape)
        if "variance" in weight.name or "stddev" in weight.name:
            values = rng.uniform(0.5, 2, shape)
        else:
            values = rng.normal(size=shape) / np.sqrt(np.prod(shape[:-1]))
        weight.assign(tf.cast(values, weight.dtype))
    for layer in model._flatten_layers():
        if type(layer).__name__ == "Normalization":
            layer.finalize_state()


def save(model, path):
    with warnings.catch_warnings(action="ignore"):  # that .h5 is old
        model.save(path)


def run_file(path, inputs, *flags):
    """The outputs for these inputs. Raises CalledProcessError if Tensmith fails."""
    out = Path(tempfile.mkdtemp(dir=path.parent))
    command = [PROGRAM, "run", path, "--no-cache", "--output-dir", out, *flags]
    for position, values in enumerate(inputs):
        np.save(path.parent / f"in_{position}.npy", values)
        command += ["--input", f"arg{position}={path.parent}/in_{position}.npy"]
    subprocess.run(command, check=True, capture_output=True, text=True, timeout=600)
    return [np.load(out / f"out_{position}.npy") for position in range(len(list(out.iterdir())))]


def predictions(model, inputs, xla=False):
    call = functools.partial(model, training=False)
    call = tf.function(call, jit_compile=True, autograph=False) if xla else call
    with warnings.catch_warnings(action="ignore"):  # that a layer drops a mask
        outputs = call([tf.constant(values) for values in inputs])
    return [
        (tf.cast(output, tf.float32) if output.dtype == tf.bfloat16 else output).numpy()
        for output in tf.nest.flatten(outputs)
    ]


@dataclass
class KerasSweep(Sweep):
    release: int = 3

    def _case(self, family, point):
        @functools.wraps(family)
        def build(rng, **point):
            bench = Bench(self.release, rng)
            with warnings.catch_warnings(action="ignore"):
                outputs = family(bench, **point)
            bench.outputs = tf.nest.flatten(outputs)
            return None if outputs is None else bench

        return super()._case(build, point)

    def _faults_of_model(self, cases):
        inputs = [tensor for case in cases for tensor in case.inputs]
        values = [array for case in cases for array in case.values]
        model = keras_of(self.release).Model(inputs, [tensor for case in cases for tensor in case.outputs])
        seed_weights(model, np.random.default_rng(self.seed))
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        routes = [("model.keras", "jit"), ("model.h5" if cases[0].fits_h5 else "model.keras", "reference")]
        for name in {name for name, _ in routes}:
            save(model, folder / name)
        for _ in range(cases[0].runs):
            expected = predictions(model, values, cases[0].needs_xla)
        owners = [(case, position) for case in cases for position in range(len(case.outputs))]
        faults = {}
        for name, engine in routes:
            try:
                got = run_file(folder / name, values, "--engine", engine, "--repeat", str(cases[0].runs))
            except subprocess.CalledProcessError as error:
                return [f"{folder / name}, {engine}: exit {error.returncode}: {error.stderr[:600]}"]
            for (case, position), output, wanted in zip(owners, got, expected, strict=True):
                if fault := difference(output, wanted, case.tolerance):
                    faults.setdefault(case.name, f"{case.name}: {name}, {engine}: output {position} {fault}")
        return list(faults.values())

    def _faults_among(self, cases):
        faults = []
        for kind in {case.kind for case in cases}:
            alike = [case for case in cases if case.kind == kind]
            for start in range(0, len(alike), CASES_IN_A_MODEL):
                faults += self._faults_of_model(alike[start : start + CASES_IN_A_MODEL])
        return faults
