"""TensorFlow's fake quantisation, and its ops on the qint types."""

import numpy as np
import pytest
import tensorflow as tf
from tf_harness import FLOATS, QUANTIZED, call, constant, fed, sample

pytestmark = pytest.mark.slow

BOTH = [False, True]
RANGES = [(-1.3, 0.9), (0.2, 1.7), (-2.1, -0.4)]


def bounds(rng, limits, given=fed, count=None):
    """Scalars, or with `count` vectors of ranges like that one."""
    factor = 1 if count is None else rng.uniform(0.5, 1.5, count)
    return [given(np.multiply(limit, factor), "float32") for limit in limits]


def fake_quant(rng, kind, gradient, bits, narrow, limits, known):
    low, high = bounds(rng, limits, constant if known else fed, 3 if kind == "VarsPerChannel" else None)
    if kind == "Args":
        if limits == (0, 0):
            return None
        low, high = limits
    arguments = {"inputs": sample(rng, (2, 5, 3)), "min": low, "max": high, "num_bits": bits, "narrow_range": narrow}
    if gradient:
        return call(f"FakeQuantWithMinMax{kind}Gradient", gradients=sample(rng, (2, 5, 3)), **arguments)
    return call(f"FakeQuantWithMinMax{kind}", **arguments)


def round_trip(rng, version, dtype, bits, signed, given, narrow, axis):
    arguments = {"input": sample(rng, (2, 3, 7), dtype), "signed_input": signed, "range_given": given, "num_bits": bits}
    if version in ("V2", "V4") and axis != -1 and given:
        return None
    limits = (-1.3, 0.9) if signed else (0, 1.1)
    if version == "":
        plain = axis == -1 and not narrow
        return (
            call(
                "QuantizeAndDequantize",
                input_min=limits[0],
                input_max=limits[1],
                oracle=tf.raw_ops.QuantizeAndDequantizeV2,
                **arguments,
            )
            if plain
            else None
        )
    low, high = (fed(bound.value, dtype) for bound in bounds(rng, limits, count=None if axis == -1 else 3))
    arguments |= {"input_min": low, "input_max": high, "axis": axis}
    if version == "V4Grad":
        arguments = {key: value for key, value in arguments.items() if key.startswith(("input", "axis"))}
        return call(
            "QuantizeAndDequantizeV4Grad",
            gradients=sample(rng, (2, 3, 7), dtype),
            **arguments,
        )
    if version == "V2":
        arguments["round_mode"] = "HALF_UP"
    return call("QuantizeAndDequantize" + version, narrow_range=narrow, **arguments)


def test_fake_quantisation(tf_sweep):
    kinds = ["Args", "Vars", "VarsPerChannel"]
    options = {"signed": BOTH, "given": BOTH, "narrow": BOTH, "axis": [-1, 1]}
    usual = {"bits": [8], "narrow": [False], "limits": RANGES[:1], "known": [True]}
    tf_sweep.check_all(
        *[(fake_quant, {"kind": [kind], "gradient": BOTH, **usual}) for kind in kinds],
        (
            fake_quant,
            {
                "kind": kinds,
                "gradient": BOTH,
                "bits": [2, 8, 12],
                "narrow": BOTH,
                "limits": [*RANGES, (0, 0)],
                "known": BOTH,
            },
        ),
        (round_trip, {"version": ["", "V2", "V3", "V4", "V4Grad"], "dtype": FLOATS[2:], "bits": [3, 8], **options}),
    )


def quantize(rng, dtype, mode, narrow, axis, limits):
    if (mode == "MIN_FIRST" and axis != -1) or dtype == "qint32":
        return None
    low, high = bounds(rng, limits, count=None if axis == -1 else 3)
    options = {"mode": mode, "narrow_range": narrow, "axis": axis}
    options["round_mode"] = "HALF_TO_EVEN" if mode == "SCALED" and narrow else "HALF_AWAY_FROM_ZERO"
    return call("QuantizeV2", input=sample(rng, (2, 3, 4)), min_range=low, max_range=high, T=dtype, **options)


def dequantize(rng, dtype, mode, narrow, axis, limits):
    if mode == "MIN_FIRST" and axis != -1:
        return None
    low, high = bounds(rng, limits, count=None if axis == -1 else 3)
    values = fed(rng.integers(-(2**31), 2**31, (2, 3, 4)), dtype)
    return call("Dequantize", input=values, min_range=low, max_range=high, mode=mode, narrow_range=narrow, axis=axis)


