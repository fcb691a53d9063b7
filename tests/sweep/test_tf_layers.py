"""TensorFlow's products, convolutions, pools and normalisations, and their gradients."""

import numpy as np
import pytest
import tensorflow as tf
from tf_harness import COMPLEX, FLOATS, NUMBERS, Fed, call, constant, draw, fed, sample

pytestmark = pytest.mark.slow

BOTH = [False, True]
PADDINGS = ["SAME", "VALID"]


def on_images(op, first, images, **arguments):
    """A case of an op whose arguments are given with the channels last, and which may run with them `first`.

    Not every processor has TensorFlow's kernels for that layout, so the expected values always come from the other.
    `images` names the arguments that are images; any result of their rank is one too, unless it is a filter.
    """
    case = call(op, **arguments)
    if case is None or not first:
        return case
    rank = max(arguments[name].value.shape.rank for name in images)
    order = [0, rank - 1, *range(1, rank - 1)]
    for name in images:
        case.arguments[name] = Fed(tf.transpose(arguments[name].value, order))
    for name in {"strides", "dilations", "ksize", "input_sizes", "orig_input_shape"} & arguments.keys():
        case.arguments[name] = [arguments[name][axis] for axis in order]
    if pads := arguments.get("explicit_paddings"):
        case.arguments["explicit_paddings"] = [pads[2 * axis + side] for axis in order for side in (0, 1)]
    five = rank == 5 and not op.startswith("Bias")
    case.arguments["data_format"] = "CHANNELS_FIRST" if op == "Conv" else "NCDHW" if five else "NCHW"
    if "Filter" not in op:
        case.expected = [tf.transpose(want, order) if want.shape.rank == rank else want for want in case.expected]
    return case


def matmul(rng, op, dtype, sizes, first, second):
    m, k, n = sizes
    batches = {"MatMul": ((), ()), "SparseMatMul": ((), ()), "BatchMatMul": ((2, 3), (2, 3))}.get(op, ((2, 1), (3,)))
    a = sample(rng, (*batches[0], *((k, m) if first else (m, k))), dtype)
    b = sample(rng, (*batches[1], *((n, k) if second else (k, n))), dtype)
    if not op.startswith("Batch"):
        return call(op, a=a, b=b, transpose_a=first, transpose_b=second)
    wide = {"Tout": "int32" if dtype in ("int8", "uint8") else dtype} if op.endswith("V3") else {}
    return call(op, x=a, y=b, adj_x=first, adj_y=second, **wide)


EQUATIONS = [
    "ab,bc->ac",
    "ab,cb->ca",
    "abc,cde->abde",
    "aecd,abcd->acbe",
    "acbe,aecd->abcd",
    "a,b->ba",
    "a,a->",
    "ab,ab->ab",
    "abc,d->b",
    ",ab->ba",
    "aab,bc->ca",
    "...ab,...bc->...ac",
    "a...,...a->...",
    "b...a,a->b...",
    "abc->cab",
    "aa->a",
    "aba->b",
    "ab->",
    "a->aa",
    "ab,b->aab",
]


def einsum(rng, equation, dtype):
    sizes = dict(zip("abcde", (2, 3, 4, 5, 6), strict=True))
    operands = []
    for subscript, batch in zip(equation.split("->")[0].split(","), [(2, 1), (3,)], strict=False):
        shape = [
            size for label in subscript.replace("...", ".") for size in (batch if label == "." else [sizes[label]])
        ]
        operands.append(sample(rng, shape, dtype))
    return call("Einsum", inputs=operands, equation=equation)


