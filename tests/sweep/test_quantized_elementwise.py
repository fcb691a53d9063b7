"""Quantised elementwise ops. Functions of one operand meet every value, and 8-bit ones of two every pair."""

import numpy as np
import pytest
from harness import ALL_KERNELS, Case
from quantized import FUSED, activation, every_value, output, parameters, parameters_of, weights
from tflite_model import Op, constant, fed, options, random_values, result

pytestmark = pytest.mark.slow

TYPES = ["int8", "uint8", "int16"]


def pair(rng, dtype, layout, ratio=1.0):
    """Two operands, the second with `ratio` times the range of the first."""
    if layout == "all" and dtype != "int16":
        first, second = every_value(rng, dtype, 8), every_value(rng, dtype, 8 * ratio)
        first.data, second.data = np.meshgrid(first.data, second.data)
        first.shape = second.shape = first.data.shape
        return [first, second]
    if layout == "small":
        return [activation(rng, (3, 37), dtype), activation(rng, (3, 1), dtype, 8 * ratio)]
    shape, make = {"all": ((9, 7, 37), fed), "row": ((37,), constant), "one": ((1,), constant)}[layout]
    return [activation(rng, (9, 7, 37), dtype), activation(rng, shape, dtype, 8 * ratio, make)]


def arithmetic(rng, code, dtype, layout, ratio, fused):
    span = 40 * ratio if code == "MUL" else 8 + 6 * ratio
    table = options(code.title(), fusedActivationFunction=FUSED[fused])
    return Case(Op(code, pair(rng, dtype, layout, ratio), [output(rng, dtype, span)], table), micro=dtype == "int8")


def round_scales(rng, code, dtype, exponents, shifts):
    """Scales that are powers of two make many ties. With `shifts`, TFLite's int16 sum shifts in place of rescaling."""
    tensors = [*pair(rng, dtype, "all"), output(rng, dtype)]
    for tensor, exponent in zip(tensors, exponents, strict=True):
        tensor.scale = 2.0**exponent
    table = options(code.title(), potScaleInt16=shifts)
    return Case(Op(code, tensors[:2], tensors[2:], table, version=3))


def narrowing_product(rng, dtype):
    inputs = [fed(random_values(rng, 300, "int16"), scale=2.0**-15) for _ in range(2)]
    return Case(Op("MUL", inputs, [unit_result("TANH", dtype)], options("Mul")))


def division(rng, dtype, span):
    dividend, divisor = pair(rng, dtype, "all")
    divisor.data[divisor.data == divisor.zero_point] += 1
    # TensorFlow shifts by more than 31 bits where a quotient is far below one step.
    dividend.data[np.abs(dividend.data.astype(int) - dividend.zero_point) < 24] = dividend.zero_point + 24
    return Case(Op("DIV", [dividend, divisor], [output(rng, dtype, span)], options("Div")))


def squared_difference(rng, layout, ratio):
    inputs = pair(rng, "int8", layout, ratio)
    return Case(Op("SQUARED_DIFFERENCE", inputs, [output(rng, "int8", 50 * max(ratio, 1) ** 2)]), micro=True)


def comparison(rng, code, dtype, ratio):
    return Case(Op(code, pair(rng, dtype, "all", ratio), [result("bool")]))


def prelu(rng, dtype, layout):
    return Case(Op("PRELU", pair(rng, dtype, layout, 0.2), [output(rng, dtype)]))


