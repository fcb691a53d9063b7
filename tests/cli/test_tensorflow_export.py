"""TensorFlow parses the tf text that we export, and runs the GraphDef to the values that the source has here."""

import re

import numpy as np
import pytest

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def tf():
    import tensorflow

    return tensorflow


def export(tensmith, tf, source, *flags):
    """A function that runs the GraphDef in one session, and the kinds of its nodes."""
    tensmith("convert", source, "-o", "tf.mlir", "--to=tf", "--no-verify", *flags)
    text = (tensmith.folder / "tf.mlir").read_text()
    assert "tf.entry_function" in tf.mlir.experimental.run_pass_pipeline(text, "tf-shape-inference")
    tensmith("convert", source, "-o", "model.pb", "--no-verify", *flags)
    graph_def = tf.compat.v1.GraphDef.FromString((tensmith.folder / "model.pb").read_bytes())
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    session = tf.compat.v1.Session(graph=graph)
    inputs, outputs = (
        [re.sub(r"[^\w./:-]", "_", name) + ("" if ":" in name else ":0") for name in names.split(",")]
        for names in re.search(r'\binputs = "(.*?)", outputs = "(.*?)"', text).groups()
    )
    return lambda *values: session.run(outputs, dict(zip(inputs, values, strict=True))), {n.op for n in graph_def.node}


def assert_same(found, expected, names=None):
    def same(got, want):
        if (got.dtype, got.shape) != (want.dtype, want.shape) or want.dtype.kind not in "fc":
            return got.dtype == want.dtype and np.array_equal(got, want)
        return np.allclose(got, want, 0, 1e-5 * np.abs(want[np.isfinite(want)]).max(initial=0), equal_nan=True)

    results = zip(names or range(len(expected)), found, expected, strict=True)
    assert not [name for name, got, want in results if not same(np.asarray(got), np.asarray(want))]


@pytest.mark.parametrize("group", ["batched", "free", "general"])
def test_what_jax_computes(tensmith, tf, group):
    import jax.export
    from jax_programs import BATCHED, GENERAL, normal, together

    if group == "general":
        function = jax.jit(together(GENERAL))
        inputs = [normal(5, 6), np.random.default_rng(0).integers(-9, 10, (5, 6), dtype=np.int32)]
    else:
        function, inputs = jax.jit(together(BATCHED)), [normal(3, 8, 7, 4)]
    free = [jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 8, 7, 4"), np.float32)]
    exported = jax.export.export(function)(*(free if group == "free" else inputs))
    source = tensmith.write("model.mlir", exported.mlir_module())
    run, kinds = export(tensmith, tf, source)
    expected = tensmith.outputs(source, "--engine=reference", **{f"arg{i}": x for i, x in enumerate(inputs)})
    names = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(jax.eval_shape(function, *inputs))]
    assert_same(run(*inputs), expected, names)
    if group == "batched":
        assert {"Conv2D", "BiasAdd", "Relu6", "MaxPool", "AvgPool", "MatMul", "BatchMatMulV2", "Softmax"} <= kinds


def test_state_lasts_between_runs(tensmith, tf):
    run, _ = export(tensmith, tf, "counter.mlir", "--signature=add")
    assert_same([run([1, 2])[0] for _ in range(2)], np.float32([[11, 22], [12, 24]]))
    # Read back, the variable takes its first value only once too.
    found = tensmith.outputs("model.pb", "--repeat=2", step=np.float32([1, 2]))
    assert_same(found, np.float32([[12, 24]]))
    run, _ = export(tensmith, tf, "counter.mlir", "--signature=append")
    assert_same([run([item])[0] for item in (5, 6)], [np.float32([-1, 5]), np.float32([-1, 5, 6])])


