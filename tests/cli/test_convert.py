"""convert and tflite_convert, and their files in the interpreters of TFLite and TFLite Micro."""

import io
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from flatbuffers import flexbuffers
from tensorflow.compiler.mlir.lite.python import wrap_converter
from tflite_micro.python.tflite_micro import runtime as micro

from tests.cli.test_tflite_files import X, dense, model_of, save, signature, table
from tests.sweep.tflite_model import Op, constant, fed, options, result, schema, variable

pytestmark = pytest.mark.slow
NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items()}
RANDOM = np.random.default_rng(0)


def read(tensmith, name="out.tflite"):
    return schema.ModelT.InitFromPackedBuf((tensmith.folder / name).read_bytes())


def ops_of(model):
    """Each op of the first subgraph, with its version."""
    codes = [model.operatorCodes[op.opcodeIndex] for op in model.subgraphs[0].operators]
    return [(code.customCode.decode() if code.customCode else NAMES[code.builtinCode], code.version) for code in codes]


def names_of(model):
    return [name for name, _ in ops_of(model)]


def structure(item, model):
    """Plain data, in which buffers and op codes stand in place of their numbers."""
    if isinstance(item, list | np.ndarray):
        return [structure(entry, model) for entry in item] or None
    if not hasattr(item, "__dict__"):
        return item or None
    fields = {key: value for key, value in vars(item).items() if key not in ("buffers", "operatorCodes")}
    if "buffer" in fields:
        fields["buffer"] = model.buffers[fields["buffer"]].data
    if "opcodeIndex" in fields:
        fields["opcodeIndex"] = model.operatorCodes[fields["opcodeIndex"]]
    return {key: structure(value, model) for key, value in fields.items()}


def convert(tensmith, *arguments):
    """The warnings of a conversion that must succeed and check itself."""
    done = tensmith.finish(tensmith.command("convert", *arguments, "-o", "out.tflite"))
    assert done.returncode == 0, done.stderr
    assert "checked" in done.stdout, done.stderr
    return done.stderr


def runner(tensmith, key=None):
    return tf.lite.Interpreter(str(tensmith.folder / "out.tflite")).get_signature_runner(key)


def saved(tensmith, function, module=None, **shapes):
    module = module or tf.Module()
    specs = [
        tf.TensorSpec(*(shape if isinstance(shape, list) else [shape]), name=name) for name, shape in shapes.items()
    ]
    tf.saved_model.save(module, str(tensmith.folder / "saved"), tf.function(function, input_signature=specs))
    return "saved"


def odd_model():
    """A custom op, an LSTM with absent inputs and intermediates, packed weights, an unused tensor and metadata."""
    weights = [constant(RANDOM.standard_normal((3, 3)), "float32") for _ in range(8)]
    biases = [constant(np.zeros(3), "float32") for _ in range(4)]
    state = [variable((1, 3), "float32"), variable((1, 3), "float32")]
    hidden, gated, product = (result("float32", (1, 3)) for _ in range(3))
    inputs = [fed(X, free=(0,)), *weights, None, None, None, *biases, None, None, *state]
    narrow = constant([[1, -2, 3]] * 3, "int4", scale=[0.5, 0.25, 1])
    model = model_of(
        Op("LSTM", inputs, [hidden], options("LSTM", cellClip=2.5), intermediates=[result("int16", (0,), scale=0.5)]),
        Op("EXP", [hidden], [gated], options("Exp")),
        Op("FULLY_CONNECTED", [gated, narrow, None], [product], options("FullyConnected"), version=10),
        Op("FlexMine", [product, constant([b"a\0b", b""], "string")], [result("float32", (1, 3))], b"\1\0\2"),
    )
    graph = model.subgraphs[0]
    graph.tensors.append(table("Tensor", name="unused", shape=[2], type=schema.TensorType.INT32))
    model.buffers.append(table("Buffer", data=np.frombuffer(b"about", "uint8")))
    model.metadata = [table("Metadata", name="TFLITE_METADATA", buffer=len(model.buffers) - 1)]
    model.signatureDefs = [signature("go", 0, {"x": 0}, {"y": graph.outputs[0]})]
    model.description = "odd"
    return model


