"""Each script runs against tensmith.lite.Interpreter, LiteRT's and TensorFlow's, and must see the same."""

import functools
import warnings

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import interpreter as litert

from tensmith import lite
from tests.sweep.tflite_model import Op, constant, fed, options, pack, result, sparse_constant, variable

pytestmark = pytest.mark.slow
RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (4, 3)).astype(np.float32)


def assert_same(ours, theirs, path="seen"):
    assert type(ours) is type(theirs), path
    if isinstance(theirs, dict):
        # TensorFlow 2.19 does not have this key yet.
        assert [key for key in ours if key != "block_size" or key in theirs] == list(theirs), path
        for key in theirs:
            assert_same(ours[key], theirs[key], f"{path}[{key!r}]")
    elif isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs), path
        for position, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, f"{path}[{position}]")
    elif isinstance(theirs, np.ndarray) and theirs.dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6, err_msg=path, strict=True)
    elif isinstance(theirs, np.ndarray):
        np.testing.assert_array_equal(ours, theirs, err_msg=path, strict=True)
    else:
        assert ours == theirs, path


@pytest.fixture(params=[(litert, litert), (tf.lite, tf.lite.experimental)], ids=["litert", "tensorflow"])
def compare(request):
    """Takes a generator function of the class, and compares all that it yields."""
    original, home = request.param
    kernels = {"experimental_op_resolver_type": home.OpResolverType.BUILTIN_REF}

    def run(script):
        with warnings.catch_warnings(action="ignore"):
            theirs = list(script(functools.partial(original.Interpreter, **kernels)))
        assert_same(list(script(functools.partial(lite.Interpreter, **kernels))), theirs)

    return run


def refusal(call, *arguments, **keywords):
    with pytest.raises(Exception) as caught:
        call(*arguments, **keywords)
    return caught.type


def details(interpreter):
    """The originals add nameless tensors of their own when they allocate."""
    named = [tensor for tensor in interpreter.get_tensor_details() if tensor["name"]]
    return interpreter.get_input_details(), interpreter.get_output_details(), named


def step(interpreter, *values):
    for port, value in zip(interpreter.get_input_details(), values, strict=True):
        interpreter.set_tensor(port["index"], value)
    interpreter.invoke()
    return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]


def layers(free=(), dtype="float32"):
    """Its tensors are the input, the weights, the product and the output."""
    scaled = {"scale": 0.02, "zero_point": 3} if dtype == "int8" else {}
    channels = {"scale": [0.01, 0.02]} if dtype == "int8" else {}
    product, output = result(dtype, (1, 2), free=free, **scaled), result(dtype, (1, 2), free=free, **scaled)
    inputs = [fed(X[:1], dtype, free=free, **scaled), constant([[10, -20, 30], [5, 0, -7]], dtype, **channels), None]
    ops = [Op("FULLY_CONNECTED", inputs, [product], options("FullyConnected")), Op("RELU", [product], [output])]
    return pack(ops, [output])


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_the_usual_steps(compare, tmp_path, dtype):
    (tmp_path / "m.tflite").write_bytes(layers(dtype=dtype))
    values = (100 * X).astype(dtype)

    def script(Interpreter):
        interpreter = Interpreter(model_path=str(tmp_path / "m.tflite"), num_threads=2)
        yield details(interpreter), interpreter.get_signature_list(), interpreter.get_tensor(1)
        yield interpreter._get_ops_details()
        interpreter.allocate_tensors()
        yield details(interpreter)
        yield [step(interpreter, row[None]) for row in np.asfortranarray(values)]
        interpreter.allocate_tensors()
        interpreter.invoke()
        yield interpreter.get_tensor(np.int64(0)), interpreter.get_tensor(3)

    compare(script)


def test_views(compare):
    def script(Interpreter):
        interpreter = Interpreter(model_content=layers())
        given, taken = interpreter.tensor(0), interpreter.tensor(3)
        yield refusal(given)
        interpreter.allocate_tensors()
        for row in X:
            given()[0] = row
            interpreter.invoke()
            yield taken().copy()
        held = taken()[0, 1:]
        yield refusal(interpreter.invoke), refusal(interpreter.allocate_tensors)
        yield refusal(interpreter.resize_tensor_input, 0, [2, 3])
        del held
        interpreter.invoke()
        held = taken()
        del interpreter, given, taken
        yield held.copy()

    compare(script)


