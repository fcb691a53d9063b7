"""Writes the fuzzers' seeds, a folder for each target: python -m tests.fuzz.seeds FOLDER

Most come from the tests. They run under a plug-in that saves each case of a sweep as a model of its own, and that ends
any other test when it first starts the program, to take the files that it has made by then.
"""

import collections
import hashlib
import io
import itertools
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS / "sweep"), str(TESTS / "cli")]

import harness  # noqa: E402
import keras_harness  # noqa: E402
import tf_harness  # noqa: E402
import tflite_model  # noqa: E402

TEXT_PROGRAM = TESTS.parent / "build-fuzz/bin/tensmith-fuzz-text"
OTHER_TESTS = [
    "aot/test_tfcompile.py",
    "cli/test_graphdef_control_flow.py",
    "cli/test_graphdef_files.py",
    "cli/test_keras_files.py",
    "cli/test_stablehlo_text.py",
    "cli/test_tensorflow_files.py",
    "cli/test_tflite_files.py",
    "sweep/test_flex.py",
]
# A larger seed is slow, and dilutes each mutation.
LARGEST = collections.defaultdict(
    lambda: 8 << 10, keras=48 << 10, hdf5=48 << 10, savedmodel=64 << 10, manifest=64 << 10
)


def joined(parts):
    """See Parts.h."""
    return b"".join(b"--- file %s\n%s\n" % (name.encode(), content) for name, content in sorted(parts.items()))


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Seeds:
    def __init__(self, folder):
        self.folder = folder
        self.counts = collections.Counter()

    def add(self, target, content):
        if len(content) > LARGEST[target]:
            return False
        if target == "mlir" and b"hlo." in content:
            target = "stablehlo"
        (self.folder / target).mkdir(parents=True, exist_ok=True)
        (self.folder / target / hashlib.sha1(content).hexdigest()).write_bytes(content)
        return True

    def add_some(self, target, kind, most, make):
        """Keeps the first few of a kind."""
        if self.counts[target, kind] < most:
            self.counts[target, kind] += self.add(target, make())

    def add_saved_model(self, folder):
        parts = files_in(folder)
        self.add("savedmodel", joined(parts))
        checkpoint = {name: content for name, content in parts.items() if name.startswith("variables/")}
        self.add("checkpoint", joined(checkpoint | {"slices": b"2 3 1,1:-\n300 3 -:0,2\n2 0,1"}))

    def add_files(self, folder):
        targets = {".tflite": "tflite", ".pb": "graphdef", ".pbtxt": "graphdef", ".mlir": "mlir"}
        targets |= {".keras": "hdf5", ".h5": "hdf5"}
        for path in folder.iterdir():
            if any(path.glob("saved_model.*")):
                self.add_saved_model(path)
            elif path.name == "config.pbtxt":
                self.add("config", path.read_bytes())
            elif path.suffix in targets and path.is_file() and path.stat().st_size < 1 << 20:
                self.add(targets[path.suffix], path.read_bytes())

    def add_tflite(self, case):
        def make():
            (case.oracle or harness.tensorflow_outputs)(case)
            return tflite_model.pack(case.ops, case.outputs)

        types = frozenset(tensor.dtype for tensor in tflite_model.tensors_of(case.ops))
        self.add_some("tflite", (tuple(op.code for op in case.ops), types), 2, make)

    def add_graph(self, case):
        def with_constants():
            with tf.Graph().as_default() as graph:
                results = case.apply(case.function, lambda fed: tf.constant(fed.value.numpy(), fed.value.dtype))
                for result in results:
                    tf.identity(result, "out")
            return graph.as_graph_def().SerializeToString()

        kind = getattr(case.function, "__qualname__", "")
        self.add_some("graphdef", kind, 3, lambda: tf_harness.build_graph([case])[0].as_graph_def().SerializeToString())
        if not case.retired:
            self.add_some("graphdef", (kind, "constant"), 1, with_constants)

    def add_keras(self, case):
        model = case.keras.Model(case.inputs, case.outputs)

        def saved(name):
            with tempfile.TemporaryDirectory() as folder:
                keras_harness.save(model, Path(folder, name))
                return Path(folder, name).read_bytes()

        def members():
            archive = zipfile.ZipFile(io.BytesIO(saved("model.keras")))
            return joined({name: archive.read(name) for name in archive.namelist()})

        layers = {getattr(layer, "symbol", type(layer)) for layer in (model.layers if case.old else model.operations)}
        self.add_some("keras", (case.old, frozenset(layers)), 1 if case.old else 2, members)
        if case.fits_h5 and model.weights:
            self.add_some("hdf5", (case.old, case.name.split("(")[0]), 1, lambda: saved("model.h5"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        def saving(add):
            return lambda _, cases: [add(case) for case in cases][:0]

        with (
            mock.patch.object(harness.Sweep, "_faults_among", saving(self.add_tflite)),
            mock.patch.object(tf_harness.GraphSweep, "_faults_among", saving(self.add_graph)),
            mock.patch.object(keras_harness.KerasSweep, "_faults_among", saving(self.add_keras)),
            mock.patch.object(subprocess, "run", lambda *_, **__: pytest.skip("its files are made")),
        ):
            try:
                return (yield)
            finally:
                if "tmp_path" in item.funcargs:
                    self.add_files(item.funcargs["tmp_path"])

    def pytest_collection_modifyitems(self, items):
        sweeps = {"sweep", "tf_sweep", "keras_sweep"}
        others = {TESTS / path for path in OTHER_TESTS}
        items[:] = [item for item in items if item.path in others or sweeps & set(item.fixturenames)]
        # These models multiply when they are inlined. Just below the limit, that rightly takes seconds.
        items[:] = [item for item in items if not re.search("cannot_be_inlined|without_bound", item.name)]


def add_jax_programs(seeds):
    import jax.export
    from jax_programs import BATCHED, GENERAL

    jax.config.update("jax_traceback_in_locations_limit", 0)

    def arrays(*shapes):
        return [jax.ShapeDtypeStruct(shape, dtype) for shape, dtype in zip(shapes, ("float32", "int32"), strict=False)]

    free = jax.export.symbolic_shape("n, 8, 7, 4")
    for group, inputs in [(GENERAL, arrays((5, 6), (5, 6))), (BATCHED, arrays((1, 8, 7, 4))), (BATCHED, arrays(free))]:
        for function in group.values():
            exported = jax.export.export(jax.jit(function))(*inputs)
            seeds.add("bytecode", exported.mlir_module_serialized)
            seeds.add("mlir", re.sub(r'(?m)^#loc.*\n| loc\((\w+|#\w+|"[^"]*")\)', "", exported.mlir_module()).encode())


def add_small_saved_models(seeds):
    module = tf.Module()
    module.weights = tf.Variable(np.ones((2, 3), "float32"))
    module.words = tf.Variable([b"a", b"bc"])
    functions = [
        lambda x: x * module.weights,
        lambda x: module.weights.assign_add(x),
        lambda x: (tf.cond(x[0, 0] > 0, lambda: -x, module.weights.read_value), module.words.read_value()),
    ]
    for function in functions:
        with tempfile.TemporaryDirectory() as folder:
            tf.saved_model.save(module, folder, tf.function(function, [tf.TensorSpec([2, 3])], autograph=False))
            seeds.add_saved_model(Path(folder))


def add_arrays(seeds):
    def written(write, *arguments, **named):
        write(file := io.BytesIO(), *arguments, **named)
        return file.getvalue()

    for dtype in ["?", "i1", "<u2", ">i4", "<i8", "<f2", ">f4", "<f8", ">c8", "<c16", "S3", "<U2", ">U1"]:
        for version, shape, order in [(1, (), "C"), (1, (2, 3), "F"), (2, (0, 2), "C"), (3, (2, 1, 2), "F")]:
            seeds.add("npy", written(np.lib.format.write_array, np.ones(shape, dtype, order), (version, 0)))
    for save in (np.savez, np.savez_compressed):
        seeds.add("npy", written(save, x=np.ones((2, 3), "float32"), words=np.array(["a", "bc"])))


def add_stored_files(seeds):
    for path in TESTS.rglob("*.mlir"):
        whole = path.read_text()
        flags = re.findall(r" --?((?:tfl?|xla|legalize)-[\w-]+)(?:=['\"]?([\w=,.-]+))?", whole)
        for piece in whole.split("// -----"):
            text = re.sub(r"\s*// .*", "", piece)
            for module in [text, *re.findall(r"^func\.func .*?^}$", text, re.M | re.S)]:
                seeds.add("mlir", module.encode())
                for name, options in flags:
                    seeds.add("opt", f"{name}{{{options}}}\n{module}".encode())
    for path in (TESTS / "aot/stored").glob("*.so"):
        seeds.add("manifest", path.read_bytes())
        seeds.add("manifest", re.search(rb'\{"alignment".*?"weight_bytes":\d+\}', path.read_bytes())[0])


def add_models_as_text(seeds):
    models = [*seeds.folder.glob("tflite/*"), *seeds.folder.glob("graphdef/*")]
    subprocess.run([TEXT_PROGRAM, "mlir", seeds.folder / "mlir", *models], check=True)
    passes = itertools.cycle([b"tf-legalize-hlo", b"tfl-legalize-tf", b"legalize-to-stablehlo", b"lower-for-execution"])
    for path in sorted(seeds.folder.glob("mlir/hub-*")):
        seeds.add("opt", b"%s\n%s" % (next(passes), path.read_bytes()))
    for path in sorted(seeds.folder.glob("mlir/tf-*"))[::4]:
        seeds.add("opt", b"tf-shape-inference\n" + path.read_bytes())


def main(folder):
    seeds = Seeds(folder)
    for add in (add_stored_files, add_arrays, add_small_saved_models, add_jax_programs):
        add(seeds)
    others = [str(TESTS / path) for path in OTHER_TESTS if not path.startswith("sweep/")]
    status = pytest.main(["--quiet", "-p", "no:cacheprovider", str(TESTS / "sweep"), *others], [seeds])
    add_models_as_text(seeds)
    return status


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
