"""Large models run in little memory and on a small stack, which a square or a recursion along a chain would not."""

import numpy as np
import pytest

from bench.scaling import graphs
from bench.scaling.writers import WRITERS

pytestmark = pytest.mark.slow

# More than fit an entry point as straight code.
STEPS = 2100


@pytest.fixture
def confined(tensmith, monkeypatch):
    """Guard pages would make a mapping for each of thousands of outputs."""
    monkeypatch.delenv("TENSMITH_GUARDED")
    command = tensmith.command
    limits = ["prlimit", f"--as={700 << 20}", f"--stack={256 << 10}"]
    tensmith.command = lambda *words, **inputs: [*limits, *command(*words, **inputs)]
    return tensmith


def saved(tensmith, graph, form):
    name, write = WRITERS[form]
    write(graph, tensmith.folder / name)
    return name


def check(tensmith, graph, model, *flags):
    tensmith("run", model, "--output-file=out.npz", *flags, arg0=graph.sample())
    expected = graph.evaluate(graph.sample())
    with np.load(tensmith.folder / "out.npz") as found:
        assert len(found.files) == len(expected)
        for position in (0, len(expected) // 2, -1):
            right = expected[position]
            np.testing.assert_allclose(found[found.files[position]], right, atol=1e-4 * np.abs(right).max())


@pytest.mark.parametrize(
    ("shape", "size", "form", "output"),
    [
        ("chain", 21_000, "keras", None),
        ("fan", 7000, "mlir", None),
        ("outputs", 5000, "graphdef", "out.tflite"),
        ("unrolled", 200, "tflite", "out.pb"),
    ],
)
def test_graphs(confined, shape, size, form, output):
    graph = graphs.SHAPES[shape](size)
    model = saved(confined, graph, form)
    if output:
        confined("convert", model, "-o", output, "--no-verify")
    check(confined, graph, output or model)


def test_one_op_with_many_results(confined):
    """The slices become one SPLIT."""
    count = 6000
    graph = graphs.Graph.taking(count)
    pieces = [graph.append(graphs.Node("slice", (0,), 1, start=start)) for start in range(count)]
    graph.giving(graph.apply("concat", *reversed(pieces)))
    confined("convert", saved(confined, graph, "mlir"), "-o", "out.tflite", "--no-verify")
    check(confined, graph, "out.tflite", "--engine=reference")


def test_weights_that_lie_apart_from_the_code(tensmith):
    """From 128 MB on, a library holds them as it does those of over 2 GB."""
    graph = graphs.heavy(140)
    tensmith("compile", saved(tensmith, graph, "tflite"), "-o", "out.so", "--cpu=native")
    check(tensmith, graph, "out.so")


def chained(given, first, lines, count):
    """A function of `count` links, each of which makes %NEXT of %LAST by `lines`."""
    link = "\n".join(lines)
    links = (link.replace("LAST", f"v{n}").replace("NEXT", f"v{n + 1}") for n in range(count))
    return "\n".join(
        [
            f"func.func @main(%v0: {given}, %i: tensor<i32>) -> {given} {{",
            *first,
            *links,
            f"return %v{count} : {given} }}",
        ]
    )


def agree(tensmith, text, value, *flags):
    model, inputs = tensmith.write("model.mlir", text), {"arg0": value, "arg1": np.int32(1)}
    (expected,) = tensmith.outputs(model, "--engine=reference", **inputs)
    np.testing.assert_allclose(tensmith.outputs(model, *flags, **inputs)[0], expected, rtol=1e-4, atol=1e-5)


def test_a_chain_of_views(confined):
    square = "tensor<3x3xf32>"
    turn = f"%NEXT = hub.transpose %LAST {{permutation = array<i64: 1, 0>}} : ({square}) -> {square}"
    agree(
        confined, chained(square, [], [turn], 10_001), np.arange(9, dtype="float32").reshape(3, 3), "--disable=simplify"
    )


def test_a_chain_of_layers_in_bands(confined):
    image = "tensor<1x2x262144x8xf32>"
    options = "window = array<i64: 1, 2>, strides = array<i64>, dilations = array<i64>, padding = #hub.padding<Same>"
    pool = f"%NEXT = hub.pool Max %LAST {{{options}, pads = array<i64>}} : ({image}) -> {image}"
    text = chained(image, [], [pool], 1500)
    confined("compile", confined.write("model.mlir", text), "-o", "out", "--cpu=native")


ROWS, ROW = "tensor<4x64x64xf32>", "tensor<64x64xf32>"
BRANCHING = [
    f"%LAST_row = hub.gather %LAST, %i {{axis = 0}} : ({ROWS}, tensor<i32>) -> {ROW}",
    f"%LAST_sum = hub.reduce Sum %LAST_row {{axes = array<i64: 0, 1>}} : ({ROW}) -> tensor<f32>",
    "%LAST_low = hub.map Less %LAST_sum, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>",
    f"%NEXT = hub.if(%LAST_low) : (tensor<i1>) -> {ROWS} {{",
    f"  %a = hub.map Add %LAST, %quarter : ({ROWS}, tensor<f32>) -> {ROWS}",
    f"  hub.yield %a : {ROWS}",
    "}, {",
    f"  %w:2 = hub.while(%zero, %LAST) : (tensor<f32>, {ROWS}) -> (tensor<f32>, {ROWS}) {{",
    f"  ^bb0(%n: tensor<f32>, %b: {ROWS}):",
    "    %more = hub.map Less %n, %one : (tensor<f32>, tensor<f32>) -> tensor<i1>",
    "    hub.yield %more : tensor<i1>",
    "  }, {",
    f"  ^bb0(%n: tensor<f32>, %b: {ROWS}):",
    "    %m = hub.map Add %n, %quarter : (tensor<f32>, tensor<f32>) -> tensor<f32>",
    f"    %c = hub.map Sub %b, %n : ({ROWS}, tensor<f32>) -> {ROWS}",
    f"    hub.yield %m, %c : tensor<f32>, {ROWS}",
    "  }",
    f"  hub.yield %w#1 : {ROWS}",
    "}",
]
NUMBERS = [
    f"%{name} = hub.constant dense<{value}> : tensor<f32> -> tensor<f32>"
    for name, value in (("zero", 0.0), ("quarter", 0.25), ("one", 1.0))
]


def test_a_long_plan_has_branches_loops_threads_faults_and_a_profile(tensmith):
    value = np.random.default_rng(0).integers(-4, 5, (4, 64, 64)).astype("float32")
    agree(tensmith, chained(ROWS, NUMBERS, BRANCHING, STEPS // 10), value, "--threads=2", "--dump=dump")
    assert "dispatch" in next((tensmith.folder / "dump").glob("*.s")).read_text()
    assert "index" in tensmith.error("run", "model.mlir", arg0=value, arg1=np.int32(4))
    kernels = tensmith.json("bench", "model.mlir", "--profile", "--seconds=0")["kernels"]
    assert {kernel["calls"] for kernel in kernels} == {0, 1, 4, 5}


def test_many_variables_become_ports(confined):
    count, one = 6000, "tensor<f32>"
    link = [f"%LAST_held = hub.read @LAST : {one}", f"%NEXT = hub.map Add %LAST, %LAST_held : ({one}, {one}) -> {one}"]
    text = chained(one, [], [*link, f"hub.assign @LAST = %NEXT : {one}"], count)
    variables = "".join(f"hub.variable @v{n} : {one}\n" for n in range(count))
    confined(
        "convert", confined.write("model.mlir", variables + text), "-o", "out.mlir", "--to=stablehlo", "--no-verify"
    )
    assert (confined.folder / "out.mlir").read_text().count("hub.carried_by") == count


ONE, PLACE, ITEMS = "tensor<1xi32>", "tensor<1x1xi32>", "tensor<16000000xi32>"
# Each sets entry %n of %list to twice that number. A power of integers keeps the second from being compiled whole.
FILLINGS = {
    "written": f"""
        %twice = hub.map Add %n, %n : ({ONE}, {ONE}) -> {ONE}
        %filled = hub.update_slice %list, %twice, %n : ({ITEMS}, {ONE}, {ONE}) -> {ITEMS}""",
    "read, written and scattered": f"""
        %before = hub.map Sub %n, %step : ({ONE}, {ONE}) -> {ONE}
        %entry = hub.dynamic_slice %list, %before, %step : ({ITEMS}, {ONE}, {ONE}) -> {ONE}
        %unit = hub.map Pow %n, %zero : ({ONE}, {ONE}) -> {ONE}
        %raised = hub.map Add %entry, %unit : ({ONE}, {ONE}) -> {ONE}
        %written = hub.update_slice %list, %raised, %n : ({ITEMS}, {ONE}, {ONE}) -> {ITEMS}
        %column = hub.constant dense<1> : tensor<2xi32> -> tensor<2xi32>
        %at = hub.reshape %n, %column : ({ONE}, tensor<2xi32>) -> {PLACE}
        %filled = hub.scatter_nd by Sum %written, %at, %unit : ({ITEMS}, {PLACE}, {ONE}) -> {ITEMS}""",
}


@pytest.mark.parametrize("filling", FILLINGS)
def test_a_loop_fills_a_list_without_copying_it(tensmith, engine, filling):
    """A copy in each turn would move 640 GB. The list that the loop starts with stays as it is."""
    turns = 10_000
    text = f"""func.func @main(%zero: {ONE}) -> ({ITEMS}, {ITEMS}) {{
      %size = hub.constant dense<16000000> : {ONE} -> {ONE}
      %step = hub.constant dense<1> : {ONE} -> {ONE}
      %last = hub.constant dense<{turns}> : {ONE} -> {ONE}
      %blank = hub.broadcast %zero, %size : ({ONE}, {ONE}) -> {ITEMS}
      %w:2 = hub.while(%step, %blank) : ({ONE}, {ITEMS}) -> ({ONE}, {ITEMS}) {{
      ^bb0(%n: {ONE}, %list: {ITEMS}):
        %more = hub.map Less %n, %last : ({ONE}, {ONE}) -> tensor<1xi1>
        hub.yield %more : tensor<1xi1>
      }}, {{
      ^bb0(%n: {ONE}, %list: {ITEMS}):
        %next = hub.map Add %n, %step : ({ONE}, {ONE}) -> {ONE}
        {FILLINGS[filling]}
        hub.yield %next, %filled : {ONE}, {ITEMS}
      }}
      return %w#1, %blank : {ITEMS}, {ITEMS}
    }}"""
    filled, blank = tensmith.outputs(tensmith.write("model.mlir", text), engine, arg0=np.int32([0]))
    assert np.array_equal(np.trim_zeros(filled[: 2 * turns], "b"), 2 * np.arange(turns))
    assert not blank.any()


@pytest.mark.parametrize(
    ("operands", "op", "result"),
    [
        ('"a" : tensor<64x!tf_type.string>; 16000000 : tensor<i32>', "DecodePaddedRaw", "tensor<*xui8>"),
        ("1.0 : tensor<1x1x1x1xf32>; [1, 16000000] : tensor<2xi32>", "ResizeArea", "tensor<*xf32>"),
        ("true : tensor<4000x2000x1x1x1x1x1x1x1x1x1x1xi1>", "Where", "tensor<*xi64>"),
    ],
    ids=["padded strings", "taps", "coordinates"],
)
def test_working_memory_is_weighed_first(confined, operands, op, result):
    values, types = zip(*(operand.split(" : ") for operand in operands.split("; ")), strict=True)
    lines = [
        f'%x{i} = "tf.Const"() {{value = dense<{value}> : {tensor}}} : () -> {tensor}'
        for i, (value, tensor) in enumerate(zip(values, types, strict=True))
    ]
    names = ", ".join(f"%x{i}" for i in range(len(types)))
    lines += [f'%y = "tf.{op}"({names}) : ({", ".join(types)}) -> {result}', f"return %y : {result}"]
    text = "\n".join([f"func.func @main() -> {result} {{", *lines, "}"])
    assert "are in use, and the limit is" in confined.error("run", confined.write("model.mlir", text))
