"""Quantises small float networks, and runs the files on TensorFlow's kernels and on TFLite Micro."""

import warnings
from collections import Counter

import keras
import numpy as np
import pytest
import tensorflow as tf
from harness import ALL_KERNELS, attempt, reference_interpreter
from keras import layers

pytestmark = pytest.mark.slow


def images():
    x = image = keras.Input((12, 12, 3), batch_size=1)
    x = skip = layers.Conv2D(24, 3, padding="same", activation="relu")(layers.ZeroPadding2D()(x))
    x = layers.DepthwiseConv2D(3, padding="same", activation="relu6")(layers.MaxPooling2D()(x))
    x = x * layers.Conv2D(24, 1, activation="sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(x))
    x = layers.Concatenate()([layers.Conv2DTranspose(16, 2, 2)(x), skip, layers.UpSampling2D()(x)])
    x = layers.LeakyReLU()(layers.Conv2D(24, 3, 2)(layers.AveragePooling2D(2)(x)))
    x = layers.Conv2D(24, 1, activation="hard_swish")(x) + keras.ops.clip(x, -0.01, 0.2)
    return keras.Model(image, layers.Dense(10)(layers.Flatten()(x)))


def attention():
    x = tokens = keras.Input((10,), batch_size=1, dtype="int32")
    x = layers.Embedding(50, 32, embeddings_initializer="he_normal")(x)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 16)(x, x))
    x = layers.Conv1D(32, 3, activation="gelu")(x)
    return keras.Model(tokens, layers.Dense(8, activation="softmax")(layers.GlobalMaxPooling1D()(x)))


def recurrent(layer):
    frames = keras.Input((6, 16), batch_size=1)
    return keras.Model(frames, layers.Dense(8)(layer(24, return_sequences=True)(frames)))


NETWORKS = {
    "images": images,
    "attention": attention,
    "lstm": lambda: recurrent(layers.LSTM),
    "gru": lambda: recurrent(layers.GRU),
}
# The root mean square of the error, as a share of that of the result.
BOUNDS = {"f16": 1e-3, "dynamic": 0.025, "int8": 0.06, "int16x8": 0.015}


def tensmith(folder, *arguments):
    done = attempt(folder, *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def convert(folder, model, *flags):
    report = tensmith(folder, "convert", model, "-o", "q.tflite", *flags)
    return (folder / "q.tflite").read_bytes(), report


def run(model, samples, resolver=ALL_KERNELS):
    interpreter = reference_interpreter(model, resolver)
    results = []
    for sample in samples:
        interpreter.reset_all_variables()
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], sample[None])
        interpreter.invoke()
        results.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0])
    return np.array(results)


def ops_of(model):
    return Counter(op["op_name"] for op in reference_interpreter(model, ALL_KERNELS)._get_ops_details())


def error_of(got, want):
    return np.sqrt(np.mean((got - want) ** 2) / np.mean(want**2))


@pytest.fixture(scope="module")
def networks(tmp_path_factory):
    made = {}
    for name, build in NETWORKS.items():
        keras.utils.set_random_seed(5)
        model, folder, rng = build(), tmp_path_factory.mktemp(name), np.random.default_rng(5)
        shape = (48, *model.input_shape[1:])
        samples = rng.integers(0, 50, shape, "int32") if name == "attention" else rng.uniform(-1, 1, shape).astype("f")
        model.save(folder / "model.keras")
        np.save(folder / "data.npy", samples)
        made[name] = folder, model, samples, np.concatenate([model.predict_on_batch(one[None]) for one in samples])
    return made


@pytest.mark.parametrize("scheme", BOUNDS)
@pytest.mark.parametrize("name", NETWORKS)
def test_tensorflow_runs_it(networks, name, scheme):
    folder, _, samples, wanted = networks[name]
    model, report = convert(folder, "model.keras", "--quantize", scheme, "--calibration", "data.npy")
    assert "checked" in report
    for resolver in (ALL_KERNELS, "AUTO"):
        assert 0 < error_of(run(model, samples, resolver), wanted) < BOUNDS[scheme], resolver
    if scheme == "int8":
        assert "left in float" not in report
        assert ("UNIDIRECTIONAL_SEQUENCE_LSTM" in ops_of(model)) == (name == "lstm")