@pytest.mark.parametrize("free", [(), (0,)])
def test_resizing(compare, free):
    def script(Interpreter):
        interpreter = Interpreter(model_content=layers(free))
        yield refusal(interpreter.resize_tensor_input, 0, [1, 4], strict=True)
        yield refusal(interpreter.resize_tensor_input, 0, [3], strict=True)
        for rows in (4, 2, 1):
            interpreter.resize_tensor_input(0, (rows, 3), strict=bool(free))
            yield details(interpreter), refusal(interpreter.invoke), refusal(interpreter.set_tensor, 0, X[:rows])
            interpreter.allocate_tensors()
            yield details(interpreter), step(interpreter, X[:rows])
        interpreter.resize_tensor_input(0, [1, 3])
        yield step(interpreter, X[1:2])
        interpreter.resize_tensor_input(0, [2, 2, 3])
        interpreter.allocate_tensors()
        yield step(interpreter, X.reshape(2, 2, 3))

    compare(script)


def test_inner_tensors_can_be_preserved(compare):
    def script(Interpreter):
        interpreter = Interpreter(model_content=layers(), experimental_preserve_all_tensors=True)
        interpreter.allocate_tensors()
        yield step(interpreter, X[:1]), [interpreter.get_tensor(index) for index in range(4)]

    compare(script)


def test_misuse_raises_the_same_types(compare, tmp_path):
    def script(Interpreter):
        for path in (None, str(tmp_path / "absent"), __file__):
            yield refusal(Interpreter, path)
        for content in (b"", b"not a model", layers()[:200], "text"):
            yield refusal(Interpreter, model_content=content)
        for keywords in ({"model_path": __file__}, {"num_threads": 0}, {"num_threads": 1.5}, {"unknown": 1}):
            yield refusal(Interpreter, model_content=layers(), **keywords)
        yield refusal(Interpreter, model_content=layers(), experimental_op_resolver_type="AUTO")
        interpreter = Interpreter(model_content=layers())
        yield refusal(interpreter.invoke), refusal(interpreter.get_tensor, 0), refusal(interpreter.set_tensor, 0, X[:1])
        interpreter.allocate_tensors()
        for value in (X, X[0], X[:1].astype("f8"), X[:1].tolist(), "text", None):
            yield refusal(interpreter.set_tensor, 0, value)
        for index in (-1, 99, "x"):
            yield refusal(interpreter.get_tensor, index), refusal(interpreter.set_tensor, index, X[:1])
            yield refusal(interpreter.tensor(index))
        yield refusal(interpreter.get_tensor, 0, 1), refusal(interpreter.get_tensor_details, 1)
        for index, shape in ((0, 3), (0, [[1, 3]]), (99, [1]), (1, [3, 3])):
            yield refusal(interpreter.resize_tensor_input, index, shape)
        yield refusal(interpreter.get_signature_runner), refusal(interpreter.get_signature_runner, "absent")

    compare(script)


def test_faults_of_a_model_show_at_the_same_step(compare):
    unknown = Op("NoSuchOp", [fed(X)], [result("float32", X.shape)], b"")
    gather = Op("GATHER", [constant(X), fed([0], "int32")], [result("float32", (1, 3))], options("Gather"))
    add = Op("ADD", [fed(X), constant(X)], [result("float32", X.shape)], options("Add"))

    def script(Interpreter):
        interpreter = Interpreter(model_content=pack([add], add.outputs))
        interpreter.resize_tensor_input(0, [4, 2])
        yield refusal(interpreter.allocate_tensors), refusal(interpreter.invoke)
        yield refusal(Interpreter(model_content=pack([unknown], unknown.outputs)).allocate_tensors)
        interpreter = Interpreter(model_content=pack([gather], gather.outputs))
        interpreter.allocate_tensors()
        yield refusal(step, interpreter, np.int32([4])), step(interpreter, np.int32([3]))

    compare(script)


def test_strings_and_shapes_that_depend_on_data(compare):
    words = constant([b"a", b"", b"three"], "string")
    ops = [
        Op("GATHER", [words, fed([0, 0], "int32")], [result("string", (2,))], options("Gather")),
        Op("GATHER", [fed([b"", b""], "string"), constant([1], "int32")], [result("string", (1,))], options("Gather")),
        Op("WHERE", [fed([True] * 3)], [result("int64", (1, 1), free=(0,))]),
    ]

    def script(Interpreter):
        interpreter = Interpreter(model_content=pack(ops, [op.outputs[0] for op in ops]))
        interpreter.allocate_tensors()
        yield details(interpreter), interpreter.get_tensor(0)
        for text, mask in ((np.array(["x", "é"]), [True, False, True]), (np.array([b"y", b"z"], object), [True] * 3)):
            yield step(interpreter, np.int32([2, 0]), text, np.array(mask)), interpreter.get_output_details()

    compare(script)


