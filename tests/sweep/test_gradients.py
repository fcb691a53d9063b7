"""`tensmith grad` against tf.GradientTape. Many cases share one graph, and every other one has free dimensions."""

import re
import tempfile
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from harness import Sweep, attempt, difference
from tf_harness import Fed, build_graph, call, fed, sample

TOLERANCE = 5e-5


def tape_gradients(function, sources, seeds):
    with tf.GradientTape() as tape:
        tape.watch(sources)
        results = tf.nest.flatten(function())
    found = tape.gradient(results, sources, list(map(tf.constant, seeds)), unconnected_gradients="zero")
    return [np.asarray(tf.convert_to_tensor(gradient)) for gradient in found]


def faults_of_run(folder, inputs, expected, engines=("reference", "jit")):
    """`expected` has a name and a value for each output of grad.mlir."""
    np.savez(folder / "inputs.npz", **inputs)
    faults = []
    for engine in engines:
        flags = ["--no-cache", "--engine", engine, "--input", "inputs.npz", "--output-dir", engine]
        if (run := attempt(folder, "run", "grad.mlir", *flags)).returncode != 0:
            return [f"{engine} engine: {run.stderr[:400]}"]
        for position, (name, want) in enumerate(expected):
            if fault := difference(np.load(folder / engine / f"out_{position}.npy"), want, TOLERANCE):
                faults.append(f"{name}: {engine} engine: gradient {position} {fault}")
    return faults