@pytest.mark.parametrize("name", ["images", "lstm"])
def test_micro_runs_it_in_integers(networks, name):
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    folder, _, samples, wanted = networks[name]
    flags = ["--runtime=micro", "--input-type=int8", "--output-type=int8"]
    model, _ = convert(folder, "model.keras", "--quantize=int8", "--calibration=data.npy", *flags)
    details = reference_interpreter(model, ALL_KERNELS)
    assert not any(tensor["dtype"] == np.float32 for tensor in details.get_tensor_details())
    (scale, zero), (step, origin) = (
        one[0]["quantization"] for one in (details.get_input_details(), details.get_output_details())
    )
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=1 << 20)
    interpreter.set_input(np.clip(np.round(samples[:1] / scale) + zero, -128, 127).astype("int8"), 0)
    interpreter.invoke()
    assert error_of((interpreter.get_output(0).astype("f") - origin) * step, wanted[:1]) < BOUNDS["int8"]


def test_no_worse_than_tensorflow(networks):
    folder, source, samples, wanted = networks["images"]
    converter = tf.lite.TFLiteConverter.from_keras_model(source)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([sample[None]] for sample in samples)
    with warnings.catch_warnings(action="ignore"):
        theirs = converter.convert()
    convert(folder, "model.keras", "--no-verify")
    (folder / "q.tflite").rename(folder / "float.tflite")
    ours, _ = convert(folder, "float.tflite", "--quantize=int8", "--calibration=data.npy", "--no-verify")
    assert error_of(run(ours, samples), wanted) <= error_of(run(theirs, samples), wanted)
    assert ops_of(ours).total() <= ops_of(theirs).total()


def write_graph(folder, function, shape):
    graph = tf.Graph()
    with graph.as_default():
        tf.identity(function(tf.compat.v1.placeholder("float32", (1, *shape), "x")), "y")
    (folder / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())


def test_fake_quant_gives_the_grids(tmp_path):
    """The integers are then those that training simulated, but for a rare tie."""
    rng = np.random.default_rng(5)
    first, second = rng.normal(0, 0.3, (3, 3, 4, 8)).astype("f"), rng.normal(0, 0.2, (72, 6)).astype("f")
    fake = tf.quantization.fake_quant_with_min_max_args

    def network(x):
        x = tf.nn.conv2d(fake(x, -1, 1.2), fake(first, -1.5, 1.5, narrow_range=True), 1, "VALID")
        x = tf.reshape(fake(tf.nn.relu(x), 0, 2.5), (-1, 72))
        return fake(x @ fake(second, -0.9, 0.9, narrow_range=True), -3, 4)

    write_graph(tmp_path, network, (5, 5, 4))
    model, _ = convert(tmp_path, "model.pb", "--quantize=int8")
    assert ops_of(model) - Counter(RESHAPE=1) == Counter(["QUANTIZE", "CONV_2D", "FULLY_CONNECTED", "DEQUANTIZE"])
    samples = rng.uniform(-1.5, 1.5, (40, 5, 5, 4)).astype("f")
    steps = np.abs(run(model, samples) - network(samples)) / (7 / 255)
    assert steps.max() < 1.01
    assert np.mean(steps > 0.01) < 0.05


class Streaming(tf.Module):
    """Two signatures that share weights, and state."""

    def __init__(self):
        self.history = tf.Variable(tf.zeros((1, 16)))
        self.weights = tf.Variable(np.random.default_rng(5).normal(0, 0.3, (24, 8)).astype("f"))

    @tf.function(input_signature=[tf.TensorSpec((1, 8))])
    def serving_default(self, x):
        window = tf.concat([self.history, x], 1)
        self.history.assign(window[:, 8:])
        return {"y": tf.tanh(window @ self.weights)}

    @tf.function(input_signature=[tf.TensorSpec((1, 24))])
    def whole(self, x):
        return {"y": tf.cond(x[0, 0] > 0, lambda: x @ self.weights, lambda: tf.nn.relu(x @ self.weights))}


def test_state_branches_and_signatures(tmp_path):
    source, rng = Streaming(), np.random.default_rng(5)
    tf.saved_model.save(source, tmp_path / "saved", {key: getattr(source, key) for key in ("serving_default", "whole")})
    data = {"serving_default": rng.uniform(-1, 1, (30, 1, 8)), "whole": rng.uniform(-9, 9, (30, 1, 24))}
    np.savez(tmp_path / "data.npz", **{f"{key}/x": samples for key, samples in data.items()})
    model, _ = convert(tmp_path, "saved", "--quantize=int8", "--calibration=data.npz")
    assert (ops_of(model)["QUANTIZE"], ops_of(model)["DEQUANTIZE"]) == (1, 1), "the state is not integers"
    interpreter = reference_interpreter(model, ALL_KERNELS)
    for key, samples in data.items():
        got = [interpreter.get_signature_runner(key)(x=sample.astype("f"))["y"] for sample in samples]
        assert error_of(np.array(got), np.array([getattr(source, key)(sample)["y"] for sample in samples])) < 0.02