def test_tensors_of_rank_zero(compare):
    ops = [
        Op("ADD", [fed(0, "float32"), constant(2, "float32")], [result("float32", ())], options("Add")),
        Op("GATHER", [constant([b"a", b"b"], "string"), fed(0, "int32")], [result("string", ())], options("Gather")),
    ]

    def script(Interpreter):
        interpreter = Interpreter(model_content=pack(ops, [op.outputs[0] for op in ops]))
        interpreter.allocate_tensors()
        yield step(interpreter, np.float32(3), np.array(1, np.int32)), details(interpreter)
        yield interpreter.get_tensor(1), interpreter.tensor(2)()

    compare(script)


def test_narrow_constants_are_widened():
    values = [[-8, 7, 0], [1, -1, 3]]
    halves = constant(np.float32(values).view(np.uint16)[:, 1::2])
    halves.dtype = "bfloat16"
    ops = [Op("CAST", [tensor], [result("float32", (2, 3))]) for tensor in (constant(values, "int4"), halves)]
    interpreter = lite.Interpreter(model_content=pack(ops, [op.outputs[0] for op in ops]))
    assert_same([interpreter.get_tensor(0), interpreter.get_tensor(2)], [np.int8(values), np.float32(values)])


def test_a_sparse_constant(compare):
    weights = sparse_constant(np.eye(4, dtype=np.float32), (1, 2), "Uint8")
    expand = Op("DENSIFY", [weights], [result("float32", (4, 4))])

    def script(Interpreter):
        interpreter = Interpreter(model_content=pack([expand], expand.outputs))
        yield details(interpreter), interpreter.get_tensor(0)

    compare(script)


def test_the_state_of_a_recurrent_layer(compare):
    weights = [constant(RNG.uniform(-1, 1, shape), "float32") for shape in ((2, 3), (2, 2), (2,))]
    layer = Op("RNN", [fed(X[:1]), *weights, variable((1, 2), "float32")], [result("float32", (1, 2))], options("RNN"))

    def script(Interpreter):
        interpreter = Interpreter(model_content=pack([layer], layer.outputs))
        for between in (interpreter.allocate_tensors, interpreter.allocate_tensors, interpreter.reset_all_variables):
            between()
            yield step(interpreter, X[:1]), step(interpreter, X[1:2])

    compare(script)


@pytest.fixture(scope="module")
def signatures(ledger):
    converter = tf.lite.TFLiteConverter.from_saved_model(str(ledger), signature_keys=["serving_default", "add"])
    return converter.convert()


def test_signature_runners_share_resource_variables(compare, signatures):
    def script(Interpreter):
        interpreter = Interpreter(model_content=signatures)
        yield interpreter.get_signature_list(), interpreter._get_full_signature_list(), interpreter.num_subgraphs()
        yield [interpreter.get_tensor_details(index) for index in range(interpreter.num_subgraphs())]
        project, add = map(interpreter.get_signature_runner, ["serving_default", "add"])
        for rows in (X, X, X[:1]):
            yield add(x=rows), project(x=rows), project.get_input_details(), project.get_output_details()
            interpreter.reset_all_variables()
        yield refusal(add), refusal(add, y=X), refusal(add, x=X, y=X), refusal(add, x=X.astype("f8"))
        yield refusal(interpreter.get_signature_runner)

    compare(script)


def test_zero_points_can_be_compressed():
    keywords = {"model_content": layers(dtype="int8"), "experimental_compress_quantization_zero_points": True}
    assert_same(details(lite.Interpreter(**keywords)), details(litert.Interpreter(**keywords)))


def test_delegates_are_declined():
    with pytest.raises(ValueError, match="takes no delegates"):
        lite.experimental.load_delegate("libedgetpu.so.1")
    with pytest.warns(RuntimeWarning, match="ignores delegates"):
        lite.Interpreter(model_content=layers(), experimental_delegates=[object()])


def test_a_tensor_that_is_not_kept_is_never_made_up():
    interpreter = lite.Interpreter(model_content=layers())
    interpreter.allocate_tensors()
    step(interpreter, X[:1])
    with pytest.raises(ValueError, match="give experimental_preserve_all_tensors=True"):
        interpreter.get_tensor(2)
    with pytest.raises(ValueError, match=r"Cannot set tensor 1 \('t1'\): the inputs are \[0\]"):
        interpreter.set_tensor(1, interpreter.get_tensor(1))
    assert not interpreter.tensor(1)().flags.writeable
