"""Convolutions and matrix products in each of TFLite's quantisation schemes."""

from typing import NamedTuple

import numpy as np
import pytest
from harness import Case
from quantized import FUSED, activation, bias, output, weights
from tflite_model import PADDINGS, Op, constant, fed, options, random_values, result, tensor_type

pytestmark = pytest.mark.slow


class Scheme(NamedTuple):
    activations: str
    weights: str
    bias: str
    per_channel: bool


SCHEMES = {
    "int8": Scheme("int8", "int8", "int32", True),
    "int8-tensor": Scheme("int8", "int8", "int32", False),
    "uint8": Scheme("uint8", "uint8", "int32", False),
    "int16": Scheme("int16", "int8", "int64", True),
    "int16-tensor": Scheme("int16", "int8", "int64", False),
    "int16-bias32": Scheme("int16", "int8", "int32", True),
    "int4": Scheme("int8", "int4", "int32", True),
    "int16-int4": Scheme("int16", "int4", "int64", True),
    "dynamic": Scheme("float32", "int8", "float32", True),
    "dynamic-tensor": Scheme("float32", "int8", "float32", False),
    "dynamic-int4": Scheme("float32", "int4", "float32", True),
}


def schemes_but(*names):
    return [name for name in SCHEMES if name not in names]


def operands(rng, scheme, shape, filter_shape, depth, axis=0, span=10.0):
    """The input, the weights, the bias and the result."""
    kind = SCHEMES[scheme]
    kernel = weights(rng, filter_shape, kind.weights, kind.per_channel, depth, axis)
    if kind.activations == "float32":
        source, target = fed(random_values(rng, shape, "float32") + np.float32(rng.uniform(-1, 1))), result("float32")
    else:
        source, target = activation(rng, shape, kind.activations), output(rng, kind.activations, span)
    return source, kernel, bias(rng, filter_shape[axis], kind.bias, source, kernel), target


def bias_option(scheme):
    return {"quantizedBiasType": tensor_type("int32")} if scheme == "int16-bias32" else {}


def case(op, scheme):
    # The float results of the dynamic-range form must be equal too: the next layer would round any difference up.
    return Case(op, tolerance=0, micro=scheme == "int8")


def window(geometry):
    size, stride, dilation, padding = geometry
    fields = {"strideH": stride, "strideW": stride, "padding": getattr(PADDINGS, padding)}
    return size, fields, {"dilationHFactor": dilation, "dilationWFactor": dilation}


GEOMETRIES = [(1, 1, 1, "VALID"), (3, 1, 1, "SAME"), (3, 2, 1, "SAME"), (2, 1, 2, "VALID"), (5, 2, 1, "VALID")]


