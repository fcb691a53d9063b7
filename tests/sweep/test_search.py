"""Ops that search, sort, suppress, sample, look up or transform, and MediaPipe's pooling."""

import struct

import numpy as np
from flatbuffers import flexbuffers
from harness import ALL_KERNELS, Case
from tflite_model import Op, constant, fed, options, random_values, result, tensor_type

ROLES = {"fed": fed, "constant": constant}


def with_ties(rng, shape, dtype):
    return rng.integers(0 if dtype in ("bool", "uint8", "uint32") else -3, 4, shape).astype(dtype)


def where(rng, dtype, shape):
    """Something is always set, since TensorFlow's interpreter cannot hand out an empty tensor."""
    values = with_ties(rng, shape, dtype)
    values.flat[-1] = 1
    return Case(Op("WHERE", [fed(values)], [result("int64")]))


def unique(rng, dtype, count, positions):
    settings = options("Unique", idxOutType=tensor_type(positions))
    return Case(Op("UNIQUE", [fed(with_ties(rng, count, dtype))], [result(dtype), result(positions)], settings))


def top_k(rng, dtype, shape, k, role, positions):
    if k > shape[-1]:
        return None
    scale = {"scale": 0.5} if dtype in ("int8", "uint8") else {}
    inputs = [fed(with_ties(rng, shape, dtype), **scale), ROLES[role](k, "int32")]
    return Case(Op("TOPK_V2", inputs, [result(dtype, **scale), result(positions)]), fast_steps=0)


def top_k_of_distinct(rng, count, k):
    inputs = [fed(random_values(rng, (2, count), "float32")), constant(k, "int32")]
    return Case(Op("TOPK_V2", inputs, [result("float32"), result("int32")]), tolerance=0)


def test_searches(sweep):
    numbers = ["float32", "int8", "uint8", "int32", "int64"]
    tops = {
        "shape": [(1,), (40,), (2, 300), (2, 3, 9)],
        "k": [1, 4, 9],
        "role": list(ROLES),
        "positions": ["int32", "int16"],
    }
    sweep.check_all(
        (where, {"dtype": [*numbers, "bool", "uint32"], "shape": [(1,), (17,), (3, 5), (2, 1, 3, 4)]}),
        (unique, {"dtype": [*numbers, "int16"], "count": [1, 6, 50], "positions": ["int32", "int64"]}),
        (top_k, {"dtype": [*numbers, "int16"], **tops}),
        (top_k_of_distinct, {"count": [50, 101, 3000], "k": [1, 7, 50]}),
    )


def suppression(rng, count, limit, overlap, threshold, sigma):
    corners = rng.random((count, 2))
    boxes = np.hstack([corners, corners + rng.uniform(-0.2, 0.6, (count, 2))])
    inputs = [fed(boxes, "float32"), fed(rng.random(count), "float32"), constant(limit, "int32")]
    inputs += [fed(overlap, "float32"), constant(threshold, "float32")]
    if sigma is None:
        return Case(Op("NON_MAX_SUPPRESSION_V4", inputs, [result("int32"), result("int32")]))
    results = [result("int32"), result("float32"), result("int32")]
    return Case(Op("NON_MAX_SUPPRESSION_V5", [*inputs, constant(sigma, "float32")], results))


def post_process(rng, dtype, classes, background, regular, limit):
    """More boxes pass the threshold than the limit, since TensorFlow does not clear the rows that it leaves unused."""
    count = 200

    def tensor(role, values, low, high):
        if dtype == "float32":
            return role(values, dtype)
        scale = (high - low) / 255
        zero_point = round(-low / scale)
        return role(np.clip(np.round(values / scale) + zero_point, 0, 255), dtype, scale=scale, zero_point=zero_point)

    anchors = np.hstack([rng.random((count, 2)), rng.uniform(0.1, 0.5, (count, 2))])
    inputs = [
        tensor(fed, rng.standard_normal((1, count, 4)), -3, 3),
        tensor(fed, rng.random((1, count, classes + background)), 0, 1),
        tensor(constant, anchors, 0, 1),
    ]
    settings = {"max_detections": limit, "max_classes_per_detection": 1, "num_classes": classes}
    settings |= {"use_regular_nms": regular, "detections_per_class": limit}
    settings |= {"nms_score_threshold": 0.3, "nms_iou_threshold": 0.4}
    settings |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    results = [result("float32") for _ in range(4)]
    return Case(Op("TFLite_Detection_PostProcess", inputs, results, bytes(flexbuffers.Dumps(settings))))


