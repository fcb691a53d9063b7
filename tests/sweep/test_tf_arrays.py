"""TensorFlow's ops that rearrange, cut, index and search tensors."""

import numpy as np
import pytest
import tensorflow as tf
from tf_harness import EVERY_TYPE, FLOATS, NUMBERS, QUANTIZED, call, constant, draw, fed, sample

pytestmark = pytest.mark.slow

BOTH = [False, True]
INDEX_TYPES = ["int32", "int64"]
FEW_TYPES = ["float32", "float16", "int8", "int64", "complex64", "bool", "string"]


def integers(values, dtype="int32"):
    return constant(np.asarray(values, "int64"), dtype)


def of_shape(rng, op, shape, dtype):
    x = sample(rng, shape)
    if op == "ShapeN":
        return call(op, input=[x, sample(rng, (4, 1))], out_type=dtype)
    return call(op, input=x, **({} if op == "Rank" else {"out_type": dtype}))


def filled(rng, op, dtype, shape):
    if op == "Fill":
        return call(op, dims=integers(shape), value=sample(rng, (), dtype))
    if op == "Empty":
        return call(op, shape=integers(shape), dtype=dtype, init=True)
    if op == "BroadcastTo":
        return call(op, input=sample(rng, shape[1:], dtype), shape=integers((2, *shape), "int64"))
    return call(op, x=sample(rng, shape, dtype))


def of_two_shapes(rng, op, shapes):
    return call(op, s0=integers(shapes[0]), s1=integers(shapes[1]))


def concat_offset(rng, axis):
    return call("ConcatOffset", concat_dim=axis, shape=[integers([2, size, 3]) for size in (1, 4, 2)])


def data_format(rng, layouts, given):
    options = {"src_format": layouts[0], "dst_format": layouts[1]}
    rank = len(layouts[0])
    if given == "axes":
        return call("DataFormatDimMap", x=fed(np.arange(-rank, rank), "int32"), **options)
    shape = {"sizes": (rank,), "pairs": (rank, 2), "spatial": (rank - 2,)}[given]
    return call("DataFormatVecPermute", x=constant(draw(rng, shape, "int32")), **options)


def test_shapes(tf_sweep):
    shapes = [(), (0, 2), (2, 3, 4)]
    pairs = [([2, 1, 3], [4, 1]), ([], [5]), ([1, 2], [1, 2]), ([1, 1, 2], [1, 2])]
    layouts = [("NHWC", "NCHW"), ("NCHW", "WHCN"), ("NCDHW", "NDHWC")]
    tf_sweep.check_all(
        (of_shape, {"op": ["Rank", "Shape", "ShapeN", "Size"], "shape": shapes, "dtype": INDEX_TYPES}),
        (
            filled,
            {"op": ["BroadcastTo", "Empty", "Fill", "OnesLike", "ZerosLike"], "dtype": EVERY_TYPE, "shape": shapes},
        ),
        (of_two_shapes, {"op": ["BroadcastArgs", "BroadcastGradientArgs"], "shapes": pairs}),
        (concat_offset, {"axis": [1, -2]}),
        (data_format, {"layouts": layouts, "given": ["axes", "sizes", "pairs", "spatial"]}),
    )


REARRANGEMENTS = {
    "flatten": ("Reshape", "tensor", {"shape": [-1, 4]}),
    "expand": ("ExpandDims", "input", {"axis": -2}),
    "squeeze": ("Squeeze", "input", {}),
    "squeeze one": ("Squeeze", "input", {"axis": [-3]}),
    "transpose": ("Transpose", "x", {"perm": [2, 0, 3, 1]}),
    "adjoint": ("ConjugateTranspose", "x", {"perm": [3, 1, 0, 2]}),
    "flags": ("Reverse", "tensor", {"dims": [True, False, False, True]}),
    "reverse": ("ReverseV2", "tensor", {"axis": [-1, 2]}),
    "sequences": ("ReverseSequence", "input", {"seq_lengths": [4, 0, 3], "seq_dim": 3, "batch_dim": 2}),
    "roll": ("Roll", "input", {"shift": [1, -6, 3], "axis": [0, -1, 3]}),
    "tile": ("Tile", "input", {"multiples": [2, 3, 1, 2]}),
    "slice": ("Slice", "input", {"begin": [1, 0, 1, 0], "size": [1, -1, -1, 3]}),
    "unpack": ("Unpack", "value", {"num": 3, "axis": -2}),
    "split": ("Split", "value", {"axis": -1, "num_split": 2}),
    "split unevenly": ("SplitV", "value", {"size_splits": [1, -1, 0], "axis": 3, "num_split": 3}),
    "pad": ("Pad", "input", {"paddings": [[0, 1], [2, 0], [0, 0], [1, 3]]}),
    "reflect": ("MirrorPad", "input", {"paddings": [[1, 1], [0, 0], [2, 0], [1, 3]], "mode": "REFLECT"}),
    "repeat": ("MirrorPad", "input", {"paddings": [[2, 1], [1, 0], [0, 0], [1, 4]], "mode": "SYMMETRIC"}),
}


