"""The op layers that operators, keras.ops and, in Keras 2, TensorFlow's functions leave in a Functional model."""

import numpy as np
import pytest
import tensorflow as tf

pytestmark = pytest.mark.slow

# Each formula may use these inputs, whose first axis is free.
INPUTS = {
    "x": lambda bench: bench.input(2, 3, 4),
    "y": lambda bench: bench.input(2, 3, 4),
    "unit": lambda bench: bench.input(2, 3, 4, values=bench.rng.uniform(0.1, 0.9, (2, 3, 4))),
    "odd": lambda bench: bench.input(1, 4, values=[[1.5, np.nan, np.inf, -np.inf]]),
    "i": lambda bench: bench.integers(4, 2, 3, 4),
    "image": lambda bench: bench.input(2, 4, 6, 4),
}


def each(pattern, names):
    return [pattern.format(name) for name in names.split()]


OPERATORS = [
    *each("x {} y", "+ - * / // % < <= > >="),
    *["2 - x", "x * 0.5 + 1", "3 / unit", "-x", "abs(x)", "unit ** 1.5", "x ** 2", "x + np.float32([1, 2, 3, 4])"],
    *["(x > 0) & (y > 0)", "(x > 0) | ~(y > 0)", "(x > 0) ^ (y > 0)", "i + 1", "i // 3", "i % 3"],
    *["x[:, 0]", "x[:, -1, 1:]", "x[:, ::-1, None, 1:-1:2]", "x[0]", "x @ np.ones((4, 2), 'float32')"],
]

KERAS_OPS = [
    *each("ops.{}(x)", "abs ceil floor round trunc sign square negative exp exp2 expm1 sin cos tan sinh cosh tanh"),
    *each("ops.{}(x)", "arctan arcsinh erf erfc ravel copy stop_gradient zeros_like ones_like tril flip transpose"),
    *each("ops.{}(unit)", "log log1p log2 log10 sqrt rsqrt reciprocal arcsin arccos arctanh"),
    *each("ops.{}(odd)", "isnan isinf isfinite nan_to_num"),
    *each("ops.{}(x, y)", "maximum minimum arctan2 logaddexp fmod equal not_equal"),
    *each("ops.{}(i, 2)", "bitwise_and bitwise_or bitwise_xor left_shift right_shift divide"),
    *each("ops.{}(x)", "relu relu6 sigmoid silu hard_silu hard_sigmoid hard_tanh selu gelu glu softplus softsign"),
    *each("ops.{}(x)", "log_sigmoid tanh_shrink sparse_plus sparse_sigmoid sparsemax softmax"),
    *each("ops.{}(x, 0.7)", "elu celu leaky_relu soft_shrink hard_shrink squareplus"),
    *each("ops.{}(x, axis=1)", "sum prod mean max min var std logsumexp argmax argmin cumsum cumprod log_softmax flip"),
    *each("ops.{}(x, keepdims=True)", "sum amax argmax var"),
    *each("ops.{}(x > 1, axis=(0, 2))", "any all sum"),
    *["ops.gelu(x, False)", "ops.threshold(x, 0.5, -2.0)", "ops.softmax(x, (1, 2))", "ops.arccosh(unit + 1)"],
    *["keras.activations.relu(x, 0.1, 2.0)", "ops.round(x, 1)", "ops.divide_no_nan(x, i)", "ops.clip(x, -1, 0.5)"],
    *["i * 0.5", "x * i", "ops.bitwise_not(i)", "ops.cast(x, 'int32')", "ops.cast(x, 'float16')", "ops.mean(i)"],
    *["ops.where(x > 0, y, 2)", "ops.max(x, 2, initial=1.5)", "ops.cumsum(x)", "ops.moments(x, [1])", "x[..., 1]"],
    *["ops.norm(x, axis=-1)", "ops.norm(x, 1, 1, True)", "ops.norm(x, 3, 2)", "ops.top_k(x, 2)"],
    *["ops.matmul(x, ops.swapaxes(y, 1, 2))", "ops.matmul(x, np.float32([1, 2, 3, 4]))", "ops.dot(x, y[0, 0])"],
    *["ops.tensordot(x, y, [[1, 2], [1, 2]])", "ops.tensordot(x, y[0], 2)", "ops.einsum('abc,adc->abd', x, y)"],
    *["ops.reshape(x, (-1, 2, 6))", "ops.transpose(x, (0, -1, 1))", "ops.moveaxis(x, [1, 2], [2, 0])"],
    *["ops.expand_dims(x, -2)", "ops.squeeze(x[:, :1], 1)", "ops.concatenate([x, y], -1)", "ops.stack([x, y], 2)"],
    *[
        "ops.broadcast_to(x[0], (5, 3, 4))",
        "ops.tile(x, (2, 3))",
        "ops.repeat(x, 2, 1)",
        "ops.roll(x, (1, -5), (1, 2))",
    ],
    *["ops.pad(x, ((0, 0), (1, 2), (0, 1)), constant_values=3)", "ops.pad(x, ((0, 0), (1, 2), (2, 1)), 'reflect')"],
    *["ops.split(x, 2, -1)", "ops.split(x, [1, 3], 2)", "ops.unstack(x, axis=1)", "ops.slice(x, (0, 1, 1), (2, 2, 2))"],
    *["ops.take(x, [2, -1], 1)", "ops.take_along_axis(x, i[:, :1], 2)", "ops.one_hot(i, 5, 1)", "ops.full_like(x, 7)"],
    *["ops.triu(x, 1)", "ops.normalize(x)", "ops.normalize(x, 1, 1)", "ops.rms_normalization(x, y[0, 0])"],
    *["ops.layer_normalization(x, y[0, 0], y[0, 1])", "ops.batch_normalization(x, y[0, 0], unit[0, 0], -1)"],
    *["ops.max_pool(image, 2)", "ops.average_pool(image, 3, 1, 'same')", "ops.image.resize(image, (5, 3))"],
    *["ops.conv(image, kernel(2, 2, 4, 3), 2)", "ops.depthwise_conv(image, kernel(3, 3, 4, 2), padding='same')"],
    *[
        "ops.conv_transpose(image, kernel(2, 2, 3, 4), 2)",
        "ops.depth_to_space(image, 2)",
        "ops.space_to_depth(image, 2)",
    ],
    "ops.separable_conv(image, kernel(2, 2, 4, 1), kernel(1, 1, 4, 3))",
    "ops.dot_product_attention(image, image[:, :, :2], image[:, :, 2:4], is_causal=True)",
]

