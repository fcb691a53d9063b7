"""Quantisation as a user meets it: its flags, its report, its data and its errors."""

import os
import pty
import re

import numpy as np
import pytest

RNG = np.random.default_rng(3)
SAMPLES = RNG.uniform(-1, 1, (32, 40)).astype("float32")
W1, W2 = RNG.normal(0, 0.2, (40, 40)).astype("float32"), RNG.normal(0, 0.2, (4, 40)).astype("float32")
ROWS, OUT = "tensor<?x40xf32>", "tensor<?x4xf32>"


def constant(name, array):
    tensor = f"tensor<{''.join(f'{size}x' for size in array.shape)}f32>"
    return f'%{name} = hub.constant dense<"0x{array.tobytes().hex()}"> : {tensor} -> {tensor}\n'


def layer(result, op, operands, types, name, kind):
    return f'%{result} = hub.{op} {operands} : {types} loc("{name}"("{kind}"))\n'


def network(middle="Tanh", w1=W1):
    """x -> body/dense -> body/act -> head/dense -> y."""
    return (
        f'func.func @main(%x: {ROWS} {{hub.names = ["x"]}}) -> ({OUT} {{hub.names = ["y"]}}) {{\n'
        + constant("w1", w1)
        + constant("w2", W2)
        + layer("a", "dense", "%x, %w1", f"({ROWS}, tensor<40x40xf32>) -> {ROWS}", "body/dense", "Dense")
        + f'%la = hub.label %a {{label = "body/dense"}} : ({ROWS}) -> {ROWS}\n'
        + layer("b", f"map {middle}", "%la", f"({ROWS}) -> {ROWS}", "body/act", middle)
        + f'%lb = hub.label %b {{label = "body/act"}} : ({ROWS}) -> {ROWS}\n'
        + layer("y", "dense", "%lb, %w2", f"({ROWS}, tensor<4x40xf32>) -> {OUT}", "head/dense", "Dense")
        + f"return %y : {OUT}\n}}"
    )


PAIR = f"""func.func @main(%a: {ROWS} {{hub.names = ["a"]}}, %b: {ROWS} {{hub.names = ["b"]}}) -> {ROWS} {{
  %y = hub.map Add %a, %b : ({ROWS}, {ROWS}) -> {ROWS}
  return %y : {ROWS}
}}"""
EXACT = np.tanh(SAMPLES @ W1.T) @ W2.T


@pytest.fixture
def quantize(tensmith):
    """The arguments of a command that writes q.tflite."""
    tensmith.write("net.mlir", network())
    np.savez(tensmith.folder / "data.npz", x=SAMPLES)

    def arguments(*flags, scheme="int8", data="data.npz", model="net.mlir"):
        return [
            "convert",
            model,
            "-o",
            "q.tflite",
            "--quantize",
            scheme,
            *(["--calibration", data] if data else []),
            *flags,
        ]

    return arguments


def ports(tensmith):
    signature = tensmith.json("show", "q.tflite")["signatures"][0]
    return signature["inputs"] + signature["outputs"]


def relative_error(got):
    return np.sqrt(np.mean((got - EXACT) ** 2) / np.mean(EXACT**2))


@pytest.mark.parametrize(
    ("scheme", "bound", "share"),
    [("f16", 5e-4, 0.55), ("dynamic", 0.01, 0.35), ("int8", 0.02, 0.3), ("int16x8", 0.01, 0.3)],
)
def test_reports_the_sizes_and_the_true_error(tensmith, quantize, scheme, bound, share):
    report = tensmith(*quantize(scheme=scheme))
    before, after = re.search(r"weights: (\S+) kB before quantisation, (\S+) kB after", report).groups()
    assert float(after) < 1.02 * share * float(before)
    error = relative_error(tensmith.outputs("q.tflite", x=SAMPLES)[0])
    assert 0 < error < bound
    assert "on 32 samples" in report
    assert float(re.search(r"(\S+)%  y", report)[1]) == pytest.approx(100 * error, rel=0.01)


@pytest.mark.parametrize(("scheme", "dtype"), [("int8", "int8"), ("int8", "uint8"), ("int16x8", "int16")])
@pytest.mark.slow
def test_integer_inputs_and_outputs(tensmith, quantize, scheme, dtype):
    tensmith(*quantize("--input-type", dtype, "--output-type", dtype, scheme=scheme))
    source, result = ports(tensmith)
    limits = np.iinfo(dtype)
    stored = np.clip(np.round(SAMPLES / source["scale"]) + source["zero_point"], limits.min, limits.max)
    (got,) = tensmith.outputs("q.tflite", x=stored.astype(dtype))
    assert got.dtype == dtype
    assert relative_error((got.astype(float) - result["zero_point"]) * result["scale"]) < 0.02


def test_ranges_can_stand_in_for_samples(tensmith, quantize):
    flags = ["--input-type", "uint8", "--output-type", "int8", "--range", "x=-2:0.55", "--default-range", "-6:6.75"]
    tensmith(*quantize(*flags, data=None))
    assert [{key: port[key] for key in ("scale", "zero_point")} for port in ports(tensmith)] == [
        {"scale": pytest.approx(0.01), "zero_point": 200},
        {"scale": pytest.approx(0.05), "zero_point": -8},
    ]


