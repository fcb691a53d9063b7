"""Loading and calling: the ways to give inputs, the arrays that come back, state, threads and errors."""

import array
import gc
import sys
import threading
import time
import tracemalloc
import types
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import tensmith

X = np.array([[1, -2, 3], [0.5, 4, -1]], np.float32)
SUM = [[6.5, 0.25], [6, -1.25]]
Y = [[6.5, 0.25], [6, 0]]
PAIR = b"""
func.func @main(%a: tensor<2xi32> {hub.names = ["self"]}, %b: tensor<2xi32> {hub.names = ["scope/b:0"]})
    -> (tensor<2xi32> {hub.names = ["difference", "Sub:0"]}, tensor<2xi32> {hub.names = ["b"]}) {
  %difference = stablehlo.subtract %a, %b : tensor<2xi32>
  return %difference, %b : tensor<2xi32>, tensor<2xi32>
}"""
# Squares a matrix for as long as it is told to.
SPIN = b"""
func.func @main(%x: tensor<64x64xf32>, %count: tensor<i32>) -> tensor<64x64xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %last:2 = stablehlo.while(%i = %zero, %y = %x) : tensor<i32>, tensor<64x64xf32>
  cond {
    %more = stablehlo.compare LT, %i, %count : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    %square = stablehlo.dot %y, %y : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
    stablehlo.return %next, %square : tensor<i32>, tensor<64x64xf32>
  }
  return %last#1 : tensor<64x64xf32>
}"""


def identity(element):
    tensor = f"tensor<*x{element}>"
    return tensmith.load(f"func.func @main(%x: {tensor}) -> {tensor} {{ return %x : {tensor} }}".encode())


@pytest.mark.parametrize("form", [str, lambda path: path, lambda path: bytearray(path.read_bytes())])
def test_a_model_is_a_path_or_bytes(models, form):
    assert tensmith.load(form(models / "affine.mlir"))(X).tolist() == Y


def test_the_file_may_have_any_name_and_go_away(models, tmp_path):
    path = tmp_path / "mod\udce9le à moi"
    path.write_bytes((models / "affine.mlir").read_bytes())
    model = tensmith.load(path)
    path.write_bytes(b"")
    assert model(X).tolist() == Y


def test_a_model_describes_itself(affine):
    assert affine.inputs == (tensmith.Port(("x", "features=0"), "float32", (None, 3), None),)
    assert (affine.outputs[0].name, affine.outputs[0].dtype) == ("y", np.float32)
    assert (affine.format, affine.signature, list(affine.signatures)) == ("mlir", "main", ["main"])
    assert repr(affine) == "<tensmith.Model main(x: float32 ?x3) -> (y: float32 ?x2)>"
    assert affine.prepare({"x": (5, 3)}) == [(5, 2)]
    assert identity("f32").inputs[0].shape is None


def test_inputs_go_by_position_by_name_or_in_a_mapping():
    model, a, b = tensmith.load(PAIR), [5, 7], [1, 2]
    calls = [
        model(a, b),
        model(a, arg1=b),
        model(self=a, **{"scope/b:0": b}),
        model({"scope/b:0": b, "self": a}),
        model(types.MappingProxyType({"scope/b:0": b}), self=a),
    ]
    assert [difference.tolist() for difference, _ in calls] == [[4, 5]] * 5


def test_several_outputs_are_a_tuple_with_names():
    model = tensmith.load(PAIR)
    outputs = model([5, 7], [1, 2])
    assert outputs[0] is outputs["difference"] is outputs["Sub:0"] is outputs["result0"] is dict(outputs)["difference"]
    assert "b" in outputs and "c" not in outputs
    assert {name: value.tolist() for name, value in model.run([5, 7], [1, 2]).items()} == {
        "difference": [4, 5],
        "b": [1, 2],
    }
    with pytest.raises(KeyError, match="there is no output 'c'; there are 'difference', 'b'"):
        outputs["c"]


def test_outputs_can_be_chosen(models, affine):
    assert tensmith.load(models / "affine.mlir", outputs="sum")(X).tolist() == SUM
    assert [value.tolist() for value in affine.function(outputs=["y", "sum"])(X)] == [Y, SUM]


def misaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


class Foreign:
    def __array__(self, dtype=None, copy=None):
        return X


@pytest.mark.parametrize(
    "value",
    [
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X[::-1, ::-1].copy()[::-1, ::-1],
        X.astype(">f4"),
        np.frombuffer(X.tobytes(), np.float32).reshape(2, 3),
        misaligned(X),
        X.tolist(),
        list(X),
        memoryview(array.array("f", X.ravel())).cast("B").cast("f", X.shape),
        Foreign(),
    ],
    ids=["fortran", "strided", "reversed", "swapped", "read-only", "misaligned", "lists", "rows", "buffer", "foreign"],
)
def test_any_layout_will_do(affine, value):
    assert affine(value).tolist() == Y


def test_a_dense_array_is_not_copied(affine):
    rows = np.ones((100_000, 3), np.float32)

    def peak(value):
        tracemalloc.start()
        affine(value)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(rows) < rows.nbytes / 100 < rows.nbytes <= peak(np.asfortranarray(rows))


def test_results_are_their_own_and_outlive_the_model():
    model, given = identity("f32"), X.copy()
    first, second = model(given), model(-given)
    del model
    gc.collect()
    first += 1
    assert (given.tolist(), first.tolist(), second.tolist()) == (X.tolist(), (X + 1).tolist(), (-X).tolist())


def test_calls_keep_no_references(affine):
    given = X.copy()
    before = sys.getrefcount(given)
    affine(x=given)
    with pytest.raises(tensmith.UsageError):
        affine(given, x=given)
    assert sys.getrefcount(given) == before


@pytest.mark.parametrize(
    ("element", "dtype"),
    [
        ("i1", bool),
        *((f"i{bits}", f"int{bits}") for bits in (8, 16, 32, 64)),
        *((f"ui{bits}", f"uint{bits}") for bits in (8, 16, 32, 64)),
        *((f"f{bits}", f"float{bits}") for bits in (16, 32, 64)),
        ("i64", np.longlong),
        ("complex<f32>", "complex64"),
        ("complex<f64>", "complex128"),
    ],
)
def test_every_numeric_type_comes_back(element, dtype):
    model, values = identity(element), np.arange(6).reshape(3, 2).astype(dtype)
    for given in (values, values[1, 1], values[:0], values.tolist()):
        expected = np.asarray(given, dtype)
        np.testing.assert_array_equal(model(given), expected, strict=True)


def test_python_numbers_take_the_type_of_the_input():
    assert repr(identity("f32")(3)) == "array(3., dtype=float32)"
    assert identity("ui8")([0, 255]).tolist() == [0, 255]
    assert identity("ui64")(2**64 - 1) == 2**64 - 1
    assert identity("i32")([]).dtype == np.int32


def test_bfloat16_goes_in_as_either_type_and_comes_out_as_float32():
    model, values = identity("bf16"), np.array([1.00390625, -3.5, 1e30], np.float32)
    rounded = values.astype(ml_dtypes.bfloat16)
    assert (model.inputs[0].element_type, model.inputs[0].dtype) == ("bfloat16", np.float32)
    for given in (values, rounded, np.repeat(rounded, 2)[::2], values.tolist()):
        np.testing.assert_array_equal(model(given), rounded.astype(np.float32), strict=True)


