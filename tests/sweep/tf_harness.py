"""Checks TensorFlow's ops, over a grid of parameters, against TensorFlow run eagerly.

A family is a function from a random generator and parameters to a call, as in harness.py:

    def negation(rng, dtype, shape):
        return call("Neg", x=sample(rng, shape, dtype))

    def test_negation(tf_sweep):
        tf_sweep.check(negation, dtype=FLOATS + SIGNED, shape=[(7,), (2, 3, 8)])

A point for whose types TensorFlow has no kernel is left out. Tensmith runs many cases as one GraphDef, by both engines.
The inputs of every other case have free dimensions in that graph.
"""

import re
import shutil
import subprocess
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from harness import PROGRAM, Sweep, difference
from tflite_model import random_values

FLOATS = ["float16", "bfloat16", "float32", "float64"]
COMPLEX = ["complex64", "complex128"]
SIGNED = ["int8", "int16", "int32", "int64"]
UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
INTEGERS = SIGNED + UNSIGNED
NUMBERS = FLOATS + COMPLEX + INTEGERS
QUANTIZED = ["qint8", "quint8", "qint16", "quint16", "qint32"]
EVERY_TYPE = [*NUMBERS, "bool", "string"]

CASES_IN_A_GRAPH = 64
# TensorFlow rounds 16-bit floats after each step of a sum or a formula.
TOLERANCES = {
    "float16": 4e-3,
    "bfloat16": 3e-2,
    "float32": 1e-5,
    "complex64": 1e-5,
    "float64": 1e-12,
    "complex128": 1e-12,
}
NO_KERNEL = re.compile("Could not find device for node|No OpKernel|list of allowed values|data type is not supported")


@dataclass(eq=False)
class Fed:
    """An input of the graph, with the value that it is fed."""

    value: tf.Tensor


def constant(values, dtype=None):
    values = np.asarray(values)
    if dtype in QUANTIZED:
        return tf.bitcast(tf.constant(values.astype(dtype[1:])), dtype)
    if dtype in (None, "string"):
        return tf.constant(values)
    return tf.constant(values.astype(tf.as_dtype(dtype).as_numpy_dtype))


def fed(values, dtype=None):
    return Fed(constant(values, dtype))


def draw(rng, shape, dtype="float32"):
    """Random values that `fed` and `constant` take for that type."""
    if dtype == "string":
        return rng.choice([b"", b"a", b"b\0c", b"longer"], shape)
    if dtype in COMPLEX:
        return rng.standard_normal(shape) + 1j * rng.standard_normal(shape)
    return random_values(rng, shape, "float64" if dtype in FLOATS else dtype.removeprefix("q"))


def sample(rng, shape, dtype="float32"):
    return fed(draw(rng, shape, dtype), dtype)


def as_stored(tensor):
    """The array in a .npy file: bfloat16 is float32 there, and a qint type its integers."""
    if tensor.dtype.is_quantized:
        return np.asarray(tf.bitcast(tensor, tensor.dtype.name[1:]))
    array = np.asarray(tf.cast(tensor, "float32") if tensor.dtype == tf.bfloat16 else tensor)
    return array.astype("S") if array.dtype == object else array


@dataclass
class Case:
    function: Callable
    arguments: dict
    outputs: list | None
    tolerance: float | None
    relative: bool
    fixed: bool
    expected: list | None = None
    name: str = ""

    @property
    def retired(self):
        """Whether only an old graph may hold the op."""
        return self.function in (
            tf.raw_ops.BatchNormWithGlobalNormalization,
            tf.raw_ops.QuantizeAndDequantize,
            tf.raw_ops.TopK,
        )

    def apply(self, function, feed):
        """The chosen outputs of `function`, where `feed` gives the tensor for each Fed."""

        def resolve(argument):
            if isinstance(argument, Fed):
                return feed(argument)
            if isinstance(argument, tf.Tensor) and not tf.executing_eagerly():
                return tf.constant(argument.numpy(), argument.dtype)
            return [resolve(item) for item in argument] if isinstance(argument, list) else argument

        results = tf.nest.flatten(function(**{key: resolve(value) for key, value in self.arguments.items()}))
        return results if self.outputs is None else [results[position] for position in self.outputs]

    def fault(self, got):
        for position, (output, want) in enumerate(zip(got, self.expected, strict=True)):
            tolerance = TOLERANCES.get(want.dtype.name, 0)
            if self.tolerance is not None:
                tolerance = (
                    max(self.tolerance, tolerance) if want.dtype in (tf.float16, tf.bfloat16) else self.tolerance
                )
            if fault := difference(output, as_stored(want), tolerance, relative=self.relative):
                return f"output {position} {fault}"
        return None


