"""TensorFlow's functions of single elements, its reductions and its losses."""

import numpy as np
import pytest
import tensorflow as tf
from tf_harness import COMPLEX, EVERY_TYPE, FLOATS, INTEGERS, NUMBERS, call, constant, draw, fed, sample

pytestmark = pytest.mark.slow

SHAPES = [(), (0, 3), (37,), (2, 1, 3, 2, 1, 2)]
BROADCASTS = [((), (5,)), ((19,), (19,)), ((3, 1, 5), (4, 1)), ((0, 2), (2,))]
SPECIAL = [0.0, -0.0, 1, -1, 0.5, -0.5, 2.5, -2.5, 1e-20, -1e-20, 30, -30, 1e20, -1e20, np.inf, -np.inf, np.nan]

# The argument of each function of one number is called `x`, except for these.
ARGUMENTS = {"features": "Elu Relu Relu6 Selu Softplus Softsign LeakyRelu", "input": "Angle Conj Imag Real"}
SMOOTH = [
    "Acos",
    "Acosh",
    "Asin",
    "Asinh",
    "Atan",
    "Atanh",
    "BesselI0",
    "BesselI0e",
    "BesselI1",
    "BesselI1e",
    "Cos",
    "Cosh",
    "Digamma",
    "Elu",
    "Erf",
    "Erfc",
    "Erfinv",
    "Exp",
    "Expm1",
    "Inv",
    "Lgamma",
    "Log",
    "Log1p",
    "Ndtri",
    "Reciprocal",
    "Rsqrt",
    "Selu",
    "Sigmoid",
    "Sin",
    "Sinh",
    "Softplus",
    "Softsign",
    "Sqrt",
    "Tan",
    "Tanh",
]
EXACT = [
    "Abs",
    "Ceil",
    "Floor",
    "IsFinite",
    "IsInf",
    "IsNan",
    "LeakyRelu",
    "Neg",
    "Relu",
    "Relu6",
    "Rint",
    "Round",
    "Sign",
    "Square",
]


def of_one(op, x, **options):
    argument = next((name for name, ops in ARGUMENTS.items() if op in ops.split()), "x")
    return call(op, **{argument: x}, **options)


def unary(rng, op, dtype, shape):
    """Away from the poles of every function."""
    values = draw(rng, shape, dtype)
    if op in SMOOTH and dtype in FLOATS:
        values = rng.uniform(0.1, 0.9, shape) * rng.choice([-1, 1], shape) + rng.choice([0, 0, 0, 2], shape)
    if (op in SMOOTH or op == "Round") and dtype in INTEGERS:
        return None
    return of_one(op, fed(values, dtype), tolerance=1e-7 if op == "LeakyRelu" and dtype == "float64" else None)


def unary_at_the_edges(rng, op, dtype):
    # TensorFlow rounds the tiny results of these to zero.
    values = [x for x in SPECIAL if abs(x) != 1e-20] if op in ("Elu", "Erfinv", "Selu") else SPECIAL
    return of_one(op, fed(values, dtype), relative=True)


def parts_of_complex(rng, op, dtype):
    real = "float32" if dtype == "complex64" else "float64"
    if op == "Complex":
        return call(op, real=sample(rng, (3, 1), real), imag=sample(rng, (4,), real), Tout=dtype)
    return of_one(op, sample(rng, (2, 5), dtype), **({} if op == "Conj" else {"Tout": real}))


def bits(rng, op, dtype):
    return call(op, x=sample(rng, (37,), "bool" if op == "LogicalNot" else dtype))


def test_functions_of_one_number(tf_sweep):
    tf_sweep.check_all(
        (unary, {"op": SMOOTH + EXACT, "dtype": NUMBERS, "shape": SHAPES}),
        (unary, {"op": [*SMOOTH, "Sign"], "dtype": ["complex64"], "shape": [(37,)]}),
        (unary_at_the_edges, {"op": SMOOTH + EXACT, "dtype": ["float32", "float64"]}),
        (parts_of_complex, {"op": ["Angle", "Complex", "ComplexAbs", "Conj", "Imag", "Real"], "dtype": COMPLEX}),
        (bits, {"op": ["Invert", "LogicalNot", "PopulationCount"], "dtype": INTEGERS}),
    )


