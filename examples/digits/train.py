"""Trains a small convolutional network on scikit-learn's 8x8 handwritten digits, and converts it to TFLite.

    python train.py FOLDER

FOLDER gets the model, the digits that training did not see, their labels, TensorFlow's answers for them, and some
digits to calibrate with.
"""

import sys
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split


def make_network() -> keras.Model:
    return keras.Sequential(
        [
            keras.Input((8, 8, 1)),
            layers.Conv2D(16, 3, padding="same", activation="relu"),
            layers.Conv2D(32, 3, padding="same", activation="relu"),
            layers.MaxPooling2D(2),
            layers.Reshape((4 * 4 * 32,)),
            layers.Dense(10, activation="softmax"),
        ]
    )


def to_tflite(network: keras.Model) -> bytes:
    """The batch size stays free: Tensmith compiles the model for each shape that it is given."""
    archive = keras.export.ExportArchive()
    archive.track(network)
    image = tf.TensorSpec((None, 8, 8, 1), name="image")
    archive.add_endpoint("serving_default", lambda image: {"probabilities": network(image)}, [image])
    with tempfile.TemporaryDirectory() as saved_model:
        archive.write_out(saved_model, verbose=False)
        return bytes(tf.lite.TFLiteConverter.from_saved_model(saved_model).convert())


def main(folder: Path) -> None:
    digits = load_digits()
    images = (digits.images[..., np.newaxis] / 16).astype(np.float32)
    seen, unseen, seen_labels, unseen_labels = train_test_split(images, digits.target, test_size=0.2, random_state=0)

    keras.utils.set_random_seed(0)
    network = make_network()
    network.compile(keras.optimizers.Adam(0.005), "sparse_categorical_crossentropy")
    network.fit(seen, seen_labels, epochs=12, verbose=0)

    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "images.npy", unseen)
    np.save(folder / "image.npy", unseen[:1])
    np.savez(folder / "calibration.npz", image=seen[:200])
    np.save(folder / "labels.npy", unseen_labels)
    np.save(folder / "tensorflow.npy", network(unseen).numpy())
    staged = folder / "digits.tflite.part"
    staged.write_bytes(to_tflite(network))
    staged.rename(folder / "digits.tflite")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
