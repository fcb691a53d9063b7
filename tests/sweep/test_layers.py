"""Float convolutions, matrix products, pooling, resizing, normalisation and reductions."""

import struct

import numpy as np
from harness import ALL_KERNELS, Case, tensorflow_outputs
from tflite_model import (
    ACTIVATIONS,
    PADDINGS,
    Op,
    constant,
    fed,
    options,
    result,
    sample,
    sizes,
    sparse_constant,
    tensor_type,
)

FUSED = ["NONE", "RELU", "RELU6", "RELU_N1_TO_1"]
WINDOW = {"kernel": [(1, 1), (3, 3), (2, 5)], "stride": [(1, 1), (2, 2), (3, 1)], "padding": ["SAME", "VALID"]}


def weights(rng, *shape):
    return constant(rng.standard_normal(shape), "float32")


def window(table, padding, stride, dilation=(), activation="NONE", **fields):
    axes = "DHW"[-len(stride) :]
    fields |= {f"stride{axis}": step for axis, step in zip(axes, stride, strict=True)}
    fields |= {f"dilation{axis}Factor": step for axis, step in zip(axes, dilation, strict=False)}
    fused = getattr(ACTIVATIONS, activation)
    return options(table, padding=getattr(PADDINGS, padding), fusedActivationFunction=fused, **fields)


def layer(op, inputs, settings=None, dtype="float32"):
    return Case(Op(op, inputs, [result(dtype)], settings))