@pytest.mark.parametrize(
    ("pattern", "kept"), [("body", ["body/dense", "body/act"]), ("h*/dense", ["head/dense"]), ("Tanh", ["body/act"])]
)
@pytest.mark.slow
def test_keeps_named_layers_in_float(tensmith, quantize, pattern, kept):
    assert re.findall(r"--keep-float names it +(\S+)", tensmith(*quantize("--keep-float", pattern))) == kept
    assert relative_error(tensmith.outputs("q.tflite", x=SAMPLES)[0]) < 0.02


@pytest.mark.parametrize(("function", "reason"), [("Sin", "TFLite has no integer kernel"), ("Log", "no finite range")])
def test_says_why_a_layer_stays_in_float(tensmith, quantize, function, reason):
    tensmith.write("net.mlir", network(function))
    assert re.search(f"{function} .*{reason}.* body/act", tensmith(*quantize("--no-verify")))


@pytest.mark.slow
def test_compare_ranks_layers_by_the_error_that_they_add(tensmith, quantize):
    tensmith(*quantize("--range", "body/dense=-40:40"))
    for models in (["q.tflite", "net.mlir"], ["net.mlir", "q.tflite"]):
        ranking = tensmith.json("compare", *models, x=SAMPLES)["ranking"]
        assert [row["name"] for row in ranking] == ["body/dense", "body/act"]
        # The second only passes on the error of the first.
        assert ranking[0]["relative_rms_error"] > 0.1 > 0.01 > ranking[1]["relative_rms_error"]


@pytest.mark.slow
def test_every_layout_of_the_data_gives_the_same_model(tensmith, quantize):
    folder = tensmith.folder
    np.save(folder / "all.npy", SAMPLES[:, None].astype("float64"))
    np.savez_compressed(folder / "each.npz", *SAMPLES[:, None])
    (folder / "files").mkdir()
    for index, sample in enumerate(SAMPLES):
        np.save(folder / f"files/{index}.npy", sample)
    models = set()
    for data in ("data.npz", "all.npy", "each.npz", "files"):
        tensmith(*quantize("--no-verify", data=data))
        models.add((folder / "q.tflite").read_bytes())
    assert len(models) == 1


@pytest.mark.slow
def test_each_input_takes_its_own_data(tensmith, quantize):
    for name, factor in (("a", 1), ("b", 10)):
        (tensmith.folder / "data" / name).mkdir(parents=True)
        np.save(tensmith.folder / f"data/{name}/0.npy", SAMPLES * factor)
    tensmith(*quantize("--input-type", "int8", data="data", model=tensmith.write("pair.mlir", PAIR)))
    assert [port["scale"] for port in ports(tensmith)[:2]] == pytest.approx([2 / 255, 20 / 255], 0.01)


def test_a_terminal_gets_a_progress_bar(tensmith, quantize):
    screen, terminal = pty.openpty()
    assert tensmith.finish(tensmith.command(*quantize("--no-verify")), stderr=terminal).returncode == 0
    assert re.search(r"calibrating \[\.{20}\] 0%", os.read(screen, 4096).decode())
    os.close(screen)
    os.close(terminal)


def with_entry(value):
    samples = SAMPLES.copy()
    samples[5, 7] = value
    return samples


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": SAMPLES[:, :39]}, "array 'x' in 'bad.npz' is float32 32x39, but input 'x' is float32 ?x40"),
        ({"x": SAMPLES[:0]}, "array 'x' in 'bad.npz' is empty"),
        ({"x": with_entry(np.nan)}, "array 'x' in 'bad.npz' holds NaN at [5, 7]"),
        ({"x": with_entry(np.inf)}, "array 'x' in 'bad.npz' holds inf at [5, 7]"),
        ({"x": SAMPLES.astype("uint8")}, "holds uint8, but input 'x' takes float32"),
        ({}, "'bad.npz' holds no calibration data"),
        ({"a": SAMPLES}, "nothing for input 'b'"),
        ({"a": SAMPLES, "b": SAMPLES[:3]}, "32 samples for input 'a', but 3 for 'b'"),
    ],
)
def test_names_bad_data_and_keeps_the_old_file(tensmith, quantize, arrays, cause):
    np.savez(tensmith.folder / "bad.npz", **arrays)
    tensmith.write("q.tflite", "old")
    model = tensmith.write("pair.mlir", PAIR) if "a" in arrays else "net.mlir"
    assert cause in tensmith.error(*quantize(data="bad.npz", model=model))
    assert (tensmith.folder / "q.tflite").read_text() == "old"


def test_names_bad_requests(tensmith, quantize):
    assert "add --calibration" in tensmith.error(*quantize(data=None))
    assert "matches 'neck'" in tensmith.error(*quantize("--keep-float", "neck"))
    assert "named 'neck'" in tensmith.error(*quantize("--range", "neck=0:1"))
    assert "TFLite fixes" in tensmith.error(*quantize("--range", "body/act=0:1"))
    assert "output 'head/dense' cannot be" in tensmith.error(
        *quantize("--range=x=0:1", "--output-type=int8", data=None)
    )
    assert "to a larger one" in tensmith.error(*quantize("--range", "x=1:nan"), status=2)
    assert "needs --quantize int16x8" in tensmith.error(*quantize("--input-type", "int16"), status=2)
    assert "need --quantize" in tensmith.error("convert", "net.mlir", "-o", "q.tflite", "--per-tensor", status=2)
    tensmith(*quantize("--no-verify"))
    assert "already quantised" in tensmith.error(*quantize(model="q.tflite"))