def call(op, *, outputs=None, tolerance=None, relative=False, fixed=False, oracle=None, **arguments):
    """A case of the raw op named `op`, or of a function of tensors; None if TensorFlow has no kernel for its types.

    `outputs` lists the positions of the results to check. For floats, `tolerance` is the largest error as a share of
    the largest value, or with `relative` of each value; by default it follows from the type. `fixed` keeps the
    graph's dimensions from being free. `oracle` runs in place of `op` where TensorFlow's kernel is missing or faulty.
    An argument of the op that has one of these names takes a trailing underscore.
    """
    arguments = {key.removesuffix("_"): value for key, value in arguments.items()}
    case = Case(getattr(tf.raw_ops, op) if isinstance(op, str) else op, arguments, outputs, tolerance, relative, fixed)
    try:
        results = case.apply(oracle or case.function, lambda argument: argument.value)
    except (tf.errors.OpError, TypeError) as error:
        if NO_KERNEL.search(str(error)):
            return None
        raise
    case.expected = [tf.convert_to_tensor(result) for result in results]
    return case


def build_graph(cases):
    """The graph, the value of each of its inputs by name, and the names of each case's outputs."""
    graph = tf.Graph()
    values, outputs = {}, []
    if any(case.retired for case in cases):
        with graph.as_default():
            tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": 1}))
    for index, case in enumerate(cases):
        stored = {item: as_stored(item.value) for item in tf.nest.flatten(case.arguments) if isinstance(item, Fed)}
        free = not case.fixed and zlib.crc32(case.name.encode()) % 2 == 1

        def feed(argument, stored=stored, free=free):
            shape = argument.value.shape
            placeholder = tf.compat.v1.placeholder(argument.value.dtype, [None] * shape.rank if free else shape, "in")
            values[placeholder.op.name] = stored[argument]
            return placeholder

        with graph.as_default(), tf.name_scope(f"case{index}"):
            outputs.append([tf.identity(result, "out").op.name for result in case.apply(case.function, feed)])
    return graph, values, outputs


class Batch:
    """Independent cases as one GraphDef in a folder of its own, which stays if a case fails."""

    def __init__(self, cases, parent):
        self.cases = cases
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        graph, values, outputs = build_graph(cases)
        (self.folder / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
        self.flags = []
        for index, names in enumerate(outputs):
            flags = [f"--output={name}" for name in names]
            for name in [name for name in values if name.startswith(f"case{index}/")]:
                file = name.replace("/", "-") + ".npy"
                np.save(self.folder / file, values[name])
                flags.append(f"--input={name}={file}")
            self.flags.append(flags)

    def faults(self, engine, indices):
        command = [PROGRAM, "run", "model.pb", "--no-cache", "--engine", engine, "--output-dir", engine]
        command += [flag for index in indices for flag in self.flags[index]]
        run = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=600, check=False)
        if run.returncode != 0:
            return self._faults_of_refusal(engine, indices, run)
        faults, position = [], 0
        for case in (self.cases[index] for index in indices):
            files = [self.folder / engine / f"out_{position + offset}.npy" for offset in range(len(case.expected))]
            position += len(files)
            if fault := case.fault([np.load(file) for file in files]):
                faults.append(f"{case.name}: {engine} engine: {fault}")
        return faults

    def _faults_of_refusal(self, engine, indices, run):
        """An error names the node, and so the case. Where it does not, halving finds it."""
        message = f"{engine} engine: exit {run.returncode} in {self.folder}: {run.stderr[:400].strip()}"
        if len(indices) == 1:
            return [f"{self.cases[indices[0]].name}: {message}"]
        named = re.search(r"'case(\d+)/", run.stderr)
        some = [int(named[1])] if named and int(named[1]) in indices else indices[: len(indices) // 2]
        others = [index for index in indices if index not in some]
        return self.faults(engine, some) + self.faults(engine, others) or [f"cases fail only together: {message}"]


class GraphSweep(Sweep):
    def _faults_among(self, cases):
        faults = []
        current = [case for case in cases if not case.retired]
        groups = [current[start : start + CASES_IN_A_GRAPH] for start in range(0, len(current), CASES_IN_A_GRAPH)]
        for group in filter(None, [*groups, [case for case in cases if case.retired]]):
            batch = Batch(group, self.folder)
            indices = list(range(len(batch.cases)))
            found = batch.faults("reference", indices)
            right = [
                index for index in indices if not any(fault.startswith(batch.cases[index].name) for fault in found)
            ]
            found += batch.faults("jit", right) if right else []
            if not found:
                shutil.rmtree(batch.folder)
            faults += found
        return faults

    def _case(self, family, point):
        try:
            return super()._case(family, point)
        except tf.errors.OpError as error:
            refusal = error.message
        pytest.fail(f"{family.__name__}({point}): TensorFlow refuses it: {refusal}", pytrace=False)