TENSORFLOW_OPS = [
    *each("tf.math.{}(x)", "ceil floor round sign square exp expm1 sin cos tan sinh cosh tanh atan asinh erf erfc"),
    *each("tf.math.{}(x)", "sigmoid softplus log_sigmoid l2_normalize"),
    *each("tf.math.{}(unit)", "log log1p sqrt rsqrt reciprocal asin acos atanh"),
    *each("tf.math.{}(odd)", "is_nan is_inf is_finite"),
    *each("tf.math.{}(x, y)", "add divide maximum minimum atan2 squared_difference divide_no_nan equal not_equal"),
    *each("tf.nn.{}(x)", "relu relu6 elu selu gelu silu softsign softmax log_softmax leaky_relu"),
    *each("tf.math.reduce_{}(x, 1)", "sum prod mean max min std variance logsumexp"),
    *each("tf.{}(x, 1)", "argmax argmin cumsum expand_dims"),
    *each("tf.{}(x)", "identity stop_gradient zeros_like ones_like transpose shape"),
    *["tf.reduce_any(x > 1, [0, 2], keepdims=True)", "tf.reduce_all(x > -1, 2)", "tf.add_n([x, y, x])"],
    *["tf.nn.leaky_relu(x, 0.4)", "tf.nn.gelu(x, True)", "tf.nn.softmax(x, 1)", "tf.nn.moments(x, [1])"],
    *["tf.cast(x, tf.int32)", "tf.clip_by_value(x, -1, 0.5)", "tf.where(x > 0, y, 2.0)", "tf.norm(x, axis=-1)"],
    *["tf.cumsum(x, 1, exclusive=True, reverse=True)", "tf.math.top_k(x, 2)", "tf.matmul(x, y, transpose_b=True)"],
    *["tf.reshape(x, [tf.shape(x)[0], -1])", "tf.transpose(x, [0, 2, 1])", "tf.squeeze(x[:, :1], 1)"],
    *["tf.concat([x, y], -1)", "tf.stack([x, y], 2)", "tf.tile(x, [1, 2, 3])", "tf.repeat(x, 2, 1)"],
    *["tf.roll(x, 1, 2)", "tf.reverse(x, [1])", "tf.pad(x, [[0, 0], [1, 2], [2, 1]], 'SYMMETRIC')"],
    *["tf.split(x, 2, -1)", "tf.split(x, [1, -1], 2)", "tf.unstack(x, axis=1)", "tf.slice(x, [0, 1, 1], [-1, 2, 2])"],
    *["tf.gather(x, [2, 0], axis=1)", "tf.gather(x, i, batch_dims=2)", "tf.one_hot(i, 5)", "tf.tensordot(x, y[0], 2)"],
    *[
        "tf.broadcast_to(x[0], [5, 3, 4])",
        "tf.image.resize(image, (5, 3), 'nearest')",
        "tf.nn.depth_to_space(image, 2)",
    ],
]


class Scope(dict):
    """Makes an input when a formula first names it."""

    def __init__(self, bench):
        super().__init__(np=np, tf=tf, keras=bench.keras, ops=getattr(bench.keras, "ops", None))
        self.bench = bench
        self["kernel"] = lambda *shape: bench.rng.normal(size=shape).astype("float32")

    def __missing__(self, name):
        self[name] = INPUTS[name](self.bench)
        return self[name]


def formula(bench, text):
    return eval(text, {}, Scope(bench))


def test_ops(keras_sweep):
    keras_sweep.check(formula, text=OPERATORS + (KERAS_OPS if keras_sweep.release == 3 else TENSORFLOW_OPS))
