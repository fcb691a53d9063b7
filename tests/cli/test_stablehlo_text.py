"""StableHLO as a model and as an output: names, state, assertions, and what is refused. Also the hub's own text."""

import numpy as np
import pytest

NAMED = """
func.func @main(%a: tensor<2xf32> loc("left"), %b: tensor<2xf32> {jax.arg_info = "right"})
    -> (tensor<2xf32> {jax.result_info = "sum"}, tensor<2xf32> {jax.result_info = "difference"}) {
  %0 = stablehlo.add %a, %b : tensor<2xf32>
  %1 = stablehlo.subtract %a, %b : tensor<2xf32>
  return %0, %1 : tensor<2xf32>, tensor<2xf32>
}
"""
X = np.float32([1, 2])


def module(body, arguments="%x: tensor<2xf32>"):
    return f"func.func @main({arguments}) -> tensor<2xf32> {{\n{body}\nreturn %0 : tensor<2xf32>\n}}"


@pytest.mark.parametrize("dialect", ["stablehlo", "mhlo"])
def test_names_and_order_survive(tensmith, dialect):
    model = tensmith.write("named.mlir", "\ufeff" + NAMED.replace("\n", "\r\n"))
    tensmith("convert", model, "-o", "out.mlir", "--to", dialect, "--output=difference", "--output=sum")
    assert f"{dialect}.subtract" in (tensmith.folder / "out.mlir").read_text()
    assert np.array_equal(tensmith.outputs("out.mlir", right=X, left=4 * X), [3 * X, 5 * X])
    assert np.array_equal(tensmith.outputs("out.mlir", "--output=sum", right=X, left=X), [2 * X])


def test_state_and_signatures_survive(tensmith):
    done = tensmith.finish(tensmith.command("convert", "counter.mlir", "-o", "out.mlir", "--to=stablehlo"))
    assert "'peek' is left out: StableHLO has no strings" in done.stdout + done.stderr
    assert "func.func @main(" in (tensmith.folder / "out.mlir").read_text()
    assert np.array_equal(tensmith.outputs("out.mlir", "--signature=add", "--repeat=3", step=X), [[13, 26]])
    assert np.array_equal(tensmith.outputs("out.mlir", "--signature=append", "--repeat=2", arg0=X[:1]), [[-1, 1, 1]])


def test_state_survives_an_export_that_needs_no_op(tensmith):
    delay = """module attributes {hub.initializer = @start} {
      hub.variable @last : tensor<2xf32>
      func.func private @start() {
        %first = hub.constant dense<7.0> : tensor<2xf32> -> tensor<2xf32>
        hub.assign @last = %first : tensor<2xf32>
        return
      }
      func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
        %before = hub.read @last : tensor<2xf32>
        hub.assign @last = %x : tensor<2xf32>
        return %before : tensor<2xf32>
      }
    }"""
    tensmith("convert", tensmith.write("delay.mlir", delay), "-o", "out.mlir", "--to=stablehlo")
    assert np.array_equal(tensmith.outputs("out.mlir", arg0=X), [[7, 7]])
    assert np.array_equal(tensmith.outputs("out.mlir", "--repeat=2", arg0=X), [X])


def test_quantised_tensors_become_their_integers(tensmith):
    text = """!x = tensor<1x4x!quant.uniform<i8:f32, 0.05:3>>
    !y = tensor<1x4x!quant.uniform<i8:f32, 0.00390625:-128>>
    func.func @main(%x: !x) -> !y {
      %0 = hub.softmax %x {beta = 1.0 : f32} : (!x) -> !y
      return %0 : !y
    }"""
    model, x = tensmith.write("softmax.mlir", text), np.int8([[-20, 0, 7, 40]])
    tensmith("convert", model, "-o", "out.mlir", "--to=stablehlo")
    assert "quant" not in (tensmith.folder / "out.mlir").read_text()
    assert np.array_equal(tensmith.outputs("out.mlir", arg0=x), tensmith.outputs(model, arg0=x))


def test_a_tuple_is_its_tensors(tensmith):
    text = """!t = tuple<tensor<2xf32>, tuple<tensor<2xf32>>>
    func.func @main(%x: !t, %token: !mhlo.token) -> tuple<tuple<tensor<2xf32>>> {
      %0 = mhlo.get_tuple_element %x[1] : (!t) -> tuple<tensor<2xf32>>
      %1 = mhlo.tuple %0 : tuple<tuple<tensor<2xf32>>>
      return %1 : tuple<tuple<tensor<2xf32>>>
    }"""
    assert np.array_equal(tensmith.outputs(tensmith.write("tuple.mlir", text), arg0=X, arg1=-X), [-X])


