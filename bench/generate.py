"""Writes networks as cases: `python -m bench.generate [--keras] FOLDER NETWORK...`.

FOLDER/NETWORK_PRECISION gets a TFLite file, an input, and the output of TensorFlow's reference kernels. A float case
also gets the SavedModel that it was converted from, for the engines that start from one. --keras only adds the same
network to that case as a Keras file.
"""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from bench.cases import KERAS_FILE, SAVED_MODEL, Array
from bench.catalog import NETWORKS, SAMPLES, Network, samples_like
from bench.networks import ARCHITECTURES


def calibrate_normalisation(model: keras.Model, samples: Array) -> None:
    """One training step without momentum sets the moving statistics, which keeps deep activations near unit size."""
    normalisations = [layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)]
    if not normalisations:
        return
    for layer in normalisations:
        layer.momentum = 0.0
    model(samples, training=True)


def convert(saved_model: Path, precision: str, batches: list[Array]) -> bytes:
    def calibration() -> Iterator[list[Array]]:
        for batch in batches:
            yield [batch]

    converter = tf.lite.TFLiteConverter.from_saved_model(str(saved_model))
    if precision == "int8":
        converter.representative_dataset = calibration
        converter.optimizations = {tf.lite.Optimize.DEFAULT}
        converter.inference_input_type = tf.int8
        converter.inference_output_type = tf.int8
    return bytes(converter.convert())


def evaluate(interpreter: tf.lite.Interpreter, stored: Array) -> Array:
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], stored)
    interpreter.invoke()
    return np.array(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))


def write_case(folder: Path, flatbuffer: bytes, precision: str, real: Array) -> None:
    reference = tf.lite.Interpreter(
        model_content=flatbuffer, experimental_op_resolver_type=tf.lite.experimental.OpResolverType.BUILTIN_REF
    )
    source = reference.get_input_details()[0]
    stored = real
    if precision == "int8":
        scale, zero_point = source["quantization"]
        stored = (np.rint(real / scale) + zero_point).clip(-128, 127).astype(np.int8)
    expected = evaluate(reference, stored)
    optimised = evaluate(tf.lite.Interpreter(model_content=flatbuffer), stored)
    description = {
        "model": "model.tflite",
        "format": "tflite",
        "precision": precision,
        "inputs": [{"name": source["name"], "file": "in_0.npy"}],
        "outputs": [{"name": reference.get_output_details()[0]["name"], "file": "out_0.npy"}],
        "peer_error": [float(np.abs(optimised.astype(float) - expected).max())],
        "exact": np.float32 not in {tensor["dtype"] for tensor in reference.get_tensor_details()},
    }
    folder.mkdir()
    (folder / "model.tflite").write_bytes(flatbuffer)
    np.save(folder / "in_0.npy", stored)
    np.save(folder / "out_0.npy", expected)
    (folder / "case.json").write_text(json.dumps(description, indent=1))


def build(network: Network) -> tuple[keras.Model, Array]:
    """The model, which is the same every time, and the inputs that it is calibrated on."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(0)
    model = ARCHITECTURES[network.name]()
    samples = samples_like(model.input_shape)
    calibrate_normalisation(model, samples)
    return model, samples


def add_keras_file(network: Network, destination: Path) -> None:
    with tempfile.TemporaryDirectory(dir=destination) as temporary:
        build(network)[0].save(Path(temporary) / KERAS_FILE)
        (Path(temporary) / KERAS_FILE).rename(destination / f"{network.name}_f32" / KERAS_FILE)


def generate(network: Network, destination: Path) -> None:
    model, samples = build(network)
    batches = np.split(samples, SAMPLES // network.batch)

    with tempfile.TemporaryDirectory(dir=destination) as temporary:
        staging = Path(temporary)
        saved_model = staging / SAVED_MODEL
        model.export(str(saved_model), input_signature=[tf.TensorSpec(batches[0].shape, name="x")], verbose=False)
        for precision in network.precisions:
            write_case(staging / precision, convert(saved_model, precision, batches), precision, batches[0])
        saved_model.rename(staging / "f32" / SAVED_MODEL)
        for precision in network.precisions:
            case = destination / f"{network.name}_{precision}"
            shutil.rmtree(case, ignore_errors=True)
            (staging / precision).rename(case)


def main() -> None:
    make = add_keras_file if sys.argv[1] == "--keras" else generate
    folder, *names = sys.argv[2 if make is add_keras_file else 1 :]
    destination = Path(folder)
    destination.mkdir(parents=True, exist_ok=True)
    for name in names:
        make(NETWORKS[name], destination)


if __name__ == "__main__":
    main()
