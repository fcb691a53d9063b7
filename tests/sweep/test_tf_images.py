"""TensorFlow's image ops."""

import numpy as np
import pytest
from tf_harness import FLOATS, call, constant, fed, sample

pytestmark = pytest.mark.slow

PIXELS = ["float32", "float64", "float16", "uint8", "int32"]
SIZES = [(1, 1), (3, 4), (5, 7), (13, 9)]
GRIDS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
BOTH = [False, True]


def images(rng, dtype, shape=(2, 5, 7, 3)):
    return fed(rng.uniform(0, 1 if dtype in FLOATS else 255, shape), dtype)


def resize(rng, op, dtype, size, grid):
    if op == "ResizeArea" and "half_pixel_centers" in grid:
        return None
    return call(op, images=images(rng, dtype), size=constant(size, "int32"), **grid)


def resize_to_fed_size(rng, op):
    return call(op, images=images(rng, "float32"), size=fed([4, 9], "int32"))


def resize_gradient(rng, op, size, grid):
    original = {"size": constant([5, 7], "int32")} if "Nearest" in op else {"original_image": images(rng, "float32")}
    return call(op, grads=sample(rng, (2, *size, 3)), **original, **grid)


def scale_and_translate(rng, kernel, scale, shift, antialias):
    return call(
        "ScaleAndTranslate",
        images=images(rng, "float32"),
        size=constant([6, 5], "int32"),
        scale=constant(scale, "float32"),
        translation=constant(shift, "float32"),
        kernel_type=kernel,
        antialias=antialias,
    )


def crop(rng, dtype, size, method, count):
    return call(
        "CropAndResize",
        image=images(rng, dtype),
        boxes=fed(np.vstack([[0, 0, 1, 1], rng.uniform(-0.2, 1.2, (5, 4))])[:count], "float32"),
        box_ind=fed(rng.integers(0, 2, count), "int32"),
        crop_size=constant(size, "int32"),
        method=method,
        extrapolation_value=-2.5,
    )


def warp(rng, op, interpolation, fill, count):
    transforms = np.array([1, 0, 0, 0, 1, 0, 0, 0]) + rng.normal(0, [1, 1, 9, 1, 1, 9, 0.02, 0.02], (count, 8))
    return call(
        op,
        images=images(rng, "float32"),
        transforms=fed(transforms, "float32"),
        output_shape=constant([6, 8], "int32"),
        interpolation=interpolation,
        fill_mode=fill,
        **({"fill_value": 0.25} if op.endswith("3") else {}),
    )


def test_resampling(tf_sweep):
    resizes = ["ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea"]
    kernels = ["lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"]
    warps = ["ImageProjectiveTransformV2", "ImageProjectiveTransformV3"]
    fills = ["CONSTANT", "NEAREST", "REFLECT", "WRAP"]
    tf_sweep.check_all(
        *[(resize, {"op": [op], "dtype": PIXELS, "size": SIZES, "grid": GRIDS}) for op in resizes],
        (resize_to_fed_size, {"op": resizes}),
        (resize_gradient, {"op": [op + "Grad" for op in resizes[:3]], "size": SIZES, "grid": GRIDS}),
        (
            scale_and_translate,
            {"kernel": kernels, "scale": [(1.2, 5 / 7), (0.4, 2)], "shift": [(0, 0), (1.3, -2)], "antialias": BOTH},
        ),
        (crop, {"dtype": PIXELS, "size": SIZES, "method": ["bilinear", "nearest"], "count": [0, 6]}),
        (warp, {"op": warps, "interpolation": ["NEAREST", "BILINEAR"], "fill": fills, "count": [1, 2]}),
    )


def colours(rng, dtype, shape):
    """With greys, black, and ties between channels."""
    return fed(np.where(rng.random(shape) < 0.5, rng.integers(0, 2, shape) * 0.75, rng.random(shape)), dtype)


def colour_space(rng, op, dtype, shape):
    return call(op, images=colours(rng, dtype, shape))


def adjust(rng, op, dtype, amount, shape):
    name, parameter = op
    if amount < 0 and name == "AdjustSaturation":
        return None
    return call(name, images=colours(rng, dtype, shape), **{parameter: fed(amount, "float32")})


def test_colours(tf_sweep):
    adjustments = [("AdjustHue", "delta"), ("AdjustSaturation", "scale"), ("AdjustContrastv2", "contrast_factor")]
    tf_sweep.check_all(
        (colour_space, {"op": ["RGBToHSV", "HSVToRGB"], "dtype": ["float32", "float64"], "shape": [(3,), (4, 9, 3)]}),
        (
            adjust,
            {
                "op": adjustments,
                "dtype": ["float32"],
                "amount": [-0.3, 0, 0.6, 2.2],
                "shape": [(4, 9, 3), (2, 2, 3, 5, 3)],
            },
        ),
    )


def boxes(rng, shape):
    """On a coarse grid, so that overlaps equal the threshold; some are flipped or flat."""
    return fed(rng.integers(-1, 6, (*shape, 4)) / 4, "float32")


def suppression(rng, version, count, limit, pad):
    parameters = [("iou_threshold", 0.25), ("score_threshold", 0.2), ("soft_nms_sigma", 0.5 * (limit > 5))]
    arguments = dict(parameters[: {"": 1, "V2": 1, "V3": 2, "V4": 2, "V5": 3}[version]])
    if version in ("V4", "V5"):
        arguments["pad_to_max_output_size"] = pad
    scores = fed(rng.integers(0, 10, count) / 10, "float32")
    return call(
        "NonMaxSuppression" + version, boxes=boxes(rng, (count,)), scores=scores, max_output_size=limit, **arguments
    )


def suppression_by_overlaps(rng):
    return call(
        "NonMaxSuppressionWithOverlaps",
        overlaps=fed(rng.random((12, 12)), "float32"),
        scores=sample(rng, (12,)),
        max_output_size=8,
        overlap_threshold=0.8,
        score_threshold=-1.0,
    )


def combined_suppression(rng, variants, limits, pad, clip):
    return call(
        "CombinedNonMaxSuppression",
        boxes=boxes(rng, (2, 15, variants)),
        scores=sample(rng, (2, 15, 3)),
        max_output_size_per_class=limits[0],
        max_total_size=limits[1],
        iou_threshold=0.25,
        score_threshold=0.1,
        pad_per_class=pad,
        clip_boxes=clip,
    )


def drawing(rng, op, channels):
    corners = np.sort(rng.uniform(-0.3, 1.3, (2, 12, 2, 2)), 2).reshape(2, 12, 4)
    colors = {"colors": sample(rng, (3, 4))} if op.endswith("V2") else {}
    return call(op, images=images(rng, "float32", (2, 19, 23, channels)), boxes=fed(corners, "float32"), **colors)


def test_boxes(tf_sweep):
    tf_sweep.check_all(
        (drawing, {"op": ["DrawBoundingBoxes"], "channels": [1, 3, 4]}),
        (drawing, {"op": ["DrawBoundingBoxesV2"], "channels": [1, 3]}),
        (suppression, {"version": ["", "V2", "V3", "V4", "V5"], "count": [0, 30], "limit": [0, 4, 40], "pad": BOTH}),
        (suppression, {"version": ["V5"], "count": [40], "limit": [5, 50], "pad": BOTH}),
        (suppression_by_overlaps, {}),
        (combined_suppression, {"variants": [1, 3], "limits": [(2, 30), (10, 5)], "pad": BOTH, "clip": BOTH}),
    )
