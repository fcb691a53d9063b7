"""Graphs with control flow, in TensorFlow 1's form and in 2's: run, written back, and as text, against TensorFlow."""

import random
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.slow
FEEDS = [{"x": np.array([0.5, -1, 2], np.float32) * sign, "n": np.int32(n)} for sign, n in [(1, 3), (-1, 0), (-1, 2)]]


@pytest.fixture(scope="module")
def tf():
    import tensorflow

    return tensorflow.compat.v1


def nested_loops(tf, x, n):
    def outer(i, total):
        _, inner = tf.while_loop(lambda j, _: j <= i, lambda j, y: (j + 1, y * 0.5 + x), (0, total))
        return i + 1, tf.cond(tf.equal(i % 2, 0), lambda: inner + 1, lambda: -inner)

    return tf.while_loop(lambda i, _: i < n, outer, (0, x))


def loop_in_a_branch(tf, x, n):
    def doubled():
        return tf.while_loop(lambda y: tf.reduce_sum(y) < 20, lambda y: y * 2, (x,), maximum_iterations=n)

    return tf.cond(x[0] > 0, lambda: tf.nest.flatten(doubled())[0], lambda: x - 1)


def one_predicate_twice(tf, x, n):
    positive = x[0] > 0
    a, b = tf.cond(positive, lambda: (tf.cond(positive, lambda: x * 2, lambda: x * 3), n), lambda: (x, n + 1))
    return tf.cond(positive, lambda: a + 1, lambda: a * tf.cast(b, tf.float32))


def cases(tf, x, n):
    by_index = tf.switch_case(n, [lambda: x + 1, lambda: x * x, lambda: -x])
    return by_index, tf.case([(n > 2, lambda: x), (x[0] > -1, lambda: x / 2)], default=lambda: x * 9)


def assertions(tf, x, n):
    with tf.control_dependencies([tf.assert_less(n, 5), tf.assert_greater(tf.abs(x), 0.0)]):
        return x + 1


def gradient_of_a_conditional(tf, x, n):
    y = tf.cond(x[0] > 0, lambda: tf.tanh(x * x), lambda: tf.exp(x) * x)
    return y, tf.gradients(y * y, x)[0]


def arrays(tf, x, n):
    return tf.scan(lambda total, item: total * 2 + item, x), tf.map_fn(lambda item: item * item, x)


def growing_value(tf, x, n):
    shapes = (tf.TensorShape([]), tf.TensorShape([None]))
    return tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, tf.concat([y, x], 0)), (0, x), shapes)[1]


def random_nesting(tf, x, n):
    choose = random.Random(5)

    def statement(values, depth):
        a, b = choose.choice(values), choose.choice(values)
        kind = choose.choice(["cond", "while", "op"]) if depth else "op"
        if kind == "op":
            return [tf.sin(a * 0.5 + b + choose.random())]
        if kind == "cond":
            return tf.cond(a[0] > b[1], lambda: block(values, depth - 1), lambda: block(values, depth - 1))
        return tf.while_loop(
            lambda i, *_: i < n, lambda i, *pair: (i + 1, *block([*values, *pair], depth - 1)), (0, a, b)
        )[1:]

    def block(values, depth):
        for _ in range(2):
            values = [*values, *statement(values, depth)]
        return values[-1], values[-2]

    return [block([x], 3) for _ in range(3)]


PROGRAMS = [nested_loops, loop_in_a_branch, one_predicate_twice, cases, assertions, gradient_of_a_conditional, arrays]
PROGRAMS += [growing_value, random_nesting]


def build(tf, program, frames):
    (tf.disable_control_flow_v2 if frames else tf.enable_control_flow_v2)()
    try:
        with tf.Graph().as_default() as graph:
            x, n = tf.placeholder(tf.float32, [3], "x"), tf.placeholder(tf.int32, [], "n")
            results = [*tf.nest.flatten(program(tf, x, n)), n]
            names = [tf.identity(result, "out").op.name for result in results]
    finally:
        tf.enable_control_flow_v2()
    return graph.as_graph_def(), names


def session_results(tf, graph_def, names):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(graph_def, name="")
        fetches = [f"{name}:0" for name in names]
        return [session.run(fetches, {f"{name}:0": value for name, value in feed.items()}) for feed in FEEDS]


def assert_same(runs, expected):
    for results, wanted in zip(runs, expected, strict=True):
        for got, want in zip(results, wanted, strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5, strict=True)