def conv(rng, kernel, stride, padding, dilation, groups, activation, free):
    inputs = [sample(rng, (2, 9, 14, 6), free=free), weights(rng, 18, *kernel, 6 // groups), weights(rng, 18)]
    return layer("CONV_2D", inputs, window("Conv2D", padding, stride, dilation, activation))


def depthwise(rng, kernel, stride, padding, dilation, multiplier, free):
    channels = 11 * multiplier
    inputs = [sample(rng, (2, 9, 14, 11), free=free), weights(rng, 1, *kernel, channels), weights(rng, channels)]
    settings = window("DepthwiseConv2D", padding, stride, dilation, "RELU6", depthMultiplier=multiplier)
    return layer("DEPTHWISE_CONV_2D", inputs, settings)


def conv_3d(rng, stride, padding, dilation, bias):
    inputs = [sample(rng, (2, 5, 7, 8, 3)), weights(rng, 2, 3, 1, 3, 5), weights(rng, 5) if bias else None]
    return layer("CONV_3D", inputs, window("Conv3D", padding, stride, dilation, "RELU"))


def transposed_size(size, kernel, stride, padding):
    size, kernel, stride = map(np.array, (size, kernel, stride))
    return size * stride if padding == "SAME" else (size - 1) * stride + kernel


def transpose_conv(rng, kernel, stride, padding, bias, short):
    # An output that is one short still maps onto the input under SAME padding.
    size = transposed_size((4, 5), kernel, stride, padding) - (np.array(stride) > 1) * (short and padding == "SAME")
    inputs = [sizes([2, *size, 7]), weights(rng, 7, *kernel, 3), sample(rng, (2, 4, 5, 3))]
    settings = window("TransposeConv", padding, stride, activation="RELU" if bias else "NONE")
    return layer("TRANSPOSE_CONV", inputs + [weights(rng, 7)] * bias, settings)


def conv_3d_transpose(rng, stride, padding, bias):
    size = transposed_size((3, 4, 2), (2, 3, 3), stride, padding)
    inputs = [sizes([1, *size, 5]), weights(rng, 2, 3, 3, 5, 4), sample(rng, (1, 3, 4, 2, 4))]
    return layer("CONV_3D_TRANSPOSE", inputs + [weights(rng, 5)] * bias, window("Conv3D", padding, stride))


def mediapipe_transpose_conv(rng, kernel, stride, padding, free):
    """TensorFlow's reference kernels lack the op, so the builtin stands in for it."""
    shape = (1, *transposed_size((4, 5), kernel, stride, padding), 3)
    x, taps, bias = sample(rng, (1, 4, 5, 6), free=free), weights(rng, 3, *kernel, 6), weights(rng, 3)
    builtin = layer("TRANSPOSE_CONV", [sizes(shape), taps, x, bias], window("TransposeConv", padding, stride))
    settings = struct.pack("<3i", 1 if padding == "SAME" else 2, stride[1], stride[0])
    op = Op("Convolution2DTransposeBias", [x, taps, bias], [result("float32", shape)], settings)
    return Case(op, oracle=lambda _: tensorflow_outputs(builtin))


def fully_connected(rng, form, bias, activation, free):
    shape, keep = form
    inputs = [sample(rng, shape, free=free), weights(rng, 19, 12), weights(rng, 19) if bias else None]
    settings = options("FullyConnected", keepNumDims=keep, fusedActivationFunction=getattr(ACTIVATIONS, activation))
    return layer("FULLY_CONNECTED", inputs, settings)


def densify(rng, block, index_type):
    values = (rng.standard_normal((6, 12)) * (rng.random((6, 12)) < 0.2)).astype("float32")
    dense = result("float32", values.shape)
    expand = Op("DENSIFY", [sparse_constant(values, block, index_type)], [dense])
    return Case([expand, Op("ADD", [sample(rng, (12,)), dense], [result("float32")], options("Add"))])


def batch_matmul(rng, batches, adjoint, known):
    lhs = sample(rng, (*batches[0], *((7, 5) if adjoint[0] else (5, 7))))
    rhs = (constant if known else fed)(
        rng.standard_normal((*batches[1], *((9, 7) if adjoint[1] else (7, 9)))), "float32"
    )
    return layer("BATCH_MATMUL", [lhs, rhs], options("BatchMatMul", adjX=adjoint[0], adjY=adjoint[1]))


def pool(rng, op, kernel, stride, padding, activation, free):
    settings = window("Pool2D", padding, stride, (), activation, filterHeight=kernel[0], filterWidth=kernel[1])
    return layer(op, [sample(rng, (2, 8, 11, 10), free=free)], settings)


def resize(rng, kind, size, rule):
    op, table, dtype = kind
    settings = options(table, **({rule: True} if rule else {}))
    return layer(op, [sample(rng, (2, 4, 6, 9), dtype), sizes(size)], settings, dtype)


def normalization(rng, op, shape):
    settings = {"SOFTMAX": options("Softmax", beta=0.7), "L2_NORMALIZATION": options("L2Norm")}
    x = sample(rng, shape)
    x.data[0] = 0
    return layer(op, [x], settings.get(op))


def local_response(rng, radius, free):
    """TensorFlow's reference kernel leaves out the last channel of the window, unlike its other kernels."""
    settings = options("LocalResponseNormalization", radius=radius, bias=1.5, alpha=0.3, beta=0.75)
    op = Op("LOCAL_RESPONSE_NORMALIZATION", [sample(rng, (1, 2, 3, 9), free=free)], [result("float32")], settings)
    return Case(op, resolver=ALL_KERNELS)


def reduction(rng, kind, axes, keep, free):
    op, dtype = kind
    x = sample(rng, (2, 3, 4, 5), dtype, free)
    if op == "REDUCE_PROD":
        x.data = rng.choice([1, -1, 1, 1, -1, 1, 1, 2], x.shape).astype(dtype)
    return layer(op, [x, sizes(axes)], options("Reducer", keepDims=keep), dtype)


def arg_reduction(rng, op, dtype, axis, index):
    x = fed(rng.integers(0, 4, (3, 6, 17)), dtype)
    settings = options(op.title().replace("_", ""), outputType=tensor_type(index))
    return layer(op, [x, sizes(axis)], settings, index)


def bucketize(rng, dtype):
    settings = options("Bucketize", boundaries=[-2.0, -0.5, 1.0, 1.0, 3.0])
    op = Op("BUCKETIZE", [fed(rng.integers(-8, 8, (3, 9)) / 2, dtype)], [result("int32")], settings)
    return Case(op, resolver=ALL_KERNELS)


def cumsum(rng, dtype, axis, exclusive, reverse):
    settings = options("Cumsum", exclusive=exclusive, reverse=reverse)
    op = Op("CUMSUM", [sample(rng, (3, 4, 9), dtype), sizes(axis)], [result(dtype)], settings)
    return Case(op, resolver=ALL_KERNELS)


BOTH = [False, True]


def test_convolutions(sweep):
    flat = WINDOW | {"dilation": [(1, 1), (2, 3)], "free": [False, (0, 1, 2), True]}
    deep = {"stride": [(1, 1, 1), (2, 1, 3)], "padding": WINDOW["padding"], "bias": BOTH}
    sweep.check_all(
        (conv, flat | {"groups": [1, 3, 6], "activation": FUSED, "free": [False, (0, 1, 2)]}),
        (depthwise, flat | {"multiplier": [1, 3]}),
        (conv_3d, deep | {"dilation": [(1, 1, 1), (2, 1, 2)]}),
        (transpose_conv, WINDOW | {"bias": BOTH, "short": BOTH}),
        (conv_3d_transpose, deep),
        (mediapipe_transpose_conv, WINDOW | {"free": [False, (1, 2)]}),
    )


def test_matrix_products(sweep):
    forms = [((1, 12), False), ((2, 3, 12), False), ((2, 3, 12), True), ((2, 3, 4), False), ((12,), False)]
    batches = [((), ()), ((3,), (3,)), ((2, 1), (4,)), ((2,), ())]
    sweep.check_all(
        (fully_connected, {"form": forms, "bias": BOTH, "activation": FUSED, "free": BOTH}),
        (densify, {"block": [(1, 1), (1, 4), (3, 2)], "index_type": ["Int32", "Uint16", "Uint8"]}),
        (batch_matmul, {"batches": batches, "adjoint": [(x, y) for x in BOTH for y in BOTH], "known": BOTH}),
    )


def test_windows(sweep):
    pools = ["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"]
    nearest = [("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor", dtype) for dtype in ("float32", "uint8", "int16")]
    resizes = [("RESIZE_BILINEAR", "ResizeBilinear", "float32"), *nearest]
    rules = ["", "alignCorners", "halfPixelCenters"]
    sweep.check_all(
        (pool, WINDOW | {"op": pools, "activation": FUSED, "free": BOTH}),
        (resize, {"kind": resizes, "size": [(8, 12), (3, 11), (1, 1)], "rule": rules}),
        (normalization, {"op": ["SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION"], "shape": [(9,), (2, 3, 21)]}),
        (local_response, {"radius": [0, 2, 20], "free": BOTH}),
    )


def test_reductions(sweep):
    numeric = ["SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"]
    kinds = [(op, dtype) for op in numeric for dtype in ("float32", "int32", "int64")]
    kinds += [("REDUCE_ANY", "bool"), ("REDUCE_ALL", "bool")]
    axes = [[1, 2], -1, [0, -4, 2], [3, 2, 1, 0], []]
    ordered = {"op": ["ARG_MAX", "ARG_MIN"], "dtype": ["float32", "int8", "uint8", "int32", "bool"]}
    sweep.check_all(
        (reduction, {"kind": kinds, "axes": axes, "keep": BOTH, "free": BOTH}),
        (arg_reduction, ordered | {"axis": [0, [1], -1], "index": ["int32", "int64"]}),
        (bucketize, {"dtype": ["float32", "float64", "int32", "int64"]}),
        (cumsum, {"dtype": ["float32", "int32", "int64"], "axis": [0, -1], "exclusive": BOTH, "reverse": BOTH}),
    )