class GradientSweep(Sweep):
    def _faults_among(self, cases):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        graph, inputs, outputs = build_graph(cases)
        (folder / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
        flags = [f"--wrt={name}" for name, value in inputs.items() if value.dtype.kind == "f"]
        expected = []
        for case, names in zip(cases, outputs, strict=True):
            rng = np.random.default_rng(0)
            seeds = [np.asarray(rng.standard_normal(y.shape), y.dtype.name) for y in case.expected]
            given = [item.value for item in case.arguments.values() if isinstance(item, Fed)]
            sources = [value for value in given if value.dtype.is_floating]
            gradients = tape_gradients(lambda case=case: case.apply(case.function, lambda x: x.value), sources, seeds)
            expected += [(case.name, gradient) for gradient in gradients]
            inputs |= {f"{name}_grad": seed for name, seed in zip(names, seeds, strict=True)}
            flags += [f"--of={name}" for name in names]
        made = attempt(folder, "grad", "model.pb", "-o", "grad.mlir", *flags)
        faults = [made.stderr[:400]] if made.returncode != 0 else faults_of_run(folder, inputs, expected)
        return [re.sub(r"case(\d+)/", lambda found: f"{cases[int(found[1])].name}/", fault) for fault in faults]


@pytest.fixture
def gradients(sweep_settings):
    return GradientSweep(*sweep_settings)


def within(rng, shape, low, high):
    return fed(rng.uniform(low, high, shape), "float32")


def with_ties(rng, shape):
    return fed(rng.integers(-2, 3, shape), "float32")


# Each function, and the interval from which its operand is drawn.
UNARY = {
    **dict.fromkeys(["Abs", "Neg", "Square", "Exp", "Expm1", "Sin", "Cos", "Atan", "Sinh", "Cosh", "Tanh"], (-2, 2)),
    **dict.fromkeys(["Asinh", "Sigmoid", "Erf", "Erfc", "BesselI0e", "BesselI1e"], (-2, 2)),
    **dict.fromkeys(["Sqrt", "Rsqrt", "Log", "Log1p", "Reciprocal", "Lgamma", "Digamma"], (0.3, 3)),
    **dict.fromkeys(["Tan", "Asin", "Acos", "Atanh", "Erfinv"], (-0.8, 0.8)),
    "Acosh": (1.3, 4),
    "Ndtri": (0.1, 0.9),
}
ACTIVATIONS = {
    **{name: getattr(tf.nn, name) for name in ("relu", "relu6", "elu", "softplus", "softsign", "silu", "gelu")},
    # At exactly 0, TensorFlow takes the slope of the other side.
    "selu": lambda x: tf.nn.selu(x + 0.1),
    "leaky_relu": tf.nn.leaky_relu,
    "gelu_tanh": lambda x: tf.nn.gelu(x, approximate=True),
    "softmax": lambda x: tf.nn.softmax(x, 0),
    "log_softmax": tf.nn.log_softmax,
    "l2_normalize": lambda x: tf.math.l2_normalize(x, 1),
    "logsumexp": lambda x: tf.reduce_logsumexp(x, 1),
    "steps": lambda x: x * tf.floor(x) + tf.sign(x),
    "stopped": lambda x: x * tf.stop_gradient(x),
    "wider": lambda x: tf.cast(x, "float64") ** 3,
    "clipped": lambda x: tf.clip_by_value(x, -0.5, 1.5),
    "fake_quant": lambda x: tf.quantization.fake_quant_with_min_max_args(x, -1.1, 2.3),
}


def unary(rng, op):
    return call(op, x=within(rng, (3, 5), *UNARY[op]))


def activation(rng, name):
    # The whole numbers are at the kinks.
    values = np.concatenate([rng.uniform(-4, 7, (3, 4)), [[0, 6, -3, 3]]])
    return call(lambda x: ACTIVATIONS[name](x), x=fed(values, "float32"))


def binary(rng, op, shapes):
    function = getattr(tf.math, op)
    if op in ("maximum", "minimum"):
        return call(function, x=with_ties(rng, shapes[0]), y=with_ties(rng, shapes[1]))
    return call(lambda x, y: function(x, y), x=within(rng, shapes[0], 0.5, 3), y=within(rng, shapes[1], 0.5, 3))


def special(rng, op):
    first = np.array([2, 3, 4], "float32")
    arguments = (first, first / 2) if op == "betainc" else (first,)
    return call(lambda x: getattr(tf.math, op)(*arguments, x), x=within(rng, 3, 0.3, 0.9))


def selection(rng, shape):
    return call(tf.where, condition=fed(rng.random((3, 4)) < 0.5), x=sample(rng, (3, 4)), y=sample(rng, shape))


@pytest.mark.slow
def test_elementwise(gradients):
    pairs = [((3, 4), (3, 4)), ((3, 1), (2, 1, 4)), ((), (5,)), ((2, 3), (1, 1))]
    arithmetic = ["add", "subtract", "multiply", "divide", "pow", "maximum", "minimum", "squared_difference"]
    gradients.check_all(
        (unary, {"op": list(UNARY)}),
        (activation, {"name": list(ACTIVATIONS)}),
        (binary, {"op": [*arithmetic, "floormod", "atan2", "xlogy", "divide_no_nan"], "shapes": pairs}),
        (special, {"op": ["igamma", "igammac", "zeta", "polygamma", "betainc"]}),
        (selection, {"shape": [(3, 4), (4,), ()]}),
    )


def product(rng, equation):
    sizes = {"b": 2, "i": 3, "j": 4, "k": 5, "h": 2}
    x, y = (sample(rng, [sizes[letter] for letter in term]) for term in equation.split("->")[0].split(","))
    return call(lambda x, y: tf.einsum(equation, x, y), x=x, y=y)


def batch_product(rng, shapes):
    return call(tf.matmul, a=sample(rng, shapes[0]), b=sample(rng, shapes[1]))


def convolution(rng, axes, stride, dilation, padding):
    if stride > 1 and dilation > 1:
        return None

    def layer(x, w, b):
        x = tf.ensure_shape(x, (*[None] * (axes + 1), 3))
        return tf.nn.convolution(x, tf.ensure_shape(w, kernel), stride, padding, f"N{'DHW'[-axes:]}C", dilation) + b

    kernel = (*(3, 2, 2)[:axes], 3, 4)
    x, w = sample(rng, (2, *(7, 6, 5)[:axes], 3)), sample(rng, kernel)
    return call(layer, x=x, w=w, b=sample(rng, 4), fixed=dilation > 1)


def depthwise(rng, multiplier, stride, padding):
    kernel = (3, 2, 3, multiplier)

    def layer(x, w):
        x = tf.ensure_shape(x, (None, None, None, 3))
        return tf.nn.depthwise_conv2d(x, tf.ensure_shape(w, kernel), [1, stride, stride, 1], padding, "NHWC")

    return call(layer, x=sample(rng, (2, 7, 6, 3)), w=sample(rng, kernel))


def transposed(rng, stride, padding, extra):
    size = 4 * stride - extra * (stride - 1) if padding == "SAME" else 3 * stride + 3 + extra * (stride - 1)

    def layer(x, w):
        return tf.nn.conv2d_transpose(x, tf.ensure_shape(w, (3, 3, 2, 3)), (2, size, size, 2), stride, padding)

    return call(layer, x=sample(rng, (2, 4, 4, 3)), w=sample(rng, (3, 3, 2, 3)))


def pool(rng, kind, size, stride, padding):
    return call(lambda x: getattr(tf.nn, kind)(x, size, stride, padding, "NHWC"), x=with_ties(rng, (2, 7, 6, 3)))


def resize(rng, method, size, mode):
    function = getattr(tf.compat.v1.image, f"resize_{method}")
    return call(lambda x: function(x, size, **({mode: True} if mode else {})), x=sample(rng, (2, 4, 5, 3)))


def reduction(rng, kind, axes, keep):
    return call(lambda x: getattr(tf.math, f"reduce_{kind}")(x, axes, keep), x=with_ties(rng, (2, 3, 4)))


def running(rng, kind, exclusive, reverse):
    return call(lambda x: getattr(tf.math, kind)(x, 1, exclusive, reverse), x=within(rng, (2, 5, 3), 0.5, 2))


def normalization(rng, kind):
    x = sample(rng, (4, 3, 3, 5))
    if kind == "response":
        return call(lambda x: tf.nn.local_response_normalization(x, 2, 1.0, 0.3, 0.75), x=x)

    def layer(x, scale, offset):
        return tf.compat.v1.nn.fused_batch_norm(x, scale, offset, data_format="NHWC", is_training=True)[0]

    return call(layer, x=x, scale=sample(rng, 5), offset=sample(rng, 5))


def cross_entropy(rng, sparse):
    labels = tf.constant([1, 0, 4]) if sparse else tf.nn.softmax(sample(rng, (3, 5)).value)
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits if sparse else tf.nn.softmax_cross_entropy_with_logits
    return call(loss, labels=labels, logits=sample(rng, (3, 5)))


@pytest.mark.slow
def test_layers(gradients):
    paddings, flags = ["SAME", "VALID"], [False, True]
    gradients.check_all(
        (product, {"equation": ["ij,jk->ik", "bij,jk->bik", "bihj,bkhj->bhik"]}),
        (batch_product, {"shapes": [((2, 1, 3, 4), (5, 4, 2)), ((3, 4), (2, 4, 5))]}),
        (convolution, {"axes": [1, 2, 3], "stride": [1, 2, 3], "dilation": [1, 2], "padding": paddings}),
        (depthwise, {"multiplier": [1, 2], "stride": [1, 2], "padding": paddings}),
        (transposed, {"stride": [1, 2], "padding": paddings, "extra": [0, 1]}),
        (pool, {"kind": ["max_pool2d", "avg_pool2d"], "size": [2, 3], "stride": [1, 2, 3], "padding": paddings}),
        (
            resize,
            {
                "method": ["bilinear", "nearest_neighbor"],
                "size": [(8, 10), (3, 7)],
                "mode": ["", "align_corners", "half_pixel_centers"],
            },
        ),
        (reduction, {"kind": ["sum", "mean", "prod", "max", "min"], "axes": [1, (0, 2), None], "keep": flags}),
        (running, {"kind": ["cumsum", "cumprod"], "exclusive": flags, "reverse": flags}),
        (normalization, {"kind": ["batch", "response"]}),
        (cross_entropy, {"sparse": flags}),
    )


ROWS = [[2, 1], [0, 3], [2, 0]]
MOVES = {
    "reshape": lambda x: tf.reshape(x, (-1, 2)),
    "transpose": lambda x: tf.transpose(x, (2, 0, 1)),
    "tile": lambda x: tf.tile(x, (2, 1, 3)),
    "broadcast": lambda x: tf.broadcast_to(x[:, :1], (2, 3, 4, 6)),
    "slice": lambda x: x[1:, :-1, 2],
    "strided": lambda x: x[::2, 1::3, -2::-3],
    "reverse": lambda x: x[::-1, :, 4:0:-1],
    "concat": lambda x: tf.concat([x * 2, x[:, 1:], x], 1),
    "split": lambda x: tf.split(x, [1, 3, 2], 2)[1:],
    "roll": lambda x: tf.roll(x, 2, 2),
    "pad": lambda x: tf.pad(x, [[0, 1], [2, 0], [1, 1]], constant_values=1.0),
    "reflect": lambda x: tf.pad(x, [[0, 2], [3, 1], [0, 0]], "REFLECT"),
    "symmetric": lambda x: tf.pad(x, [[3, 0], [0, 0], [1, 2]], "SYMMETRIC"),
    "gather": lambda x: tf.gather(x, ROWS, axis=1),
    "gather one": lambda x: tf.gather(x, 2, axis=1),
    "gather batched": lambda x: tf.gather(x, ROWS, axis=2, batch_dims=1),
    "gather_nd": lambda x: tf.gather_nd(x, [*ROWS, ROWS[0]]),
    "top_k": lambda x: tf.math.top_k(x, 2).values,
    "depth_to_space": lambda x: tf.nn.depth_to_space(tf.reshape(x, (1, 3, 3, 8)), 2),
    "segments": lambda x: tf.math.unsorted_segment_sum(x, [1, 0, 1], 2),
    "band": lambda x: tf.linalg.band_part(x, 1, 2),
    "range": lambda x: tf.linspace(x[0, 0, 0], x[1, 1, 1], 5),
}


def move(rng, name):
    return call(lambda x: MOVES[name](x), x=sample(rng, (3, 4, 6)))


def block(rng, start):
    return call(lambda x, start: tf.slice(x, start, (2, 3)), x=sample(rng, (4, 5)), start=fed(start, "int32"))


def scatter(rng, kind):
    function = getattr(tf, f"tensor_scatter_nd_{kind}")
    return call(lambda x, y: function(x, ROWS, y), x=with_ties(rng, (3, 4, 2)), y=with_ties(rng, (3, 2)))


@pytest.mark.slow
def test_layout(gradients):
    gradients.check_all(
        (move, {"name": list(MOVES)}),
        (block, {"start": [(0, 0), (2, 1)]}),
        (scatter, {"kind": ["update", "add", "sub", "max", "min"]}),
    )


def step(state, w):
    return tf.tanh(state @ w) + 0.5 * state


def counted(x, w):
    return tf.while_loop(lambda i, _: i < 4, lambda i, state: (i + 1, step(state, w)), (0, x))[1]


def countdown(x, w):
    def body(i, a, b):
        return i - 2, step(b, w), a * tf.cast(i, "float32") / 4

    return tf.while_loop(lambda i, *_: i >= 1, body, (tf.shape(x)[1] + 2, x, tf.ones_like(x)))[1]


def until_large(x, w, most=None):
    def grow(state):
        return (state * 1.3 + 0.1 * tf.sin(state @ w),)

    return tf.while_loop(lambda state: tf.reduce_max(tf.abs(state)) < 6, grow, (x,), maximum_iterations=most)


def nested(x, w):
    def body(i, state):
        return i + 1, tf.cond(tf.equal(i % 2, 0), lambda: counted(state, w), lambda: state * x)

    return tf.while_loop(lambda i, _: i < 3, body, (tf.constant(0), x))[1]


@tf.function
def called(x, w):
    return step(x, w)


CONTROL = {
    "call": lambda x, w: called(called(x, w), w),
    "then": lambda x, w: tf.cond(tf.reduce_sum(x * x) > 0, lambda: step(x, w), lambda: x * 2),
    "else": lambda x, w: tf.cond(tf.reduce_sum(x * x) < 0, lambda: step(x, w), lambda: x * 2) @ w,
    "counted": counted,
    "countdown": countdown,
    "never": lambda x, w: tf.while_loop(lambda s: tf.reduce_sum(s * s) < 0, lambda s: (step(s, w),), (x @ w,))[0],
    "bounded": lambda x, w: until_large(x, w, 20),
    "cut short": lambda x, w: until_large(x, w, 2),
    "unbounded": until_large,
    "nested": nested,
    "scan": lambda x, w: tf.scan(lambda state, row: step(state[None], w)[0] + row, x, tf.ones(3)),
    "map": lambda x, w: tf.map_fn(lambda row: tf.sin(row * w), x),
}


def control(rng, name):
    def function(x, w):
        return CONTROL[name](tf.ensure_shape(x, (None, 3)), tf.ensure_shape(w, (3, 3)))

    return call(function, x=sample(rng, (4, 3)), w=within(rng, (3, 3), -0.7, 0.7))


@pytest.mark.slow
def test_control_flow(gradients):
    gradients.check(control, name=list(CONTROL))


def recurrent_network():
    layers = keras.layers
    x = frames = keras.Input((5, 3), batch_size=2, name="x")
    x = layers.Bidirectional(layers.LSTM(4, return_sequences=True))(x)
    x = layers.SimpleRNN(3)(layers.GRU(4, return_sequences=True)(x))
    return keras.Model(frames, layers.Dense(2, name="y")(x))


@pytest.mark.slow
@pytest.mark.parametrize("file", ["saved_model", "model.keras"])
def test_weights_of_recurrent_layers(tmp_path, file):
    keras.utils.set_random_seed(1)
    model = recurrent_network()
    model.export(tmp_path / file, verbose=False) if file == "saved_model" else model.save(tmp_path / file)
    flags = ["--of", "result0", "--wrt", "arg0", "--wrt", "*", "--save-weights", "weights.npz"]
    made = attempt(tmp_path, "grad", file, "-o", "grad.mlir", *flags)
    assert made.returncode == 0, made.stderr

    # Weights are told by their values, since each format has names of its own.
    rng = np.random.default_rng(1)
    x, seed = rng.standard_normal((2, 5, 3), "float32"), rng.standard_normal((2, 2), "float32")
    weights = {name: value for name, value in np.load(tmp_path / "weights.npz").items() if "kernel" in name}
    sources = [tf.constant(x)]
    sources += [next(v.value for v in model.weights if np.array_equal(v, value)) for value in weights.values()]
    assert len(weights) == 9
    made = attempt(tmp_path, "grad", file, "-o", "grad.mlir", *flags[:4], "--wrt", "*kernel*", "--feed-weights")
    assert made.returncode == 0, made.stderr
    expected = zip(["x", *weights], tape_gradients(lambda: model(sources[0]), sources, [seed]), strict=True)
    assert faults_of_run(tmp_path, {"arg0": x, "result0_grad": seed, **weights}, list(expected)) == []
    # It would refuse a tape whose length only the interpreter can tell.
    made = attempt(tmp_path, "compile", "grad.mlir", "-o", "step", "--shape=arg0=2x5x3", "--shape=arg1=2x2")
    assert made.returncode == 0, made.stderr


@pytest.mark.slow
@pytest.mark.parametrize("op", ["StopGradient", "PreventGradient"])
def test_a_stopped_weight(tmp_path, op):
    with tf.Graph().as_default() as graph:
        x, w = tf.compat.v1.placeholder("float32", (2,), "x"), tf.constant([2.0, 3.0], name="w")
        tf.identity(x * w * getattr(tf.raw_ops, op)(input=w), "y")
    (tmp_path / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
    made = attempt(tmp_path, "grad", "model.pb", "-o", "grad.mlir", "--of=y", "--wrt=w")
    assert made.returncode == 0, made.stderr
    inputs = {"x": np.float32([5, 7]), "y_grad": np.float32([1, 1])}
    assert faults_of_run(tmp_path, inputs, [("w", np.float32([10, 21]))]) == []


@pytest.mark.slow
def test_a_keras_model_stops_its_gradient(tmp_path):
    x = keras.Input((2,))
    keras.Model(x, x * keras.ops.stop_gradient(x)).save(tmp_path / "model.keras")
    made = attempt(tmp_path, "grad", "model.keras", "-o", "grad.mlir", "--of=result0", "--wrt=arg0")
    assert made.returncode == 0, made.stderr
    values = np.float32([[5, 7]])
    assert faults_of_run(tmp_path, {"arg0": values, "arg1": np.ones_like(values)}, [("x", values)]) == []


def symbolic(rng, name):
    @tf.function(input_signature=[tf.TensorSpec((None, 3)), tf.TensorSpec((3, 3))])
    def function(x, w):
        return CONTROL[name](x, w), tf.reduce_sum(x * x)

    def node(x, w, first, second):
        concrete = function.get_concrete_function()
        concrete.add_to_graph()
        # The second input follows from the first, but each has a gradient of its own.
        inputs = [x, w + x[0], first, second]
        return tf.raw_ops.SymbolicGradient(input=inputs, Tout=[tf.float32] * 2, f=concrete.name.decode())

    def oracle(x, w, first, second):
        w = w + x[0]
        return tape_gradients(lambda: function(x, w), [x, w], [first, second])

    arguments = {"x": within(rng, (4, 3), -0.4, 0.4), "w": within(rng, (3, 3), -0.4, 0.4)}
    return call(
        node, oracle=oracle, tolerance=TOLERANCE, first=sample(rng, (4, 3)), second=sample(rng, ()), **arguments
    )


@pytest.mark.slow
def test_symbolic_gradient(tf_sweep):
    tf_sweep.check(symbolic, name=["call", "then", "counted"])