def test_products(tf_sweep):
    ops = ["BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "MatMul", "SparseMatMul"]
    tf_sweep.check_all(
        (
            matmul,
            {"op": ops, "dtype": NUMBERS, "sizes": [(1, 7, 19), (5, 3, 2), (2, 0, 3)], "first": BOTH, "second": BOTH},
        ),
        (einsum, {"equation": EQUATIONS, "dtype": [*FLOATS, *COMPLEX, "int32", "int64"]}),
    )


# The op, its spatial axes, and the shapes of its filter's last two axes for an image of four channels.
CONVOLUTIONS = {
    "plain": ("Conv2D", 2, (4, 5)),
    "grouped": ("Conv2D", 2, (2, 6)),
    "depthwise": ("DepthwiseConv2dNative", 2, (4, 1)),
    "multiplied": ("DepthwiseConv2dNative", 2, (4, 2)),
    "volume": ("Conv3D", 3, (4, 3)),
    "any image": ("Conv", 2, (4, 3)),
    "any volume": ("Conv", 3, (4, 3)),
}


def convolution_arguments(rng, kind, dtype, stride, dilation, padding):
    op, axes, channels = CONVOLUTIONS[kind]
    if (dilation > 1 and (stride > 1 or axes != 2 or op != "Conv2D")) or (
        padding == "EXPLICIT" and op in ("Conv", "Conv3D")
    ):
        return None
    window = {"strides": [1, *[stride] * axes, 1], "dilations": [1, *[dilation] * axes, 1], "padding": padding}
    if padding == "EXPLICIT":
        window["explicit_paddings"] = [0, 0, 1, 2, 0, 1, 0, 0]
    return sample(rng, (2, *(7, 6, 5)[:axes], 4), dtype), sample(rng, (*(3, 2, 2)[:axes], *channels), dtype), window


def convolution(rng, kind, dtype, stride, dilation, padding, first):
    if not (arguments := convolution_arguments(rng, kind, dtype, stride, dilation, padding)):
        return None
    image, weights, window = arguments
    if kind == "grouped":
        # The groups follow from the channels, which the graph must state.
        window["fixed"] = True
    return on_images(CONVOLUTIONS[kind][0], first, ["input"], input=image, filter=weights.value, **window)


def convolution_gradient(rng, by, kind, dtype, stride, dilation, padding, first):
    if not (arguments := convolution_arguments(rng, kind, dtype, stride, dilation, padding)):
        return None
    image, weights, window = arguments
    name = CONVOLUTIONS[kind][0]
    forward = getattr(tf.raw_ops, name)
    gradient = sample(rng, tuple(forward(input=image.value, filter=weights.value, **window).shape), dtype)

    def by_patches(out_backprop, **_):
        """TensorFlow has no gradient of a grouped or dilated convolution on every processor."""
        x, w = tf.cast(image.value, "float64"), tf.cast(weights.value, "float64")
        pads = np.reshape(window.get("explicit_paddings", [0] * 8), (4, 2))
        sizes = [1, *w.shape[:2], 1]
        with tf.GradientTape() as tape:
            tape.watch([x, w])
            margins = "SAME" if padding == "SAME" else "VALID"
            read = tf.image.extract_patches(tf.pad(x, pads), sizes, window["strides"], window["dilations"], margins)
            groups = x.shape[-1] // w.shape[2]
            read = tf.reshape(read, [*read.shape[:3], -1, groups, w.shape[2]])
            y = tf.einsum("nhwtgc,tcgo->nhwgo", read, tf.reshape(w, [read.shape[3], w.shape[2], groups, -1]))
        incoming = tf.reshape(tf.cast(out_backprop, "float64"), y.shape)
        return tf.cast(tape.gradient(y, x if by == "Input" else w, incoming), dtype)

    op = f"{name}Backprop{by}{'V2' if name == 'Conv3D' else ''}"
    options = {"out_backprop": gradient, "oracle": by_patches if kind == "grouped" or dilation > 1 else None, **window}
    if by == "Input":
        return on_images(
            op, first, ["out_backprop"], input_sizes=list(image.value.shape), filter=weights.value, **options
        )
    sizes = list(weights.value.shape)
    return on_images(
        op, first, ["input", "out_backprop"], input=image, filter_sizes=sizes, fixed=kind == "grouped", **options
    )


def fused_padding(rng, mode, resizes):
    options = {"paddings": [[0, 0], [1, 2], [2, 0], [0, 0]], "mode": mode, "strides": [1, 2, 1, 1], "padding": "VALID"}
    if resizes:
        options |= {"size": [7, 9], "resize_align_corners": mode == "REFLECT"}
    op = "FusedResizeAndPadConv2D" if resizes else "FusedPadConv2D"
    return call(op, input=sample(rng, (1, 4, 5, 3)), filter=constant(draw(rng, (3, 3, 3, 2)), "float32"), **options)


def test_convolutions(tf_sweep):
    grid = {"dtype": FLOATS, "stride": [1, 2, 3], "dilation": [1, 2], "padding": [*PADDINGS, "EXPLICIT"], "first": BOTH}
    kinds = list(CONVOLUTIONS)
    tf_sweep.check_all(
        (convolution, {"kind": kinds, **grid}),
        (convolution, {**grid, "kind": ["plain"], "dtype": ["int32"]}),
        (convolution_gradient, {"by": ["Input"], "kind": kinds[:5], **grid}),
        (convolution_gradient, {"by": ["Filter"], "kind": kinds[:5], **grid}),
        (fused_padding, {"mode": ["REFLECT", "SYMMETRIC"], "resizes": BOTH}),
    )


def pool(rng, op, dtype, stride, padding, first):
    """Also the gradients, for which the image has no equal values."""
    axes = 3 if "3D" in op else 2
    shape = (2, *(5, 4, 3)[:axes], 2)
    window = {"ksize": [1, *(3, 2, 2)[:axes], 1], "strides": [1, *[stride] * axes, 1], "padding": padding}
    if padding == "EXPLICIT":
        if op not in ("MaxPool", "MaxPoolGrad"):
            return None
        window["explicit_paddings"] = [0, 0, 1, 2, 0, 1, 0, 0]
    x = fed(rng.permutation(np.prod(shape)).reshape(shape) - 120, dtype)
    if "Grad" not in op:
        argument = "value" if op == "AvgPool" else "input"
        return on_images(op, first, [argument], **{argument: x}, **window)
    if dtype not in FLOATS or not (forward := call("MaxPool3D" if axes == 3 else "MaxPool", input=x, **window)):
        return None
    y = Fed(forward.expected[0])
    gradient = sample(rng, shape if "GradGrad" in op else tuple(y.value.shape), dtype)
    if op.startswith("Avg"):
        return on_images(op, first, ["grad"], orig_input_shape=list(shape), grad=gradient, **window)
    images = {"orig_input": x, "orig_output": y, "grad": gradient}
    return on_images(op, first, list(images), **images, **window)


def pool_of_channels(rng):
    return call("MaxPool", input=sample(rng, (2, 3, 2, 6)), ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="VALID")


def pool_with_places(rng, gradient, padding, batch):
    options = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "padding": padding, "include_batch_in_index": batch}
    x = fed(rng.integers(0, 5, (2, 6, 5, 3)), "float32")
    forward = call("MaxPoolWithArgmax", input=x, **options)
    if not gradient:
        return forward
    places = forward.expected[1]
    return call("MaxPoolGradWithArgmax", input=x, grad=sample(rng, tuple(places.shape)), argmax=Fed(places), **options)