def test_strings_come_back_as_bytes():
    model, words = identity("!hub.string"), ["", "naïve"]
    encoded = [word.encode() for word in words]
    for given in (words, encoded, np.array(words), np.array(encoded), np.array(words, object), np.array(words, "T")):
        assert model(given).tolist() == encoded
    assert model([[b"a\0b\0"]]).tolist() == [[b"a\0b\0"]]
    assert (model("one").shape, model("one").item(), model([]).shape) == ((), b"one", (0,))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: m(X.astype("f8")), tensmith.DTypeError, r"input 'x' must be float32 \?x3, but is given float64 2x3"),
        (lambda m: m(X.astype("u1")), tensmith.DTypeError, r"must be float32 \?x3, but is given uint8 2x3"),
        (lambda m: m([["a", "b", "c"]]), tensmith.DTypeError, r"must be float32 \?x3, but is given string 1x3"),
        (lambda m: m([[1j, 2, 3]]), tensmith.DTypeError, "is given complex128 1x3"),
        (lambda m: m(X.astype(np.longdouble)), tensmith.DTypeError, "input 'x' must be float32, but is given float128"),
        (lambda m: m(object()), tensmith.DTypeError, "must be float32, but is given an object of type object"),
        (lambda m: m(X[0]), tensmith.ShapeError, r"input 'x' must be float32 \?x3, but is given float32 3"),
        (lambda m: m([[1, 2, 3], [4]]), tensmith.ShapeError, "input 'x' is not rectangular"),
        (lambda m: m(np.ones((1,) * 17, "f4")), tensmith.ShapeError, "the rank 17 is past the limit of 16"),
        (lambda m: m.prepare(), tensmith.ShapeError, r"input 'x' is float32 \?x3; give every size"),
        (lambda m: m(y=X), tensmith.UnknownNameError, r"^there is no input 'y'.* 'x' \(float32 \?x3\)"),
        (lambda m: m({0: X}), tensmith.UsageError, "a name must be a str, but is given 0"),
        (lambda m: m({"x\0y": X}), tensmith.UsageError, "holds a NUL"),
        (lambda m: m(), tensmith.UsageError, r"input 'x' \(float32 \?x3\) is missing"),
        (lambda m: m(X, X), tensmith.UsageError, "'main' takes only 'x', but is given 2 values"),
        (lambda m: m(X, arg0=X), tensmith.UsageError, "input 'x' is given twice"),
        (lambda m: m.function(outputs="z"), tensmith.UnknownNameError, "named 'z'; its outputs are 'y'"),
        (lambda m: m.signatures["other"], tensmith.UnknownNameError, "no signature 'other'; it has 'main'"),
        (lambda _: identity("i32")([1.5]), tensmith.DTypeError, "must be int32 of any shape, but is given float64 1"),
        (lambda _: identity("ui8")([-1]), tensmith.DTypeError, "must be uint8, from 0 to 255, but holds -1"),
        (lambda _: identity("!hub.string")([1]), tensmith.DTypeError, "must be string, but is given an object of type"),
    ],
)
def test_an_error_says_what_was_expected(affine, call, error, message):
    with pytest.raises(error, match=message):
        call(affine)
    assert affine(X).tolist() == Y


@pytest.mark.parametrize(
    ("source", "options", "error", "message"),
    [
        ("absent.tflite", {}, FileNotFoundError, "absent.tflite"),
        (b"no model", {}, tensmith.ModelError, "is not a model"),
        (PAIR[:-9], {}, tensmith.ModelError, "expected"),
        (7, {}, TypeError, "must be a path or the bytes of a file, but is given int"),
        (PAIR, {"thread": 2}, TypeError, "there is no option 'thread'; did you mean 'threads'"),
        (PAIR, {"threads": 0}, ValueError, "threads"),
        (PAIR, {"engine": "gpu"}, tensmith.UsageError, "expected jit or reference, but found 'gpu'"),
        (PAIR, {"signature": "other"}, tensmith.UnknownNameError, "no signature 'other'; it has 'main'"),
    ],
)
def test_load_refuses(source, options, error, message):
    with pytest.raises(error, match=message) as caught:
        tensmith.load(source, **options)
    assert isinstance(caught.value, tensmith.Error)


def test_a_model_without_a_default_signature_loads(models):
    model, values = tensmith.load(models / "indexing.mlir"), np.arange(6, dtype=np.float32)
    with pytest.raises(tensmith.Error, match="several signatures"):
        model(values, [0, 1])
    gather = model.signatures["gather"]
    with pytest.raises(tensmith.RunError, match="pick"):
        gather(values, [0, 6])
    assert gather(values, [5, 1]).tolist() == [5, 1]


