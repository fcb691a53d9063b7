"""Corners of the exports that random models have found, each in its real runtime against the right value."""

import numpy as np
import pytest
from xla_runner import compiled

pytestmark = pytest.mark.slow
I64 = np.iinfo(np.int64)


def model(arguments, results, body):
    """Text whose arguments are %x0, %x1, ... and whose results are %y0, %y1, ..., under those names."""
    inputs = ", ".join(f'%x{i}: tensor<{t}> {{hub.names = ["x{i}"]}}' for i, t in enumerate(arguments))
    outputs = ", ".join(f'tensor<{t}> {{hub.names = ["y{i}"]}}' for i, t in enumerate(results))
    returned = f"{', '.join(f'%y{i}' for i in range(len(results)))} : {', '.join(f'tensor<{t}>' for t in results)}"
    return f"func.func @main({inputs}) -> ({outputs}) {{\n{body}\nreturn {returned}\n}}"


def constant(name, value, tensor):
    return f"%{name} = hub.constant dense<{value}> : tensor<{tensor}> -> tensor<{tensor}>\n"


def op(name, text, operands, result):
    return f"%{name} = hub.{text} : ({', '.join(f'tensor<{t}>' for t in operands)}) -> tensor<{result}>\n"


def window(**lists):
    lists = {"strides": "", "dilations": "", "pads": ""} | lists
    fields = [f"{key} = array<i64{': ' * bool(value)}{value}>" for key, value in lists.items()]
    return f"{', '.join(fields)}, padding = #hub.padding<Explicit>"


def in_litert(tensmith, text, *inputs):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    tensmith("convert", tensmith.write("model.mlir", text), "-o", "model.tflite", "--no-verify")
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(str(tensmith.folder / "model.tflite"), experimental_op_resolver_type=resolver)
    results = interpreter.get_signature_runner()(**{f"x{i}": x for i, x in enumerate(inputs)})
    return [results[f"y{i}"] for i in range(len(results))]


def in_tensorflow(tensmith, text, *inputs):
    import tensorflow as tf

    tensmith("convert", tensmith.write("model.mlir", text), "-o", "model.pb", "--no-verify")
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString((tensmith.folder / "model.pb").read_bytes()), name="")
    names = [f"y{i}:0" for i in range(text.count('["y'))]
    return tf.compat.v1.Session(graph=graph).run(names, {f"x{i}:0": x for i, x in enumerate(inputs)})


def in_xla(tensmith, text, *inputs):
    tensmith("convert", tensmith.write("model.mlir", text), "-o", "xla.mlir", "--to=stablehlo", "--no-verify")
    return compiled((tensmith.folder / "xla.mlir").read_text(), inputs)(inputs)


def wrapped(number):
    return (number - I64.min) % 2**64 + I64.min