def rearranged(rng, how, dtype):
    op, argument, options = REARRANGEMENTS[how]
    return call(op, **{argument: sample(rng, (2, 1, 3, 4), dtype)}, **options)


def padded_with(rng, dtype):
    return call(
        "PadV2", input=sample(rng, (2, 3), dtype), paddings=[[1, 0], [2, 2]], constant_values=sample(rng, (), dtype)
    )


def folded_back(rng, mode):
    return call("MirrorPadGrad", input=sample(rng, (7, 3, 9)), paddings=[[2, 1], [0, 0], [3, 2]], mode=mode)


def joined(rng, op, dtype, axis):
    parts = [sample(rng, (2, 3, 2), dtype) for _ in range(3)]
    if op == "ParallelConcat":
        parts = [sample(rng, (1, 3), dtype) for _ in range(2)]
        return call(op, values=parts, shape=(2, 3), fixed=True, oracle=lambda values, shape: tf.concat(values, 0))
    return call(op, values=parts, **{"concat_dim" if op == "Concat" else "axis": axis})


def depth_blocks(rng, op, dtype, layout):
    def channels_last(input, block_size, data_format):
        return tf.transpose(
            getattr(tf.raw_ops, op)(input=tf.transpose(input, [0, 2, 3, 1]), block_size=block_size), [0, 3, 1, 2]
        )

    oracle = channels_last if layout == "NCHW" else None
    return call(op, input=sample(rng, (2, 4, 6, 8), dtype), block_size=2, data_format=layout, oracle=oracle)


def batch_blocks(rng, op, blocks, rest):
    margins = [[1, block - 1] for block in blocks]
    x = sample(rng, (12, *[6] * len(blocks), *rest))
    options = {"paddings" if op.startswith("Space") else "crops": margins}
    if op.endswith("ND"):
        return call(op, input=x, block_shape=blocks, **options)
    return call(op, input=x, block_size=2, **options) if (blocks, rest) == ([2, 2], (3,)) else None


def test_rearranging(tf_sweep):
    blocking = ["BatchToSpace", "BatchToSpaceND", "SpaceToBatch", "SpaceToBatchND"]
    tf_sweep.check_all(
        (rearranged, {"how": list(REARRANGEMENTS), "dtype": EVERY_TYPE + QUANTIZED}),
        (padded_with, {"dtype": FEW_TYPES}),
        (folded_back, {"mode": ["REFLECT", "SYMMETRIC"]}),
        (joined, {"op": ["Concat", "ConcatV2", "Pack", "ParallelConcat"], "dtype": FEW_TYPES, "axis": [0, 1, -1]}),
        (depth_blocks, {"op": ["DepthToSpace", "SpaceToDepth"], "dtype": FEW_TYPES[:3], "layout": ["NHWC", "NCHW"]}),
        (batch_blocks, {"op": blocking, "blocks": [[3], [2, 2], [1, 3, 2]], "rest": [(), (3,), (2, 2)]}),
    )