@pytest.mark.parametrize("options", [{}, {"engine": "reference"}, {"threads": 2, "fold": False, "guarded": True}])
def test_signatures_share_state(models, options):
    model = tensmith.load(models / "counter.mlir", **options)
    assert model([1, 2]).tolist() == [11, 22]
    saved = model.save_state()
    assert model(step=[1, 2]).tolist() == model.signatures["peek"]("now")[0].tolist() == [12, 24]
    model.reset()
    assert model([0, 0]).tolist() == [10, 20]
    model.restore_state(saved)
    assert model([0, 0]).tolist() == [11, 22]


def test_options_reach_the_compiler(models, cache_folder, tmp_path):
    tensmith.load(models / "affine.mlir", cache=False, disable=["fusion", "views"], dump=tmp_path)(X)
    assert any(tmp_path.iterdir()) and not any(cache_folder.iterdir())


def test_threads_take_turns_on_one_model(affine, counter):
    def work(rows):
        given = np.tile(X, (rows, 1))
        for _ in range(100):
            assert affine(given).tolist() == Y * rows
            counter([1, 1])

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, [1, 2, 1, 2]))
    assert counter([0, 0]).tolist() == [410, 420]


def test_other_threads_run_during_a_call():
    model, arguments = tensmith.load(SPIN), (np.eye(64, dtype=np.float32), np.array(1000, np.int32))
    model(*arguments)
    seen = []

    def call_until_seen():
        for _ in range(1000):
            model(*arguments)
            if seen:
                break
        seen.append("caller")

    interval = sys.getswitchinterval()
    # The caller now loses the GIL only where it gives it up.
    sys.setswitchinterval(1000)
    try:
        caller = threading.Thread(target=call_until_seen)
        caller.start()
        time.sleep(0)
        seen.append("other")
        caller.join()
    finally:
        sys.setswitchinterval(interval)
    assert seen == ["other", "caller"]


@pytest.mark.slow
def test_python_may_exit_while_a_daemon_thread_calls(python, models):
    script = """if True:
        import sys, threading, tensmith
        model, running = tensmith.load(sys.argv[1], threads=2), threading.Event()
        def serve():
            while True:
                model([[1, 2, 3]])
                running.set()
        threading.Thread(target=serve, daemon=True).start()
        print(running.wait())"""
    assert python("-c", script, models / "affine.mlir") == "True\n"


@pytest.mark.slow
def test_python_may_exit_while_a_daemon_thread_converts_an_input(python, models):
    script = """if True:
        import sys, threading, time, tensmith
        converting = threading.Event()
        class Endless:
            def __array__(self, *arguments, **options):
                converting.set()
                while True:
                    time.sleep(1e-4)
        threading.Thread(target=tensmith.load(sys.argv[1]), args=[Endless()], daemon=True).start()
        print(converting.wait())"""
    assert python("-c", script, models / "affine.mlir") == "True\n"


@pytest.mark.slow
def test_a_saved_model_takes_the_tensors_of_other_frameworks(ledger):
    import jax.numpy as jnp
    import tensorflow as tf

    model = tensmith.load(ledger)
    assert list(model.signatures) == ["serving_default", "add", "look_up"]
    for given in (tf.constant(X), tf.Variable(X), jnp.asarray(X)):
        assert model(x=given)["shifted"].tolist() == [[11, 18, 33], [10.5, 24, 29]]
    assert model.signatures["look_up"](tf.constant(["two", "six"])).tolist() == [2, -1]
    for given in (tf.constant([1.5], tf.bfloat16), jnp.array([1.5], jnp.bfloat16)):
        assert identity("bf16")(given).tolist() == [1.5]


@pytest.mark.slow
def test_a_node_of_a_graph_can_be_fed():
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        doubled = tf.multiply(tf.compat.v1.placeholder(tf.float32, [2], "x"), 2, "doubled")
        tf.add(doubled, 1, "y")
    model = tensmith.load(graph.as_graph_def().SerializeToString(), inputs="doubled", outputs="y")
    assert model(doubled=[5, 6]).tolist() == [6, 7]
