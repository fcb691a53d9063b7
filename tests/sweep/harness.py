"""Checks a family of small graphs, over a grid of parameters, against TensorFlow's reference kernels.

A family is a function from a random generator and parameters to a Case (or to None, for a point that makes no sense):

    def negation(rng, dtype, shape):
        return Case(Op("NEG", [fed(random_values(rng, shape, dtype))], [result(dtype)]))

    def test_negation(sweep):
        sweep.check(negation, dtype=["float32", "int32"], shape=[(7,), (2, 3, 8)])

TensorFlow runs each case alone. Tensmith runs many as one model, by both engines and both roundings.
"""

import itertools
import shutil
import subprocess
import tempfile
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tflite_model import Op, inputs_of, pack, tensors_of

PROGRAM = Path(__file__).resolve().parents[2] / "build" / "bin" / "tensmith"
CASES_IN_A_MODEL = 48
ALL_KERNELS = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"


def attempt(folder, *arguments):
    return subprocess.run([PROGRAM, *arguments], cwd=folder, capture_output=True, text=True, timeout=600, check=False)


@dataclass
class Case:
    ops: Op | list
    # By default, the results of the last op.
    outputs: list | None = None
    # For floats: the largest error as a share of the largest value. Anything else must be equal.
    tolerance: float = 1e-5
    # How far integer results may be from TensorFlow's with fast rounding.
    fast_steps: int = 1
    # The outputs are those of this run, with state kept.
    runs: int = 1
    # Whether TFLite Micro must agree too.
    micro: bool = False
    # BUILTIN_REF lacks a few ops, which have only one kernel: BUILTIN_WITHOUT_DEFAULT_DELEGATES has them.
    resolver: str = "BUILTIN_REF"
    # Stands in for tensorflow_outputs where TensorFlow has no kernel, or a faulty one.
    oracle: Callable | None = None
    name: str = ""

    def __post_init__(self):
        self.ops = [self.ops] if isinstance(self.ops, Op) else self.ops
        self.outputs = self.outputs or self.ops[-1].outputs

    @property
    def is_quantized(self):
        return any(tensor.scale is not None for tensor in tensors_of(self.ops))


def reference_interpreter(model, resolver):
    with warnings.catch_warnings(action="ignore"):  # that the interpreter is deprecated
        interpreter = tf.lite.Interpreter(
            model_content=model, experimental_op_resolver_type=tf.lite.experimental.OpResolverType[resolver]
        )
    interpreter.allocate_tensors()
    return interpreter


def tensorflow_outputs(case):
    """Also gives every result in the case its shape, as a converter would."""
    results = [tensor for op in case.ops for tensor in op.outputs if tensor.dtype != "resource"]
    interpreter = reference_interpreter(pack(case.ops, results), case.resolver)
    positions = {tensor: position for position, tensor in enumerate(tensors_of(case.ops))}
    for _ in range(case.runs):
        for tensor in inputs_of(case.ops):
            interpreter.set_tensor(positions[tensor], tensor.data)
        interpreter.invoke()
    values = {tensor: np.asarray(interpreter.get_tensor(positions[tensor])) for tensor in results}
    for tensor, value in values.items():
        tensor.shape = value.shape
    return [values[tensor] for tensor in case.outputs]


def micro_outputs(case):
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    interpreter = runtime.Interpreter.from_bytes(pack(case.ops, case.outputs), arena_size=1 << 22)
    for _ in range(case.runs):
        for position, tensor in enumerate(inputs_of(case.ops)):
            interpreter.set_input(tensor.data, position)
        interpreter.invoke()
    return [np.array(interpreter.get_output(position)) for position in range(len(case.outputs))]


def difference(got, want, tolerance, steps=0, relative=False):
    """What is wrong with `got`, or None. A `relative` tolerance holds for each value, down to the denormals."""
    if want.dtype == object:
        want = want.astype("S")
    if got.shape != want.shape or (got.dtype != want.dtype and got.dtype.kind + want.dtype.kind != "SS"):
        return f"is {got.dtype}{got.shape}, expected {want.dtype}{want.shape}"
    if want.dtype.kind in "fc":
        largest = np.abs(want[np.isfinite(want)]).max(initial=0)
        allowed = 2 * np.finfo(want.dtype).tiny if relative else tolerance * largest
        wrong = ~np.isclose(got, want, rtol=tolerance if relative else 0, atol=allowed, equal_nan=True)
    elif want.dtype.kind in "iu" and steps:
        wrong = np.abs(got.astype("int64") - want.astype("int64")) > steps
    else:
        wrong = got != want
    if not wrong.any():
        return None
    first = tuple(map(int, np.argwhere(wrong)[0]))
    return f"differs in {wrong.sum()} of {wrong.size}; at {first} it is {got[first]}, expected {want[first]}"