def test_suppression(sweep):
    boxes = {"count": [1, 8, 60], "limit": [1, 5, 70], "overlap": [0.1, 0.5, 1.0], "threshold": [0.0, 0.6]}
    classes = {"classes": [1, 5], "background": [0, 1], "regular": [False, True], "limit": [1, 10]}
    sweep.check_all(
        (suppression, {**boxes, "sigma": [None, 0.0, 0.5]}),
        (post_process, {"dtype": ["float32", "uint8"], **classes}),
    )


def fourier(rng, shape, lengths, then):
    ops = [Op("RFFT2D", [fed(random_values(rng, shape, "float32")), constant(lengths, "int32")], [result("complex64")])]
    return Case(ops + ([Op(then, ops[0].outputs, [result("float32")])] if then else []), resolver=ALL_KERNELS)


def test_fourier(sweep):
    shapes = [(1, 8), (4, 16), (3, 1, 400), (2, 2, 5, 3)]
    lengths = [(1, 2), (1, 16), (4, 8), (8, 128), (1, 256), (2, 512), (1, 16384)]
    sweep.check(fourier, shape=shapes, lengths=lengths, then=[None, "COMPLEX_ABS", "REAL", "IMAG"])


def random_draw(rng, code, shape):
    settings = options("Random", seed=int(rng.integers(1, 2**40)), seed2=int(rng.integers(2**40)))
    return Case(Op(code, [constant(shape, "int32")], [result("float32")], settings), runs=3)


def multinomial(rng, shape, count, dtype):
    settings = options("Random", seed=int(rng.integers(1, 2**40)), seed2=int(rng.integers(2**40)))
    inputs = [fed(random_values(rng, shape, "float32")), constant(count, "int32")]
    return Case(Op("MULTINOMIAL", inputs, [result(dtype)], settings), runs=3)


