"""Random quantised tensors for the sweep's families."""

import numpy as np
from tflite_model import ACTIVATIONS, constant, fed, random_values, result

FUSED = {
    "none": ACTIVATIONS.NONE,
    "relu": ACTIVATIONS.RELU,
    "relu1": ACTIVATIONS.RELU_N1_TO_1,
    "relu6": ACTIVATIONS.RELU6,
}


def parameters(rng, dtype, span):
    """A scale whose range is about `span` wide, and a zero point. TFLite's int16 is symmetric."""
    limits = np.iinfo(dtype)
    scale = np.float32(span * rng.uniform(0.7, 1.4) / 2**limits.bits)
    return {"scale": scale, "zero_point": 0 if limits.bits > 8 else int(rng.integers(limits.min + 40, limits.max - 40))}


def parameters_of(tensor):
    return {"scale": tensor.scale, "zero_point": tensor.zero_point}


def activation(rng, shape, dtype, span=8.0, make=fed):
    return make(random_values(rng, shape, dtype), **parameters(rng, dtype, span))


def every_value(rng, dtype, span, make=fed):
    limits = np.iinfo(dtype)
    return make(np.arange(limits.min, limits.max + 1).astype(dtype), **parameters(rng, dtype, span))


def output(rng, dtype, span=8.0):
    return result(dtype, **parameters(rng, dtype, span))


def weights(rng, shape, dtype, per_channel, depth, axis=0):
    """Weights with which a sum of `depth` products is about as large as one input. Only uint8 has a zero point."""
    values = random_values(rng, shape, dtype)
    if dtype == "int8":
        values = np.maximum(values, -127)
    scale = rng.uniform(0.3, 1.5, shape[axis] if per_channel else None) / (4 if dtype == "int4" else 74) / depth**0.5
    zero_point = int(rng.choice([128, rng.integers(110, 146)])) if dtype == "uint8" else 0
    return constant(values, dtype, scale=np.float32(scale), zero_point=zero_point, axis=axis if per_channel else 0)


def bias(rng, channels, dtype, source, kernel):
    if dtype == "float32":
        return constant(random_values(rng, channels, dtype))
    scale = np.float32(source.scale * kernel.scale)
    return constant(np.round(rng.standard_normal(channels) / scale), dtype, scale=scale)