def patches(rng, dtype, rate, padding):
    if rate is None:
        volume = sample(rng, (2, 4, 5, 3, 2), dtype)
        return call(
            "ExtractVolumePatches", input=volume, ksizes=[1, 2, 3, 2, 1], strides=[1, 1, 2, 2, 1], padding=padding
        )
    window = {"ksizes": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "rates": [1, rate, rate, 1], "padding": padding}
    return call("ExtractImagePatches", images=sample(rng, (2, 7, 6, 3), dtype), **window)


def dilation(rng, op, dtype, rate, padding):
    arguments = {"input": sample(rng, (2, 7, 6, 3), dtype), "filter": sample(rng, (3, 2, 3), dtype).value}
    arguments |= {"strides": [1, 2, 1, 1], "rates": [1, rate, rate, 1], "padding": padding}
    forward = call("Dilation2D", **arguments)
    if op == "Dilation2D":
        return forward
    return call(op, out_backprop=sample(rng, tuple(forward.expected[0].shape), dtype), **arguments)


def test_pools(tf_sweep):
    pools = [
        "AvgPool",
        "AvgPool3D",
        "AvgPool3DGrad",
        "AvgPoolGrad",
        "MaxPool",
        "MaxPool3D",
        "MaxPool3DGrad",
        "MaxPool3DGradGrad",
        "MaxPoolGrad",
        "MaxPoolGradGrad",
        "MaxPoolGradGradV2",
        "MaxPoolGradV2",
        "MaxPoolV2",
    ]
    dilations = ["Dilation2D", "Dilation2DBackpropFilter", "Dilation2DBackpropInput"]
    types = [*FLOATS, "int8", "int64"]
    tf_sweep.check_all(
        (pool, {"op": pools, "dtype": types, "stride": [1, 2], "padding": [*PADDINGS, "EXPLICIT"], "first": BOTH}),
        (pool_of_channels, {}),
        (pool_with_places, {"gradient": BOTH, "padding": PADDINGS, "batch": BOTH}),
        (patches, {"dtype": ["float32", "uint8", "complex64"], "rate": [None, 1, 2], "padding": PADDINGS}),
        (dilation, {"op": dilations, "dtype": ["float32", "float64", "int32"], "rate": [1, 2], "padding": PADDINGS}),
    )


