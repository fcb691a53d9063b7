"""Makes the files that the commands in the docs and in --help refer to: python fixtures.py FOLDER"""

import os
import sys
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

IMAGE = tf.TensorSpec((None, 224, 224, 3), name="image")
TFCOMPILE_CONFIG = """\
feed {
  id { node_name: "image" }
  shape { dim { size: 1 } dim { size: 224 } dim { size: 224 } dim { size: 3 } }
}
fetch { id { node_name: "probabilities" } }
"""


def classifier():
    keras.utils.set_random_seed(0)
    image = keras.Input(IMAGE.shape[1:], name="image")
    x = layers.Conv2D(8, 3, strides=8, activation="relu", name="stem")(image)
    x = layers.Conv2D(16, 3, strides=2, activation="relu", name="block")(x)
    x = layers.GlobalAveragePooling2D(name="features")(x)
    x = layers.Dense(10, name="logits")(x)
    return keras.Model(image, layers.Softmax(name="probabilities")(x), name="net")


def write_classifier():
    network = classifier()
    network.save("model.keras")
    network.save("model.h5")

    archive = keras.export.ExportArchive()
    archive.track(network)
    archive.add_endpoint("serving_default", lambda image: {"probabilities": network(image)}, [IMAGE])
    archive.write_out("saved_model", verbose=False)
    Path("model.tflite").write_bytes(tf.lite.TFLiteConverter.from_saved_model("saved_model").convert())

    @tf.function
    def with_named_nodes(image):
        for layer in network.layers[1:]:
            image = layer(image)
            image = tf.identity(image, name=f"named_{layer.name}")
        return image

    frozen = convert_variables_to_constants_v2(with_named_nodes.get_concrete_function(IMAGE))
    graph = tf.compat.v1.graph_util.extract_sub_graph(frozen.graph.as_graph_def(), ["named_probabilities"])
    for node in graph.node:
        node.name = node.name.removeprefix("named_")
        node.input[:] = [name.removeprefix("named_") for name in node.input]
    Path("frozen.pb").write_bytes(graph.SerializeToString())
    Path("graph.config.pbtxt").write_text(TFCOMPILE_CONFIG)

    samples = np.random.default_rng(0).random((8, *IMAGE.shape[1:]), np.float32)
    np.save("x.npy", samples[:1])
    np.savez("samples.npz", image=samples)


def write_counter():
    counter = tf.Module()
    counter.total = tf.Variable(0.0)
    add = tf.function(lambda x: {"total": counter.total.assign_add(x)}, input_signature=[tf.TensorSpec((), name="x")])
    read = tf.function(lambda: {"total": counter.total.read_value()}, input_signature=[])
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(counter, folder, {"add": add, "read": read})
        Path("counter.tflite").write_bytes(tf.lite.TFLiteConverter.from_saved_model(folder).convert())


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    write_classifier()
    write_counter()
