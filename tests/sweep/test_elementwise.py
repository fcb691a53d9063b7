"""Elementwise ops on floats, bools and plain integers."""

import numpy as np
from harness import ALL_KERNELS, Case
from tflite_model import ACTIVATIONS, Op, constant, fed, options, result, sample

SHAPES = [(), (7,), (2, 3, 11)]
PAIRS = [((5,), (5,)), ((2, 3, 9), ()), ((4, 1), (1, 17)), ((2, 1, 3, 1), (5, 1, 8))]
FUSED = ["NONE", "RELU", "RELU6", "RELU_N1_TO_1"]


def typed(table):
    """The (op, dtype) pairs of a table from types to ops."""
    return [(op, dtype) for dtypes, ops in table.items() for dtype in dtypes.split() for op in ops.split()]


UNARY = typed(
    {
        "float32": "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOG LOGISTIC NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND"
        " RSQRT SIGN SIN SQRT SQUARE TANH",
        "int32": "ABS NEG SIGN",
        "int64": "NEG",
        "float64": "SIGN",
        "bool": "LOGICAL_NOT",
    }
)
BINARY = typed(
    {
        "float32 int32": "FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM POW SQUARED_DIFFERENCE",
        "float32": "ATAN2 PRELU",
        "float64": "ATAN2",
        "int8 int16": "FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM",
        "int64": "FLOOR_MOD MAXIMUM MINIMUM",
        "int8 uint8 int16 uint16 int32 uint32": "BITWISE_XOR RIGHT_SHIFT",
        "bool": "LOGICAL_AND LOGICAL_OR",
    }
)
ARITHMETIC = typed({"float32 int32": "ADD SUB MUL DIV", "int64": "ADD SUB MUL", "int16": "ADD MUL", "uint32": "MUL"})
COMPARISONS = typed(
    {"float32 int32 int64": "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", "bool string": "EQUAL NOT_EQUAL"}
)
CASTABLE = ["bool", "uint8", "int8", "int16", "uint16", "int32", "uint32", "int64", "float16", "float32", "float64"]


def unary(rng, kind, shape):
    op, dtype = kind
    x = sample(rng, shape, dtype)
    if dtype == "float32":
        # Quarters give rounding its ties.
        x.data = np.asarray(np.round(x.data * 16) / 4, dtype)
    if op in ("LOG", "SQRT", "RSQRT"):
        x.data = np.asarray(np.abs(x.data) + 0.1, dtype)
    return Case(Op(op, [x], [result(dtype)]), resolver=ALL_KERNELS if op in ("CEIL", "ELU", "ROUND") else Case.resolver)


def with_options(rng, kind, shape):
    op, table, fields = kind
    return Case(Op(op, [sample(rng, shape)], [result("float32")], options(table, **fields)))


def operands(rng, op, dtype, shapes):
    x, y = (sample(rng, shape, dtype) for shape in shapes)
    if "DIV" in op or "MOD" in op:
        y.data = np.where(np.isin(y.data, (0, -1)), 3, y.data).astype(dtype)
    if op == "POW":
        x.data = np.asarray(np.abs(x.data) % 9, dtype)
        y.data = np.asarray(y.data % 5, dtype)
    if op == "RIGHT_SHIFT":
        y.data = np.asarray(y.data % 40, dtype)
    return [x, y]


def binary(rng, kind, shapes):
    op, dtype = kind
    if op == "ATAN2":  # TensorFlow's does not broadcast
        shapes = (shapes[0], shapes[0])
    if op == "PRELU":
        shapes = (np.broadcast_shapes(*shapes), shapes[1])
    return Case(Op(op, operands(rng, op, dtype, shapes), [result(dtype)]))


