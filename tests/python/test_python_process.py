"""What could take the interpreter down: other compilers in the process, and damaged models."""

import itertools
import shutil
from collections import Counter

import pytest

import tensmith

pytestmark = pytest.mark.slow

# Each package compiles and runs once it is imported, and again when all are.
NEIGHBOURS = """
import sys
import numpy as np

def tensmith(x):
    import tensmith
    return tensmith.load(sys.argv[1], cache=False)(x)

def tensorflow(x):
    import tensorflow as tf
    return tf.function(lambda x: tf.nn.relu(x @ weights + bias), jit_compile=True)(x)

def jax(x):
    import jax
    return jax.jit(lambda x: jax.nn.relu(x @ weights + bias))(x)

def litert(x):
    from ai_edge_litert.interpreter import Interpreter
    return Interpreter(sys.argv[1]).get_signature_runner()(x=x)["y"]

weights, bias = np.float32([[1, -1], [2, 0], [3, 0.5]]), np.float32([0.5, -0.25])
for rows, name in enumerate(2 * sys.argv[2:], 1):
    x = np.ones((rows, 3), np.float32)
    print(np.array_equal(globals()[name](x), np.maximum(x @ weights + bias, 0)))
"""
ORDERS = list(itertools.permutations(["tensmith", "tensorflow", "jax", "litert"]))


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_neighbours_may_be_imported_in_any_order(python, affine, tmp_path, request, order):
    if order not in (ORDERS[0], ORDERS[-1]) and not request.config.getoption("--full-sweep", False):
        pytest.skip("only under --full-sweep")
    model = tensmith.convert(affine, tmp_path / "m.tflite").path
    assert python("-c", NEIGHBOURS, model, *order).split() == ["True"] * 8


# Cuts one file of a model short, or changes a few of its bytes, in many ways. Prints the outcome of each.
DAMAGE = """
import sys
from pathlib import Path
import numpy as np
import tensmith

def run(path):
    model = tensmith.load(path, cache=False)
    shapes = [[1 if size is None else size for size in port.shape or ()] for port in model.inputs]
    model(*(np.zeros(shape, port.dtype) for shape, port in zip(shapes, model.inputs) if np.prod(shape) < 1e6))

rng = np.random.default_rng(0)
for path in map(Path, sys.argv[2:]):
    for file in [path] if path.is_file() else sorted(part for part in path.rglob("*") if part.is_file()):
        whole = file.read_bytes()
        for attempt in range(int(sys.argv[1])):
            damaged = np.frombuffer(whole, np.uint8).copy()
            if attempt % 3 == 0:
                damaged = damaged[: rng.integers(len(whole))]
            else:
                damaged[rng.integers(len(whole), size=attempt % 3)] = rng.integers(256)
            file.write_bytes(damaged.tobytes())
            print(path.name, end=" ", flush=True)
            try:
                run(path)
                print("ran")
            except tensmith.Error as error:
                print(f"faulted: {error}" if isinstance(error, tensmith.InternalError) else "refused")
        file.write_bytes(whole)
    run(path)
"""


def test_a_damaged_model_raises(python, models, affine, ledger, tmp_path, request):
    import jax.export
    import keras

    shutil.copy(models / "affine.mlir", tmp_path)
    shutil.copytree(ledger, tmp_path / "saved", ignore=shutil.ignore_patterns("debug", "fingerprint.pb"))
    for name, dialect in [
        ("m.tflite", None),
        ("m.pb", None),
        ("m.pbtxt", None),
        ("tf.mlir", "tf"),
        ("tfl.mlir", "tfl"),
    ]:
        tensmith.convert(affine, tmp_path / name, to=dialect)
    tensmith.compile(affine, tmp_path / "m.so")
    (tmp_path / "m.h").unlink()
    exported = jax.export.export(jax.jit(lambda x: jax.nn.relu(x @ x)))(jax.ShapeDtypeStruct((3, 3), "float32"))
    (tmp_path / "m.mlirbc").write_bytes(exported.mlir_module_serialized)
    (tmp_path / "stablehlo.mlir").write_text(exported.mlir_module())
    network = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, "relu")])
    for name in ("m.keras", "m.h5"):
        network.save(tmp_path / name)

    paths = sorted(tmp_path.iterdir())
    attempts = 600 if request.config.getoption("--full-sweep", False) else 24
    outcomes = Counter(python("-c", DAMAGE, attempts, *paths).splitlines())
    assert all(outcomes[f"{path.name} refused"] for path in paths), outcomes
    assert [outcome for outcome in outcomes if "faulted" in outcome] == []