def test_text_round_trip_is_exact(tensmith):
    name = save(tensmith, odd_model())
    with zipfile.ZipFile(tensmith.folder / name, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    tensmith("convert", name, "-o", "m.mlir", "--no-verify")
    tensmith("convert", "m.mlir", "-o", "out.tflite", "--no-verify")
    before, after = read(tensmith, name), read(tensmith)
    assert structure(after, after) == structure(before, before)
    assert len(after.buffers) < len(before.buffers), "the four biases share a buffer"
    with zipfile.ZipFile(io.BytesIO((tensmith.folder / "out.tflite").read_bytes())) as archive:
        assert archive.read("labels.txt") == b"cat\ndog\n"


def test_choosing_outputs_and_shapes_keeps_the_ops(tensmith):
    model = dense()
    model.subgraphs[0].tensors[0].shapeSignature = [-1, 3]
    convert(tensmith, save(tensmith, model), "--output", "t2", "--shape", "t0=5x3")
    narrowed = read(tensmith)
    assert names_of(narrowed) == ["FULLY_CONNECTED"]
    assert [list(tensor.shape) for tensor in narrowed.subgraphs[0].tensors] == [[5, 3], [2, 3], [5, 2]]


def test_weights_outside_the_flatbuffer(tensmith):
    convert(tensmith, save(tensmith, dense()), "--external-buffers", "--optimize")
    assert any(buffer.offset > 1 and buffer.size == 24 for buffer in read(tensmith).buffers)
    np.testing.assert_allclose(runner(tensmith)(t0=X)["t3"], tf.nn.gelu([[4.0, 10.0]]), rtol=1e-5)


def test_text_as_litert_prints_it(tensmith):
    def function(x):
        _, total = tf.while_loop(lambda i, _: i < 3, lambda i, v: (i + 1, v * 2 + x), (0, x))
        return {"y": tf.pad(total, [[0, 0], [1, 1]], "REFLECT"), "at": tf.argmax(total, 1)}

    flatbuffer = tf.lite.TFLiteConverter.from_saved_model(str(tensmith.folder / saved(tensmith, function, x=(1, 3))))
    text = wrap_converter.wrapped_flat_buffer_file_to_mlir(flatbuffer.convert(), False)
    convert(tensmith, tensmith.write("theirs.mlir", text))
    for name, value in function(X).items():
        np.testing.assert_array_equal(runner(tensmith)(x=X)[name], value)
    cause = tensmith.error("show", tensmith.write("bad.mlir", text.replace("REFLECT", "SIDEWAYS")))
    assert "MIRROR_PAD" in cause and "'mode'" in cause


def test_damaged_text_is_named(tensmith):
    tensmith("convert", save(tensmith, odd_model()), "-o", "m.mlir", "--no-verify")
    text = (tensmith.folder / "m.mlir").read_text()
    cause = tensmith.error("show", tensmith.write("bad.mlir", text.replace("position = 0", "position = 7")))
    assert cause.startswith("bad.mlir: 'position' must be an integer below 1")


def test_layers_fuse_and_the_batch_stays_free(tensmith):
    layers = keras.layers
    norm = {"moving_mean_initializer": "random_normal", "gamma_initializer": "random_normal"}
    model = keras.Sequential([keras.Input((16, 4)), layers.Conv1D(4, 3, dilation_rate=2, padding="same")])
    for layer in (layers.BatchNormalization(**norm), layers.ReLU(), layers.Flatten(), layers.Dense(3, "gelu")):
        model.add(layer)
    model.export(str(tensmith.folder / "saved"), verbose=False)
    assert convert(tensmith, "saved") == ""
    assert ops_of(read(tensmith)) == [("RESHAPE", 1), ("CONV_2D", 1), ("FULLY_CONNECTED", 1), ("GELU", 1)]
    x = RANDOM.standard_normal((5, 16, 4), "float32")
    run = runner(tensmith)
    (got,) = run(**dict.fromkeys(run.get_input_details(), x)).values()
    np.testing.assert_allclose(got, model(x), atol=1e-5)

    convert(tensmith, "saved", "--runtime", "2.5")
    assert "GELU" not in names_of(read(tensmith))


@pytest.mark.parametrize("runtime", ["litert", "micro"])
def test_a_fused_lstm_starts_afresh_in_every_run(tensmith, runtime):
    recurrent = [keras.layers.LSTM(4, return_sequences=True), keras.layers.LSTM(3, go_backwards=True)]
    model = keras.Sequential([keras.Input((5, 2), batch_size=2, name="x"), *recurrent])
    model.export(str(tensmith.folder / "saved"), verbose=False)
    convert(tensmith, "saved", "--runtime", runtime, "--shape", "x=2x5x2")
    assert names_of(read(tensmith)).count("UNIDIRECTIONAL_SEQUENCE_LSTM") == 2
    x = RANDOM.standard_normal((2, 5, 2), "float32")
    small, full = micro.Interpreter.from_file(str(tensmith.folder / "out.tflite")), runner(tensmith)
    for _ in range(2):
        small.set_input(x, 0)
        small.invoke()
        for got in (small.get_output(0), full(x=x)["output_0"]):
            np.testing.assert_allclose(got, model(x), atol=1e-5)


def test_state_is_a_resource_variable(tensmith):
    module = tf.Module()
    module.total = tf.Variable([1.0, 2.0])
    convert(tensmith, saved(tensmith, lambda x: {"z": module.total.assign_add(x) + 0, "same": x}, module, x=(2,)))
    assert {"CALL_ONCE", "READ_VARIABLE", "ASSIGN_VARIABLE"} <= set(names_of(read(tensmith)))
    run = runner(tensmith)
    assert [run(x=np.ones(2, "float32"))["z"].tolist() for _ in range(2)] == [[2, 3], [3, 4]]


def flex_node(model):
    vector = flexbuffers.GetRoot(bytes(model.subgraphs[0].operators[-1].customOptions)).AsVector
    return tf.compat.v1.NodeDef.FromString(bytes(vector[1].AsStringBytes))


def test_flex_needs_its_flag(tensmith):
    name = saved(tensmith, lambda x: {"y": tf.linalg.inv(x + 4 * tf.eye(2))}, x=(2, 2))
    (tensmith.folder / "out.tflite").write_text("before")
    cause = tensmith.error("convert", name, "-o", "out.tflite")
    assert "MatrixInverse" in cause and "--allow-flex" in cause
    assert (tensmith.folder / "out.tflite").read_text() == "before"
    assert "Flex" in convert(tensmith, name, "--allow-flex")
    assert names_of(read(tensmith)) == ["ADD", "FlexMatrixInverse"]
    # This TensorFlow's interpreter lacks Flex, so this compares with what TensorFlow's converter writes.
    converter = tf.lite.TFLiteConverter.from_saved_model(str(tensmith.folder / name))
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    ours, theirs = flex_node(read(tensmith)), flex_node(schema.ModelT.InitFromPackedBuf(converter.convert()))
    assert (ours.op, len(ours.input), dict(ours.attr)) == (theirs.op, len(theirs.input), dict(theirs.attr))


def test_doubles_nan_and_missing_kernels_are_named(tensmith):
    name = saved(tensmith, lambda x: {"y": tf.math.atan2(tf.maximum(x, -x * x), x)}, x=[(3,), "float64"])
    assert "--narrow-f64" in tensmith.error("convert", name, "-o", "out.tflite")
    assert "may drop a NaN" in convert(tensmith, name, "--narrow-f64")
    assert runner(tensmith).get_input_details()["x"]["dtype"] == np.float32
    narrow = ["convert", name, "-o", "out.tflite", "--narrow-f64", "--runtime"]
    assert "there is no kernel for ATAN2" in tensmith.error(*narrow, "micro")
    assert "version 1 of ATAN2 needs TFLite 2.10" in tensmith.error(*narrow, "2.9.1")
    assert "'new'" in tensmith.error(*narrow, "new", status=2)
    assert ".tflite" in tensmith.error("convert", name, "-o", "out.bin", status=2)


def test_a_wrong_result_fails_at_its_first_tensor(tensmith):
    def function(x):
        return {"y": tf.negative(tf.subtract(tf.add(x, 1e9, "raised"), 1e9, "lowered"))}

    cause = tensmith.error(
        "convert", saved(tensmith, function, x=[(8,), "float64"]), "-o", "out.tflite", "--narrow-f64"
    )
    assert "differs from the source, first at" in cause
    assert not list(tensmith.folder.glob("out.tflite*"))


def frozen_graph(tensmith):
    with tf.Graph().as_default() as graph:
        a, b = (tf.compat.v1.placeholder("float32", (None, 3), name) for name in "ab")
        tf.nn.relu(tf.matmul(a, np.eye(3, dtype="float32") / 2) + b, "y")
    (tensmith.folder / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    return ["tflite_convert", "--graph_def_file=graph.pb", "--output_file=out.tflite", "--output_arrays=y"]


@pytest.mark.parametrize("inner", ["FLOAT", "QUANTIZED_UINT8"])
def test_tflite_convert_takes_the_first_version_s_flags(tensmith, inner):
    flags = ["--input_arrays", "b,a", "--input_shapes=2,3:2,3", "--mean_values=128,0", "--std_dev_values=64,255"]
    flags += ["--inference_type", inner, "--inference_input_type=QUANTIZED_UINT8", "--allow_custom_ops"]
    tensmith(*frozen_graph(tensmith), *flags, "--default_ranges_min=0", "--default_ranges_max=3")
    interpreter = tf.lite.Interpreter(str(tensmith.folder / "out.tflite"))
    inputs = [(port["name"], port["dtype"], port["quantization"]) for port in interpreter.get_input_details()]
    assert inputs == [("b", np.uint8, (1 / 64, 128)), ("a", np.uint8, (np.float32(1 / 255), 0))]
    got = interpreter.get_signature_runner()(a=np.full((2, 3), 255, "uint8"), b=np.full((2, 3), 192, "uint8"))["y"]
    scale, zero_point = interpreter.get_output_details()[0]["quantization"]
    np.testing.assert_allclose((got.astype(float) - zero_point) * (scale or 1), 1.5, atol=0.03)


def test_tflite_convert_takes_keras_files_and_names_bad_flags(tensmith):
    keras.Sequential([keras.Input((64,)), keras.layers.Dense(64)]).save(tensmith.folder / "net.h5")
    flags = ["--keras_model_file", "net.h5", "--output_file", "net.bin", "--experimental_new_converter", "true"]
    tensmith("tflite_convert", *flags, "--post_training_quantize", "--quantize_to_float16")
    assert "DEQUANTIZE" in names_of(read(tensmith, "net.bin"))
    cause = tensmith.error(*frozen_graph(tensmith), "--input_arrays=a,b", "--input_shapes=1,3", status=2)
    assert cause == "--input_shapes has 1 items, but --input_arrays has 2"