def arithmetic(rng, kind, shapes, activation):
    op, dtype = kind
    inputs = operands(rng, op, dtype, shapes)
    if dtype == "int16":
        for tensor in inputs:
            tensor.data = np.asarray(tensor.data // 256)
    if dtype in ("int16", "uint32") and activation != "NONE":
        return None
    fused = options(op.title(), fusedActivationFunction=getattr(ACTIVATIONS, activation))
    return Case(Op(op, inputs, [result(dtype)], fused))


def comparison(rng, kind, shapes):
    op, dtype = kind
    if dtype == "string":  # TensorFlow feeds an empty scalar string as one NUL
        shapes = [shape or (1,) for shape in shapes]
    inputs = [sample(rng, shape, dtype) for shape in shapes]
    if dtype not in ("bool", "string"):
        for tensor in inputs:
            tensor.data = np.asarray(np.round(tensor.data) % 3, dtype)
    return Case(Op(op, inputs, [result("bool")]))


def select(rng, form, dtype):
    op, *shapes = form
    inputs = [sample(rng, shape, kind) for shape, kind in zip(shapes, ["bool", dtype, dtype], strict=True)]
    return Case(Op(op, inputs, [result(dtype)]))


def add_n(rng, count, dtype):
    return Case(Op("ADD_N", [sample(rng, (3, 5), dtype) for _ in range(count)], [result(dtype)]))


def cast(rng, source, target):
    low = 0 if source[0] == "u" or target[0] == "u" else -100
    return Case(Op("CAST", [fed(rng.uniform(low, 100, 19) * (rng.random(19) < 0.8), source)], [result(target)]))


def bitcast(rng, source, target):
    ratio = np.dtype(target).itemsize // np.dtype(source).itemsize
    return Case(Op("BITCAST", [sample(rng, (3, ratio) if ratio > 1 else (3,), source)], [result(target)]))


def complex_part(rng, op, dtype):
    values = rng.standard_normal(9) + 1j * rng.standard_normal(9)
    return Case(Op(op, [fed(values, dtype)], [result("float32" if dtype == "complex64" else "float64")]))


def half_weights(rng, shape):
    wide = result("float32")
    widen = Op("DEQUANTIZE", [constant(rng.standard_normal(shape), "float16")], [wide])
    return Case([widen, Op("MUL", [sample(rng, shape), wide], [result("float32")], options("Mul"))])


def test_unary(sweep):
    kinds = [
        ("LEAKY_RELU", "LeakyRelu", {"alpha": 0.2}),
        ("LEAKY_RELU", "LeakyRelu", {"alpha": -1.5}),
        ("GELU", "Gelu", {"approximate": False}),
        ("GELU", "Gelu", {"approximate": True}),
        ("FAKE_QUANT", "FakeQuant", {"min": -1.1, "max": 0.9, "numBits": 8}),
        ("FAKE_QUANT", "FakeQuant", {"min": 0.2, "max": 2.0, "numBits": 3}),
    ]
    sweep.check_all(
        (unary, {"kind": UNARY, "shape": SHAPES}),
        (with_options, {"kind": kinds, "shape": SHAPES[1:]}),
        (complex_part, {"op": ["REAL", "IMAG", "COMPLEX_ABS"], "dtype": ["complex64", "complex128"]}),
    )


def test_binary(sweep):
    sweep.check_all(
        (binary, {"kind": BINARY, "shapes": PAIRS}),
        (arithmetic, {"kind": ARITHMETIC, "shapes": PAIRS, "activation": FUSED}),
        (comparison, {"kind": COMPARISONS, "shapes": PAIRS}),
    )


def test_selection_and_conversion(sweep):
    forms = [
        ("SELECT", (3, 5), (3, 5), (3, 5)),
        ("SELECT", (3,), (3, 3), (3, 3)),
        ("SELECT", (), (2, 9), (2, 9)),
        ("SELECT_V2", (3,), (3, 3), (3, 3)),
        ("SELECT_V2", (4, 1), (), (2, 1, 9)),
    ]
    sweep.check_all(
        (select, {"form": forms, "dtype": ["float32", "bool", "int8", "int32", "int64"]}),
        (add_n, {"count": [2, 5], "dtype": ["float32", "int32"]}),
        (cast, {"source": CASTABLE, "target": CASTABLE}),
        (bitcast, {"source": ["float32", "uint8", "int16"], "target": ["int32", "uint16", "int8"]}),
        (half_weights, {"shape": [(5,), (40, 33)]}),
    )
