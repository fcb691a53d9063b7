"""Which networks the benchmark makes. The architectures are in networks.py, which needs TensorFlow to load."""

from dataclasses import dataclass

import numpy as np

from bench.cases import Array

SAMPLES = 8


def samples_like(shape: tuple[int, ...], seed: int = 0) -> Array:
    """Inputs for a network whose batches have that shape. Those of seed 0 are what it is calibrated on."""
    return np.random.default_rng(seed).random((SAMPLES, *shape[1:]), np.float32) * 2 - 1


@dataclass(frozen=True)
class Network:
    name: str
    suite: str
    batch: int = 1
    precisions: tuple[str, ...] = ("f32", "int8")


# It hands back its input: what a peer takes to run it is the cost of calling that peer from Python.
EMPTY = Network("empty", "overhead", precisions=("f32",))

NETWORKS = {
    network.name: network
    for network in (
        Network("mobilenet_v1", "zoo"),
        Network("mobilenet_v2", "zoo"),
        Network("mobilenet_v3_small", "zoo"),
        Network("efficientnet_v2_b0", "zoo"),
        Network("resnet50", "zoo"),
        Network("unet", "zoo"),
        Network("encoder", "zoo"),
        Network("recurrent", "zoo", precisions=("f32",)),  # TensorFlow's converter cannot calibrate its loops.
        Network("mlp", "zoo"),
        Network("densenet121", "extra"),
        Network("inception_v3", "extra"),
        Network("convnext_tiny", "extra"),
        Network("vit_tiny", "extra"),
        Network("odd_channels", "extra"),
        Network("mobilenet_v2_batch8", "extra", batch=8),
        EMPTY,
    )
}