def bias(rng, op, dtype, shape, first):
    x = sample(rng, shape, dtype)
    if op == "BiasAddGrad":
        return on_images(op, first, ["out_backprop"], out_backprop=x)
    return on_images(op, first and op == "BiasAdd", ["value"], value=x, bias=sample(rng, shape[-1:], dtype))


def batch_norm(rng, version, dtype, training, factor, first, volume):
    if volume and version != "V3":
        return None
    vectors = {name: sample(rng, (3,)) for name in ("scale", "offset", "mean")}
    vectors["variance"] = fed(rng.random(3), "float32")
    x = fed(draw(rng, (2, 4, 2, 5, 3)[not volume :]) + 2, dtype)
    options = {
        "epsilon": 1e-3,
        "is_training": training,
        "exponential_avg_factor": factor,
        "outputs": range(5 if training else 3),
    }
    options["data_format"] = "NDHWC" if volume else "NHWC"
    return on_images("FusedBatchNorm" + version, first, ["x"], x=x, **vectors, **options)


def batch_norm_gradient(rng, version, dtype, training, first):
    x = sample(rng, (2, 4, 5, 3), dtype)
    mean, variance = map(Fed, tf.nn.moments(tf.cast(x.value, "float32"), [0, 1, 2]))
    options = {"reserve_space_1": mean, "reserve_space_2": variance, "is_training": training, "outputs": range(3)}
    if version == "V3":
        options["reserve_space_3"] = constant(0, "float32")
    images = {"y_backprop": sample(rng, (2, 4, 5, 3), dtype), "x": x}
    return on_images("FusedBatchNormGrad" + version, first, list(images), **images, scale=sample(rng, (3,)), **options)


def global_batch_norm(rng, scales):
    def spelt_out(t, m, v, beta, gamma, variance_epsilon, scale_after_normalization):
        return tf.nn.batch_normalization(t, m, v, beta, gamma if scale_after_normalization else None, variance_epsilon)

    vectors = {name: fed(rng.random(3), "float32") for name in ("m", "v", "beta", "gamma")}
    options = {"variance_epsilon": 1e-3, "scale_after_normalization": scales, "oracle": spelt_out}
    return call("BatchNormWithGlobalNormalization", t=sample(rng, (2, 2, 4, 3)), **vectors, **options)