WINDOW = "strides = array<i64: {}>, dilations = array<i64: {}>, padding = #hub.padding<{}>, pads = array<i64: {}>"
# Ops that JAX's programs do not give. Each takes the operands in OPERANDS that it names.
HUB_OPS = [
    "conv %line, %taps {" + WINDOW.format(2, 2, "Explicit", "1, 3") + "}",
    "conv %volume, %half {groups = 2, " + WINDOW.format("1, 2, 1", "2, 1, 1", "Same", "0, 0, 0, 0, 0, 0") + "}",
    "conv %image, %single {groups = 4, " + WINDOW.format("2, 2", "1, 1", "Same", "0, 0, 0, 0") + "}",
    "conv_transpose %line, %taps, %ten {" + WINDOW.format(2, 2, "Explicit", "1, 0") + "}",
    "pool Mean %line {window = array<i64: 3>, " + WINDOW.format(2, 1, "Same", "0, 0") + "}",
    "pool Mean %image {window = array<i64: 3, 2>, " + WINDOW.format("2, 1", "1, 2", "Explicit", "2, 0, 1, 1") + "}",
    "pool Max %volume {window = array<i64: 2, 2, 2>, "
    + WINDOW.format("1, 2, 1", "1, 1, 1", "Explicit", "1, 0, 0, 0, 0, 1")
    + "}",
    "resize Bilinear %image, %size {half_pixel_centers}",
    "resize Nearest %image, %size {align_corners}",
    "update_slice %line, %patch, %start",
    "scatter_nd by Product %line, %places, %rows",
    "map RoundAway %halves",
    "map Cbrt %halves",
    "map LeadingZeros %start",
]
OPERANDS = {
    "line": (2, 5, 4),
    "image": (2, 6, 5, 4),
    "volume": (1, 4, 5, 3, 4),
    "taps": (3, 2, 4),
    "half": (6, 2, 2, 2, 2),
    "single": (8, 3, 3, 1),
    "patch": (1, 2, 2),
    "rows": (3, 4),
    "ten": [10],
    "size": [9, 4],
    "start": [-1, 9, 1],
    "places": [[1, 2], [0, 4], [1, 2]],
    "halves": [-2.5, -0.5, 0.0, 0.49999997, 0.5, 1.5, 2.5],
}


def test_the_forms_that_no_kernel_has(tensmith, tf):
    rng = np.random.default_rng(0)
    values = {name: rng.standard_normal(x) if isinstance(x, tuple) else np.array(x) for name, x in OPERANDS.items()}
    values = {name: x.astype(x.dtype.kind + "4") for name, x in values.items()}
    types = {f"%{name}": f"tensor<{'x'.join(map(str, x.shape))}x{x.dtype.kind}32>" for name, x in values.items()}
    lines, results = [], []
    for index, op in enumerate(HUB_OPS):
        operands = [types[name] for name in re.findall(r"%\w+", op)]
        results.append(f"tensor<*x{operands[0][-4:]}")
        lines.append(f"%{index} = hub.{op} : ({', '.join(operands)}) -> {results[-1]}")
    lines.append(f"return {', '.join(f'%{index}' for index in range(len(results)))} : {', '.join(results)}")
    arguments = ", ".join(f"{name}: {tensor}" for name, tensor in types.items())
    body = "\n".join(lines)
    source = tensmith.write("ops.mlir", f"func.func @main({arguments}) -> ({', '.join(results)}) {{\n{body}\n}}")
    run, kinds = export(tensmith, tf, source)
    expected = tensmith.outputs(source, "--engine=reference", **{f"arg{i}": x for i, x in enumerate(values.values())})
    assert_same(run(*values.values()), expected, HUB_OPS)
    assert {"DepthwiseConv2dNative", "Conv3D", "Conv2DBackpropInput", "MaxPool3D", "ResizeBilinear"} <= kinds


def test_random_numbers_go_on_from_their_position(tensmith, tf):
    text = """func.func @main(%at: tensor<i64>) -> (tensor<7xf32>, tensor<7xf32>, tensor<i64>) {
      %n = hub.constant dense<7> : tensor<1xi64> -> tensor<1xi64>
      %a, %p = hub.random %at, %n {seeds = array<i64: 3, -4>}
          : (tensor<i64>, tensor<1xi64>) -> (tensor<7xf32>, tensor<i64>)
      %b, %q = hub.random %p, %n {seeds = array<i64: 3, -4>, normal}
          : (tensor<i64>, tensor<1xi64>) -> (tensor<7xf32>, tensor<i64>)
      return %a, %b, %q : tensor<7xf32>, tensor<7xf32>, tensor<i64>
    }"""
    run, _ = export(tensmith, tf, tensmith.write("random.mlir", text))
    assert_same(run(5), tensmith.outputs("random.mlir", arg0=np.int64(5)))


def test_an_op_that_tensorflow_lacks_is_named(tensmith):
    text = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %0 = hub.opaque %x {source_op = "Mystery"} : (tensor<2xf32>) -> tensor<2xf32>
      return %0 : tensor<2xf32>
    }"""
    assert "Mystery" in tensmith.error("convert", tensmith.write("odd.mlir", text), "-o", "odd.pb")
    assert not (tensmith.folder / "odd.pb").exists()
