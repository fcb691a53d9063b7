"""tensmith run: values, names, state, and arrays as NumPy writes and reads them."""

import numpy as np
import pytest

X = np.array([[1, 2, 3], [-4, 0, 1]], "float32")
SUM = np.array([[14.5, 0.25], [-0.5, 4.25]], "float32")
Y = np.maximum(SUM, 0)

ELEMENTS = {
    "bool": "i1",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"ui{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    "complex64": "complex<f32>",
    "complex128": "complex<f64>",
}


def assert_same(got, wanted):
    for output, want in zip(got, wanted, strict=True):
        np.testing.assert_array_equal(output, want, strict=True)


def test_outputs_are_the_chosen_tensors_in_order(tensmith, engine):
    assert_same(tensmith.outputs("affine.mlir", engine, x=X), [Y])
    chosen = ["--output=sum", "--output=result0", "--output=x", "--output=sum"]
    assert_same(tensmith.outputs("affine.mlir", engine, *chosen, x=X), [SUM, Y, X, SUM])


@pytest.mark.parametrize("name", ["arg0", "features=0"])
def test_an_input_goes_by_position_or_alias(tensmith, name):
    np.save(tensmith.folder / "in.npy", X)
    assert_same(tensmith.outputs("--input", f"{name}=in.npy", "affine.mlir"), [Y])


@pytest.mark.parametrize("flag", ["--threads=3", "--no-fold", "--rounding=fast", "--no-cache"])
def test_settings_keep_the_answer(tensmith, flag):
    assert_same(tensmith.outputs("affine.mlir", flag, x=X), [Y])


def test_repeat_keeps_state_but_a_new_process_starts_afresh(tensmith, engine):
    step = np.array([1, 2], "float32")
    assert tensmith.outputs("counter.mlir", engine, "--repeat", 3, step=step)[0].tolist() == [13, 26]
    assert tensmith.outputs("counter.mlir", engine, step=step)[0].tolist() == [11, 22]


@pytest.mark.parametrize("dtype", ELEMENTS)
def test_numbers_in_either_byte_order_and_axis_order(tensmith, dtype):
    values = np.arange(24).reshape(2, 3, 4) * 5
    values = (values + 1j * values[::-1] if dtype.startswith("complex") else values).astype(dtype)
    awkward = np.asfortranarray(values.astype(values.dtype.newbyteorder(">")))
    assert_same(tensmith.outputs(tensmith.identity(ELEMENTS[dtype]), arg0=awkward), [values])


@pytest.mark.parametrize(("shape", "version"), [((), (1, 0)), ((0, 3), (2, 0)), ((5,), (3, 0))])
def test_scalars_empty_arrays_and_format_versions(tensmith, shape, version):
    values = np.full(shape, 1.5, "float32")
    with (tensmith.folder / "in.npy").open("wb") as file:
        np.lib.format.write_array(file, values, version)
    assert_same(tensmith.outputs(tensmith.identity("f32"), "--input", "arg0=in.npy"), [values])


def test_strings_keep_inner_nuls_and_unicode_becomes_utf8(tensmith):
    model = tensmith.identity("!hub.string")
    raw = np.array([[b"a\0b", b""], [b"\xff", b"long one"]])
    assert_same(tensmith.outputs(model, arg0=raw), [raw])
    text = np.array(["Ā", "a\U0001f600"])
    assert_same(tensmith.outputs(model, arg0=text), [np.char.encode(text, "utf-8")])


def test_bfloat16_travels_as_float32(tensmith):
    given = np.array([1, 1 + 2**-9, 1 + 3 * 2**-9], "float32")
    assert_same(tensmith.outputs(tensmith.identity("bf16"), arg0=given), [np.array([1, 1, 1 + 2**-7], "float32")])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_archives_in_and_out(tensmith, save):
    save(tensmith.folder / "all.npz", x=X)
    tensmith("run", "affine.mlir", "--input=all.npz", "--output=sum", "--output=y", "--output=y", "--output-file=o.npz")
    with np.load(tensmith.folder / "o.npz") as archive:
        assert list(archive) == ["sum", "y", "result2"]
        assert_same(archive.values(), [SUM, Y, Y])
    save(tensmith.folder / "many.npz", other=-X, x=X)
    assert_same(tensmith.outputs("affine.mlir", "--input=x=many.npz"), [Y])
    assert tensmith.error("run", "affine.mlir", "--input=arg0=many.npz") == (
        "'many.npz' has no array 'arg0'; it holds 'other', 'x'"
    )


def test_summary_without_an_output_folder(tensmith):
    values = np.array([np.nan, *range(1, 20)], "float32")
    assert tensmith("run", tensmith.identity("f32"), arg0=values).splitlines() == [
        "result0: float32 20",
        "  values   [nan, 1, 2, 3, 4, 5, ...]",
        "  NaN      1 of 20",
        "  range    1 to 19, mean 10",
        "  largest  19 at 19, 18 at 18, 17 at 17, 16 at 16, 15 at 15",
    ]
    assert r'["a\x0a\x1b"]' in tensmith("run", tensmith.identity("!hub.string"), arg0=np.array([b"a\n\x1b"]))


def test_dump_holds_each_step_even_if_the_code_is_cached(tensmith):
    tensmith("run", "affine.mlir", x=X)
    tensmith("run", "affine.mlir", "--dump=steps/first", x=X)
    texts = [file.read_text() for file in (tensmith.folder / "steps/first").iterdir()]
    assert any("hub.dense" in text for text in texts)
    assert any("tensmith_entry" in text for text in texts)


def test_a_nan_is_quantised_to_the_zero_point(tensmith, engine):
    stored = "tensor<3x!quant.uniform<i8:f32, 0.5:-28>>"
    text = f"""func.func @main(%x: tensor<3xf32>) -> ({stored}, tensor<3xf32>) {{
      %q = hub.map Quantize %x : (tensor<3xf32>) -> {stored}
      %y = hub.map Dequantize %q : ({stored}) -> tensor<3xf32>
      return %q, %y : {stored}, tensor<3xf32>
    }}"""
    found = tensmith.outputs(tensmith.write("pair.mlir", text), engine, arg0=np.float32([np.nan, np.inf, 1]))
    assert [result.tolist() for result in found] == [[-28, 127, -26], [0, 77.5, 1]]