DIVISIONS = ["Div", "DivNoNan", "FloorDiv", "FloorMod", "Mod", "RealDiv", "TruncateDiv", "TruncateMod", "Xdivy"]
COMPARISONS = ["Equal", "Greater", "GreaterEqual", "Less", "LessEqual", "NotEqual"]
ARITHMETIC = [
    "Add",
    "AddV2",
    "Atan2",
    "Maximum",
    "Minimum",
    "Mul",
    "MulNoNan",
    "Pow",
    "SquaredDifference",
    "Sub",
    "Xlog1py",
    "Xlogy",
]
BITWISE = ["BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "LogicalAnd", "LogicalOr", "RightShift"]


def binary(rng, op, dtype, shapes):
    if op.startswith("Logical") and dtype != "bool":
        return None
    x, y = (draw(rng, shape, dtype) for shape in shapes)
    if dtype in INTEGERS and op in DIVISIONS:
        y = np.where((y == 0) | (y == -1), 7, y)
    if dtype in INTEGERS and op in ("Pow", "LeftShift", "RightShift"):
        y = y % (9 if op == "Pow" else 70)
    if dtype in FLOATS and op in COMPARISONS:
        x, y = x.round(), y.round()
    return call(op, x=fed(x, dtype), y=fed(y, dtype))


def binary_at_the_edges(rng, op, dtype):
    # No quotient may be denormal: TensorFlow flushes it to zero, and the interpreter does not.
    x, y = np.meshgrid(SPECIAL, [value for value in SPECIAL if op != "FloorDiv" or abs(value) != 1e20])
    return call(op, x=fed(x, dtype), y=fed(y, dtype), relative=True)


def nearly_whole_quotient(rng, dtype):
    x, y = np.meshgrid(np.arange(5, 5.25, 2**-8), np.arange(1, 1.05, 2**-10))
    return call("FloorDiv", x=fed(x, dtype), y=fed(y, dtype), tolerance=0)


def next_after(rng, dtype):
    x, y = np.meshgrid(SPECIAL[2:], SPECIAL)
    return call("NextAfter", x1=fed(x, dtype), x2=fed(y, dtype), tolerance=0)


def special_function(rng, op, dtype, scale):
    a, b, x = (fed(rng.uniform(0.05, 1, 40) * scale, dtype) for _ in range(3))
    tolerance = 2e-4 if dtype == "float32" else 1e-10
    if op == "Betainc":
        return call(op, a=a, b=b, x=fed(rng.choice([0, 1, -1, *rng.random(20)], 40), dtype), tolerance=tolerance)
    if op == "Zeta":
        return call(op, x=fed(rng.uniform(0.8, 9, 40), dtype), q=x, tolerance=tolerance, relative=True)
    if op == "Polygamma":
        return call(op, a=fed(rng.integers(1, 6, 40), dtype), x=x, tolerance=tolerance, relative=True)
    return call(op, a=a, x=x, tolerance=tolerance)


def unequal_shapes(rng, op):
    """Only sizes that the graph states can be found not to broadcast."""
    return call(op, x=constant(draw(rng, (3,))), y=constant(draw(rng, (2,))), incompatible_shape_error=False)


def nearly_equal(rng, dtype):
    x = draw(rng, (40,))
    return call("ApproximateEqual", x=fed(x, dtype), y=fed(x + rng.choice([0, 1e-6, -1e-4], 40), dtype))


def test_functions_of_two_numbers(tf_sweep):
    floats = ["float32", "float64"]
    tf_sweep.check_all(
        (binary, {"op": ARITHMETIC + DIVISIONS + COMPARISONS + BITWISE, "dtype": EVERY_TYPE, "shapes": BROADCASTS}),
        (binary, {"op": DIVISIONS, "dtype": ["int32"], "shapes": BROADCASTS[1:2]}),
        (binary_at_the_edges, {"op": ARITHMETIC + DIVISIONS + COMPARISONS, "dtype": floats}),
        (nearly_whole_quotient, {"dtype": ["float16", "bfloat16"]}),
        (next_after, {"dtype": floats}),
        (
            special_function,
            {"op": ["Betainc", "Igamma", "Igammac", "Polygamma", "Zeta"], "dtype": floats, "scale": [1, 30]},
        ),
        (unequal_shapes, {"op": ["Equal", "NotEqual"]}),
        (nearly_equal, {"dtype": floats}),
    )


def cast(rng, source, target, truncate):
    values = draw(rng, (37,), source)
    if source in FLOATS + COMPLEX and target in INTEGERS:
        values = np.abs(values) * 20
    if truncate and not (source in FLOATS and target in FLOATS):
        return None
    return call("Cast", x=fed(values, source), DstT=target, Truncate=truncate, tolerance=0)


def bitcast(rng, source, target):
    widths = [tf.as_dtype(name).size for name in (source, target)]
    return call("Bitcast", input=sample(rng, (3, max(widths[1] // widths[0], 1)), source), type=target)


def select(rng, op, dtype, shape):
    choices = {name: sample(rng, (3, 3), dtype) for name in ("xy" if op == "Select" else "te")}
    return call(op, condition=sample(rng, shape, "bool"), **choices)


def clip(rng, dtype, shape):
    low = np.minimum(draw(rng, shape, dtype), 1)
    return call(
        "ClipByValue", t=sample(rng, (4, 5), dtype), clip_value_min=fed(low, dtype), clip_value_max=fed(low + 1, dtype)
    )


def add_n(rng, op, dtype, count):
    terms = [sample(rng, (3, 4), dtype) for _ in range(count)]
    if op == "AddN":
        return call(op, inputs=terms)
    return call(op, inputs=terms, shape=(3, 4), oracle=lambda inputs, shape: tf.add_n(inputs))


def sequence(rng, dtype, bounds):
    start, limit, step = (constant(bound, dtype) for bound in bounds)
    return call("Range", start=start, limit=limit, delta=step)


def lin_space(rng, dtype, count):
    return call("LinSpace", start=sample(rng, (), dtype), stop=sample(rng, (), dtype), num=count)


def cross(rng, dtype):
    return call("Cross", a=sample(rng, (2, 4, 3), dtype), b=sample(rng, (2, 4, 3), dtype))


def bucketize(rng, dtype):
    return call("Bucketize", input=fed(rng.integers(-4, 5, (3, 7)), dtype), boundaries=[-2.5, 0.0, 0.0, 3.0])


def test_other_functions(tf_sweep):
    castable = [*NUMBERS, "bool"]
    plain = ["float32", "float64", "int32", "int64"]
    tf_sweep.check_all(
        (cast, {"source": castable, "target": castable, "truncate": [False]}),
        (cast, {"source": ["float32", "float64"], "target": FLOATS[:3], "truncate": [True]}),
        (
            bitcast,
            {"source": ["float16", "float32", "complex64", "uint8"], "target": ["int8", "uint16", "int32", "int64"]},
        ),
        (select, {"op": ["Select", "SelectV2"], "dtype": EVERY_TYPE, "shape": [(), (3,), (3, 3)]}),
        (clip, {"dtype": [*plain, "float16", "uint8"], "shape": [(), (4, 5)]}),
        (add_n, {"op": ["AddN", "AccumulateNV2"], "dtype": [*plain, "bfloat16", "complex64"], "count": [1, 2, 9]}),
        (sequence, {"dtype": plain, "bounds": [(0, 7, 1), (9, -4, -3), (2, 2, 1)]}),
        (lin_space, {"dtype": plain[:2], "count": [1, 2, 17]}),
        (cross, {"dtype": plain}),
        (bucketize, {"dtype": plain}),
    )


def reduction(rng, op, dtype, axes, keep):
    values = draw(rng, (3, 2, 4), "bool" if op in ("All", "Any") else dtype)
    if op == "EuclideanNorm" and dtype in INTEGERS:
        values = values % 3
    return call(
        op, input=fed(values, None if values.dtype == bool else dtype), axis=constant(axes, "int32"), keep_dims=keep
    )


def reduction_of_nothing(rng, op, dtype):
    return call(op, input=sample(rng, (3, 0), dtype), axis=1)


def best_position(rng, op, dtype, axis, output):
    return call(op, input=fed(rng.integers(0, 4, (3, 5, 4)), dtype), dimension=axis, output_type=output)


def running(rng, op, dtype, axis, exclusive, reverse):
    return call(op, x=sample(rng, (3, 5, 2), dtype), axis=axis, exclusive=exclusive, reverse=reverse)


def softmax(rng, op, dtype, shape):
    return call(op, logits=fed(draw(rng, shape) * 3, dtype))


def l2_loss(rng, dtype):
    return call("L2Loss", t=sample(rng, (3, 5), dtype))


def cross_entropy(rng, dtype, labels):
    logits = sample(rng, (4, 7), dtype)
    if isinstance(labels, str):
        return call("SparseSoftmaxCrossEntropyWithLogits", features=logits, labels=fed(rng.integers(0, 7, 4), labels))
    return call("SoftmaxCrossEntropyWithLogits", features=logits, labels=fed(rng.random(labels), dtype))


def test_reductions(tf_sweep):
    both = [False, True]
    reductions = ["All", "Any", "EuclideanNorm", "Max", "Mean", "Min", "Prod", "Sum"]
    tf_sweep.check_all(
        (reduction, {"op": reductions, "dtype": NUMBERS, "axes": [[], 1, [-1, 0], [0, 1, 2]], "keep": both}),
        (reduction, {"op": ["Mean"], "dtype": INTEGERS, "axes": [[-1, 0]], "keep": [False]}),
        (reduction_of_nothing, {"op": reductions[2:], "dtype": ["float32", "int64"]}),
        (
            best_position,
            {
                "op": ["ArgMax", "ArgMin"],
                "dtype": [*FLOATS, *INTEGERS, "bool"],
                "axis": [0, 1, -1],
                "output": ["int32", "int64"],
            },
        ),
        (
            running,
            {
                "op": ["Cumprod", "Cumsum", "CumulativeLogsumexp"],
                "dtype": NUMBERS,
                "axis": [0, 1, -1],
                "exclusive": both,
                "reverse": both,
            },
        ),
        (softmax, {"op": ["LogSoftmax", "Softmax"], "dtype": FLOATS, "shape": [(9,), (3, 17), (2, 3, 2, 5)]}),
        (l2_loss, {"dtype": FLOATS}),
        (cross_entropy, {"dtype": FLOATS, "labels": ["int32", "int64", (4, 7), (1, 7)]}),
    )


def passing(rng, op, dtype):
    x = sample(rng, (2, 3), dtype)
    if op.startswith("CheckNumerics"):
        return call(op, tensor=x, message="here")
    extra = {
        "EnsureShape": {"shape": [None, 3]},
        "Print": {"data": [constant(1)], "first_n": 0},
        "DebugIdentity": {"tensor_name": "x:0"},
        "DebugIdentityV3": {"tensor_name": "x:0"},
    }
    return call(op, **{"x" if op == "DeepCopy" else "input": x}, **extra.get(op, {}))


def after_effects(rng):
    def guarded(x):
        effects = [
            tf.raw_ops.Assert(condition=tf.reduce_all(x < 100), data=["too large", x]),
            tf.raw_ops.PrintV2(input="", end=""),
        ]
        with tf.control_dependencies(effects):
            return -x

    return call(guarded, x=sample(rng, (3,)))


def test_ops_that_pass_their_input_on(tf_sweep):
    ops = [
        "CheckNumerics",
        "CheckNumericsV2",
        "Copy",
        "CopyHost",
        "DebugGradientIdentity",
        "DebugIdentity",
        "DebugIdentityV2",
        "DebugIdentityV3",
        "DeepCopy",
        "EnsureShape",
        "GuaranteeConst",
        "PreventGradient",
        "Print",
        "Snapshot",
        "StopGradient",
    ]
    tf_sweep.check_all((passing, {"op": ops, "dtype": ["float32", "float16", "int32"]}), (after_effects, {}))
