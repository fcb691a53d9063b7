"""Ops that reshape, rearrange and slice, with fixed and with free dimensions."""

import numpy as np
from harness import Case
from tflite_model import Op, fed, options, result, sample, schema, sizes, tensor_type

BOTH = [False, True]
ANY = {"dtype": ["float32", "int8", "int32", "int64"], "free": BOTH}
WITH_STRINGS = ANY | {"dtype": [*ANY["dtype"], "bool", "string"]}


def moving(op, inputs, settings=None, count=1, dtype=None):
    return Case(Op(op, inputs, [result(dtype or inputs[0].dtype) for _ in range(count)], settings))


def unless_empty(case, expected):
    """TensorFlow cannot return a tensor that proves empty at run time."""
    if np.size(expected) == 0:
        case.oracle = lambda _: [expected]
    return case


def operand(values, known, dtype="int32"):
    return sizes(values, dtype) if known else fed(values, dtype)


def reshape(rng, dtype, free, shape, source):
    x = sample(rng, (2, 3, 4), dtype, free)
    if source == "option":
        return moving("RESHAPE", [x], options("Reshape", newShape=shape))
    return moving("RESHAPE", [x, operand(shape, source == "constant")])


def expand_dims(rng, dtype, free, axis):
    return moving("EXPAND_DIMS", [sample(rng, (2, 3), dtype, free), sizes(axis)])


def squeeze(rng, dtype, free, axes):
    return moving("SQUEEZE", [sample(rng, (1, 3, 1, 2), dtype, free and (1, 3))], options("Squeeze", squeezeDims=axes))


def squeeze_free_axes(rng, shape):
    squeezed = result("float32")
    first = Op("SQUEEZE", [sample(rng, shape, free=True)], [squeezed], options("Squeeze"))
    return Case([first, Op("NEG", [squeezed], [result("float32")])])


def transpose(rng, dtype, free, order):
    return moving("TRANSPOSE", [sample(rng, (2, 9, 3, 10, 2)[: len(order)], dtype, free), sizes(order)])


def depth_blocks(rng, dtype, free, op, block):
    settings = options(op.title().replace("_", ""), blockSize=block)
    return moving(op, [sample(rng, (2, 6, 12, 36), dtype, free)], settings)


def batch_blocks(rng, dtype, free, op, form):
    blocks, margins = form
    shape = (2, 5, 6, 3) if op == "SPACE_TO_BATCH_ND" else (12, 3, 4, 3)
    shape = (*shape[: len(blocks) + 1], shape[-1])
    return moving(op, [sample(rng, shape, dtype, free), sizes(blocks), sizes(margins)])


def concatenation(rng, dtype, free, axis, lengths):
    shapes = [tuple(length if at == axis % 3 else 3 for at in range(3)) for length in lengths]
    inputs = [sample(rng, shape, dtype, free) for shape in shapes]
    return moving("CONCATENATION", inputs, options("Concatenation", axis=axis))


def pack(rng, dtype, free, form, count):
    shape, axis = form
    inputs = [sample(rng, shape, dtype, free) for _ in range(count)]
    return moving("PACK", inputs, options("Pack", valuesCount=count, axis=axis))


def tile(rng, dtype, free, counts, known):
    return moving("TILE", [sample(rng, (2, 1, 5), dtype, free), operand(counts, known)])


def pad(rng, dtype, free, op, amounts, index):
    inputs = [sample(rng, (3, 4, 9), dtype, free), sizes(amounts, index)]
    if op in ("REFLECT", "SYMMETRIC"):
        return moving("MIRROR_PAD", inputs, options("MirrorPad", mode=getattr(schema.MirrorPadMode, op)))
    return moving(op, inputs + [sample(rng, (), dtype)] * (op == "PADV2"))


def broadcast(rng, dtype, free, shape, known):
    inputs = [sample(rng, shape, dtype, free), operand([2, 3, 9], known)]
    return Case(Op("BROADCAST_TO", inputs, [result(dtype)], version=2))


def broadcast_args(rng, shapes, dtype, known):
    return moving("BROADCAST_ARGS", [operand(shape, known, dtype) for shape in shapes])


def shaped_like(rng, free, op, dtype):
    x = sample(rng, (2, 1, 5), dtype, free)
    if op != "FILL":
        return moving(op, [x], dtype="int32" if op == "RANK" else dtype)
    shape = result("int64")
    measure = Op("SHAPE", [x], [shape], options("Shape", outType=tensor_type("int64")))
    return Case([measure, Op("FILL", [shape, sample(rng, (), dtype)], [result(dtype)])])


def counting(rng, dtype, bounds, known):
    case = moving("RANGE", [operand(bound, known, dtype) for bound in bounds])
    return unless_empty(case, np.arange(*bounds, dtype=dtype))


def block(rng, dtype, free, size, known, index):
    return moving("SLICE", [sample(rng, (3, 5, 12), dtype, free), operand([1, 0, 2], known, index), sizes(size, index)])


