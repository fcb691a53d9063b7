"""show, convert and compile as functions, and the program as a module."""

import re
import subprocess

import numpy as np
import pytest

import tensmith
from tensmith import options
from tensmith.__main__ import PROGRAM

ROWS = np.random.default_rng(0).uniform(-1, 1, (16, 3)).astype(np.float32)


def program(*arguments):
    return subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, check=True).stdout


def test_show(affine):
    (signature,) = tensmith.show(affine, shapes={"x": (10, 3)})["signatures"]
    assert (signature["key"], signature["flops"]) == ("main", 120)


@pytest.mark.parametrize("name", ["m.tflite", "m.pb", "m.mlir"])
def test_a_converted_model_computes_the_same(affine, tmp_path, name, capfd):
    report = tensmith.convert(affine, tmp_path / name, shapes={"x": ROWS.shape})
    assert report.path == tmp_path / name and str(report).startswith(f"wrote {report.path}")
    assert capfd.readouterr() == ("", "")
    converted = tensmith.load(report)
    assert converted.inputs[0].shape == ROWS.shape
    np.testing.assert_allclose(converted(ROWS), affine(ROWS), atol=1e-6)


def refilled():
    row = np.empty((1, 3), np.float32)
    for row[0] in ROWS:
        yield [row]


@pytest.mark.parametrize(
    "calibration",
    [
        lambda: ROWS,
        ROWS.tolist,
        lambda: {"x": ROWS},
        lambda: {"x": list(ROWS)},
        lambda: ({"x": row} for row in ROWS),
        refilled,
    ],
)
def test_calibration_from_arrays_is_that_from_a_file(models, tmp_path, calibration):
    source = models / "affine.mlir"
    np.save(tmp_path / "rows.npy", ROWS)
    flags = ["--quantize=int8", "--input-type=int8", "--per-tensor", "--range=y=0:8", "--no-verify"]
    program("convert", source, "-o", tmp_path / "theirs.tflite", "--calibration", tmp_path / "rows.npy", *flags)
    keywords = {"input_type": "int8", "per_tensor": True, "ranges": {"y": (0, 8)}, "verify": False}
    tensmith.convert(source, tmp_path / "ours.tflite", quantize="int8", calibration=calibration(), **keywords)
    assert (tmp_path / "ours.tflite").read_bytes() == (tmp_path / "theirs.tflite").read_bytes()


def test_a_quantised_input_says_how_to_feed_it(affine, tmp_path):
    small = tensmith.convert(affine, tmp_path / "m.tflite", quantize="int8", default_range=(0, 255), input_type=np.int8)
    model = tensmith.load(small)
    assert model.inputs[0].quantization == (1, -128)
    with pytest.raises(tensmith.DTypeError, match=r"it is quantised, so give round\(x / 1\) - 128"):
        model(ROWS)


@pytest.mark.slow
def test_tags_concern_the_source_and_not_the_result(ledger, tmp_path):
    assert "checked" in str(tensmith.convert(ledger, tmp_path / "m.tflite", tags="serve", signature="add"))


def test_a_warning_is_a_warning(models, tmp_path):
    # The check cannot make up a shape to reshape to.
    text = (models / "indexing.mlir").read_text().split("func.func @gather")[0].encode()
    with pytest.warns(tensmith.ConversionWarning, match="checked") as caught:
        tensmith.convert(text, tmp_path / "m.tflite")
    assert caught[0].filename == __file__


def test_compile_writes_an_object_or_a_library(affine, tmp_path):
    report = tensmith.compile(affine, tmp_path / "net", class_name="app::Net", target="wasm32", optimize="size")
    assert report.path.read_bytes().startswith(b"\0asm") and "class Net" in (tmp_path / "net.h").read_text()
    library = tensmith.load(tensmith.compile(affine, tmp_path / "net.so", shapes={"x": [(1, 3), (16, 3)]}))
    assert library.format == "library"
    for rows in (ROWS, ROWS[:1]):
        np.testing.assert_allclose(library(rows), affine(rows), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("m.onnx", {}, "onnx"),
        ("m.tflite", {"quantise": "int8"}, "there is no option 'quantise'; did you mean 'quantize'"),
        ("m.tflite", {"quantize": "int3"}, "but found 'int3'"),
        ("m.tflite", {"shapes": (1, 3)}, "shapes must have the form"),
        ("m.tflite", {"tags": "serve"}, "give tags and checkpoint to tensmith.load"),
        ("m.tflite", {"quantize": "int8", "calibration": ROWS[:, :2]}, r"16x2, but input 'x' is float32 \?x3"),
        ("m.tflite", {"quantize": "int8", "calibration": iter([])}, "calibration"),
    ],
)
def test_a_refused_conversion_writes_nothing(affine, tmp_path, name, keywords, message):
    with pytest.raises(tensmith.Error, match=message):
        tensmith.convert(affine, tmp_path / name, **keywords)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "keywords"), [("convert", options.ConvertOptions), ("compile", options.CompileOptions)]
)
def test_every_flag_has_its_keyword(command, keywords):
    flags = set(re.findall(r"^ +(?:-\w, *)?--([\w-]+)", program(command, "--help"), re.MULTILINE)) - {"help"}
    assert {options.flag_for(keyword) for keyword in keywords.__annotations__} == flags


def test_the_module_is_the_program(python):
    assert python("-m", "tensmith", "--version") == f"tensmith {tensmith.__version__}\n"


@pytest.mark.slow
def test_the_example(python, models):
    assert python(models.parents[2] / "examples/python/spirals.py").count("% right") == 4