def conv(rng, scheme, geometry, channels, fused):
    (size, fields, dilations), (inner, outer, groups) = window(geometry), channels
    if groups > 1 and scheme == "dynamic-tensor":
        return None  # TensorFlow reads past the one scale.
    depth = size * size * inner // groups
    *inputs, target = operands(rng, scheme, (2, 9, 10, inner), (outer, size, size, inner // groups), depth)
    table = options("Conv2D", fusedActivationFunction=FUSED[fused], **fields, **dilations, **bias_option(scheme))
    return case(Op("CONV_2D", inputs, [target], table), scheme)


def depthwise(rng, scheme, geometry, channels, fused):
    (size, fields, dilations), (inner, multiplier) = window(geometry), channels
    *inputs, target = operands(rng, scheme, (2, 9, 10, inner), (1, size, size, inner * multiplier), size * size, axis=3)
    table = options(
        "DepthwiseConv2D", depthMultiplier=multiplier, fusedActivationFunction=FUSED[fused], **fields, **dilations
    )
    return case(Op("DEPTHWISE_CONV_2D", inputs, [target], table), scheme)


def transposed_conv(rng, scheme, geometry, channels, biased):
    (size, fields, _), (inner, outer) = window(geometry), channels
    source, kernel, offsets, target = operands(rng, scheme, (2, 4, 5, inner), (outer, size, size, inner), size * inner)
    _, stride, _, padding = geometry
    sizes = [n * stride if padding == "SAME" else (n - 1) * stride + size for n in (4, 5)]
    inputs = [constant([2, *sizes, outer], "int32"), kernel, source] + [offsets] * biased
    if not biased and scheme == "int16-bias32":
        return None
    table = options("TransposeConv", **fields, **bias_option(scheme))
    # TensorFlow's dynamic-range kernel scales each product and sums floats, where Tensmith sums exactly.
    return Case(Op("TRANSPOSE_CONV", inputs, [target], table, version=3), micro=scheme == "int8")


def dense(rng, scheme, sizes, fused, biased, asymmetric):
    rows, depth, units = sizes
    if (asymmetric and "dynamic" not in scheme) or (not biased and scheme == "int16-bias32"):
        return None
    source, kernel, offsets, target = operands(rng, scheme, (rows, depth), (units, depth), depth)
    table = options(
        "FullyConnected",
        fusedActivationFunction=FUSED[fused],
        asymmetricQuantizeInputs=asymmetric,
        **bias_option(scheme),
    )
    return case(Op("FULLY_CONNECTED", [source, kernel, offsets if biased else None], [target], table), scheme)


def tied(rng, code, scheme):
    """A multiplier of exactly 1/2 if the scales are multiplied in f32, and just off it in f64. Odd sums tell which."""
    shape = (1, 6, 6, 1) if code == "CONV_2D" else (36, 1)
    source, kernel, offsets, target = operands(rng, scheme, shape, (1,) * len(shape), 1)
    kernel.data[...], offsets.data[...] = kernel.zero_point + 1, 0
    target.scale = 2 * source.scale * kernel.scale
    table = options("Conv2D", strideH=1, strideW=1) if code == "CONV_2D" else options("FullyConnected")
    return Case(Op(code, [source, kernel, offsets], [target], table))


def widening_dense(rng):
    source, kernel, offsets, _ = operands(rng, "uint8", (5, 30), (12, 30), 30)
    return Case(Op("FULLY_CONNECTED", [source, kernel, offsets], [output(rng, "int16")], options("FullyConnected")))


def unscaled_matmul(rng):
    inputs = [activation(rng, shape, "int8") for shape in ((2, 5, 20), (2, 20, 9))]
    return Case(Op("BATCH_MATMUL", inputs, [result("int32")], options("BatchMatMul")), fast_steps=0)


def extreme_multiplier(rng, scheme, span):
    """Multipliers above 1, and so small that the shift takes nearly every bit."""
    source, kernel, offsets, target = operands(rng, scheme, (40, 2), (9, 2), 2, span=span)
    if span < 1:
        source.data = (source.data // 64 + source.zero_point // 2 * 2).astype(source.dtype)
        kernel.data = (kernel.data // 32 + kernel.zero_point * 31 // 32).astype(kernel.data.dtype)
        offsets.data //= 1000
    return Case(
        Op("FULLY_CONNECTED", [source, kernel, offsets], [target], options("FullyConnected", **bias_option(scheme)))
    )


def blank_rows(rng, asymmetric):
    """Rows that are all zero, all positive and all negative each take their own way to a scale."""
    made = dense(rng, "dynamic", (4, 20, 6), "none", True, asymmetric)
    rows = made.ops[0].inputs[0].data
    rows[0], rows[1], rows[2] = 0, np.abs(rows[1]), -np.abs(rows[2])
    return made


def matmul(rng, dtype, shapes, adjoint, make):
    left, right = shapes
    stored = (*right[:-2], right[-1], right[-2]) if adjoint else right
    inputs = [
        activation(rng, left, dtype),
        activation(rng, stored, dtype, make={"fed": fed, "constant": constant}[make]),
    ]
    target = output(rng, dtype, 24 * left[-1] ** 0.5)
    return Case(Op("BATCH_MATMUL", inputs, [target], options("BatchMatMul", adjY=adjoint)))


def dynamic_matmul(rng, shapes, asymmetric):
    left, right = shapes
    if len(left) > 3:
        return None  # With two batch axes, TensorFlow takes another row's scale.
    inputs = [fed(random_values(rng, left, "float32")), weights(rng, right, "int8", False, left[-1])]
    table = options("BatchMatMul", asymmetricQuantizeInputs=asymmetric)
    return Case(Op("BATCH_MATMUL", inputs, [result("float32")], table), tolerance=0)


def test_convolutions(sweep):
    common = {"geometry": GEOMETRIES, "fused": list(FUSED)}
    sweep.check_all(
        (conv, {"scheme": list(SCHEMES), "channels": [(3, 8, 1), (17, 19, 1), (96, 5, 1), (8, 12, 2)], **common}),
        (
            depthwise,
            {
                "scheme": schemes_but("int16-bias32", "int16-int4", "dynamic-tensor", "dynamic-int4"),
                "channels": [(8, 1), (19, 1), (3, 4)],
                **common,
            },
        ),
        (
            transposed_conv,
            {
                "scheme": ["int8", "int8-tensor", "uint8", "int16", "int16-bias32", "dynamic"],
                "geometry": [(3, 2, 1, "SAME"), (2, 2, 1, "VALID"), (3, 1, 1, "SAME"), (4, 3, 1, "VALID")],
                "channels": [(4, 8), (17, 3)],
                "biased": [True, False],
            },
        ),
    )


def test_matrix_products(sweep):
    flags = [False, True]
    shapes = [((5, 16), (16, 7)), ((2, 3, 9, 33), (2, 3, 33, 18)), ((3, 4, 10), (10, 17))]
    sizes = [(1, 64, 10), (7, 33, 20), (3, 1500, 17)]
    sweep.check_all(
        (dense, {"scheme": list(SCHEMES), "sizes": sizes, "fused": list(FUSED), "biased": flags, "asymmetric": flags}),
        (extreme_multiplier, {"scheme": ["int8", "uint8", "int16", "int16-bias32"], "span": [0.02, 1e3, 1e6, 1e10]}),
        *((tied, {"code": [code], "scheme": ["int8-tensor", "uint8"]}) for code in ("CONV_2D", "FULLY_CONNECTED")),
        (widening_dense, {}),
        (unscaled_matmul, {}),
        (blank_rows, {"asymmetric": flags}),
        (matmul, {"dtype": ["int8", "int16"], "shapes": shapes, "adjoint": flags, "make": ["fed", "constant"]}),
        (dynamic_matmul, {"shapes": shapes, "asymmetric": flags}),
    )