def strided_slice(rng, dtype, free, index, known):
    """`index` is what NumPy would take."""
    masks = dict.fromkeys(["beginMask", "endMask", "ellipsisMask", "newAxisMask", "shrinkAxisMask"], 0)
    entries = []
    for position, entry in enumerate(index):
        flags = {"ellipsisMask": entry is ..., "newAxisMask": entry is None, "shrinkAxisMask": isinstance(entry, int)}
        if isinstance(entry, slice):
            flags = {"beginMask": entry.start is None, "endMask": entry.stop is None}
            entries.append((entry.start or 0, entry.stop or 0, entry.step or 1))
        else:
            entries.append((entry, entry + 1, 1) if isinstance(entry, int) else (0, 0, 1))
        for name, flag in flags.items():
            masks[name] |= flag << position
    begin, end, strides = zip(*entries, strict=True)
    inputs = [sample(rng, (4, 5, 11), dtype, free), operand(begin, known), operand(end, known), sizes(strides)]
    return unless_empty(moving("STRIDED_SLICE", inputs, options("StridedSlice", **masks)), inputs[0].data[index])


def offset_slice(rng, known):
    inputs = [sample(rng, (4, 11)), operand([1, 3], known), sizes([2, 6]), sizes([1, 2])]
    return moving("STRIDED_SLICE", inputs, options("StridedSlice", offset=True))


def split(rng, dtype, free, axis, parts):
    x = sample(rng, (6, 2, 6), dtype, free)
    if parts == "unpack":
        return None if dtype == "int64" else moving("UNPACK", [x], options("Unpack", num=6, axis=axis), 6)
    if isinstance(parts, int):
        return moving("SPLIT", [sizes(axis), x], options("Split", numSplits=parts), parts, dtype)
    inputs = [x, operand(parts, isinstance(parts, list)), sizes(axis)]
    return moving("SPLIT_V", inputs, options("SplitV", numSplits=len(parts)), len(parts))


def reverse(rng, dtype, free, axes):
    return moving("REVERSE_V2", [sample(rng, (2, 3, 9), dtype, free), sizes(axes)])


def update_slice(rng, dtype, free, start):
    inputs = [sample(rng, (4, 5, 9), dtype, free), sample(rng, (2, 5, 3), dtype, free), fed(start, "int32")]
    return moving("DYNAMIC_UPDATE_SLICE", inputs)


def test_reshaping(sweep):
    blockings = [([2, 3], [[1, 0], [0, 0]]), ([3, 2], [[2, 2], [1, 1]]), ([4], [[0, 3]])]
    sweep.check_all(
        (reshape, WITH_STRINGS | {"shape": [[24], [4, -1, 2]], "source": ["option", "constant", "input"]}),
        (expand_dims, ANY | {"axis": [0, [1], -1]}),
        (squeeze, ANY | {"axes": [[], [2], [0, -2]]}),
        (squeeze_free_axes, {"shape": [(1, 3, 1, 2), (1, 1), (2, 3)]}),
        (transpose, ANY | {"order": [[1, 0], [0, -1, 1], [0, 3, 1, 2], [4, 2, 0, 1, 3]]}),
        (depth_blocks, ANY | {"op": ["SPACE_TO_DEPTH", "DEPTH_TO_SPACE"], "block": [1, 2, 3]}),
        (batch_blocks, ANY | {"op": ["SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND"], "form": blockings}),
    )


def test_joining_and_filling(sweep):
    pads = {"op": ["PAD", "PADV2", "REFLECT", "SYMMETRIC"], "index": ["int32", "int64"]}
    shapes = [([3, 1], [2, 1, 4]), ([1], [0, 5]), ([7, 1, 1], [1, 2])]
    bounds = [(0, 9, 1), (7, -4, -3), (2, 2, 1)]
    sweep.check_all(
        (concatenation, ANY | {"axis": [0, 1, -1], "lengths": [[4], [1, 9, 2], [0, 5]]}),
        (pack, ANY | {"form": [((), 0), ((2, 9), 1), ((2, 9), -1)], "count": [1, 3]}),
        (tile, WITH_STRINGS | {"counts": [[1, 1, 1], [2, 3, 1], [1, 2, 4]], "known": BOTH}),
        (pad, ANY | pads | {"amounts": [[[0, 0], [1, 2], [0, 0]], [[2, 1], [0, 3], [5, 8]]]}),
        (broadcast, ANY | {"shape": [(), (3, 1), (2, 1, 9)], "known": BOTH}),
        (broadcast_args, {"shapes": shapes, "dtype": ["int32", "int64"], "known": BOTH}),
        (shaped_like, {"free": BOTH, "op": ["RANK", "ZEROS_LIKE", "FILL"], "dtype": ["float32", "int32", "int64"]}),
        (counting, {"dtype": ["int32", "int64", "float32"], "bounds": bounds, "known": BOTH}),
    )


def test_slicing(sweep):
    at = np.s_
    indices = [
        at[1:3,],
        at[:, -1],
        at[2, 1:-1, ::3],
        at[::-1, 4:0:-2, -3:],
        at[..., 7],
        at[None, 1, ..., None, 2:50],
        at[-9:9, 3:3],
        at[0, -5, 10],
    ]
    sweep.check_all(
        (block, WITH_STRINGS | {"size": [[1, 5, 9], [-1, 2, -1]], "known": BOTH, "index": ["int32", "int64"]}),
        (strided_slice, WITH_STRINGS | {"index": indices, "known": BOTH}),
        (offset_slice, {"known": BOTH}),
        (split, ANY | {"axis": [0, -1], "parts": [1, 3, [1, 5], [2, -1, 1], (-1, 4), "unpack"]}),
        (reverse, ANY | {"axes": [[0], [-1], [1, 2]]}),
        (update_slice, ANY | {"start": [[1, 0, 4], [-2, 3, 50]]}),
    )