def test_functions_of_two(sweep):
    layouts, ratios = ["all", "small", "row", "one"], [0.01, 1.0, 5.0]
    comparisons = ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]
    exponents = [(-4, -4, -4), (-4, -7, -4), (-5, -4, -4)]
    sweep.check_all(
        *(
            (arithmetic, {"code": [code], "dtype": TYPES, "layout": layouts, "ratio": ratios, "fused": list(FUSED)})
            for code in ("ADD", "SUB", "MUL")
        ),
        (round_scales, {"code": ["ADD", "SUB"], "dtype": ["int8", "uint8"], "exponents": exponents, "shifts": [False]}),
        (round_scales, {"code": ["ADD", "SUB"], "dtype": ["int16"], "exponents": exponents, "shifts": [False]}),
        (round_scales, {"code": ["ADD", "SUB"], "dtype": ["int16"], "exponents": exponents, "shifts": [True]}),
        (narrowing_product, {"dtype": ["int8", "uint8"]}),
        (comparison, {"code": ["EQUAL", "LESS", "GREATER_EQUAL"], "dtype": ["int16"], "ratio": [1.0]}),
        (division, {"dtype": ["uint8"], "span": [4, 16]}),
        (squared_difference, {"layout": layouts, "ratio": ratios}),
        (comparison, {"code": comparisons, "dtype": ["int8", "uint8"], "ratio": ratios}),
        (prelu, {"dtype": ["int8", "uint8"], "layout": layouts}),
    )


# The types that TensorFlow has a kernel for, and the op's options.
CURVES = {
    "ABS": (["int8", "int16"], None),
    "ELU": (["int8"], None),
    "EXP": (["int8", "int16"], None),
    "GELU": (["int8", "uint8"], options("Gelu")),
    "GELU tanh": (["int8", "uint8"], options("Gelu", approximate=True)),
    "HARD_SWISH": (["int8", "uint8"], None),
    "LEAKY_RELU": (TYPES, options("LeakyRelu", alpha=0.2)),
    "LEAKY_RELU steep": (TYPES, options("LeakyRelu", alpha=-1.5)),
    "LOG": (["int8", "int16"], None),
    "LOGISTIC": (TYPES, None),
    "RELU": (TYPES, None),
    "RELU6": (TYPES, None),
    "RELU_0_TO_1": (["int8", "uint8"], None),
    "RELU_N1_TO_1": (["int8", "uint8"], None),
    "RSQRT": (["int8", "int16"], None),
    "TANH": (TYPES, None),
}


def unit_result(code, dtype):
    """The parameters that TFLite prescribes for the result of a logistic or a tanh."""
    if dtype == "int16":
        return result(dtype, scale=2.0**-15)
    if code == "LOGISTIC":
        return result(dtype, scale=2.0**-8, zero_point=np.iinfo(dtype).min)
    return result(dtype, scale=2.0**-7, zero_point=np.iinfo(dtype).min + 128)


def curve(rng, name, dtype, span):
    code, source = name.split()[0], every_value(rng, dtype, span)
    if code == "RSQRT":
        source.data = np.maximum(source.data, source.zero_point)
    spans = {"RSQRT": 30 / span**0.5, "LOG": 10, "EXP": np.exp(span / 3)}
    target = unit_result(code, dtype) if code in ("LOGISTIC", "TANH") else output(rng, dtype, spans.get(code, span))
    return Case(
        Op(code, [source], [target], CURVES[name][1]),
        micro=dtype == "int8" and code in ("ABS", "HARD_SWISH", "LEAKY_RELU", "RELU", "RSQRT"),
        resolver=ALL_KERNELS if code == "ELU" else Case.resolver,
    )


def round_sigmoid(rng, code, exponent):
    source = every_value(rng, "int16", 1)
    source.scale = 2.0**exponent
    return Case(Op(code, [source], [unit_result(code, "int16")]))


def same_scale(rng, code, dtype):
    source = every_value(rng, dtype, 16)
    return Case(Op(code, [source], [result(dtype, **parameters_of(source))]))


def swish(rng, dtype, shared):
    """A chain that becomes one table; with `shared`, its middle is needed too."""
    source, gate, target = every_value(rng, dtype, 12), unit_result("LOGISTIC", dtype), output(rng, dtype)
    ops = [Op("LOGISTIC", [source], [gate]), Op("MUL", [source, gate], [target], options("Mul"))]
    return Case(ops, [target, gate] if shared else [target])


def float_island(rng, code):
    """Converters leave an op without an integer kernel between a dequantise and a quantise."""
    source, before, after = every_value(rng, "int8", 8), result("float32"), result("float32")
    target = output(rng, "int8", 4)
    return Case([Op("DEQUANTIZE", [source], [before]), Op(code, [before], [after]), Op("QUANTIZE", [after], [target])])


