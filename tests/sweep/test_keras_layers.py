"""Keras's feed-forward layers, and the ways in which models hold them."""

import pytest
import tensorflow as tf
from keras_harness import Free

pytestmark = pytest.mark.slow

ORDERS = ["channels_last", "channels_first"]
SIZES = {1: (9,), 2: (7, 8), 3: (5, 6, 5)}


def image(bench, rank, order="channels_last", channels=4, free=False):
    sizes = [Free(size) if free else size for size in SIZES[rank]]
    return bench.input(2, *sizes, channels) if order == "channels_last" else bench.input(2, channels, *sizes)


def make(bench, name, *arguments, **options):
    """The layer, or None if this Keras has no such class."""
    return getattr(bench.layers, name)(*arguments, **options) if hasattr(bench.layers, name) else None


def dense(bench, shape, bias, dtype):
    x = bench.input(*shape, dtype=dtype)
    return bench.layers.Dense(6, activation="tanh", use_bias=bias)(x)


def einsum_dense(bench, form):
    equation, output_shape, bias_axes = form
    return bench.layers.EinsumDense(equation, output_shape, "relu", bias_axes)(bench.input(2, 3, 4))


def embedding(bench, dtype):
    return bench.layers.Embedding(9, 4)(bench.integers(9, 2, Free(5), dtype=dtype))


def reversible_embedding(bench, tied, cap):
    if bench.old:
        return None
    layer = bench.layers.ReversibleEmbedding(9, 4, tie_weights=tied, logit_soft_cap=cap)
    return layer(layer(bench.integers(9, 2, 5)), reverse=True)


def convolution(bench, kind, rank, padding, steps, order, bias):
    stride, dilation = steps
    name = kind.replace("N", str(rank))
    if not hasattr(bench.layers, name) or (padding == "causal" and name != "Conv1D"):
        return None
    bench.needs_xla = order == "channels_first" or (kind.endswith("Transpose") and dilation > 1)
    options = {"strides": stride, "dilation_rate": dilation, "padding": padding, "data_format": order}
    options |= {"kernel_size": (3, 2, 2)[:rank], "use_bias": bias, "activation": "relu"}
    options |= {} if kind.startswith("Depthwise") else {"filters": 6}
    options |= {} if kind.startswith("Conv") else {"depth_multiplier": 2}
    return getattr(bench.layers, name)(**options)(image(bench, rank, order, free=bias))


def grouped(bench, rank):
    return make(bench, f"Conv{rank}D", 6, 2, groups=2)(image(bench, rank))


def output_padding(bench, padding, size, extra):
    if padding == "same" and size % 2 + extra == 0:
        return None
    return bench.layers.Conv2DTranspose(3, size, 3, padding=padding, output_padding=extra)(image(bench, 2))


def test_contractions(keras_sweep):
    equations = [("abc,cd->abd", (3, 5), "d"), ("...c,cde->...de", (2, 5), "de"), ("abc,bcd->ad", 5, None)]
    equations += [("abc,cd->adb", (5, 3), "d"), ("ab...,bc->ac...", 5, "c")]
    windows = {"padding": ["valid", "same", "causal"], "steps": [(1, 1), (2, 1), (1, 2)], "bias": [True, False]}
    kinds = ["ConvND", "ConvNDTranspose", "DepthwiseConvND", "SeparableConvND"]
    keras_sweep.check_all(
        (dense, {"shape": [(3, 5), (2, Free(4), 5)], "bias": [True, False], "dtype": ["float32", "int32"]}),
        (einsum_dense, {"form": equations}),
        (embedding, {"dtype": ["int32", "int64", "float32", "uint8"]}),
        (reversible_embedding, {"tied": [True, False], "cap": [None, 2.0]}),
        *[(convolution, {"kind": [kind], "rank": [1, 2, 3], "order": ORDERS, **windows}) for kind in kinds],
        (grouped, {"rank": [1, 2]}),
        (output_padding, {"padding": ["valid", "same"], "size": [2, 3], "extra": [0, 1, 2]}),
    )


def pooling(bench, kind, rank, padding, strides, order):
    bench.needs_xla = bench.old and order == "channels_first"
    layer = make(bench, f"{kind}Pooling{rank}D", (3, 2, 2)[:rank], strides, padding, order)
    return layer(image(bench, rank, order, free=strides == 1))


