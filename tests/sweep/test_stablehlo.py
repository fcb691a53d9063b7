"""The StableHLO ops of TFLite files. NumPy stands in for TensorFlow where that has no kernel."""

import numpy as np
from harness import Case
from tflite_model import Graph, Op, fed, options, result, sample, schema, sizes

ELEMENTWISE = {
    "ABS": np.abs,
    "CBRT": np.cbrt,
    "COSINE": np.cos,
    "EXPONENTIAL": np.exp,
    "FLOOR": np.floor,
    "LOG": np.log,
    "LOGISTIC": lambda x: 1 / (1 + np.exp(-x)),
    "NEGATE": np.negative,
    "RSQRT": lambda x: x**-0.5,
    "TANH": np.tanh,
    "DIVIDE": np.divide,
    "POWER": np.power,
    "REMAINDER": np.fmod,
    "SUBTRACT": np.subtract,
}
COMPARISONS = {"EQ": np.equal, "NE": np.not_equal, "GE": np.greater_equal, "GT": np.greater}
COMPARISONS |= {"LE": np.less_equal, "LT": np.less}


def by_numpy(op, inputs, function, **fields):
    with np.errstate(invalid="ignore"):
        expected = np.asarray(function(*(tensor.data for tensor in inputs)))
    settings = options(f"Stablehlo{op.title().replace('_', '')}", **fields) if fields else None
    made = Op(f"STABLEHLO_{op}", inputs, [result(expected.dtype.name, expected.shape)], settings)
    return Case(made, oracle=lambda _: [expected])


def by_tensorflow(op, inputs, settings=None):
    return Case(Op(op, inputs, [result(inputs[0].dtype)], settings))


def combiner(op, dtype):
    """Without an op, the second input is the result."""
    inputs, output = [result(dtype, ()), result(dtype, ())], result(dtype, ())
    return Graph(inputs, [Op(f"STABLEHLO_{op}", inputs, [output])], [output]) if op else Graph(inputs, [], inputs[1:])


def elementwise(rng, op):
    function = ELEMENTWISE[op]
    return by_numpy(op, [sample(rng, (3, 7)) for _ in range(getattr(function, "nin", 1))], function)


def binary(rng, op, dtype):
    if dtype == "float32" and op in ("AND", "OR", "SHIFT_LEFT"):
        return None
    inputs = [sample(rng, (3, 7), dtype) for _ in range(2)]
    if op == "SHIFT_LEFT":
        inputs[1].data = inputs[1].data % 40 - 4
        return by_numpy(op, inputs, np.left_shift)
    if op in ("AND", "OR"):
        return by_numpy(op, inputs, np.bitwise_and if op == "AND" else np.bitwise_or)
    return by_tensorflow(f"STABLEHLO_{op}", inputs)


def compare(rng, direction):
    code = getattr(schema.StablehloComparisonDirection, f"STABLEHLO_COMPARISON_DIRECTION_{direction}")
    inputs = [fed(rng.integers(0, 3, 20), "int32") for _ in range(2)]
    return by_numpy("COMPARE", inputs, COMPARISONS[direction], comparisonDirection=code)