class Batch:
    """Independent cases as one model in a folder of its own, which stays if a case fails."""

    def __init__(self, cases, parent):
        self.cases = cases
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        ops = [op for case in cases for op in case.ops]
        (self.folder / "model.tflite").write_bytes(pack(ops, [tensor for case in cases for tensor in case.outputs]))
        self.command = [PROGRAM, "run", "model.tflite", "--no-cache", "--repeat", str(cases[0].runs)]
        for position, tensor in enumerate(inputs_of(ops)):
            np.save(self.folder / f"in_{position}.npy", tensor.data)
            self.command += ["--input", f"arg{position}=in_{position}.npy"]

    def run(self, engine, rounding):
        """The outputs of each case. Raises CalledProcessError if Tensmith fails."""
        out = f"{engine}-{rounding}"
        flags = ["--engine", engine, "--rounding", rounding, "--output-dir", out]
        subprocess.run(self.command + flags, cwd=self.folder, check=True, capture_output=True, text=True, timeout=600)
        files = (self.folder / out / f"out_{position}.npy" for position in itertools.count())
        return [[np.load(next(files)) for _ in case.outputs] for case in self.cases]


def _faults_of_case(case, expected, got):
    """`got` holds the case's outputs by engine and rounding."""
    checks = [(f"{engine} engine", got[engine, "reference"], expected, 0) for engine in ("reference", "jit")]
    if case.micro:
        checks.append(("against TFLite Micro", got["reference", "reference"], micro_outputs(case), 0))
    if case.is_quantized:
        checks.append(("fast rounding", got["reference", "fast"], expected, case.fast_steps))
        checks.append(("fast rounding, jit against reference", got["jit", "fast"], got["reference", "fast"], 0))
    for route, outputs, wanted, steps in checks:
        for position, (output, want) in enumerate(zip(outputs, wanted, strict=True)):
            if fault := difference(output, want, case.tolerance, steps):
                return [f"{case.name}: {route}: output {position} {fault}"]
    return []


def _faults(cases, expected, parent):
    batch = Batch(cases, parent)
    roundings = ["reference", "fast"] if any(case.is_quantized for case in cases) else ["reference"]
    try:
        got = {route: batch.run(*route) for route in itertools.product(("reference", "jit"), roundings)}
    except subprocess.CalledProcessError as error:
        if len(cases) == 1:
            flags = " ".join(error.cmd[-6:-2])
            return [f"{cases[0].name}: exit {error.returncode} in {batch.folder} ({flags}): {error.stderr[:400]}"]
        # Halving finds one case that stops the model, without a process for each.
        half = len(cases) // 2
        return (
            _faults(cases[:half], expected[:half], parent)
            or _faults(cases[half:], expected[half:], parent)
            or [f"the cases in {batch.folder} fail only together: {error.stderr[:400]}"]
        )
    faults = [
        fault
        for position, case in enumerate(cases)
        for fault in _faults_of_case(case, expected[position], {route: got[route][position] for route in got})
    ]
    if not faults:
        shutil.rmtree(batch.folder)
    return faults


@dataclass
class Sweep:
    folder: Path
    full: bool
    seed: int
    only: str

    def _case(self, family, point):
        """A case's values depend only on its name and the seed, so it is the same in the slice and in the grid."""
        name = f"{family.__name__}({', '.join(f'{key}={value}' for key, value in point.items())})"
        if self.only not in name:
            return None
        case = family(np.random.default_rng([self.seed, zlib.crc32(name.encode())]), **point)
        if case is not None:
            case.name = name
        return case

    def _cases(self, family, grid):
        """The whole grid, or a slice of it in which every value of every parameter occurs."""
        points = list(itertools.product(*(range(len(values)) for values in grid.values())))
        np.random.default_rng(self.seed).shuffle(points)
        covered = set()
        while points:
            if not (self.full or self.only):
                points.sort(key=lambda point: len(set(enumerate(point)) - covered))
                if covered and covered.issuperset(enumerate(points[-1])):
                    return
            point = points.pop()
            if case := self._case(family, {key: grid[key][at] for key, at in zip(grid, point, strict=True)}):
                covered.update(enumerate(point))
                yield case

    def check(self, family, **grid):
        self.check_all((family, grid))

    def _faults_among(self, cases):
        faults = []
        for runs in {case.runs for case in cases}:
            alike = [case for case in cases if case.runs == runs]
            for start in range(0, len(alike), CASES_IN_A_MODEL):
                some = alike[start : start + CASES_IN_A_MODEL]
                faults += _faults(some, [_expected(case) for case in some], self.folder)
        return faults

    def check_all(self, *families):
        """Several (family, grid) pairs, which share Tensmith's processes."""
        cases = [case for family, grid in families for case in self._cases(family, grid)]
        if self.only and not cases:
            pytest.skip(f"no case's name holds '{self.only}'")
        assert cases, "the grid gives no case"
        faults = self._faults_among(cases)
        if faults:
            pytest.fail("\n".join([f"{len(faults)} faults in {len(cases)} cases:", *faults[:40]]), pytrace=False)


def _expected(case):
    try:
        return (case.oracle or tensorflow_outputs)(case)
    except (RuntimeError, ValueError) as error:
        pytest.fail(f"{case.name}: TensorFlow refuses it: {error}", pytrace=False)