def global_pooling(bench, kind, rank, keep, order):
    layer = make(bench, f"Global{kind}Pooling{rank}D", data_format=order, keepdims=keep)
    return layer(image(bench, rank, order, free=keep))


def adaptive_pooling(bench, kind, rank, order):
    layer = make(bench, f"Adaptive{kind}Pooling{rank}D", {1: 3, 2: (3, 4), 3: (2, 3, 1)}[rank], data_format=order)
    return layer and layer(image(bench, rank, order))


def border(bench, kind, rank, order):
    amounts = {1: (1, 2), 2: ((0, 2), (1, 0)), 3: 1}[rank]
    options = {"data_format": order} if rank > 1 else {}
    return make(bench, f"{kind}{rank}D", amounts, **options)(image(bench, rank, order, free=rank == 2))


def upsampling(bench, form, order):
    rank, method = form
    options = {"data_format": order} if rank > 1 else {}
    options |= {"interpolation": method} if rank == 2 else {}
    layer = make(bench, f"UpSampling{rank}D", 3 if rank == 1 else (3, 2, 1)[:rank], **options)
    return layer(image(bench, rank, order, free=rank == 2))


def resizing(bench, method, size, fit, order):
    if bench.old and (order != ORDERS[0] or fit in ("pad_to_aspect_ratio", "antialias")):
        return None
    if not bench.old and method in ("area", "gaussian"):
        return None
    options = ({fit: True} if fit else {}) | ({} if bench.old else {"data_format": order})
    return bench.layers.Resizing(*size, method, **options)(image(bench, 2, order, free=size[0] == 4))


def pixels(bench, layer):
    name, *arguments = layer
    return make(bench, name, *arguments)(bench.integers(256, 2, 7, 8, 3, dtype="uint8"))


def cropping(bench, kind, size):
    return make(bench, kind, *size)(image(bench, 2))


def test_images(keras_sweep):
    windows = {"kind": ["Max", "Average"], "rank": [1, 2, 3], "order": ORDERS}
    forms = [(1, None), (2, "nearest"), (2, "bilinear"), (2, "bicubic"), (2, "lanczos3"), (3, None)]
    methods = ["bilinear", "nearest", "bicubic", "lanczos5", "area", "gaussian"]
    fits = [None, "crop_to_aspect_ratio", "pad_to_aspect_ratio", "antialias"]
    keras_sweep.check_all(
        (pooling, windows | {"padding": ["valid", "same"], "strides": [None, 1, 2]}),
        (global_pooling, windows | {"keep": [False, True]}),
        (adaptive_pooling, windows),
        (border, {"kind": ["ZeroPadding", "Cropping"], "rank": [1, 2, 3], "order": ORDERS}),
        (upsampling, {"form": forms, "order": ORDERS}),
        (resizing, {"method": methods, "size": [(4, 11), (13, 5)], "fit": fits, "order": ORDERS}),
        (pixels, {"layer": [("Resizing", 14, 4), ("Rescaling", 1 / 255), ("CenterCrop", 4, 4), ("RandomFlip",)]}),
        (cropping, {"kind": ["CenterCrop", "RandomCrop"], "size": [(4, 5), (9, 6)]}),
    )


def normalization(bench, kind, axis, center, scale):
    if isinstance(axis, tuple) and (kind == "Group" or (kind == "Batch" and not bench.old)):
        return None
    options = {"axis": list(axis) if isinstance(axis, tuple) else axis, "center": center, "scale": scale}
    options |= {"groups": 2} if kind == "Group" else {}
    return make(bench, f"{kind}Normalization", epsilon=0.01, **options)(bench.input(2, 4, 3, 6))


def other_normalization(bench, layer):
    name, options = layer
    if bench.old and "rms_scaling" in options:
        return None
    layer = make(bench, name, **options)
    return layer and layer(bench.input(2, 4, 3, 6))


def batch_statistics(bench, trainable):
    bench.apart = True  # Keras 3.16 goes on training in all later layers
    return bench.layers.BatchNormalization(trainable=trainable)(bench.input(4, 3, 6), training=True)


def spectral(bench):
    if bench.old:  # which cannot build the layer beside Keras 3
        return None
    return bench.layers.SpectralNormalization(bench.layers.Dense(3))(bench.input(2, 5))


