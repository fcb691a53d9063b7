"""Each script runs with tf.lite and with tensmith.lite, and TensorFlow's interpreter compares what they wrote."""

import functools
import subprocess
import sys

import numpy as np
import pytest

import tensmith
from tensmith import lite

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*tf.lite.Interpreter is deprecated")]

INT16 = "EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8"


@pytest.fixture(scope="module")
def tf():
    import tensorflow

    return tensorflow


def noise(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype(np.float32)


@pytest.fixture(scope="module")
def module(tf):
    class Module(tf.Module):
        def __init__(self):
            self.weights = tf.Variable(noise(48, 32, seed=99) / 4)

        @tf.function(input_signature=[tf.TensorSpec([None, 48])])
        def embed(self, x):
            return tf.nn.relu(x @ self.weights)

        @tf.function(input_signature=[tf.TensorSpec([1, 48]), tf.TensorSpec([1, 32])])
        def mix(self, z, a):
            return {"sum": z @ self.weights + a, "double": a * 2}

        @tf.function(input_signature=[tf.TensorSpec([2, 2])])
        def invert(self, x):
            return tf.linalg.inv(x)

    return Module()


@pytest.fixture(scope="module")
def saved(tf, module, tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("saved"))
    tf.saved_model.save(module, folder, {"serving_default": module.embed, "mix": module.mix})
    return folder


def interpreter_of(tf, content):
    interpreter = tf.lite.Interpreter(model_content=content)
    interpreter.allocate_tensors()
    return interpreter


def outline(details):
    return [(each["name"], each["dtype"], each["shape"].tolist(), each["shape_signature"].tolist()) for each in details]


def stored(detail, seed):
    values, (scale, zero) = noise(*detail["shape"], seed=seed), detail["quantization"]
    if not scale:
        return values
    limits = np.iinfo(detail["dtype"])
    return np.clip(np.round(values / scale) + zero, limits.min, limits.max).astype(detail["dtype"])


def real(detail, values):
    scale, zero = detail["quantization"]
    return (values.astype(np.float32) - zero) * scale if scale else values


def observe(tf, content):
    """What a program can learn of a file, and its outputs, by signature and name."""
    interpreter = interpreter_of(tf, content)
    facts = {
        "signatures": interpreter.get_signature_list(),
        "types": {detail["dtype"] for detail in interpreter.get_tensor_details()} - {np.int32, np.int64},
        "first inputs": sorted(outline(interpreter.get_input_details())),
    }
    results = {}
    for key in facts["signatures"]:
        runner = interpreter.get_signature_runner(key)
        inputs, outputs = (sorted(side.items()) for side in (runner.get_input_details(), runner.get_output_details()))
        facts[key] = outline(detail for _, detail in inputs + outputs)
        values = runner(**{name: stored(detail, seed) for seed, (name, detail) in enumerate(inputs)})
        results |= {(key, name): real(detail, values[name]) for name, detail in outputs}
    return facts, results


def compare(tf, script, tolerance=1e-5, with_names=True):
    """`script` takes either module. The tolerance is a share of an output's largest value."""
    (facts, results), (expected_facts, expected) = (observe(tf, script(each).convert()) for each in (lite, tf.lite))
    for each in () if with_names else (facts, expected_facts):
        each.update({key: [row[1:] for row in each[key]] for key in ["first inputs", *each["signatures"]]})
    assert facts == expected_facts
    assert results
    for name, values in expected.items():
        np.testing.assert_allclose(results[name], values, 0, tolerance * np.abs(values).max(), err_msg=str(name))


@pytest.mark.parametrize("keys", [None, ["mix"]])
def test_a_saved_model(tf, saved, keys):
    compare(tf, lambda lite: lite.TFLiteConverter.from_saved_model(saved, keys, tags={"serve"}))


def as_lists():
    return ([noise(1, 48, seed=seed)] for seed in range(30))


SCHEMES = {
    "dynamic": {},
    "float16": {"types": ["float16"]},
    "int8": {"samples": True},
    "int8 throughout": {"samples": True, "ops": ["TFLITE_BUILTINS_INT8"], "input": "int8", "output": "uint8"},
    "int16x8": {"samples": True, "ops": [INT16], "input": "int16", "output": "int16"},
}


@pytest.mark.parametrize("name", SCHEMES)
def test_a_scheme(tf, saved, name):
    scheme = SCHEMES[name]

    def script(lite):
        converter = lite.TFLiteConverter.from_saved_model(saved, ["serving_default"])
        converter.optimizations = [lite.Optimize.DEFAULT]
        converter.representative_dataset = as_lists if "samples" in scheme else None
        converter.target_spec.supported_ops = [lite.OpsSet[each] for each in scheme.get("ops", ["TFLITE_BUILTINS"])]
        converter.target_spec.supported_types = [tf.as_dtype(each) for each in scheme.get("types", [])]
        converter.inference_input_type = tf.as_dtype(scheme.get("input", "float32"))
        converter.inference_output_type = tf.as_dtype(scheme.get("output", "float32"))
        return converter

    compare(tf, script, 0.03)


def test_samples_for_each_signature_and_tensorflows_own_classes(tf, saved):
    def samples():
        for seed in range(30):
            yield "mix", {"z": noise(1, 48, seed=seed + 1), "a": tf.constant(noise(1, 32, seed=seed))}
            yield "serving_default", {"x": noise(1, 48, seed=seed)}

    def script(lite):
        converter = lite.TFLiteConverter.from_saved_model(saved)
        converter.optimizations = {tf.lite.Optimize.DEFAULT}
        converter.representative_dataset = tf.lite.RepresentativeDataset(samples)
        converter.target_spec = tf.lite.TargetSpec([tf.lite.OpsSet.TFLITE_BUILTINS_INT8])
        converter.experimental_new_quantizer = True
        return converter

    compare(tf, script, 0.03)


@pytest.mark.parametrize("package", ["keras", "tf_keras"])
def test_a_keras_model_with_a_custom_layer(tf, package):
    keras = __import__(package)

    class Cube(keras.layers.Layer):
        def call(self, x):
            return x * x * x

    image, extra = keras.Input((6, 6, 2), name="image"), keras.Input((3,), name="extra")
    pooled = keras.layers.GlobalAveragePooling2D()(keras.layers.Conv2D(3, 3, activation="relu")(image))
    dropped = keras.layers.Dropout(0.5)(keras.layers.BatchNormalization()(pooled))
    model = keras.Model([image, extra], [Cube(name="cube")(dropped + extra), keras.layers.Dense(2, name="head")(extra)])
    compare(tf, lambda lite: lite.TFLiteConverter.from_keras_model(model))


def test_a_subclassed_keras_model(tf):
    import keras

    class Twice(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = keras.layers.Dense(3)

        def call(self, x):
            return self.dense(self.dense(x))

    model = Twice()
    model(noise(2, 3))
    runner = interpreter_of(tf, lite.TFLiteConverter.from_keras_model(model).convert()).get_signature_runner()
    (name,) = runner.get_input_details()
    np.testing.assert_allclose(*runner(**{name: noise(5, 3)}).values(), model(noise(5, 3)), atol=1e-5)


@pytest.mark.parametrize("names", [["mix"], ["mix", "embed"]])
def test_concrete_functions(tf, module, names):
    functions = [getattr(module, name).get_concrete_function() for name in names]
    compare(tf, lambda lite: lite.TFLiteConverter.from_concrete_functions(functions, module))


def test_a_model_that_was_trained_for_quantisation(tf):
    @tf.function(input_signature=[tf.TensorSpec([1, 48])])
    def trained(x):
        snap = tf.quantization.fake_quant_with_min_max_vars
        return snap(snap(x, -1.0, 1.0) @ snap(noise(48, 32) / 4, -0.25, 0.25, narrow_range=True), -3.0, 3.0)

    def script(lite):
        converter = lite.TFLiteConverter.from_concrete_functions([trained.get_concrete_function()], tf.Module())
        converter.optimizations = [lite.Optimize.DEFAULT]
        converter.inference_input_type = converter.inference_output_type = tf.int8
        return converter

    # TensorFlow names these inputs and outputs after inner tensors.
    compare(tf, script, 0.02, with_names=False)


@pytest.mark.parametrize("is_given", [False, True])
def test_a_lone_function_keeps_the_order_of_its_arguments(tf, is_given):
    weights = tf.Variable(noise(3, 2))
    function = tf.function(lambda z, unused, a: (z @ weights + a, a * 2))
    concrete = function.get_concrete_function(tf.TensorSpec([None, 3]), tf.TensorSpec([None]), tf.TensorSpec([1, 2]))

    def script(lite):
        converter = lite.TFLiteConverter.from_concrete_functions([concrete], function if is_given else None)
        interpreter = interpreter_of(tf, converter.convert())
        inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
        for seed, detail in enumerate(inputs):
            interpreter.set_tensor(detail["index"], stored(detail, seed))
        interpreter.invoke()
        return outline(inputs + outputs), [interpreter.get_tensor(detail["index"]) for detail in outputs]

    (facts, results), (expected_facts, expected) = script(lite), script(tf.lite)
    assert facts == expected_facts
    np.testing.assert_allclose(results, expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore::tensmith.ConversionWarning")
def test_ops_that_tflite_lacks(module):
    converter = lite.TFLiteConverter.from_concrete_functions([module.invert.get_concrete_function()], module)
    with pytest.raises(tensmith.ModelError, match="MatrixInverse"):
        converter.convert()
    converter.target_spec.supported_ops = [lite.OpsSet.TFLITE_BUILTINS, lite.OpsSet.SELECT_TF_OPS]
    assert b"FlexMatrixInverse" in converter.convert()
    converter.target_spec.supported_ops, converter.allow_custom_ops = [], True
    content = converter.convert()
    assert b"MatrixInverse" in content and b"Flex" not in content


def test_a_layer_that_stays_in_float_is_warned_of(tf):
    function = tf.function(lambda x: tf.sin(x) * 2).get_concrete_function(tf.TensorSpec([1, 48]))
    converter = lite.TFLiteConverter.from_concrete_functions([function])
    converter.optimizations, converter.representative_dataset = [lite.Optimize.DEFAULT], as_lists
    converter.target_spec.supported_ops = [lite.OpsSet.TFLITE_BUILTINS_INT8]
    with pytest.warns(tensmith.ConversionWarning, match="left in float:\n.*Sin"):
        converter.convert()


@pytest.mark.parametrize(
    "attribute",
    [None, "_experimental_disable_per_channel", "_experimental_disable_per_channel_quantization_for_dense_layers"],
)
def test_one_scale_for_all_weights(tf, saved, attribute):
    converter = lite.TFLiteConverter.from_saved_model(saved, ["serving_default"])
    converter.optimizations = [lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ({"x": x} for (x,) in as_lists())
    converter.inference_input_type = np.uint8
    if attribute:
        setattr(converter, attribute, True)
    details = interpreter_of(tf, converter.convert()).get_tensor_details()
    assert max(len(detail["quantization_parameters"]["scales"]) for detail in details) == (1 if attribute else 32)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"inference_input_type": np.int8}, "inference_input_type must be float32, but is int8"),
        ({"target_spec": lite.TargetSpec([lite.OpsSet.TFLITE_BUILTINS_INT8])}, "needs a representative_dataset"),
        ({"optimizations": ["FAST"]}, "optimizations holds 'FAST'"),
        ({"inference_output_type": "wide"}, "'wide', which is not a dtype"),
        ({"representative_dataset": [1]}, "must be a function that yields samples, not list"),
        ({"representative_dataset": list}, "yields no samples"),
        ({"representative_dataset": lambda: [("other", {})]}, "a sample is for 'other'"),
        ({"representative_dataset": lambda: [[noise(1, 5)]]}, r"float32 1x5, but input 'x' is float32 \?x48"),
    ],
)
def test_a_bad_setting(saved, settings, message):
    converter = lite.TFLiteConverter.from_saved_model(saved, ["serving_default"])
    vars(converter).update({"optimizations": [lite.Optimize.DEFAULT], **settings})
    with pytest.raises(ValueError, match=message):
        converter.convert()