def test_functions_of_one(sweep):
    sweep.check_all(
        *((curve, {"name": [name], "dtype": types, "span": [0.5, 6, 20]}) for name, (types, _) in CURVES.items()),
        (round_sigmoid, {"code": ["LOGISTIC", "TANH"], "exponent": [-13, -12, -11, -10]}),
        (same_scale, {"code": ["ABS", "RELU6"], "dtype": ["int8", "int16"]}),
        (swish, {"dtype": TYPES, "shared": [False, True]}),
        (float_island, {"code": ["SQUARE", "NEG", "FLOOR", "SIN"]}),
    )


def channel_parameters(rng, dtype, shape, axis):
    each = [parameters(rng, dtype, 6) for _ in range(shape[axis])]
    return {key: [one[key] for one in each] for key in ("scale", "zero_point")} | {"axis": axis}


def quantize(rng, dtype, axis):
    shape = (5, 6, 35)
    quantization = parameters(rng, dtype, 6) if axis is None else channel_parameters(rng, dtype, shape, axis)
    values = random_values(rng, shape, "float32") * 2
    if axis is None:
        values[0] = (rng.integers(-40, 40, shape[1:]) + 0.5) * quantization["scale"]
    return Case(
        Op("QUANTIZE", [fed(values)], [result(dtype, shape, **quantization)]), micro=(dtype, axis) == ("int8", None)
    )


def dequantize(rng, dtype, axis):
    shape = (5, 6, 35)
    if dtype == "int16" and axis is not None:
        return None
    quantization = parameters(rng, dtype, 6) if axis is None else channel_parameters(rng, dtype, shape, axis)
    return Case(
        Op("DEQUANTIZE", [fed(random_values(rng, shape, dtype), **quantization)], [result("float32")]), tolerance=0
    )


def requantize(rng, types, ratio):
    source, target = every_value(rng, types[0], 8), output(rng, types[1], 8 * ratio)
    if ratio == 1:
        target.scale = source.scale
    return Case(Op("QUANTIZE", [source], [target]))


def concatenation(rng, dtype, rescales):
    parts = [activation(rng, (4, width, 9), dtype) for width in (3, 30, 1)]
    if rescales and dtype != "uint8":
        return None
    for part in parts if not rescales else []:
        part.scale, part.zero_point = parts[0].scale, parts[0].zero_point
    return Case(
        Op("CONCATENATION", parts, [result(dtype, **parameters_of(parts[0]))], options("Concatenation", axis=1))
    )


def padding(rng, dtype, stated):
    source = activation(rng, (2, 3, 4, 5), dtype)
    inputs = [source, constant([[0, 1], [2, 0], [1, 1], [0, 3]], "int32")]
    inputs += [constant([7], dtype, **parameters_of(source))] * stated
    return Case(Op("PADV2" if stated else "PAD", inputs, [result(dtype, **parameters_of(source))]), fast_steps=0)


def embedding(rng, dtype, per_row):
    table = weights(rng, (11, 18), dtype, per_row, 1)
    return Case(Op("EMBEDDING_LOOKUP", [fed([3, 10, 0, 3], "int32"), table], [result("float32")]), tolerance=0)


def test_conversions(sweep):
    flags = [False, True]
    changes = [(a, b) for a in ("int8", "uint8") for b in ("int8", "uint8")]
    changes += [("int16", "int8"), ("int16", "int16"), ("int16", "int32")]
    sweep.check_all(
        (quantize, {"dtype": TYPES, "axis": [None, 0, 2]}),
        (dequantize, {"dtype": TYPES, "axis": [None, 1, 2]}),
        (requantize, {"types": changes, "ratio": [0.3, 1, 3]}),
        (concatenation, {"dtype": TYPES, "rescales": flags}),
        (padding, {"dtype": TYPES, "stated": flags}),
        (embedding, {"dtype": ["int8", "int4"], "per_row": flags}),
    )
