"""TensorFlow's segment, sparse and ragged ops."""

import numpy as np
import pytest
import tensorflow as tf
from tf_harness import Fed, call, constant, draw, fed, sample

pytestmark = pytest.mark.slow

NUMBERS = ["float32", "float64", "float16", "int32", "int64", "uint8", "complex64"]
INDICES = ["int32", "int64"]
VALUES = ["float32", "int64", "string", "bool"]
BOTH = [False, True]


def small(rng, shape, dtype):
    """Sums and products of a few of these fit every type."""
    return fed(rng.integers(0, 4, shape) + (0.5 if "float" in dtype else 0), dtype)


def sorted_segments(rng, kind, dtype, index, ids):
    """TensorFlow has no CPU kernel for the second versions, which differ from the unsorted ops only in speed."""
    arguments = {"data": small(rng, (len(ids), 3), dtype), "segment_ids": fed(ids, index)}
    if not kind.endswith("V2"):
        return call("Segment" + kind, **arguments)
    return call(
        "Segment" + kind, **arguments, num_segments=6, oracle=getattr(tf.raw_ops, "UnsortedSegment" + kind[:-2])
    )


def unsorted_segments(rng, kind, dtype, index, shape):
    ids = fed(rng.integers(-1, 4, shape), index)
    return call("UnsortedSegment" + kind, data=small(rng, (4, 2, 3), dtype), segment_ids=ids, num_segments=5)


def sparse_segments(rng, kind, dtype, counted, ids):
    return call(
        f"SparseSegment{kind}{'WithNumSegments' * counted}",
        data=sample(rng, (5, 2, 3), dtype),
        indices=fed(rng.integers(0, 5, len(ids)), "int64"),
        segment_ids=fed(ids, "int32"),
        **({"num_segments": 7} if counted else {}),
    )


def bincount(rng, layout, dtype, mode):
    shape = (2, 5) if layout in ("Dense2", "") else (10,)
    values = fed(rng.integers(0, 7, shape), "int32")
    arguments = {"size": 5, "weights": small(rng, shape if mode == "weighted" else (0,), dtype)}
    if not layout:
        return call("Bincount", arr=values, **arguments)
    arguments["binary_output"] = mode == "binary"
    if layout == "Ragged":
        return call("RaggedBincount", splits=fed([0, 4, 4, 10], "int64"), values=values, **arguments)
    if layout.startswith("Sparse"):
        dense = (12,) if layout == "Sparse1" else (4, 3)
        indices = fed(np.argwhere(np.ones(dense))[:10], "int64")
        return call("SparseBincount", indices=indices, values=values, dense_shape=constant(dense), **arguments)
    return call("DenseBincount", input=values, **arguments)


def histogram(rng, dtype, bins):
    values = fed(rng.integers(-8, 30, (4, 9)) / 2, dtype)
    return call("HistogramFixedWidth", values=values, value_range=fed([-2, 10], dtype), nbins=bins)


def partition(rng, dtype, shape):
    parts = fed(rng.integers(0, 3, shape), "int32")
    return call("DynamicPartition", data=sample(rng, (4, 3, 2), dtype), partitions=parts, num_partitions=4)


def stitch(rng, op, dtype):
    indices = [np.array(6), np.array([4, 1]), np.array([[5, 2], [0, 3]]), np.array([])]
    data = [sample(rng, (*places.shape, 2), dtype) for places in indices]
    return call(op, indices=[fed(places, "int32") for places in indices], data=data)


def repeating(rng, shape, dtype):
    return fed(draw(rng, (2,), dtype)[rng.integers(0, 2, shape)], dtype)


def unique(rng, op, dtype, index, axis):
    if not op.endswith("V2"):
        return call(op, x=repeating(rng, (9,), dtype), out_idx=index)
    shape = (7, 5) if axis else (9,)
    return call(op, x=repeating(rng, shape, dtype), axis=constant(axis, "int64"), out_idx=index)


def list_difference(rng, dtype, count):
    values = np.arange(6).astype("S" if dtype == "string" else dtype)
    return call("ListDiff", x=fed(rng.choice(values, 9)), y=fed(rng.choice(values, count)))