def uniform(rng, op, axis):
    shape = () if axis == -1 else (3,)
    options = {
        "scales": fed(rng.uniform(0.01, 0.05, shape), "float32"),
        "zero_points": fed(rng.integers(-9, 9, shape), "int32"),
    }
    options |= {"quantization_axis": axis, "quantization_min_val": -127, "quantization_max_val": 127}
    source, target = ("float32", "qint8") if op == "UniformQuantize" else ("qint8", "float32")
    return call(op, input=sample(rng, (2, 3, 4), source), Tout=target, **options)


def narrowed(rng, op, limits):
    low, high = bounds(rng, np.multiply(limits, 64))
    arguments = {"input": fed(rng.integers(-(2**26), 2**26, (5, 7)), "qint32"), "input_min": low, "input_max": high}
    if op == "Requantize":
        arguments["requested_output_min"], arguments["requested_output_max"] = bounds(rng, (-1.5, 2))
    return call(op, **arguments, **({} if op == "RequantizationRange" else {"out_type": "quint8"}))


def test_conversions(tf_sweep):
    grid = {
        "dtype": QUANTIZED,
        "mode": ["MIN_COMBINED", "MIN_FIRST", "SCALED"],
        "narrow": BOTH,
        "axis": [-1, 1],
        "limits": RANGES,
    }
    narrowing = ["QuantizeDownAndShrinkRange", "RequantizationRange", "Requantize"]
    tf_sweep.check_all(
        (quantize, grid),
        (dequantize, grid),
        (uniform, {"op": ["UniformDequantize", "UniformQuantize"], "axis": [-1, 1]}),
        (narrowed, {"op": narrowing, "limits": [(-1, 1), (-1.01, 0.99)]}),
    )


WINDOW = {"strides": [1, 2, 2, 1], "padding": "SAME"}
# The names and the shapes of each op's tensors, the pattern for the names of their bounds, and its other arguments.
LAYERS = {
    "QuantizedAdd": ({"x": (3, 5), "y": (3, 5)}, "{bound}_{name}", {}),
    "QuantizedAvgPool": ({"input": (2, 5, 4, 3)}, "{bound}_{name}", {"ksize": [1, 3, 2, 1], **WINDOW}),
    "QuantizedBiasAdd": ({"input": (3, 5), "bias": (5,)}, "{bound}_{name}", {"out_type": "qint32"}),
    "QuantizedConv2D": ({"input": (2, 5, 4, 3), "filter": (3, 2, 3, 4)}, "{bound}_{name}", WINDOW),
    "QuantizedMatMul": ({"a": (3, 5), "b": (4, 5)}, "{bound}_{name}", {"transpose_b": True}),
    "QuantizedMaxPool": ({"input": (2, 5, 4, 3)}, "{bound}_{name}", {"ksize": [1, 3, 2, 1], **WINDOW}),
    "QuantizedMul": ({"x": (3, 5), "y": (5,)}, "{bound}_{name}", {}),
    "QuantizedRelu": ({"features": (3, 9)}, "{bound}_{name}", {}),
    "QuantizedRelu6": ({"features": (3, 9)}, "{bound}_{name}", {}),
    "QuantizedReshape": ({"tensor": (3, 4)}, "input_{bound}", {"shape": [2, -1]}),
}


def layer(rng, op, limits):
    tensors, pattern, options = LAYERS[op]
    arguments = dict(options)
    for name, shape in tensors.items():
        arguments[name] = sample(rng, shape, "quint8")
        for bound, value in zip(("min", "max"), bounds(rng, np.multiply(limits, rng.uniform(4, 9))), strict=True):
            arguments[pattern.format(bound=bound, name=name)] = value
    if "Add" not in op:
        return call(op, **arguments)

    def real_sum(**given):
        """TensorFlow's kernels round the 32-bit sum in several ways, all far below a step of the terms."""
        total, low, high = getattr(tf.raw_ops, op)(**given)
        return tf.raw_ops.Dequantize(input=total, min_range=low, max_range=high, mode="SCALED"), low, high

    return call(real_sum, tolerance=1e-3, **arguments)


def concatenation(rng, limits):
    lows, highs = zip(bounds(rng, limits), bounds(rng, (-1, 1)), strict=True)
    parts = [sample(rng, (2, size), "quint8") for size in (7, 9)]
    return call("QuantizedConcat", concat_dim=1, values=parts, input_mins=list(lows), input_maxes=list(highs))


def test_layers(tf_sweep):
    tf_sweep.check_all(
        (layer, {"op": list(LAYERS), "limits": [(-1.3, 0.9), (0, 1.7)]}), (concatenation, {"limits": RANGES})
    )