@pytest.mark.parametrize("form", ["frames", "functions"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_control_flow(tensmith, tf, program, form, pytestconfig):
    if form == "functions" and program not in (cases, arrays) and not pytestconfig.getoption("--full-sweep", False):
        pytest.skip("runs with --full-sweep")
    graph_def, names = build(tf, program, form == "frames")
    expected = session_results(tf, graph_def, names)
    (tensmith.folder / "model.pb").write_bytes(graph_def.SerializeToString())
    outputs = [f"--output={name}" for name in names]
    assert_same([tensmith.outputs("model.pb", *outputs, "--engine=reference", **feed) for feed in FEEDS], expected)
    assert_same([tensmith.outputs("model.pb", *outputs, **FEEDS[0])], expected[:1])

    tensmith("convert", "model.pb", "-o", "copy.pb", "--no-verify", *outputs)
    tensmith("convert", "model.pb", "-o", "graph.mlir", "--no-verify", *outputs)
    tensmith("opt", "graph.mlir", "-tf-executor-to-functional-conversion", "-o", "regions.mlir")
    tensmith("opt", "regions.mlir", "-tf-region-control-flow-to-functional", "-o", "functions.mlir")
    tensmith("convert", "regions.mlir", "-o", "structured.pb", "--no-verify")
    for written in ["copy.pb", "structured.pb"]:
        assert_same(
            session_results(tf, tf.GraphDef.FromString((tensmith.folder / written).read_bytes()), names), expected
        )
    for text in ["graph.mlir", "regions.mlir", "functions.mlir"]:
        printed = tf.mlir.experimental.run_pass_pipeline((tensmith.folder / text).read_text(), "symbol-dce", True)
    assert_same(
        [tensmith.outputs(tensmith.write("back.mlir", printed), "--engine=reference", **FEEDS[0])], expected[:1]
    )


def test_the_text_of_a_whole_graph(tensmith, tf):
    graph_def, names = build(tf, nested_loops, frames=True)
    model = tensmith.write("whole.mlir", tf.mlir.experimental.convert_graph_def(graph_def, "", show_debug_info=True))
    got = tensmith.outputs(model, *(f"--output={name}" for name in names), **FEEDS[0])
    assert_same([got], session_results(tf, graph_def, names)[:1])


def test_the_text_of_a_saved_model(tensmith, tf):
    module = tf.Module()
    module.scale, module.calls = tf.Variable([1.0, 2.0, 3.0]), tf.Variable(10.0)
    module.step = tf.function(lambda x: x * module.scale + module.calls.assign_add(1.0), [tf.TensorSpec([3])])
    folder = str(tensmith.folder / "saved")
    tf.saved_model.save(module, folder)
    model = tensmith.write("saved.mlir", tf.mlir.experimental.convert_saved_model(folder, "step", True))
    x = FEEDS[0]["x"]
    np.testing.assert_array_equal(tensmith.outputs(model, "--repeat=2", arg0=x)[0], x * [1, 2, 3] + 12)


def test_text_graph_and_constants_for_tensorflow(tensmith, tf):
    from google.protobuf import text_format

    with tf.Graph().as_default() as graph:
        x, n = tf.placeholder(tf.float32, [3], "x"), tf.placeholder(tf.int32, [], "n")
        weights = np.random.default_rng(0).standard_normal((3, 300)).astype(np.float32)
        with tf.colocate_with(tf.constant(1, name="pruned")):
            tf.matmul(x[None], weights, name="product")
        tf.dequantize(tf.constant(np.array([1, 200], tf.quint8.as_numpy_dtype), tf.quint8), 0.0, 2.0, name="real")
        tf.strings.length(tf.gather(['a"\n', "\0\xff", "", "four"], n), name="length")
    names = ["product", "real", "length"]
    expected = session_results(tf, graph.as_graph_def(), names)
    model = tensmith.write("model.pbtxt", text_format.MessageToString(graph.as_graph_def()))
    for written in ["copy.pbtxt", "copy.mlir"]:
        tensmith("convert", model, "-o", written, "--no-verify", *(f"--output={name}" for name in names))
    copy = text_format.Parse((tensmith.folder / "copy.pbtxt").read_text(), tf.GraphDef())
    assert_same(session_results(tf, copy, names), expected)
    printed = tf.mlir.experimental.run_pass_pipeline(
        (tensmith.folder / "copy.mlir").read_text(), "tf-standard-pipeline"
    )
    assert_same([tensmith.outputs(tensmith.write("back.mlir", printed), **FEEDS[0])], expected[:1])


def test_the_op_table_is_that_of_tensorflow(tf):
    from scripts.list_tf_ops import table

    assert table() == (Path(__file__).resolve().parents[2] / "src/dialects/tf/OpTable.txt").read_text()