def structural(rng, op):
    x, starts = sample(rng, (3, 4, 5)), [fed(start, "int32") for start in (-1, 1, 9)]

    def updated(whole, part, *_):
        whole = whole.copy()
        whole[:2, 1:3, 3:] = part
        return whole

    inputs, function, fields = {
        "BROADCAST_IN_DIM": (
            [x],
            lambda x: np.stack([x.transpose(2, 0, 1)] * 2, 1),
            {"broadcastDimensions": [2, 3, 0]},
        ),
        "CLAMP": ([fed(-0.5, "float32"), x, sample(rng, x.shape)], lambda low, x, high: x.clip(low, high), {}),
        "CONCATENATE": ([x, sample(rng, (3, 2, 5))], lambda *parts: np.concatenate(parts, 1), {"dimension": 1}),
        "CONVERT": ([x], lambda x: x.astype("int32"), {}),
        "DOT_GENERAL": (
            [x, sample(rng, (5, 2, 4))],
            lambda a, b: np.einsum("mbk,knb->bmn", a, b),
            {f"{side}BatchingDimensions": [axis] for side, axis in (("lhs", 1), ("rhs", 2))}
            | {f"{side}ContractingDimensions": [axis] for side, axis in (("lhs", 2), ("rhs", 0))},
        ),
        "DYNAMIC_SLICE": ([x, *starts], lambda x, *_: x[:2, 1:3, 3:], {"sliceSizes": [2, 2, 2]}),
        "DYNAMIC_UPDATE_SLICE": ([x, sample(rng, (2, 2, 2)), *starts], updated, {}),
        "IOTA": ([], lambda: np.indices((2, 3, 4), "float32")[1], {"iotaDimension": 1}),
        "REDUCE": (
            [x, fed(1.5, "float32")],
            lambda x, first: x.max((0, 2), initial=first),
            {"dimensions": [2, 0], "bodySubgraphIndex": combiner("MAXIMUM", "float32")},
        ),
        "RESHAPE": ([x], lambda x: x.reshape(6, 10), {}),
        "SELECT": ([sample(rng, x.shape, "bool"), x, sample(rng, x.shape)], np.where, {}),
        "SLICE": (
            [x],
            lambda x: x[1:3, 0:4:2, 1:5:3],
            {"startIndices": [1, 0, 1], "limitIndices": [3, 4, 5], "strides": [1, 2, 3]},
        ),
        "TRANSPOSE": ([x], lambda x: x.transpose(2, 0, 1), {"permutation": [2, 0, 1]}),
    }[op]
    return by_numpy(op, inputs, function, **fields)


def pad(rng, dtype, low, high, interior):
    settings = options("StablehloPad", edgePaddingLow=low, edgePaddingHigh=high, interiorPadding=interior)
    return by_tensorflow("STABLEHLO_PAD", [sample(rng, (4, 9), dtype), sample(rng, (), dtype)], settings)


def dilate(rng, dtype, steps):
    return by_tensorflow("DILATE", [sample(rng, (3, 1, 5), dtype), sizes(steps), sample(rng, (), dtype)])


def reduce_window(rng, function, dtype, strides, dilations, spread):
    """`spread` is None for the builtin op, which has no padding."""
    inputs = [fed(rng.integers(-3, 4, (5, 11)), dtype), fed(1, dtype)]
    if spread is None:
        code = getattr(schema.ReduceWindowFunction, function.replace("MULTIPLY", "MUL"))
        inputs += [sizes(values, "int64") for values in ([2, 3], strides, dilations)]
        return by_tensorflow("REDUCE_WINDOW", inputs, options("ReduceWindow", reduceFunction=code))
    settings = options(
        "StablehloReduceWindow",
        windowDimensions=[2, 3],
        windowStrides=strides,
        baseDilations=spread,
        windowDilations=dilations,
        padding=[1, 0, -1, 2],
        bodySubgraphIndex=combiner(function, dtype),
    )
    return by_tensorflow("STABLEHLO_REDUCE_WINDOW", inputs, settings)


# For an operand of 5x4x6: window axes, collapsed axes, start axes, the entry axis, the positions' shape, the window.
INDEXINGS = [
    ([1, 2], [0], [0], 1, (7, 1), (1, 4, 6)),
    ([2, 3], [0], [1, 0], 2, (2, 3, 2), (1, 2, 2)),
    ([0, 2], [1], [2, 1], 0, (2, 3), (5, 1, 3)),
    ([], [0, 1, 2], [0, 1, 2], 1, (8, 3), (1, 1, 1)),
]