def response_norm(rng, gradient, dtype, radius, beta):
    options = {"depth_radius": radius, "bias": 2.0, "alpha": 0.3, "beta": beta}
    x = sample(rng, (2, 2, 3, 7), dtype)
    forward = call("LRN", input=x, **options)
    if not gradient or not forward:
        return forward
    return call(
        "LRNGrad",
        input_grads=sample(rng, (2, 2, 3, 7), dtype),
        input_image=x,
        output_image=Fed(forward.expected[0]),
        **options,
    )


def activation_gradient(rng, op, dtype):
    first, second = fed(draw(rng, (37,), dtype), dtype), fed(draw(rng, (37,), dtype) * 4, dtype)
    if op in ("Elu", "Selu"):
        return call(op + "Grad", gradients=first, outputs_=second)
    if op in ("LeakyRelu", "Relu", "Relu6", "Softplus", "Softsign"):
        return call(op + "Grad", gradients=first, features=second)
    return call(op + "Grad", y=second, dy=first)


def test_normalisations_and_activations(tf_sweep):
    versions = {"version": ["", "V2", "V3"], "dtype": FLOATS[:3], "training": BOTH, "first": BOTH}
    activations = [
        "Elu",
        "Inv",
        "LeakyRelu",
        "Reciprocal",
        "Relu",
        "Relu6",
        "Rsqrt",
        "Selu",
        "Sigmoid",
        "Softplus",
        "Softsign",
        "Sqrt",
        "Tanh",
    ]
    shapes = [(4, 3), (2, 5, 3), (2, 3, 2, 4), (2, 1, 3, 2, 4)]
    tf_sweep.check_all(
        (
            bias,
            {
                "op": ["BiasAdd", "BiasAddGrad", "BiasAddV1"],
                "dtype": [*FLOATS, "int32"],
                "shape": shapes,
                "first": BOTH,
            },
        ),
        (batch_norm, {**versions, "factor": [1.0, 0.25], "volume": BOTH}),
        (batch_norm_gradient, versions),
        (global_batch_norm, {"scales": BOTH}),
        (
            response_norm,
            {"gradient": BOTH, "dtype": ["float32", "float16"], "radius": [0, 2, 9], "beta": [0.5, 0.75, 1.25]},
        ),
        (activation_gradient, {"op": activations, "dtype": FLOATS + COMPLEX}),
    )


def recurrent_cell(rng, op, dtype, peepholes, clip):
    def weights(*shape):
        return constant(draw(rng, shape) / 2, dtype)

    steps = (5,) if op.startswith("Block") else ()
    arguments = {"x": sample(rng, (*steps, 2, 3), dtype), "h_prev": sample(rng, (2, 4), dtype)}
    if op == "GRUBlockCell":
        return call(op, **arguments, w_ru=weights(7, 8), w_c=weights(7, 4), b_ru=weights(8), b_c=weights(4))
    arguments |= {"cs_prev": sample(rng, (2, 4), dtype), "w": weights(7, 16), "b": weights(16)}
    arguments |= {name: weights(4) for name in ("wci", "wcf", "wco")}
    if steps:
        # TensorFlow clears only the cell and the state of the steps that do not run.
        arguments |= {"seq_len_max": fed(5 if peepholes else 3), "outputs": None if peepholes else [1, 6]}
    return call(op, **arguments, use_peephole=peepholes, cell_clip=clip)


def test_recurrent_cells(tf_sweep):
    ops = ["BlockLSTM", "BlockLSTMV2", "GRUBlockCell", "LSTMBlockCell"]
    tf_sweep.check(recurrent_cell, op=ops, dtype=["float32", "float16"], peepholes=BOTH, clip=[-1.0, 0.4])