def test_segments(tf_sweep):
    kinds = ["Sum", "Prod", "Max", "Min"]
    ids = [[], [0], [1, 1, 2, 4, 4, 4]]
    layouts = ["", "Dense1", "Dense2", "Ragged", "Sparse1", "Sparse2"]
    uniques = ["Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2"]
    tf_sweep.check_all(
        (
            sorted_segments,
            {
                "kind": [*kinds, "Mean", *(kind + "V2" for kind in kinds)],
                "dtype": NUMBERS,
                "index": INDICES,
                "ids": ids,
            },
        ),
        (unsorted_segments, {"kind": kinds, "dtype": NUMBERS, "index": INDICES, "shape": [(), (4,), (4, 2)]}),
        *[
            (sparse_segments, {"kind": [kind], "dtype": NUMBERS[:3], "counted": BOTH, "ids": ids})
            for kind in ("Sum", "Mean", "SqrtN")
        ],
        (bincount, {"layout": layouts, "dtype": ["float32", "int64"], "mode": ["plain", "weighted", "binary"]}),
        (histogram, {"dtype": ["float32", "float64", "int32"], "bins": [1, 4, 7]}),
        (partition, {"dtype": VALUES, "shape": [(), (4,), (4, 3)]}),
        (stitch, {"op": ["DynamicStitch", "ParallelDynamicStitch"], "dtype": VALUES}),
        (unique, {"op": uniques, "dtype": VALUES, "index": INDICES, "axis": [[], [0], [-1]]}),
        (list_difference, {"dtype": VALUES[:3], "count": [0, 4]}),
    )


def sparse(rng, names, shape, dtype="float32", density=0.4, shuffled=False):
    """The indices, values and shape of a sparse tensor, as the arguments of these names."""
    indices = np.argwhere(rng.random(shape) < density)
    parts = [fed(rng.permutation(indices) if shuffled else indices, "int64"), sample(rng, (len(indices),), dtype)]
    return dict(zip(names.split(), [*parts, fed(shape, "int64")], strict=True))


def to_dense(rng, dtype, shape, density):
    parts = sparse(rng, "sparse_indices sparse_values output_shape", shape, dtype, density)
    return call("SparseToDense", **parts, default_value=sample(rng, (), dtype))


def with_dense(rng, op, shape):
    if op == "SparseTensorDenseAdd":
        return call(op, **sparse(rng, "a_indices a_values a_shape", (3, 4, 2)), b=sample(rng, (3, 4, 2)))
    return call(op, **sparse(rng, "sp_indices sp_values sp_shape", (3, 4, 2)), dense=sample(rng, shape))


def product(rng, dtype, adjoint_a, adjoint_b):
    parts = sparse(rng, "a_indices a_values a_shape", (5, 4) if adjoint_a else (4, 5), dtype)
    dense = sample(rng, (3, 5) if adjoint_b else (5, 3), dtype)
    return call("SparseTensorDenseMatMul", **parts, b=dense, adjoint_a=adjoint_a, adjoint_b=adjoint_b)


def reshape(rng, shape, density):
    parts = sparse(rng, "input_indices values input_shape", (3, 4, 2), density=density)
    del parts["values"]
    return call("SparseReshape", **parts, new_shape=fed(shape, "int64"))


def rearrange(rng, op, dtype, density):
    if op == "SparseReorder":
        return call(op, **sparse(rng, "input_indices input_values input_shape", (3, 4, 2), dtype, density, True))
    if op == "SparseFillEmptyRows":
        parts = sparse(rng, "indices values dense_shape", (7, 2), dtype, density, shuffled=True)
        return call(op, **parts, default_value=sample(rng, (), dtype))
    parts = sparse(rng, "indices values shape", (4, 5), dtype, density)
    if op == "SparseSplit":
        return call(op, split_dim=constant(-1, "int64"), **parts, num_split=3)
    return call(op, **parts, start=fed([1, 2], "int64"), size=fed([2, 9], "int64"))


def concatenate(rng, dtype, axis):
    shapes = [(size, 3) if axis == 0 else (3, size) for size in (2, 1, 4)]
    parts = [sparse(rng, "indices values shapes", shape, dtype) for shape in shapes]
    return call("SparseConcat", **{key: [part[key] for part in parts] for key in parts[0]}, concat_dim=axis)