def test_a_bad_source(saved, module, tmp_path):
    converter = lite.TFLiteConverter
    both = [module.mix.get_concrete_function(), module.embed.get_concrete_function()]
    for kind, message, make in [
        (OSError, "absent", functools.partial(converter.from_saved_model, tmp_path / "absent")),
        (ValueError, "no signature 'other'", functools.partial(converter.from_saved_model, saved, ["other"])),
        (ValueError, "tags 'train'", functools.partial(converter.from_saved_model, saved, tags=["train"])),
        (ValueError, "expected a Keras model", functools.partial(converter.from_keras_model, module)),
        (ValueError, "get_concrete_function", functools.partial(converter.from_concrete_functions, [module.mix])),
        (ValueError, "need the trackable_obj", converter.from_concrete_functions(both).convert),
        (
            ValueError,
            "one signature",
            lambda: tensmith.convert(saved, tmp_path / "x.pb", signature=["mix", "serving_default"]),
        ),
    ]:
        with pytest.raises(kind, match=message):
            make()


def test_a_saved_model_needs_no_tensorflow(saved):
    script = "import sys, tensmith; tensmith.lite.TFLiteConverter.from_saved_model(sys.argv[1]).convert()\n"
    subprocess.run([sys.executable, "-c", script + "assert 'tensorflow' not in sys.modules", saved], check=True)
