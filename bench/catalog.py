"""Which networks the benchmark makes. The architectures are in networks.py, which needs TensorFlow to load."""

from dataclasses import dataclass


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
