"""What JAX prints runs as it does in JAX, and what we export runs in XLA as it does here."""

import re

import numpy as np
import pytest
from xla_runner import compiled

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def jax():
    import jax.export

    return jax


@pytest.fixture(scope="module", params=["batched", "free", "general"])
def program(request, jax):
    """The text of a module, its inputs, and JAX's results by name."""
    from jax_programs import BATCHED, GENERAL, normal, together

    if request.param == "general":
        function = jax.jit(together(GENERAL))
        inputs = [normal(5, 6), np.random.default_rng(0).integers(-9, 10, (5, 6), dtype=np.int32)]
    else:
        function, inputs = jax.jit(together(BATCHED)), [normal(3, 8, 7, 4)]
    if request.param == "free":
        free = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 8, 7, 4"), np.float32)
        text = jax.export.export(function)(free).mlir_module()
    else:
        text = function.lower(*inputs).as_text(debug_info=True)
    results = jax.tree.leaves_with_path(function(*inputs))
    return text, inputs, {jax.tree_util.keystr(path): np.asarray(value) for path, value in results}


def assert_same(found, expected):
    wrong = []
    for got, (name, want) in zip(found, expected.items(), strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape), name
        if want.dtype.kind == "f":
            same = np.allclose(got, want, 0, 1e-5 * np.abs(want[np.isfinite(want)]).max(initial=0), equal_nan=True)
        else:
            same = np.array_equal(got, want)
        wrong += [] if same else [name]
    assert not wrong


def by_position(inputs):
    return {f"arg{position}": value for position, value in enumerate(inputs)}


def test_a_module_gives_the_results_of_jax(tensmith, program, engine):
    text, inputs, expected = program
    assert_same(tensmith.outputs(tensmith.write("model.mlir", text), engine, **by_position(inputs)), expected)


@pytest.mark.parametrize("dialect", ["stablehlo", "mhlo"])
def test_xla_runs_what_is_exported(tensmith, jax, program, dialect):
    text, inputs, expected = program
    if dialect == "mhlo" and "shape_assertion" in text:
        pytest.skip("jaxlib carries shapes only through StableHLO")
    # By way of the hub's text, so that no module is simply passed on.
    tensmith("convert", tensmith.write("model.mlir", text), "-o", "hub.mlir", "--to=hub", "--no-verify")
    done = tensmith.finish(
        tensmith.command("convert", "hub.mlir", "-o", "exported.mlir", "--to", dialect, "--no-verify")
    )
    assert done.returncode == 0, done.stderr
    assert_same(compiled((tensmith.folder / "exported.mlir").read_text(), inputs)(inputs), expected)
    assert_same(tensmith.outputs("exported.mlir", "--engine=reference", **by_position(inputs)), expected)


def test_bytecode_reads_as_its_text_does(tensmith, jax):
    from jax_programs import BATCHED, GENERAL, normal, together

    def function(x, n):
        return together(GENERAL)(x[0, :5, :6, 0], n), [BATCHED[name](x) for name in ("spread", "pool_gradient")]

    inputs = [normal(3, 8, 7, 4), np.random.default_rng(0).integers(-9, 10, (5, 6), dtype=np.int32)]
    exported = jax.export.export(jax.jit(function))(*inputs)
    (tensmith.folder / "model.bin").write_bytes(exported.mlir_module_serialized)
    tensmith.write("model.mlir", exported.mlir_module())
    text, bytecode = (
        tensmith.outputs(f"model.{kind}", "--engine=reference", **by_position(inputs)) for kind in ("mlir", "bin")
    )
    assert_same(bytecode, dict(enumerate(text)))
    (tensmith.folder / "cut.bin").write_bytes(exported.mlir_module_serialized[:-99])
    assert "cut.bin: its StableHLO bytecode cannot be read" in tensmith.error("show", "cut.bin")


def test_a_tensorflow_call_runs_its_module_for_the_cpu(tensmith, jax):
    function = jax.jit(lambda x: jax.lax.platform_dependent(x, cpu=lambda y: y.sum(0), tpu=lambda y: y[0]))
    free = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 2"), np.float32)
    module = jax.export.export(function, platforms=["tpu", "cpu"])(free).mlir_module_serialized
    escaped = "".join(f"\\{byte:02X}" for byte in module)
    call = f"""func.func @main(%x: tensor<?x2xf32>) -> tensor<*xf32> {{
      %0 = "tf.XlaCallModule"(%x) <{{module = "{escaped}", version = 9, Sout = [], platforms = ["TPU", "CPU"]}}>
          : (tensor<?x2xf32>) -> tensor<*xf32>
      return %0 : tensor<*xf32>
    }}"""
    assert np.array_equal(
        tensmith.outputs(tensmith.write("call.mlir", call), arg0=np.ones((3, 2), np.float32)), [[3, 3]]
    )


def test_a_network_converts_to_whole_tflite_ops(tensmith, jax):
    from jax_programs import BATCHED, normal

    def network(x):
        return BATCHED["dense"](BATCHED["attention"](x)), BATCHED["conv"](x), BATCHED["average_pool"](x)

    tensmith.write("model.mlir", jax.jit(network).lower(normal(1, 8, 7, 4)).as_text())
    tensmith("convert", "model.mlir", "-o", "model.tflite")
    tensmith("convert", "model.tflite", "-o", "tfl.mlir")
    ops = set(re.findall(r"tfl\.(\w+)\"?\(", (tensmith.folder / "tfl.mlir").read_text()))
    assert {"conv_2d", "average_pool_2d", "batch_matmul", "softmax", "fully_connected", "gelu"} <= ops
    assert not {"add", "exp", "maximum", "minimum", "sum", "tanh", "broadcast_to"} & ops