def add(rng, dtype, threshold):
    a, b = (sparse(rng, f"{side}_indices {side}_values {side}_shape", (4, 5), dtype, 0.6) for side in "ab")
    return call("SparseAdd", **a, **b, thresh=constant(threshold, "float32"))


def reduce(rng, op, axes, keep):
    parts = sparse(rng, "input_indices input_values input_shape", (3, 4, 2), shuffled=True)
    return call(op, **parts, reduction_axes=constant(axes, "int32"), keep_dims=keep)


def softmax(rng, shape):
    return call("SparseSoftmax", **sparse(rng, "sp_indices sp_values sp_shape", shape))


def cross(rng, buckets, types):
    if buckets is None and "int64" in types:
        return None
    parts = [sparse(rng, "indices values shapes", (4, 3), dtype, 0.6) for dtype in types[1:]]
    arguments = {key: [part[key] for part in parts] for key in ("indices", "values", "shapes")}
    arguments["dense_inputs"] = [sample(rng, (4, 2), types[0])]
    if buckets == "separated":
        return call("SparseCrossV2", **arguments, sep="+")
    result = "string" if buckets is None else "int64"
    options = {"hashed_output": buckets is not None, "num_buckets": buckets or 0, "hash_key": 0xDECAFCAFFE}
    return call("SparseCross", **arguments, **options, out_type=result, internal_type=result)


def extreme(rng, op, dtype):
    a, b = (sparse(rng, f"{side}_indices {side}_values {side}_shape", (4, 5), dtype, 0.6) for side in "ab")
    return call(op, **a, **b)


def rows(rng, name, shape, dtype, density=0.6):
    """A sparse tensor in whose rows values recur."""
    parts = sparse(rng, f"{name}_indices {name}_values {name}_shape", shape, density=density)
    return parts | {f"{name}_values": repeating(rng, parts[f"{name}_values"].value.shape, dtype)}


def set_operation(rng, kinds, operation, dtype, shape):
    sets = {}
    for name, kind, width in zip(["set1", "set2"], kinds.split("To"), [3, 2], strict=True):
        size = (*shape, width)
        sets |= {name: repeating(rng, size, dtype)} if kind == "Dense" else rows(rng, name, size, dtype)
    return call(kinds + "SetOperation", **sets, set_operation=operation)


def set_size(rng, dtype, density):
    return call("SetSize", **rows(rng, "set", (2, 3, 5), dtype, density))


def edit_distance(rng, dtype, normalize, density):
    a, b = rows(rng, "hypothesis", (3, 2, 5), dtype, density), rows(rng, "truth", (3, 3, 4), dtype, density)
    return call("EditDistance", **a, **b, normalize=normalize)


def test_pairs_of_sparse_tensors(tf_sweep):
    kinds, types = ["DenseToDense", "DenseToSparse", "SparseToSparse"], ["int32", "string"]
    operations = ["a-b", "b-a", "intersection", "union"]
    tf_sweep.check_all(
        (extreme, {"op": ["SparseSparseMaximum", "SparseSparseMinimum"], "dtype": ["float32", "int64"]}),
        (set_operation, {"kinds": kinds, "operation": operations, "dtype": types, "shape": [(4,), (2, 3)]}),
        (set_size, {"dtype": types, "density": [0, 0.6]}),
        (edit_distance, {"dtype": types, "normalize": BOTH, "density": [0.2, 0.8]}),
    )