NORMALIZATIONS = [
    ("BatchNormalization", {"renorm": True}),
    ("GroupNormalization", {"groups": -1}),
    ("LayerNormalization", {"rms_scaling": True}),
    ("RMSNormalization", {}),
    ("RMSNormalization", {"axis": [2, 3]}),
    ("UnitNormalization", {}),
    ("UnitNormalization", {"axis": [1, 2]}),
    ("Normalization", {}),
    ("Normalization", {"axis": (1, 3), "invert": True}),
    ("Normalization", {"axis": None}),
    ("Normalization", {"axis": None, "mean": 2.0, "variance": 3.0}),
    ("Normalization", {"axis": 2, "mean": [1, 2, 3], "variance": [0.5, 2, 0]}),
    ("Rescaling", {"scale": 0.5, "offset": -1}),
    ("Rescaling", {"scale": [1, 2, 3, 4, 5, 6.5]}),
]
ACTIVATIONS = (
    "celu elu exponential gelu glu hard_shrink hard_sigmoid hard_silu hard_tanh leaky_relu linear log_sigmoid "
    "log_softmax mish relu relu6 selu sigmoid silu soft_shrink softmax softplus softsign sparse_plus sparse_sigmoid "
    "sparsemax squareplus swish tanh tanh_shrink"
)
ACTIVATION_LAYERS = [
    ("ELU", 0.7),
    ("LeakyReLU",),
    ("PReLU",),
    ("PReLU", "zeros", None, None, [1]),
    ("ReLU",),
    ("ReLU", 6.0),
    ("ReLU", None, 0.1),
    ("ReLU", 2.0, 0.1, 0.5),
    ("ReLU", None, 0.0, 0.5),
    ("Softmax", 1),
    ("Softmax", [1, 2]),
    ("ThresholdedReLU", 0.5),
]
IDLE_LAYERS = [
    *[(name, 0.5) for name in ("Dropout", "SpatialDropout2D", "AlphaDropout", "GaussianDropout", "GaussianNoise")],
    *[(f"Random{name}", 0.3) for name in ("Brightness", "Contrast", "Rotation", "Zoom", "Hue", "Height", "Sharpness")],
    *[(name,) for name in ("ActivityRegularization", "Identity", "RandomShear", "RandomPerspective", "Solarization")],
    *[(name,) for name in ("RandAugment", "MixUp", "CutMix", "RandomErasing", "RandomGrayscale", "RandomInvert")],
    ("RandomTranslation", 0.2, 0.2),
]


def activation(bench, name):
    if bench.old and not hasattr(bench.keras.activations, name) and not hasattr(tf.nn, name):
        return None
    return bench.layers.Activation(name)(bench.input(2, 3, 8))


def activation_object(bench, form):
    """An activation that is a function or a layer, not a name."""
    function = {"layer": lambda: bench.layers.LeakyReLU(0.4), "tf": lambda: tf.nn.relu6}.get(form)
    if form == "op" and bench.old:
        return None
    return bench.layers.Dense(4, activation=function() if function else bench.keras.ops.gelu)(bench.input(2, 3))


def single_layer(bench, layer, shape):
    layer = make(bench, *layer)
    return layer and layer(bench.input(*shape))


def idle(bench, layer):
    bench.fits_h5 = bench.old  # Keras 3 fails to write some of them
    return single_layer(bench, layer, (2, 5, 5, 3))


def test_normalizations_and_activations(keras_sweep):
    flags = {"center": [True, False], "scale": [True, False]}
    keras_sweep.check_all(
        *[(normalization, {"kind": [kind], "axis": [-1, 1, (1, 3)]} | flags) for kind in ("Batch", "Layer", "Group")],
        (other_normalization, {"layer": NORMALIZATIONS}),
        (batch_statistics, {"trainable": [True, False]}),
        (spectral, {}),
        (activation, {"name": ACTIVATIONS.split()}),
        (activation_object, {"form": ["layer", "tf", "op"]}),
        (single_layer, {"layer": ACTIVATION_LAYERS, "shape": [(2, 3, 8)]}),
        (idle, {"layer": IDLE_LAYERS}),
    )


def merging(bench, kind, shapes):
    if kind == "Subtract":
        shapes = shapes[:2]
    return make(bench, kind)([bench.input(*shape) for shape in shapes])