def gather(rng, dtype, indexing):
    window_axes, collapsed, start_axes, entry_axis, shape, window = indexing
    settings = options(
        "StablehloGather",
        offsetDims=window_axes,
        collapsedSliceDims=collapsed,
        startIndexMap=start_axes,
        indexVectorDim=entry_axis,
        sliceSizes=list(window),
    )
    inputs = [sample(rng, (5, 4, 6), dtype), fed(rng.integers(0, 8, shape), "int64")]
    # TensorFlow takes the rank of the result from the file.
    output = result(dtype, (1,) * (len(shape) - 1 + len(window_axes)))
    return Case(Op("STABLEHLO_GATHER", inputs, [output], settings))


def scatter(rng, dtype, indexing, function):
    window_axes, collapsed, start_axes, entry_axis, shape, window = indexing
    batch = iter(np.delete(shape, entry_axis))
    kept = iter(np.delete(window, collapsed))
    updates = [next(kept if axis in window_axes else batch) for axis in range(len(shape) - 1 + len(window_axes))]
    settings = options(
        "StablehloScatter",
        updateWindowDims=window_axes,
        insertedWindowDims=collapsed,
        scatterDimsToOperandDims=start_axes,
        indexVectorDim=entry_axis,
        updateComputationSubgraphIndex=combiner(function, dtype),
    )
    inputs = [sample(rng, (5, 4, 6), dtype), fed(rng.integers(0, 6, shape), "int32"), sample(rng, updates, dtype)]
    if not function:  # which of two overlapping updates stays is not defined
        inputs[2].data[...] = 7
    return by_tensorflow("STABLEHLO_SCATTER", inputs, settings)


def random_bits(rng, form, dtype, shape):
    algorithm, words = form
    state = rng.integers(0, 1 << 64, words, "uint64")
    state[1] = (1 << 64) - 2  # so that the counter wraps
    settings = options("StablehloRngBitGenerator", algorithm=getattr(schema.RngAlgorithm, algorithm))
    outputs = [result("uint64", (words,)), result(dtype, shape)]
    return Case(Op("STABLEHLO_RNG_BIT_GENERATOR", [fed(state)], outputs, settings))


def test_elements_and_layout(sweep):
    ops = "BROADCAST_IN_DIM CLAMP CONCATENATE CONVERT DOT_GENERAL DYNAMIC_SLICE DYNAMIC_UPDATE_SLICE IOTA REDUCE"
    arithmetic = ["ADD", "MULTIPLY", "MAXIMUM", "MINIMUM", "AND", "OR", "SHIFT_LEFT"]
    sweep.check_all(
        (elementwise, {"op": list(ELEMENTWISE)}),
        (binary, {"op": arithmetic, "dtype": ["float32", "int32"]}),
        (compare, {"direction": list(COMPARISONS)}),
        (structural, {"op": [*ops.split(), "RESHAPE", "SELECT", "SLICE", "TRANSPOSE"]}),
    )


def test_windows_and_indexing(sweep):
    numbers = {"dtype": ["float32", "int32"]}
    edges = [[0, 0], [2, -1], [-2, 3]]
    functions = ["ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"]
    steps = [[1, 1], [2, 3]]
    generators = [("THREEFRY", 2), ("PHILOX", 2), ("PHILOX", 3), ("DEFAULT", 3)]
    sweep.check_all(
        (pad, numbers | {"low": edges, "high": edges[:2], "interior": [[0, 0], [1, 2]]}),
        (dilate, numbers | {"steps": [[1, 1, 1], [2, 3, 4]]}),
        (
            reduce_window,
            numbers | {"function": functions, "strides": steps, "dilations": steps, "spread": [None, *steps]},
        ),
        (gather, numbers | {"indexing": INDEXINGS}),
        (scatter, numbers | {"indexing": INDEXINGS, "function": ["", *functions]}),
        (random_bits, {"form": generators, "dtype": ["uint32", "int32", "uint64"], "shape": [(1,), (3, 7)]}),
    )
