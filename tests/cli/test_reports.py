"""show, bench, compare, ops and opt."""

import json

import numpy as np
import pytest

UNSUPPORTED = """
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %a = hub.opaque %x {source_op = "DECODE"} : (tensor<2xf32>) -> tensor<2xf32> loc("first"("DECODE"))
  %b = hub.opaque %a {source_op = "WARP"} : (tensor<2xf32>) -> tensor<2xf32> loc("second"("WARP"))
  return %b : tensor<2xf32>
}"""
ROWS = np.ones((4, 3), "float32")


def test_show_as_json(tensmith):
    report = tensmith.json("show", "affine.mlir", "--shape=x=5x3")
    (signature,) = report["signatures"]
    assert signature["inputs"] == [{"name": "x", "names": ["x", "features=0"], "dtype": "float32", "shape": [None, 3]}]
    assert [tensor["name"] for tensor in signature["tensors"]] == ["sum"]
    assert (signature["flops"], signature["flops_exact"], signature["interpreted"]) == (2 * 5 * 3 * 2, True, [])
    assert report["ops"] == {"FULLY_CONNECTED": 1, "RELU": 1}
    assert report["weights"] == {"float32": {"tensors": 3, "elements": 9, "bytes": 36}}


def test_show_lists_signatures_and_state(tensmith):
    lines = tensmith("show", "counter.mlir").splitlines()
    assert [line for line in lines if line.startswith("signature")] == [
        f"signature {key}" for key in ("add", "peek", "append")
    ]
    assert "  variable  total    float32 2" in lines
    assert [each["key"] for each in tensmith.json("show", "counter.mlir", "--signature=peek")["signatures"]] == ["peek"]
    assert len(tensmith.json("show", "indexing.mlir")["signatures"]) == 2


def test_show_counts_loops_and_admits_estimates(tensmith):
    assert "  arithmetic: 640 FLOP a run\n" in tensmith("show", "loop.mlir")
    text = tensmith("show", "positives.mlir")
    assert "an estimate" in text
    assert "  interpreted: 1 WHERE\n" in text


def test_unsupported_ops_are_shown_and_all_refused_at_once(tensmith):
    model = tensmith.write("unsupported.mlir", UNSUPPORTED)
    assert [op["node"] for op in tensmith.json("show", model)["unsupported"]] == ["first", "second"]
    assert tensmith.error("run", model).startswith("2 ops are not supported: DECODE ('first'), WARP ('second')")


def test_bench_as_json(tensmith):
    report = tensmith.json("bench", "affine.mlir", "--shape=x=64x3", "--seconds=0")
    assert report["runs"] == 1
    assert report["operations"] >= 2 * 64 * 3 * 2
    assert report["weight_bytes"] >= 6 * 4
    assert {"median_ms", "compile_ms", "arena_bytes"} <= set(report)
    assert "kernels" not in report


def test_bench_makes_up_the_same_inputs_each_time(tensmith):
    for folder in "ab":
        tensmith("bench", "affine.mlir", "--shape=x=50x3", "--output=x", "--seconds=0", "--output-dir", folder)
    first, second = (np.load(tensmith.folder / folder / "out_0.npy") for folder in "ab")
    np.testing.assert_array_equal(first, second)
    assert -1 <= first.min() < -0.5 < 0.5 < first.max() < 1


def test_profile_names_kernels_layers_and_interpreted_ops(tensmith):
    report = tensmith.json("bench", "positives.mlir", "--profile", "--seconds=0.01", x=ROWS)
    assert {"sum", "y"} <= {layer for kernel in report["kernels"] for layer in kernel["layers"]}
    assert {kernel["calls"] for kernel in report["kernels"]} == {1}
    assert [(op["op"], op["node"]) for op in report["interpreted"]] == [("WHERE", "rows")]
    for kernel in report["kernels"]:
        assert kernel["gflops"] * kernel["ms"] * 1e6 == pytest.approx(kernel["operations"])
        assert kernel["peak_share"] * report["peak_f32_gflops"] == pytest.approx(kernel["gflops"])
    text = tensmith("bench", "positives.mlir", "--profile", "--seconds=0", x=ROWS)
    assert all(part in text for part in ("GFLOP/s", "of peak", "interpreted WHERE", report["kernels"][0]["name"]))


def test_profile_counts_the_calls_in_a_loop(tensmith):
    report = tensmith.json("bench", "loop.mlir", "--profile", "--seconds=0.01")
    assert [kernel["calls"] for kernel in report["kernels"] if "step" in kernel["layers"]] == [5]


def test_serve_answers_each_request(tensmith):
    done = tensmith.finish(tensmith.command("bench", "counter.mlir", "--serve"), input="3\n1\n")
    ready, *answers = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, ready["cached"]) == (0, False)
    assert [(answer["runs"], set(answer)) for answer in answers] == [(n, {"runs", "total_ms"}) for n in (3, 1)]
    done = tensmith.finish(tensmith.command("bench", "counter.mlir", "--serve"), input="many\n")
    assert (done.returncode, "'many'" in done.stderr) == (1, True)


def test_compare_engines(tensmith):
    assert tensmith("compare", "affine.mlir", "--shape=x=9x3", "--check").endswith("1 layer and 1 output agree\n")
    assert tensmith.json("compare", "counter.mlir")["agrees"]


def test_compare_finds_the_first_layer_that_differs(tensmith):
    other = tensmith.write("other.mlir", (tensmith.folder / "affine.mlir").read_text().replace("-0.25", "-0.5"))
    report = tensmith.json("compare", "affine.mlir", other, x=ROWS)
    # The activation hides the difference from the output.
    assert [(row["name"], row["max_error"], row["differing"]) for row in report["layers"]] == [("sum", 0.25, 4)]
    assert [row["agrees"] for row in report["outputs"]] == [True]
    assert tensmith.error("compare", "affine.mlir", other, "--check", x=ROWS).endswith("the first is 'sum'")
    assert tensmith.json("compare", "affine.mlir", other, "--tolerance=0.05", x=ROWS)["agrees"]


def test_compare_a_float_model_with_a_quantised_one(tensmith):
    (tensmith.folder / tensmith.identity("f32")).rename(tensmith.folder / "float.mlir")
    quantised = tensmith.identity("!quant.uniform<i8:f32, 0.5:-3>")
    (row,) = tensmith.json("compare", "float.mlir", quantised, arg0=np.array([1, 2.125, -7], "float32"))["outputs"]
    assert (row["max_error"], row["max_value"], row["differing"]) == (0.125, 7, 1)


def test_ops(tensmith):
    names = tensmith("ops").splitlines()
    assert {"CONV_2D", "Convolution2DTransposeBias", "tf.Conv2D", "tf.While"} <= set(names)
    listed = tensmith.json("ops")
    assert listed["tflite"] + [f"tf.{name}" for name in listed["tensorflow"]] == names


def test_opt_writes_a_model_that_runs(tensmith):
    tensmith("opt", "affine.mlir", "--select=outputs=sum", "-o", "sum.mlir")
    assert tensmith.outputs("sum.mlir", x=ROWS)[0].tolist() == [[6.5, -0.75]] * 4