def concatenation(bench, axis):
    return bench.layers.Concatenate(axis)([bench.input(2, Free(3), 4) for _ in range(3)])


def dot(bench, form, normalize):
    left, right, axes = form
    return bench.layers.Dot(axes, normalize)([bench.input(*left), bench.input(*right)])


def flatten(bench, order, free):
    return bench.layers.Flatten(order)(image(bench, 2, order, free=free))


def nested(bench, frozen, sharing):
    """Models within models, each called twice, with a layer that they may share with the outermost."""
    keras, layers = bench.keras, bench.layers
    shared = layers.Dense(4)
    chain = keras.Sequential([keras.Input((4,)), layers.BatchNormalization(), layers.Dense(4), layers.Dense(4)])
    first, second = keras.Input((4,)), keras.Input((4,))
    normalized = layers.BatchNormalization()(shared(first))
    pair = keras.Model([first, second], [layers.Dense(4)(normalized), chain(chain(second))])
    {"nothing": layers.Dense(1), "layer": chain.layers[1], "inner": chain, "outer": pair}[frozen].trainable = False
    x = bench.input(3, 4)
    x = shared(shared(x)) if sharing else x
    # Keras 2 gives such a layer the connections of one model in both.
    bench.fits_h5 = not (sharing and bench.old)
    return pair(pair([x, bench.input(3, 4)]))


def keyed(bench):
    keras, layers = bench.keras, bench.layers
    inputs = {"z": keras.Input((2,)), "a": keras.Input((3,))}
    inner = keras.Model(inputs, {"y": layers.Dense(2)(inputs["a"]), "b": layers.Dense(4)(inputs["z"])})
    return inner({"a": bench.input(2, 3), "z": bench.input(2, 2)})


def time_distributed(bench, inner):
    layers = bench.layers
    layer = {
        "conv": lambda: layers.Conv1D(3, 2),
        "model": lambda: bench.keras.Sequential([layers.BatchNormalization(), layers.Flatten(), layers.Dense(2)]),
    }[inner]()
    return layers.TimeDistributed(layer)(bench.input(2, 3, 5, 4))


def precision(bench, policy, last):
    bench.tolerance = {"float64": 1e-12 if last == "float64" else 2e-5, "mixed_bfloat16": 3e-2, "bfloat16": 3e-2}.get(
        policy, 4e-3
    )
    bench.fits_h5 = policy != "bfloat16"
    if bench.old and policy == "bfloat16":
        return None
    hidden = bench.layers.Dense(5, dtype=policy)(bench.input(2, 6))
    hidden = bench.layers.LayerNormalization(dtype=policy)(hidden) if policy != "float64" else hidden
    return bench.layers.Activation("tanh", dtype=policy if last == "same" else last)(hidden)


def test_merging_and_structure(keras_sweep):
    kinds = ["Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum"]
    dots = [((2, 4), (2, 4), 1), ((2, 3, 4), (2, 5, 4), -1), ((2, 4, 3), (2, 4), 1), ((2, 3, 4, 2), (2, 5, 4), (2, 2))]
    shapes = [("Reshape", (4, -1)), ("Reshape", (2, 12)), ("Permute", (2, 1))]
    policies = ["mixed_float16", "mixed_bfloat16", "float16", "bfloat16", "float64"]
    keras_sweep.check_all(
        (merging, {"kind": kinds, "shapes": [[(2, 3, 4)] * 3, [(2, 3, 4), (2, 4), (2, 3, 1)]]}),
        (concatenation, {"axis": [-1, 1]}),
        (dot, {"form": dots, "normalize": [False, True]}),
        (flatten, {"order": ORDERS, "free": [False, True]}),
        (single_layer, {"layer": shapes, "shape": [(2, 3, 8), (2, Free(3), 8)]}),
        (single_layer, {"layer": [("RepeatVector", 3)], "shape": [(2, 5)]}),
        (nested, {"frozen": ["nothing", "layer", "inner", "outer"], "sharing": [False]}),
        (nested, {"frozen": ["nothing"], "sharing": [True]}),
        (keyed, {}),
        (time_distributed, {"inner": ["conv", "model"]}),
        (precision, {"policy": policies, "last": ["same", "float32"]}),
    )
