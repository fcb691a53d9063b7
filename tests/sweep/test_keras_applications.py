"""One member of every family in keras.applications, with seeded weights, on the smallest input that it allows."""

import keras
import numpy as np
import pytest
from harness import difference
from keras_harness import predictions, run_file, save

pytestmark = pytest.mark.slow

SIZES = {
    "ConvNeXtTiny": 32,
    "DenseNet121": 32,
    "EfficientNetB0": 32,
    "EfficientNetV2B0": 32,
    "InceptionResNetV2": 75,
    "InceptionV3": 75,
    "MobileNet": 32,
    "MobileNetV2": 32,
    "MobileNetV3Small": 32,
    "NASNetMobile": 32,
    "ResNet50": 32,
    "ResNet50V2": 32,
    "VGG16": 32,
    "Xception": 71,
}


@pytest.mark.parametrize("name", SIZES)
def test_application(name, sweep_settings):
    folder, full, seed, _ = sweep_settings
    if not full:
        pytest.skip("needs --full-sweep")
    keras.utils.set_random_seed(seed)
    rng = np.random.default_rng(seed)
    shape = (SIZES[name], SIZES[name], 3)
    model = getattr(keras.applications, name)(weights=None, input_shape=shape, classes=10, classifier_activation=None)
    # Vectors start as zeros or ones, which would hide a mix-up. Batch norms then take the statistics of one batch.
    for weight in model.trainable_weights:
        if weight.ndim == 1:
            weight.assign_add(rng.normal(0, 0.1, weight.shape))
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    images = rng.uniform(0, 255, (16, *shape)).astype("float32")
    model(images, training=True)
    (expected,) = predictions(model, [images[:2]])
    assert difference(expected[0], expected[1], 1e-2), "the outputs hardly depend on the image"
    save(model, folder / "model.keras")
    (got,) = run_file(folder / "model.keras", [images[:2]])
    (folder / "model.keras").unlink()
    assert difference(got, expected, 1e-3) is None
