"""`tensmith grad` as a user meets it. tests/sweep checks the rule of each op."""

import numpy as np
import pytest

ROWS = "tensor<?x2xf32>"
W = np.array([[1, 2], [3, 4]], "float32")
X, SEED = np.array([[0.1, -0.2], [0.3, 0.1], [-0.1, 0]], "float32"), np.arange(6, dtype="float32").reshape(3, 2)


def network(last=f"hub.map Tanh %named : ({ROWS}) -> {ROWS}"):
    return f"""func.func @main(%x: {ROWS} {{hub.names = ["x"]}}, %idle: tensor<f32> {{hub.names = ["idle"]}})
        -> ({ROWS} {{hub.names = ["y"]}}) {{
      %w = hub.constant dense<{W.tolist()}> : tensor<2x2xf32> -> tensor<2x2xf32> loc("dense/kernel"("Const"))
      %h = hub.dense %x, %w : ({ROWS}, tensor<2x2xf32>) -> {ROWS} loc("dense"("Dense"))
      %named = hub.label %h {{label = "hidden"}} : ({ROWS}) -> {ROWS}
      %y = {last} loc("last"("Last"))
      return %y : {ROWS}
    }}"""


@pytest.fixture
def grad(tensmith):
    tensmith.write("net.mlir", network())
    return lambda *flags, out="grad.mlir": ["grad", "net.mlir", "--of", "y", "-o", out, *flags]


@pytest.mark.parametrize("out", ["grad.mlir", "grad.tflite"])
def test_by_inputs_tensors_and_weights(tensmith, grad, out):
    tensmith(*grad("--wrt", "x", "--wrt", "hidden", "--wrt", "dense/*", "--output", "y", out=out))
    signature = tensmith.json("show", out)["signatures"][0]
    assert [port["name"] for port in signature["inputs"]] == ["x", "idle", "y_grad"]
    assert [port["name"] for port in signature["outputs"]] == ["x_grad", "hidden_grad", "dense/kernel_grad", "y"]
    y = np.tanh(X @ W.T)
    hidden = SEED * (1 - y * y)
    got = tensmith.outputs(out, x=X, idle=np.float32(0), y_grad=SEED)
    for output, want in zip(got, [hidden @ W, hidden, hidden.T @ X, y], strict=True):
        np.testing.assert_allclose(output, want, rtol=1e-5, atol=1e-6)


def test_weights_become_inputs(tensmith, grad):
    tensmith(*grad("--wrt", "*", "--output", "y", "--save-weights", "start.npz"))
    np.testing.assert_array_equal(np.load(tensmith.folder / "start.npz")["dense/kernel"], W)
    got = tensmith.outputs("grad.mlir", x=X, idle=np.float32(0), y_grad=SEED, arg3=-W)
    np.testing.assert_allclose(got[1], np.tanh(X @ -W.T), rtol=1e-5)


def test_gradient_of_a_gradient(tensmith, grad):
    tensmith(*grad("--wrt", "x"))
    tensmith("grad", "grad.mlir", "--of", "x_grad", "--wrt", "x", "-o", "second.mlir")
    y = np.tanh(X @ W.T)
    (got,) = tensmith.outputs("second.mlir", x=X, idle=np.float32(0), y_grad=SEED, x_grad_grad=X)
    np.testing.assert_allclose(got, (X @ W.T * SEED * -2 * y * (1 - y * y)) @ W, rtol=1e-4)


def test_a_loop_must_keep_its_shapes(tensmith, grad):
    growing = f"""hub.while(%named) : ({ROWS}) -> {ROWS} {{
      ^bb0(%a: {ROWS}):
        %sizes = hub.shape_of %a : ({ROWS}) -> tensor<2xi64>
        %count = hub.reduce Product %sizes {{axes = array<i64: 0>}} : (tensor<2xi64>) -> tensor<i64>
        %most = hub.constant dense<20> : tensor<i64> -> tensor<i64>
        %more = hub.map Less %count, %most : (tensor<i64>, tensor<i64>) -> tensor<i1>
        hub.yield %more : tensor<i1>
    }}, {{
      ^bb0(%a: {ROWS}):
        %twice = hub.concat %a, %a {{axis = 0}} : ({ROWS}, {ROWS}) -> {ROWS}
        hub.yield %twice : {ROWS}
    }}"""
    tensmith.write("net.mlir", network(growing))
    tensmith(*grad("--wrt", "x"))
    cause = tensmith.error("run", "grad.mlir", x=X, idle=np.float32(0), y_grad=np.ones((12, 2), "float32"))
    assert "'last'" in cause
    assert "changes its shape" in cause


def test_names_what_is_wrong(tensmith, grad):
    assert (
        tensmith.error(*grad("--wrt", "z"))
        == "there is no input, tensor or weight named 'z'; the weights are 'dense/kernel'"
    )
    assert "no weight matches 'conv*'" in tensmith.error(*grad("--wrt", "conv*"))
    assert "'y' does not depend on 'idle'" in tensmith.error(*grad("--wrt", "idle"))
    assert "named twice" in tensmith.error(*grad("--wrt", "x", "--wrt", "arg0"))
    assert "cannot have 3x5" in tensmith.error(*grad("--wrt", "x", "--shape", "x=3x5"))
    assert "--wrt" in tensmith.error(*grad(), status=2)
    tensmith.write("net.mlir", network(f"hub.map Igamma %named, %x : ({ROWS}, {ROWS}) -> {ROWS}"))
    assert tensmith.error(*grad("--wrt", "x")) == "node 'last' (Last): it has no gradient by that operand"
    tensmith.write("net.mlir", network(f'hub.routine "Cholesky" %named {{options = {{}}}} : ({ROWS}) -> {ROWS}'))
    assert tensmith.error(*grad("--wrt", "x")) == "node 'last' (Last): it has no gradient"
    assert not (tensmith.folder / "grad.mlir").exists()