@pytest.mark.parametrize(
    ("check", "last", "holds"),
    [
        ("eq", 100, True),
        ("eq", 100.001, False),
        ("close", 100.001, True),
        ("close", 100.1, False),
        ("close", np.nan, False),
    ],
)
def test_a_check_is_an_assertion(tensmith, check, last, holds):
    text = """func.func @main(%x: tensor<3xf32>) {
      %wanted = stablehlo.constant dense<[0x7FC00000, 0x7F800000, 100.0]> : tensor<3xf32>
      stablehlo.custom_call @check.expect_KIND(%x, %wanted) : (tensor<3xf32>, tensor<3xf32>) -> ()
      return
    }"""
    model, x = tensmith.write("check.mlir", text.replace("KIND", check)), np.float32([np.nan, np.inf, last])
    if holds:
        tensmith("run", model, "--output-dir=out", arg0=x)
    else:
        assert f"node 'line 3' (check.expect_{check})" in tensmith.error("run", model, "--output-dir=out", arg0=x)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%0 = stablehlo.addd %x, %x : tensor<2xf32>", "bad.mlir:2:6: custom op 'stablehlo.addd' is unknown"),
        ('%0 = "stablehlo.all_gather"(%x) : (tensor<2xf32>) -> tensor<2xf32>', "stablehlo.all_gather ('line 2')"),
        ("%0 = stablehlo.custom_call @lapack(%x) : (tensor<2xf32>) -> tensor<2xf32>", "it calls 'lapack'"),
        ("%0 = stablehlo.slice %x [1:3] : (tensor<2xf32>) -> tensor<2xf32>", "1:3 does not fit an axis of size 2"),
        ("%0 = stablehlo.slice %x [1:2] : (tensor<2xf32>) -> tensor<2xf32>", "as tensor<2xf32>, but is tensor<1xf32>"),
        ("%0 = stablehlo.transpose %x, dims = [7] : (tensor<2xf32>) -> tensor<2xf32>", "(stablehlo.transpose)"),
        ("%0 = stablehlo.reverse %x, dims = [1] : tensor<2xf32>", "there is no axis 1"),
        (
            "%z = stablehlo.constant dense<0.0> : tensor<f32>\n"
            '%0 = "stablehlo.select_and_scatter"(%x, %x, %z) '
            "({^bb0(%a: tensor<f32>, %b: tensor<f32>): stablehlo.return},"
            "{^bb0(%a: tensor<f32>, %b: tensor<f32>): stablehlo.return %a : tensor<f32>})"
            "{window_dimensions = array<i64: 2>, padding = dense<[[0, 1]]> : tensor<1x2xi64>}"
            ": (tensor<2xf32>, tensor<2xf32>, tensor<f32>) -> tensor<2xf32>",
            "its comparator must give one value, but gives 0",
        ),
        (
            "%0 = call @main(%x) : (tensor<2xf32>) -> tensor<2xf32>\nstablehlo.create_token : !stablehlo.token",
            "limit of 64",
        ),
        (
            "%a = stablehlo.convert %x : (tensor<2xf32>) -> tensor<2xf8E5M2>\n"
            "%0 = stablehlo.convert %a : (tensor<2xf8E5M2>) -> tensor<2xf32>",
            "node 'line 2' (stablehlo.convert): tensors of f8E5M2 are not supported",
        ),
    ],
)
def test_a_bad_module_is_explained(tensmith, body, message):
    assert message in tensmith.error("run", tensmith.write("bad.mlir", module(body)), "--output-dir=out", arg0=X)


def test_an_op_without_a_form_is_named(tensmith):
    assert "StableHLO has no op for hub.where" in tensmith.error(
        "convert", "positives.mlir", "-o=out.mlir", "--to=mhlo"
    )
    assert not (tensmith.folder / "out.mlir").exists()


def test_unreadable_bytecode_tells_how_to_export_text(tensmith):
    text = module(
        '%0 = "tf.XlaCallModule"(%x) <{module = "ML\\EFR\\0DStableHLO_v9\\00", version = 9, Sout = []}>'
        " : (tensor<2xf32>) -> tensor<2xf32>"
    )
    assert ".mlir_module()" in tensmith.error("run", tensmith.write("call.mlir", text), "--output-dir=out", arg0=X)


def test_hub_text_of_every_version_is_read(tensmith):
    tensmith("convert", "affine.mlir", "-o", "now.mlir", "--to=hub")
    text = (tensmith.folder / "now.mlir").read_text()
    newest = int(text.split("hub.version = ")[1].split()[0])
    for version in range(1, newest + 1):
        image = np.arange(8, dtype=np.float32).reshape(1, 2, 2, 2)
        assert np.array_equal(tensmith.outputs(f"version{version}.mlir", "--repeat=2", image=image), [[[114, -6]]])
    newer = text.replace(f"hub.version = {newest}", f"hub.version = {newest + 1}").replace("hub.map", "hub.novelty")
    for command in ("show", "opt"):
        assert f"is hub text of version {newest + 1}" in tensmith.error(command, tensmith.write("newer.mlir", newer))
