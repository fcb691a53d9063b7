"""Quantised ops that combine many elements."""

import numpy as np
import pytest
from harness import Case, micro_outputs
from quantized import FUSED, activation, output, parameters_of
from tflite_model import PADDINGS, Op, constant, options, result

pytestmark = pytest.mark.slow

TYPES = ["int8", "uint8", "int16"]


def alike(source):
    return result(source.dtype, **parameters_of(source))


def pool(rng, code, dtype, geometry, fused):
    image, size, stride, padding = geometry
    source = activation(rng, (2, image, image + 1, 19), dtype)
    table = options(
        "Pool2D",
        filterHeight=size,
        filterWidth=size,
        strideH=stride,
        strideW=stride,
        padding=getattr(PADDINGS, padding),
        fusedActivationFunction=FUSED[fused],
    )
    return Case(Op(code, [source], [alike(source)], table), fast_steps=0, micro=dtype == "int8")


def reduction(rng, code, dtype, axes, rescales, keep_dims):
    source = activation(rng, (2, 7, 6, 19), dtype)
    if rescales and code.startswith("REDUCE"):
        return None
    target = output(rng, dtype, 4 if code == "MEAN" else 100) if rescales else alike(source)
    target.shape = source.data.sum(tuple(axes), keepdims=keep_dims).shape
    op = Op(code, [source, constant(axes, "int32")], [target], options("Reducer", keepDims=keep_dims))
    # TensorFlow's reference SUM reads int8 as uint8, and neither rescales nor saturates int16.
    return Case(op, oracle=micro_outputs if code == "SUM" and dtype != "uint8" else None)


def product(rng, dtype, axes):
    source = activation(rng, (3, 20, 1, 2), dtype, 4)
    return Case(Op("REDUCE_PROD", [source, constant(axes, "int32")], [output(rng, dtype, 6)], options("Reducer")))


def softmax(rng, types, depth, span, beta):
    source, dtype = activation(rng, (23, depth), types[0], span), types[1]
    if types == ("int16", "int16"):
        target = result(dtype, scale=2.0**-15)
    else:
        target = result(dtype, scale=2.0 ** -np.iinfo(dtype).bits, zero_point=np.iinfo(dtype).min)
    return Case(Op("SOFTMAX", [source], [target], options("Softmax", beta=beta)), micro=types == ("int8", "int8"))


def flat_softmax(rng, depth):
    """TensorFlow has no answer once a row's exponentials sum to 512; every probability then rounds to zero."""
    made = softmax(rng, ("int8", "int8"), depth, 0.1, 1.0)
    made.outputs[0].shape, made.micro = (23, depth), False
    made.oracle = lambda _: [np.full((23, depth), -128, "int8")]
    return made


def log_softmax(rng, dtype, depth, span):
    target = result(dtype, scale=1 / 16, zero_point=np.iinfo(dtype).max)
    return Case(Op("LOG_SOFTMAX", [activation(rng, (40, depth), dtype, span)], [target]), micro=dtype == "int8")


def l2_normalization(rng, dtype, depth):
    source = activation(rng, (40, depth), dtype)
    source.data[:8] = source.zero_point + rng.integers(-1, 2, (8, depth)) * (np.arange(8)[:, None] // 2)
    target = result(dtype, scale=1 / 128, zero_point=np.iinfo(dtype).min + 128)
    return Case(Op("L2_NORMALIZATION", [source], [target], options("L2Norm")), micro=dtype == "int8")


def resize(rng, code, dtype, size, mode):
    source = activation(rng, (2, 5, 7, 11), dtype)
    table = options(code.title().replace("_", ""), alignCorners=mode == "corners", halfPixelCenters=mode == "centres")
    return Case(Op(code, [source, constant(size, "int32")], [alike(source)], table))


def test_pools_and_reductions(sweep):
    flags = [False, True]
    geometries = [(8, 2, 2, "VALID"), (7, 3, 1, "SAME"), (9, 4, 3, "SAME"), (7, 7, 1, "VALID"), (50, 48, 9, "SAME")]
    pools = {"dtype": TYPES, "geometry": geometries, "fused": list(FUSED)}
    reductions = {"dtype": TYPES, "axes": [[1, 2], [3], [0, 2], [0, 1, 2, 3]], "rescales": flags, "keep_dims": flags}
    resizes = {"dtype": TYPES, "size": [(10, 14), (3, 4), (13, 9)], "mode": ["plain", "corners", "centres"]}
    sweep.check_all(
        *((pool, {"code": [code], **pools}) for code in ("AVERAGE_POOL_2D", "MAX_POOL_2D")),
        *((reduction, {"code": [code], **reductions}) for code in ("MEAN", "SUM", "REDUCE_MAX")),
        (product, {"dtype": ["int8", "int16"], "axes": [[0], [2], [0, 3]]}),
        *((resize, {"code": [code], **resizes}) for code in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")),
    )


def test_normalisations(sweep):
    types = [(dtype, dtype) for dtype in TYPES] + [("int8", "int16"), ("uint8", "int16")]
    rows = {"depth": [1, 2, 10, 37, 400], "span": [1, 12, 90]}
    sweep.check_all(
        (softmax, {"types": types, **rows, "beta": [1.0, 0.37]}),
        (flat_softmax, {"depth": [1000, 5000, 9000]}),
        (log_softmax, {"dtype": ["int8", "uint8"], **rows}),
        (l2_normalization, {"dtype": ["int8", "uint8"], "depth": [1, 3, 64, 301]}),
    )
