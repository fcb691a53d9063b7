"""The benchmark's architectures, as Keras models with untrained weights."""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import applications, layers

Tensor = Any


def classifier(architecture: Callable[..., keras.Model], side: int = 224, **settings: bool) -> keras.Model:
    """An ImageNet classifier that ends in logits: an untrained softmax is nearly flat, and would hide errors."""
    return architecture(input_shape=(side, side, 3), weights=None, classifier_activation=None, **settings)


def unet() -> keras.Model:
    def convolve(x: Tensor, channels: int) -> Tensor:
        return layers.Conv2D(channels, 3, padding="same", activation="relu")(x)

    def level(x: Tensor, channels: int) -> Tensor:
        if channels == 128:
            return convolve(x, channels)
        across = convolve(convolve(x, channels), channels)
        below = level(layers.MaxPooling2D(2)(across), 2 * channels)
        raised = layers.Conv2DTranspose(channels, kernel_size=2, strides=2)(below)
        return convolve(layers.concatenate([raised, across]), channels)

    picture = keras.Input((128, 128, 3))
    return keras.Model(picture, layers.Conv2D(2, 1)(level(picture, 16)))


def self_attention(x: Tensor, heads: int) -> Tensor:
    return layers.MultiHeadAttention(num_heads=heads, key_dim=x.shape[-1] // heads)(x, x)


def feed_forward(x: Tensor) -> Tensor:
    channels = x.shape[-1]
    return layers.Dense(channels)(layers.Dense(4 * channels, activation="gelu")(x))


def encoder() -> keras.Model:
    """A post-norm transformer of MiniLM's size, on 128 embedded tokens."""
    sequence = keras.Input((128, 384))
    state = sequence
    for _ in range(6):
        state = layers.LayerNormalization()(state + self_attention(state, heads=12))
        state = layers.LayerNormalization()(state + feed_forward(state))
    return keras.Model(sequence, state)


def recurrent() -> keras.Model:
    """A keyword spotter over 100 frames. The converter needs the batch size to turn its loops into TFLite's."""
    stack = [layers.LSTM(128, return_sequences=True), layers.GRU(128), layers.Dense(12)]
    return keras.Sequential([keras.Input(batch_shape=(1, 100, 40)), *stack])


def mlp() -> keras.Model:
    hidden = [layers.Dense(64, activation="tanh") for _ in range(3)]
    return keras.Sequential([keras.Input((32,)), *hidden, layers.Dense(4)])


def unsettled(model: keras.Model) -> keras.Model:
    """Moves biases and scales off their initial constants, which the converter would fold away."""
    generator = np.random.default_rng(1)
    for weight in model.trainable_weights:
        values = weight.numpy()
        if values.min() == values.max():
            weight.assign(values + generator.normal(0, 0.1, values.shape))
    return model


def vision_transformer() -> keras.Model:
    """ViT-Tiny with 16x16 patches, pooled by the mean of its 196 tokens."""
    picture = keras.Input((224, 224, 3))
    state = layers.Reshape((196, 192))(layers.Conv2D(192, 16, strides=16)(picture))
    state = state + np.random.default_rng(2).normal(0, 0.1, (1, 196, 192)).astype(np.float32)
    for _ in range(12):
        state = state + self_attention(layers.LayerNormalization()(state), heads=3)
        state = state + feed_forward(layers.LayerNormalization()(state))
    pooled = layers.GlobalAveragePooling1D()(layers.LayerNormalization()(state))
    return unsettled(keras.Model(picture, layers.Dense(1000)(pooled)))


def odd_channels() -> keras.Model:
    """A residual network in which no size is a multiple of any vector or tile."""
    picture = keras.Input((149, 131, 3))
    x = picture
    for channels, window in ((13, 3), (27, 5), (45, 7), (83, 5), (151, 3)):
        x = layers.Conv2D(channels, 3, strides=2, padding="same", activation="relu")(x)
        wide = layers.Conv2D(3 * channels, 1, activation="relu6")(x)
        wide = layers.DepthwiseConv2D(window, padding="same", activation="relu6")(wide)
        x = layers.add([x, layers.Conv2D(channels, 1)(wide)])
    return unsettled(keras.Model(picture, layers.Dense(37)(layers.GlobalAveragePooling2D()(x))))


ARCHITECTURES: dict[str, Callable[[], keras.Model]] = {
    "mobilenet_v1": partial(classifier, applications.MobileNet),
    "mobilenet_v2": partial(classifier, applications.MobileNetV2),
    "mobilenet_v3_small": partial(classifier, applications.MobileNetV3Small, include_preprocessing=False),
    "efficientnet_v2_b0": partial(classifier, applications.EfficientNetV2B0, include_preprocessing=False),
    "resnet50": partial(classifier, applications.ResNet50),
    "unet": unet,
    "encoder": encoder,
    "recurrent": recurrent,
    "mlp": mlp,
    "densenet121": partial(classifier, applications.DenseNet121),
    "inception_v3": partial(classifier, applications.InceptionV3, side=299),
    "convnext_tiny": lambda: unsettled(classifier(applications.ConvNeXtTiny, include_preprocessing=False)),
    "vit_tiny": vision_transformer,
    "odd_channels": odd_channels,
    "mobilenet_v2_batch8": partial(classifier, applications.MobileNetV2),
    "empty": lambda: keras.Sequential([keras.Input((1,)), layers.Identity()]),
}