def random_index(rng, shape):
    """The operands and masks of a strided slice with entries of every kind, in a random order."""
    kinds = [rng.choice(["range", "range", "single"]) for _ in range(rng.integers(0, len(shape) + 1))]
    sizes = list(shape[: len(kinds)])
    if rng.random() < 0.5:
        at = rng.integers(0, len(kinds) + 1)
        sizes = [*shape[:at], 1, *shape[len(shape) - len(kinds) + at :]]
        kinds.insert(at, "ellipsis")
    for _ in range(rng.integers(0, 3)):
        at = rng.integers(0, len(kinds) + 1)
        kinds.insert(at, "new")
        sizes.insert(at, 1)
    begin = [
        rng.integers(-size, size) if kind == "single" else rng.integers(-size - 1, size // 2 + 1)
        for kind, size in zip(kinds, sizes, strict=True)
    ]
    end = [rng.integers(-size - 1, size + 3) for size in sizes]
    strides = [rng.choice([1, 1, 2, -1, -2]) if kind == "range" else 1 for kind in kinds]
    names = {"ellipsis": "ellipsis_mask", "new": "new_axis_mask", "single": "shrink_axis_mask"}
    masks = {mask: sum(1 << at for at, kind in enumerate(kinds) if kind == name) for name, mask in names.items()}
    masks |= {mask: int(rng.integers(0, 32) | rng.integers(0, 32)) for mask in ("begin_mask", "end_mask")}
    return begin, end, strides, masks


def strided(rng, op, dtype, variant, bounds):
    shape = (4, 5, 3, 6)
    begin, end, strides, masks = random_index(rng, shape)
    given = fed if bounds == "fed" else constant
    index = {"begin": given(begin, "int32"), "end": given(end, "int32"), "strides": integers(strides), **masks}
    x = sample(rng, shape, dtype)
    cut = call("StridedSlice", input=x, **index)
    if op == "StridedSlice":
        return cut
    values = sample(rng, tuple(cut.expected[0].shape), dtype)
    if op == "StridedSliceGrad":
        return call(op, shape=shape, dy=values, **index)
    return call(op, input=x, value=values, **index)


def test_strided_slices(tf_sweep):
    grid = {"dtype": FEW_TYPES, "bounds": ["constant", "fed"]}
    tf_sweep.check_all(
        (strided, {"op": ["StridedSlice"], "variant": range(24), **grid}),
        (strided, {"op": ["StridedSliceGrad", "TensorStridedSliceUpdate"], "variant": range(6), **grid}),
    )


def gathered(rng, dtype, index_type, axis, batch):
    indices = fed(rng.integers(0, 3, (*(3, 4)[:batch], 2, 2)), index_type)
    x = sample(rng, (3, 4, 5, 3), dtype)
    if axis is None:
        return call("Gather", params=x, indices=indices)
    return call("GatherV2", params=x, indices=indices, axis=axis, batch_dims=batch) if axis % 4 >= batch else None


def gathered_nd(rng, dtype, indices):
    return call("GatherNd", params=sample(rng, (3, 4, 5), dtype), indices=fed(rng.integers(0, 3, indices)))


def scattered(rng, op, dtype, depth):
    shape = (4, 3, 2)
    count = int(np.prod(shape[:depth]))
    places = rng.choice(count, 4, replace="Update" not in op)
    indices = fed(np.stack(np.unravel_index(places, shape[:depth]), -1), "int32")
    updates = sample(rng, (4, *shape[depth:]), dtype)
    if op == "ScatterNd":
        return call(op, indices=indices, updates=updates, shape=shape)
    if op.startswith("Inplace"):
        # These write into the tensor that they are given.
        def on_a_copy(x, i, v):
            return getattr(tf.raw_ops, op)(x=tf.raw_ops.DeepCopy(x=x), i=i, v=v)

        plain = depth == 1 and dtype != "bool"
        return call(on_a_copy, x=sample(rng, shape, dtype), i=fed(places, "int32"), v=updates) if plain else None
    into = {"tensor" if op.startswith("Tensor") else "input": sample(rng, shape, dtype)}
    return call(op, **into, indices=indices, updates=updates)


def one_hot(rng, dtype, index_type, axis):
    on, off = sample(rng, (), dtype), sample(rng, (), dtype)
    return call(
        "OneHot",
        indices=fed(rng.integers(-1, 6, (2, 3)), index_type),
        depth=300 if index_type == "uint8" else 5,
        on_value=on,
        off_value=off,
        axis=axis,
    )


def inverted(rng, dtype):
    return call("InvertPermutation", x=fed(rng.permutation(7), dtype))


def unravelled(rng, shape):
    return call("UnravelIndex", indices=fed(rng.integers(0, 60, shape)), dims=integers([3, 4, 5], "int64"))


def test_indexing(tf_sweep):
    scatters = [
        "InplaceAdd",
        "InplaceSub",
        "InplaceUpdate",
        "ScatterNd",
        "ScatterNdNonAliasingAdd",
        "TensorScatterAdd",
        "TensorScatterMax",
        "TensorScatterMin",
        "TensorScatterSub",
        "TensorScatterUpdate",
    ]
    tf_sweep.check_all(
        (
            gathered,
            {"dtype": EVERY_TYPE + QUANTIZED, "index_type": INDEX_TYPES, "axis": [None, 0, 2, -1], "batch": [0, 1, 2]},
        ),
        (gathered_nd, {"dtype": FEW_TYPES, "indices": [(3,), (4, 1), (2, 3, 2), (0, 2), (2, 0)]}),
        (scattered, {"op": scatters, "dtype": [*NUMBERS, "bool"], "depth": [1, 2, 3]}),
        (one_hot, {"dtype": FEW_TYPES, "index_type": [*INDEX_TYPES, "uint8"], "axis": [-1, 0, 1]}),
        (inverted, {"dtype": INDEX_TYPES}),
        (unravelled, {"shape": [(), (6,)]}),
    )


def nonzero(rng, dtype, shape):
    return call("Where", condition=fed(rng.integers(0, 2, shape), dtype))


def bound(rng, op, dtype, length):
    rows = np.sort(rng.integers(0, 9, (3, length)))
    return call(op, sorted_inputs=fed(rows, dtype), values=fed(rng.integers(0, 10, (3, 6)), dtype), out_type="int64")


def top_k(rng, op, dtype, k):
    x = fed(rng.integers(0, 6, (2, 3, 7)), dtype)
    if op == "TopK":
        return call(op, input=x, k=k, oracle=tf.raw_ops.TopKV2)
    return call(op, input=x, k=k, index_type="int64" if k == 1 else "int32")


def nth_element(rng, dtype, n, reverse):
    return call("NthElement", input=sample(rng, (3, 7), dtype), n=n, reverse=reverse)


def in_top_k(rng, op, k):
    scores = rng.integers(0, 4, (12, 5)).astype("float32")
    scores[0, 0] = np.nan
    return call(op, predictions=fed(scores), targets=fed(rng.integers(-1, 6, 12), "int32"), k=k)


def test_searching(tf_sweep):
    ordered = [*FLOATS, "int32", "uint8"]
    tf_sweep.check_all(
        (nonzero, {"dtype": ["bool", "float32", "int8", "complex64"], "shape": [(0,), (9,), (2, 3, 4)]}),
        (bound, {"op": ["LowerBound", "UpperBound"], "dtype": ordered, "length": [1, 2, 7, 8]}),
        (top_k, {"op": ["TopK", "TopKV2"], "dtype": ordered, "k": [0, 1, 3, 7]}),
        (nth_element, {"dtype": ordered, "n": [0, 3, 6], "reverse": BOTH}),
        (in_top_k, {"op": ["InTopK", "InTopKV2"], "k": [1, 3]}),
    )


def main_diagonal(rng, op, dtype, shape):
    if op in ("Diag", "MatrixDiag"):
        return call(op, diagonal=sample(rng, shape[:-1], dtype))
    if op == "MatrixSetDiag":
        return call(op, input=sample(rng, shape, dtype), diagonal=sample(rng, (*shape[:-2], min(shape[-2:])), dtype))
    return call(op, input=sample(rng, shape[:-1] * 2 if op == "DiagPart" else shape, dtype))


def diagonals(rng, op, dtype, shape, k, align):
    options = {"k": k} | ({"align": align} if align else {})
    version = "V3" if align else "V2"
    x, padding = sample(rng, shape, dtype), sample(rng, (), dtype)
    part = call("MatrixDiagPart" + version, input=x, padding_value=padding, **options)
    if op == "MatrixDiagPart" or part is None:
        return part
    packed = sample(rng, tuple(part.expected[0].shape), dtype)
    # TensorFlow's shape functions refuse a free number or length of diagonals.
    options["fixed"] = isinstance(k, tuple) or op == "MatrixDiag"
    if op == "MatrixSetDiag":
        return call(op + version, input=x, diagonal=packed, **options)
    rows, columns = [shape[-2:], (-1, -1)][rng.integers(2)]
    options |= {"num_rows": rows, "num_cols": columns}
    return call(op + version, diagonal=packed, padding_value=padding, **options)


def band(rng, dtype, shape, widths):
    return call("MatrixBandPart", input=sample(rng, shape, dtype), num_lower=fed(widths[0]), num_upper=fed(widths[1]))


def test_diagonals(tf_sweep):
    grid = {"dtype": FEW_TYPES[:-1], "shape": [(4, 4), (2, 3, 5), (2, 1, 6, 3)]}
    ops = ["MatrixDiag", "MatrixDiagPart", "MatrixSetDiag"]
    ranges = [0, 2, -1, (-2, 1), (1, 2), (-2, -1)]
    tf_sweep.check_all(
        (main_diagonal, {"op": [*ops, "Diag", "DiagPart"], **grid}),
        (diagonals, {"op": ops, "k": ranges, "align": [None], **grid}),
        (diagonals, {"op": ops, "k": ranges, "align": ["RIGHT_LEFT", "LEFT_RIGHT", "RIGHT_RIGHT"], **grid}),
        (band, {"widths": [(0, 0), (1, -1), (-1, 2)], **grid}),
    )