def truncated(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


def test_tflite_computes_int64_in_full(tensmith):
    exact = {
        "Div": truncated,
        "FloorDiv": lambda x, y: x // y,
        "Rem": lambda x, y: x - y * truncated(x, y),
        "ShiftRight": lambda x, y: x >> min(max(y, 0), 63),
        "And": lambda x, y: x & y,
        "Or": lambda x, y: x | y,
        "Xor": lambda x, y: x ^ y,
    }
    rng = np.random.default_rng(0)
    spread = rng.integers(I64.min, I64.max, 120) >> rng.integers(0, 60, 120)
    numbers = np.array(
        [I64.min, I64.max, I64.min + 1, -1, 1, 2, 3, -7, 33, 62, 63, 2**31, 2**40 + 1, *spread[spread != 0]]
    )
    x, y = (grid.ravel() for grid in np.meshgrid(numbers, numbers))
    tensor = f"{x.size}xi64"
    body = "".join(op(f"y{i}", f"map {name} %x0, %x1", [tensor] * 2, tensor) for i, name in enumerate(exact))
    results = in_litert(tensmith, model([tensor] * 2, [tensor] * len(exact), body), x, y)
    for (name, function), found in zip(exact.items(), results, strict=True):
        assert found.tolist() == [wrapped(function(a, b)) for a, b in zip(x.tolist(), y.tolist(), strict=True)], name


def test_tflite_finds_the_extremes_of_int64(tensmith):
    body = "".join(
        op(f"y{i}", f"arg_reduce {kind} %x0 {{axis = 0}}", ["5xi64"], "i32") for i, kind in enumerate(["Max", "Min"])
    )
    assert in_litert(tensmith, model(["5xi64"], ["i32"] * 2, body), np.array([5, 2**32, -(2**32) + 9, 2**32, -1])) == [
        1,
        2,
    ]


def test_tflite_keeps_all_bits_of_a_hash_that_becomes_an_index(tensmith):
    body = constant("five", 5, "i64") + constant("one", 1, "1xi64")
    body += op("i", "map FloorMod %x0, %five", ["1xi64", "i64"], "1xi64")
    body += op("y0", "dynamic_slice %x1, %i, %one", ["5xi32", "1xi64", "1xi64"], "1xi32")
    text = model(["1xi64", "5xi32"], ["1xi32"], body)
    assert in_litert(tensmith, text, np.array([2**40 + 2]), np.arange(5, dtype=np.int32))[0] == (2**40 + 2) % 5


def test_a_tflite_branch_returns_a_constant_as_it_is(tensmith):
    """LiteRT frees the result of a RESHAPE of a constant twice if a branch returns it."""
    body = constant("c", [1, 4, 3], "3xi32") + "%y0 = hub.if(%x0) : (tensor<i1>) -> tensor<3xi32> "
    body += (
        "{ hub.yield %c : tensor<3xi32> }, {\n"
        + op("n", "map Neg %x1", ["3xi32"], "3xi32")
        + "hub.yield %n : tensor<3xi32> }"
    )
    text = model(["i1", "3xi32"], ["3xi32"], body)
    assert "tfl.reshape" not in text_of(tensmith, text)
    assert in_litert(tensmith, text, np.array(True), np.int32([7, 8, 9]))[0].tolist() == [1, 4, 3]


def test_litert_does_not_overwrite_a_tensor_whose_axes_are_merged(tensmith):
    tensor = "1x2x2x1x1x3xf32"
    body = constant("two", 2.0, "f32") + op("n", "map Neg %x0", [tensor], tensor)
    body += op("p", "map Mul %n, %x0", [tensor] * 2, tensor) + op("d", "map Sub %two, %p", ["f32", tensor], tensor)
    body += op("y0", "map Mul %d, %p", [tensor] * 2, tensor)
    x = np.arange(12, dtype=np.float32).reshape(1, 2, 2, 1, 1, 3)
    assert np.array_equal(in_litert(tensmith, model([tensor], [tensor], body), x)[0], (2 + x * x) * -(x * x))


def text_of(tensmith, text):
    tensmith("convert", tensmith.write("model.mlir", text), "-o", "tfl.mlir", "--to=tfl")
    return (tensmith.folder / "tfl.mlir").read_text()


def test_tflite_refuses_the_convolutions_that_it_has_no_form_for(tensmith):
    def refusal(image, weights, bias, result):
        body = op("y0", f"conv %x0, %x1, %x2 {{{window()}}}", [image, weights, bias], result)
        text = model([image, weights, bias], [result], body)
        return tensmith.error("convert", tensmith.write("model.mlir", text), "-o", "model.tflite", "--no-verify")

    assert "not quantised" in refusal("1x2x2x1xui8", "1x1x1x1xi8", "1xi32", "1x2x2x1xi32")
    volume = "1x1x1x1x1x!quant.uniform<i8:f32, 0.5>"
    assert "DEQUANTIZE has no int32" in refusal(volume, volume, "1x!quant.uniform<i32:f32, 0.25>", volume)


def test_tflite_warns_of_a_quantised_op_that_it_computes_in_floats(tensmith):
    matrix = "2x2x!quant.uniform<u8:f32, 0.5:128>"
    text = model([matrix] * 2, [matrix], op("y0", "matmul %x0, %x1", [matrix] * 2, matrix))
    done = tensmith.finish(
        tensmith.command("convert", tensmith.write("model.mlir", text), "-o", "m.tflite", "--no-verify")
    )
    assert done.returncode == 0 and "may differ by a step" in done.stderr


def test_tensorflow_takes_default_strides_short_signals_and_mirrors_of_high_rank(tensmith):
    image, signal = np.arange(8, dtype=np.float32).reshape(1, 2, 2, 2), np.float32([[1, 2, 3]])
    box = np.arange(6, dtype=np.float32).reshape(1, 2, 1, 1, 1, 3)
    amounts = [[0, 0], [1, 0], [0, 0], [0, 0], [0, 0], [1, 2]]
    body = (
        constant("w", 2.0, "1x1x1x2xf32")
        + constant("lengths", [2, 4], "2xi64")
        + constant("amounts", amounts, "6x2xi64")
    )
    body += op("y0", f"conv %x0, %w {{{window()}}}", ["1x2x2x2xf32", "1x1x1x2xf32"], "1x2x2x1xf32")
    body += op("y1", "rfft %x1, %lengths", ["1x3xf32", "2xi64"], "2x3xcomplex<f32>")
    body += op("y2", "pad Reflect %x2, %amounts", ["1x2x1x1x1x3xf32", "6x2xi64"], "1x3x1x1x1x6xf32")
    text = model(
        ["1x2x2x2xf32", "1x3xf32", "1x2x1x1x1x3xf32"], ["1x2x2x1xf32", "2x3xcomplex<f32>", "1x3x1x1x1x6xf32"], body
    )
    sums, spectrum, mirrored = in_tensorflow(tensmith, text, image, signal, box)
    assert np.array_equal(sums, 2 * image.sum(-1, keepdims=True))
    assert np.array_equal(spectrum, np.fft.rfft2(signal, (2, 4)))
    assert np.array_equal(mirrored, np.pad(box, amounts, "reflect"))


def test_tensorflow_strides_through_a_volume_from_its_start(tensmith):
    settings = window(strides="1, 2, 3").replace("Explicit", "Same")
    body = constant("w", 1.0, "1x1x1x1x1xf32")
    body += op("y0", f"conv %x0, %w {{{settings}}}", ["1x2x3x3x1xf32", "1x1x1x1x1xf32"], "1x2x2x1x1xf32")
    x = np.arange(18, dtype=np.float32).reshape(1, 2, 3, 3, 1)
    found = in_tensorflow(tensmith, model(["1x2x3x3x1xf32"], ["1x2x2x1x1xf32"], body), x)
    assert np.array_equal(found[0], x[:, :, ::2, ::3])


@pytest.mark.parametrize("run", [in_tensorflow, in_xla])
def test_float16_is_summed_in_float32(tensmith, run):
    """Added to 2048 in float16, a one is lost."""
    x = np.float16([2048, 1, 1, 1, 1]).reshape(1, 5, 1)
    body = op("y0", "cumulate Sum %x0 {axis = 1}", ["1x5x1xf16"], "1x5x1xf16")
    body += op("y1", f"pool Sum %x0 {{{window(window='5', pads='0, 1')}}}", ["1x5x1xf16"], "1x2x1xf16")
    running, pooled = run(tensmith, model(["1x5x1xf16"], ["1x5x1xf16", "1x2x1xf16"], body), x)
    assert (running.ravel().tolist(), pooled.ravel().tolist()) == ([2048, 2048, 2050, 2052, 2052], [2052, 4])


def test_xla_keeps_the_two_zeros_in_their_order(tensmith):
    body = constant("k", 3, "i32")
    body += "%v, %y0 = hub.top_k %x0, %k : (tensor<3xf32>, tensor<i32>) -> (tensor<3xf32>, tensor<3xi32>)"
    assert in_xla(tensmith, model(["3xf32"], ["3xi32"], body), np.float32([-0.0, 0.0, 1]))[0].tolist() == [2, 0, 1]


def test_xla_slices_a_free_axis_from_its_end(tensmith):
    body = constant("begin", -3, "1xi64") + constant("end", -1, "1xi64")
    body += op("y0", "slice %x0, %begin, %end {strides = array<i64: 1>}", ["?xf32", "1xi64", "1xi64"], "?xf32")
    assert in_xla(tensmith, model(["?xf32"], ["?xf32"], body), np.arange(6, dtype=np.float32))[0].tolist() == [3, 4]


def test_a_recurrent_layer_whose_state_has_a_free_batch(tensmith):
    body = constant("steps", 1.0, "2x3x1xf32") + constant("w", 2.0, "1x1xf32")
    body += """%all, %y0 = hub.rnn %steps, %x0, %w, %w
      {activation = "relu", operandSegmentSizes = array<i32: 1, 1, 1, 1, 0, 0, 0>, time_major}
      : (tensor<2x3x1xf32>, tensor<?x1xf32>, tensor<1x1xf32>, tensor<1x1xf32>)
      -> (tensor<2x3x1xf32>, tensor<3x1xf32>)"""
    found = in_tensorflow(tensmith, model(["?x1xf32"], ["3x1xf32"], body), np.float32([[0], [1], [2]]))
    assert found[0].ravel().tolist() == [6, 10, 14]


@pytest.mark.parametrize("batch", ["2", "?"])
def test_an_int16_softmax_of_five_axes(tensmith, batch):
    given, shares = (f"{batch}x1x3x1x2x!quant.uniform<i16:f32, {scale}>" for scale in (2.0**-12, 2.0**-15))
    body = op("y0", "softmax %x0 {beta = 1.0 : f32}", [given], shares)
    x = np.arange(-6, 6, dtype=np.int16).reshape(2, 1, 3, 1, 2) ** 3 * 64
    powers = np.exp(x * 2.0**-12)
    found = in_litert(tensmith, model([given], [shares], body), x)[0]
    np.testing.assert_allclose(found * 2.0**-15, powers / powers.sum(-1, keepdims=True), atol=1e-3)


@pytest.mark.parametrize("element", ["f32", "i32"])
def test_litert_does_not_overwrite_a_sum_through_its_reshape(tensmith, element):
    flat, square = f"4x{element}", f"2x2x{element}"
    body = constant("shape", 2, "2xi64") + op("n", "map Neg %x0", [flat], flat)
    body += op("sum", "map Add %n, %x1", [flat] * 2, flat) + op("view", "reshape %sum, %shape", [flat, "2xi64"], square)
    body += op("product", "map Mul %view, %x2", [square] * 2, square) + op("y0", "map Abs %product", [square], square)
    body += op("y1", "map Abs %sum", [flat], flat)
    x = np.arange(1, 5, dtype=np.float32 if element == "f32" else np.int32)
    products, sums = in_litert(tensmith, model([flat, flat, square], [square, flat], body), x, 3 * x, x.reshape(2, 2))
    assert np.array_equal(products.ravel(), 2 * x * x)
    assert np.array_equal(sums, 2 * x)


@pytest.mark.parametrize(("declared", "update"), [("0", []), ("?", []), ("?", [7, 8])])
def test_an_update_may_be_empty_in_a_type_without_a_kernel(tensmith, declared, update):
    types = ["3xi16", f"{declared}xi16", "1xi32"]
    text = model(types, ["3xi16"], op("y0", "update_slice %x0, %x1, %x2", types, "3xi16"))
    found = in_litert(tensmith, text, np.int16([3, 4, 5]), np.int16(update), np.int32([1]))[0]
    assert list(found) == [3, *(update or [4, 5])]


ONE = "1xi32"
# Each makes %length of the shape %s, which is [7, 3], or of its first size %n.
LENGTHS = {
    "floor division": (op("length", "map FloorDiv %n, %two", [ONE] * 2, ONE), 3),
    "floor remainder": (op("length", "map FloorMod %n, %two", [ONE] * 2, ONE), 1),
    "negation": (op("m", "map Neg %n", [ONE], ONE) + op("length", "map Sub %two, %m", [ONE] * 2, ONE), 9),
    "distance": (op("m", "map Sub %two, %n", [ONE] * 2, ONE) + op("length", "map Abs %m", [ONE], ONE), 5),
    "square": (op("length", "map Square %n", [ONE], ONE), 49),
    "product": (op("length", "reduce Product %s {axes = array<i64: 0>, keep_dims}", ["2xi32"], ONE), 21),
    "largest": (op("length", "reduce Max %s {axes = array<i64: 0>, keep_dims}", ["2xi32"], ONE), 7),
    "gather": (op("length", "gather %s, %zero {axis = 0}", ["2xi32", ONE], ONE), 7),
    "choice": (
        op("a", "map Less %n, %two", [ONE] * 2, "1xi1")
        + op("b", "map Not %a", ["1xi1"], "1xi1")
        + op("c", "map Xor %a, %b", ["1xi1"] * 2, "1xi1")
        + op("length", "map Select %c, %n, %two", ["1xi1", ONE, ONE], ONE),
        7,
    ),
}


@pytest.mark.parametrize("formula", LENGTHS)
def test_xla_can_follow_the_arithmetic_of_free_sizes(tensmith, formula):
    steps, length = LENGTHS[formula]
    body = constant("zero", 0, ONE) + constant("one", 1, ONE) + constant("two", 2, ONE)
    body += op("s", "shape_of %x0", ["?x3xf32"], "2xi32")
    body += op("n", "slice %s, %zero, %one {strides = array<i64: 1>}", ["2xi32", ONE, ONE], ONE) + steps
    body += op("y0", "range %zero, %length, %one", [ONE] * 3, "?xi32")
    body += op("y1", "range %two, %length, %two", [ONE] * 3, "?xi32") if length > 1 else ""
    text = model(["?x3xf32"], ["?xi32"] * (1 + (length > 1)), body)
    found = in_xla(tensmith, text, np.zeros((7, 3), np.float32))
    assert [list(y) for y in found] == [list(range(length)), list(range(2, length, 2))][: len(found)]


def test_tensorflow_floors_a_quotient_of_halves_before_it_is_rounded(tensmith):
    text = model(["1xf16"] * 2, ["1xf16"], op("y0", "map FloorDiv %x0, %x1", ["1xf16"] * 2, "1xf16"))
    assert in_tensorflow(tensmith, text, np.float16([5.004]), np.float16([1.001]))[0] == 4


def test_the_gamma_functions_have_their_poles_in_litert(tensmith):
    body = op("y0", "map Digamma %x0", ["3xf32"], "3xf32") + op("y1", "map Lgamma %x1", ["3xf32"], "3xf32")
    text = model(["3xf32"] * 2, ["3xf32"] * 2, body)
    digammas, logarithms = in_litert(tensmith, text, np.float32([-2, 0, 1]), np.float32([-np.inf, np.inf, 3]))
    np.testing.assert_allclose(digammas, [np.nan, np.nan, -np.euler_gamma], rtol=1e-5)
    np.testing.assert_allclose(logarithms, [np.inf, np.inf, np.log(2)], rtol=1e-5)


@pytest.mark.parametrize("beta", [3.0, -3.0])
def test_a_scaled_softmax_of_large_numbers_stays_finite_in_xla(tensmith, beta):
    rows = "2000x5xf32"
    text = model([rows], [rows], op("y0", f"softmax %x0 {{beta = {beta} : f32, logarithm}}", [rows], rows))
    x = np.tile(np.float32([1e30, 0.25, -1e30, 100, 1]), (2000, 1))
    scaled = beta * np.float64(x)
    np.testing.assert_allclose(in_xla(tensmith, text, x)[0], scaled - scaled.max(), rtol=1e-6)