def test_random(sweep):
    sweep.check_all(
        (random_draw, {"code": ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"], "shape": [(1,), (3, 5), (2, 4, 8)]}),
        (multinomial, {"shape": [(1, 1), (1, 7), (3, 20)], "count": [1, 6, 16], "dtype": ["int32", "int64"]}),
    )


def audio_front_end(rng, channels, squared):
    audio = fed(rng.uniform(-1, 1, (900, channels)), "float32")
    powers = result("float32")
    frames = {"window_size": 400, "stride": 160, "magnitude_squared": squared}
    bank = {"upper_frequency_limit": 4000, "lower_frequency_limit": 20}
    bank |= {"filterbank_channel_count": 40, "dct_coefficient_count": 13}
    ops = [
        Op("AudioSpectrogram", [audio], [powers], bytes(flexbuffers.Dumps(frames))),
        Op("Mfcc", [powers, constant([16000], "int32")], [result("float32")], bytes(flexbuffers.Dumps(bank))),
    ]
    return Case(ops, [powers, *ops[1].outputs])


def test_audio_front_end(sweep):
    sweep.check(audio_front_end, channels=[1, 2], squared=[False, True])


def hash_table(rng, keys, count, shape):
    """Keys repeat, and the table is imported into twice: the first of each counts."""
    values = "int64" if keys == "string" else "string"

    def drawn(role, dtype, size):
        numbers = np.asarray(rng.integers(-count, count, size))
        return role(numbers.astype("S") if dtype == "string" else numbers, dtype)

    table = result("resource", (1,))
    settings = options(
        "Hashtable", tableId=int(rng.integers(2**30)), keyDtype=tensor_type(keys), valueDtype=tensor_type(values)
    )
    found, size = result(values, shape), result("int64", (1,))
    imports = [[drawn(constant, keys, count), drawn(constant, values, count)] for _ in range(2)]
    queries, default = drawn(fed, keys, shape), drawn(constant, values, 1)
    ops = [
        Op("HASHTABLE", [], [table], settings),
        *(Op("HASHTABLE_IMPORT", [table, *pair], []) for pair in imports),
        Op("HASHTABLE_FIND", [table, queries, default], [found]),
        Op("HASHTABLE_SIZE", [table], [size]),
    ]
    return Case(ops, [found, size], runs=2, resolver=ALL_KERNELS)


def sorted_lookup(rng, dtype, row):
    keys = np.sort(rng.choice(40, 20, replace=False))
    values = random_values(rng, (20, *row), "int32" if dtype == "string" else dtype)
    inputs = [fed(rng.integers(-2, 42, 30), "int32"), constant(keys, "int32"), constant(values, dtype)]
    return None if dtype == "string" and row else Case(Op("HASHTABLE_LOOKUP", inputs, [result(dtype), result("uint8")]))


def test_tables(sweep):
    sweep.check_all(
        (hash_table, {"keys": ["string", "int64"], "count": [1, 30], "shape": [(1,), (4, 9)]}),
        (sorted_lookup, {"dtype": ["float32", "int32", "string"], "row": [(), (3,), (2, 5)]}),
    )


def pool_bytes(padding, window, strides, activation=0):
    """TfLitePoolParams, in which widths come first."""
    return struct.pack("<10i", {"SAME": 1, "VALID": 2}[padding], *strides[::-1], *window[::-1], activation, 0, 0, 0, 0)


def argmax_pool(rng, shape, window, strides, padding, relu):
    """TensorFlow has no kernel for MediaPipe's ops, so NumPy stands in."""
    image = with_ties(rng, shape, "float32")
    pads = [(0, 0)] * 4
    for axis, size, kernel, stride in zip((1, 2), shape[1:3], window, strides, strict=True):
        total = max((-(-size // stride) - 1) * stride + kernel - size, 0) if padding == "SAME" else 0
        pads[axis] = (total // 2, total - total // 2)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, pads, constant_values=-np.inf), window, (1, 2))
    taps = windows[:, :: strides[0], :: strides[1]]
    taps = taps.reshape(*taps.shape[:4], -1)
    expected = [taps.max(-1).clip(0 if relu else -np.inf), taps.argmax(-1).astype("float32") + np.float32(0.1)]
    results = [result("float32", value.shape) for value in expected]
    op = Op("MaxPoolingWithArgmax2D", [fed(image)], results, pool_bytes(padding, window, strides, int(relu)))
    return Case(op, oracle=lambda _: expected, tolerance=0)


def unpool(rng, shape, window):
    values, taps = random_values(rng, shape, "float32"), rng.integers(0, window[0] * window[1], shape)
    expected = np.zeros((shape[0], shape[1] * window[0], shape[2] * window[1], shape[3]), "float32")
    for (image, y, x, channel), tap in np.ndenumerate(taps):
        row, column = divmod(tap, window[1])
        expected[image, y * window[0] + row, x * window[1] + column, channel] = values[image, y, x, channel]
    inputs = [fed(values), fed(taps + 0.1, "float32")]
    op = Op("MaxUnpooling2D", inputs, [result("float32", expected.shape)], pool_bytes("SAME", window, window))
    return Case(op, oracle=lambda _: [expected], tolerance=0)


def test_mediapipe_pooling(sweep):
    windows = {"shape": [(1, 4, 4, 1), (2, 7, 5, 3), (1, 6, 9, 17)], "window": [(1, 1), (2, 2), (3, 2)]}
    moves = {"strides": [(1, 1), (2, 2), (3, 1)], "padding": ["SAME", "VALID"], "relu": [False, True]}
    sweep.check_all((argmax_pool, windows | moves), (unpool, windows))
