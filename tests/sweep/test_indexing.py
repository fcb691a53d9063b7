"""Ops that read or write at positions which a tensor gives."""

import numpy as np
from harness import ALL_KERNELS, Case
from tflite_model import Op, constant, fed, options, random_values, result, sample, schema, sizes

BOTH = [False, True]
INDEX = ["int32", "int64"]
NUMBERS = ["float32", "int8", "int32", "int64"]


def giving(dtype, op, inputs, settings=None):
    return Case(Op(op, inputs, [result(dtype)], settings))


def coordinates(rng, shape, leading, dtype):
    return fed(rng.integers(0, shape, (*leading, len(shape))), dtype)


def gather(rng, dtype, index, form, free):
    axis, batch_dims, shape = form
    if dtype == "string":  # TensorFlow gathers strings from vectors only
        return giving(dtype, "GATHER", [sample(rng, (5,), dtype), fed([4, 0, 4], index)], options("Gather"))
    inputs = [sample(rng, (3, 5, 9), dtype, free), fed(rng.integers(0, 3, shape), index)]
    return giving(dtype, "GATHER", inputs, options("Gather", axis=axis, batchDims=batch_dims))


def gather_nd(rng, dtype, index, depth, leading):
    return giving(
        dtype, "GATHER_ND", [sample(rng, (3, 5, 9), dtype), coordinates(rng, (3, 5, 9)[:depth], leading, index)]
    )


def embedding(rng, dtype, scales):
    if (dtype == "float32") != (scales == 0):
        return None
    scale = rng.uniform(0.01, 0.1, scales) if scales else None
    table = constant(random_values(rng, (7, 10), dtype), dtype, scale=scale)
    return giving("float32", "EMBEDDING_LOOKUP", [fed(rng.integers(0, 7, 5), "int32"), table])


def sparse_embedding(rng, combiner):
    positions = [[0, 0, 0], [0, 0, 1], [0, 1, 0], [2, 1, 0], [2, 1, 1], [2, 1, 3]]
    inputs = [fed(rng.integers(0, 7, 6), "int32"), fed(positions, "int32"), sizes([3, 2, 4])]
    inputs += [fed(rng.uniform(0.5, 2, 6), "float32"), sample(rng, (7, 2, 5))]
    settings = options("EmbeddingLookupSparse", combiner=getattr(schema.CombinerType, combiner))
    return giving("float32", "EMBEDDING_LOOKUP_SPARSE", inputs, settings)


def scatter_nd(rng, dtype, depth):
    shape = (3, 2, 9)
    updates = sample(rng, (4, 2, *shape[depth:]), dtype)
    return giving(dtype, "SCATTER_ND", [coordinates(rng, shape[:depth], (4, 2), "int32"), updates, sizes(shape)])


def sparse_to_dense(rng, dtype, index, form):
    positions, shape, values = form
    inputs = [fed(positions, index), sizes(shape, index), sample(rng, values, dtype), sample(rng, (), dtype)]
    return giving(dtype, "SPARSE_TO_DENSE", inputs, options("SparseToDense"))


def segments(rng, op, dtype, free):
    data = sample(rng, (6, 9), dtype, free)
    if op == "SEGMENT_SUM":
        ids = (fed if free else constant)([0, 0, 1, 2, 2, 2], "int32")
        return Case(Op(op, [data, ids], [result(dtype)]), resolver=ALL_KERNELS)
    return giving(dtype, f"UNSORTED_SEGMENT_{op}", [data, fed([3, 0, -1, 3, 1, -7], "int32"), sizes(5)])


def one_hot(rng, dtype, index, axis, known):
    depth = (constant if known else fed)(5, "int32")
    inputs = [fed(rng.integers(-1, 7, (3, 4)), index), depth, sample(rng, (), dtype), sample(rng, (), dtype)]
    return giving(dtype, "ONE_HOT", inputs, options("OneHot", axis=axis))


def diagonal(rng, dtype, matrix, free):
    line = sample(rng, (2, 3), dtype, free)
    if matrix is None:
        return giving(dtype, "MATRIX_DIAG", [line])
    return giving(dtype, "MATRIX_SET_DIAG", [sample(rng, (2, *matrix), dtype, free), line])


def reverse_sequence(rng, dtype, index, axes, free):
    x = sample(rng, (4, 5, 6), dtype, free)
    lengths = fed(np.arange(x.shape[axes[0]]) * 2 % (x.shape[axes[1]] + 1), index)
    return giving(dtype, "REVERSE_SEQUENCE", [x, lengths], options("ReverseSequence", batchDim=axes[0], seqDim=axes[1]))


def test_gathering(sweep):
    forms = [(0, 0, ()), (1, 0, (2, 4)), (-1, 0, (11,)), (2, 1, (3, 4)), (1, -1, (3, 2))]
    anything = {"dtype": [*NUMBERS, "bool", "string"], "index": INDEX}
    axes = [(0, 1), (1, 0), (2, 1), (0, 2)]
    sweep.check_all(
        (gather, anything | {"form": forms, "free": BOTH}),
        (gather_nd, anything | {"depth": [1, 2, 3], "leading": [(4,), (2, 3)]}),
        (embedding, {"dtype": ["float32", "int8", "uint8", "int4"], "scales": [0, 1, 7]}),
        (sparse_embedding, {"combiner": ["SUM", "MEAN", "SQRTN"]}),
        (reverse_sequence, {"dtype": ["float32", "uint8", "int64"], "index": INDEX, "axes": axes, "free": BOTH}),
    )


def test_scattering(sweep):
    forms = [([2], [5], ()), ([1, 4], [6], (2,)), ([[0, 1], [2, 0], [2, 3]], [3, 4], (3,)), ([[1, 1]], [2, 2], ())]
    reducers = ["SEGMENT_SUM", "SUM", "PROD", "MAX", "MIN"]
    sweep.check_all(
        (scatter_nd, {"dtype": [*NUMBERS, "bool"], "depth": [1, 2, 3]}),
        (sparse_to_dense, {"dtype": NUMBERS, "index": INDEX, "form": forms}),
        (segments, {"op": reducers, "dtype": ["float32", "int32"], "free": BOTH}),
        (one_hot, {"dtype": [*NUMBERS, "bool"], "index": INDEX, "axis": [-1, 0, 1], "known": BOTH}),
        (diagonal, {"dtype": NUMBERS, "matrix": [None, (3, 3), (3, 5), (4, 3)], "free": BOTH}),
    )