def test_sparse(tf_sweep):
    arithmetic = ["SparseTensorDenseAdd", "SparseDenseCwiseAdd", "SparseDenseCwiseMul", "SparseDenseCwiseDiv"]
    moves = ["SparseReorder", "SparseFillEmptyRows", "SparseSplit", "SparseSlice"]
    reductions = [f"SparseReduce{kind}{form}" for kind in ("Sum", "Max") for form in ("", "Sparse")]
    tf_sweep.check_all(
        (to_dense, {"dtype": VALUES, "shape": [(6,), (3, 2, 4)], "density": [0, 0.4]}),
        (with_dense, {"op": arithmetic, "shape": [(), (2,), (3, 1, 2)]}),
        (product, {"dtype": ["float32", "complex64"], "adjoint_a": BOTH, "adjoint_b": BOTH}),
        (reshape, {"shape": [(24,), (2, -1), (2, 1, 3, 4)], "density": [0, 0.4]}),
        (rearrange, {"op": moves, "dtype": VALUES, "density": [0, 0.4, 1]}),
        (concatenate, {"dtype": VALUES[:3], "axis": [0, 1, -1]}),
        (add, {"dtype": ["float32", "complex64"], "threshold": [0, 0.8]}),
        (reduce, {"op": reductions, "axes": [[1], [-1, 0], [0, 1, 2]], "keep": BOTH}),
        (softmax, {"shape": [(4, 5), (2, 3, 4)]}),
        (
            cross,
            {
                "buckets": [None, "separated", 0, 100],
                "types": [["string"], ["int64", "string"], ["string", "int64", "string"]],
            },
        ),
    )


SPLITS = [[0, 2, 2, 5], [0, 1, 4, 4, 5, 8]]


def nested_splits(depth, index):
    return [fed(splits, index) for splits in SPLITS[-depth:]]


def ragged_range(rng, dtype, index, scalar):
    deltas = fed(2 if scalar else [1, -2, 3, 1], dtype)
    return call(
        "RaggedRange", starts=fed([0, 7, 2, 5], dtype), limits=fed([3, 0, 9, 5], dtype), deltas=deltas, Tsplits=index
    )


def ragged_to_sparse(rng, depth, index, dtype, inner):
    values = sample(rng, (8, *inner), dtype)
    return call("RaggedTensorToSparse", rt_nested_splits=nested_splits(depth, index), rt_dense_values=values)


def ragged_to_dense(rng, depth, by_ids, dtype, inner, limit):
    partitions, kinds = nested_splits(depth, "int64"), ["ROW_SPLITS"] * depth
    if by_ids:
        rows = [Fed(tf.ragged.row_splits_to_segment_ids(splits.value)) for splits in partitions]
        partitions = [fed(len(SPLITS[-depth]) - 1, "int64"), *rows]
        kinds = ["FIRST_DIM_SIZE"] + ["VALUE_ROWIDS"] * depth
    shape = -1 if limit is None else [*limit[-depth - 1 :], *inner]
    return call(
        "RaggedTensorToTensor",
        shape=constant(shape, "int64"),
        values=sample(rng, (8, *inner), dtype),
        default_value=sample(rng, inner, dtype),
        row_partition_tensors=partitions,
        row_partition_types=kinds,
    )


def ragged_gather(rng, depth, index, dtype, shape):
    return call(
        "RaggedGather",
        params_nested_splits=nested_splits(depth, index),
        params_dense_values=sample(rng, (8, 2), dtype),
        indices=fed(rng.integers(0, 3, shape), "int32"),
        OUTPUT_RAGGED_RANK=depth + len(shape) - 1,
    )


def ragged_fill(rng, dtype):
    rows = fed([0, 0, 3], "int64")
    values, default = sample(rng, (3,), dtype), sample(rng, (), dtype)
    return call("RaggedFillEmptyRows", value_rowids=rows, values=values, nrows=fed(5, "int64"), default_value=default)


def test_ragged(tf_sweep):
    limits = [None, (-1, -1, -1), (2, -1, 2), (6, 7, 4)]
    tf_sweep.check_all(
        (ragged_range, {"dtype": ["int32", "int64", "float32"], "index": INDICES, "scalar": BOTH}),
        (ragged_to_sparse, {"depth": [1, 2], "index": INDICES, "dtype": VALUES, "inner": [(), (2, 3)]}),
        (ragged_to_dense, {"depth": [1, 2], "by_ids": BOTH, "dtype": VALUES, "inner": [(), (2,)], "limit": limits}),
        (ragged_gather, {"depth": [1, 2], "index": INDICES, "dtype": VALUES, "shape": [(0,), (4,), (2, 3)]}),
        (ragged_fill, {"dtype": VALUES[:3]}),
    )
