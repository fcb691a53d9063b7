"""Bad data ends with status 1 and bad usage with 2, each with its cause on the first line."""

import os
import resource

import numpy as np
import pytest

X = np.ones((2, 3), "float32")


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, "input 'x' (float32 ?x3) is missing"),
        ({"image": X}, "there is no input 'image': 'main' takes 'x' (float32 ?x3)"),
        ({"arg1": X}, "there is no input 'arg1': 'main' takes 'x' (float32 ?x3)"),
        ({"x": X, "arg0": X}, "input 'x' is given twice"),
        (
            {"x": X.astype("float64")},
            "input 'x' must be float32 ?x3, but is given float64 2x3; convert it with astype('float32')",
        ),
        ({"x": X.T}, "input 'x' must be float32 ?x3, but is given float32 3x2"),
        ({"x": X[0]}, "input 'x' must be float32 ?x3, but is given float32 3"),
    ],
)
def test_wrong_inputs(tensmith, inputs, message):
    for _ in ("fresh", "from the cache"):
        assert tensmith.error("run", "affine.mlir", "--output-dir=out", **inputs) == message
    assert not (tensmith.folder / "out").exists()


def test_floats_for_a_quantised_input_get_the_formula(tensmith):
    message = tensmith.error("run", tensmith.identity("!quant.uniform<i8:f32, 0.5:-3>"), arg0=X)
    assert message.endswith("it is quantised, so give round(x / 0.5) - 3")


def test_unknown_names(tensmith):
    assert "'z'" in tensmith.error("run", "affine.mlir", "--output=z", x=X)
    message = tensmith.error("run", "counter.mlir", "--signature=sub")
    assert all(key in message for key in ("'sub'", "add", "peek", "append"))


@pytest.mark.parametrize("index", [6, -1, 2**31 - 1])
def test_an_index_out_of_range(tensmith, engine, index):
    inputs = {"arg0": X.ravel(), "arg1": np.array([0, index], "int32")}
    message = tensmith.error("run", "indexing.mlir", "--signature=gather", engine, **inputs)
    assert "'pick'" in message
    assert "index" in message


def test_files_that_are_no_models(tensmith):
    os.mkfifo(tensmith.folder / "pipe")
    assert tensmith.error("show", "absent") == "cannot read 'absent': No such file or directory"
    (tensmith.folder / "bare").mkdir()
    assert tensmith.error("show", "bare") == "cannot read 'bare': it is a directory, and holds no saved_model.pb"
    assert tensmith.error("show", "pipe") == "cannot read 'pipe': it is not a regular file"
    assert tensmith.error("show", tensmith.write("empty", "")).startswith("'empty' (0 bytes) is not a model")
    assert "cut.tflite" in tensmith.error("show", tensmith.write("cut.tflite", "\x1c\0\0\0TFL3\0\0"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("func.func @main() {\n  hub.unheard_of\n}", "bad.mlir:2:3: custom op 'hub.unheard_of' is unknown"),
        (
            'module attributes {hub.initializer = "main"} { func.func @main() { return } }',
            "bad.mlir: hub.initializer must be the symbol of a function, as in @main",
        ),
        ("func.func private @main()", "bad.mlir: the function 'main' must have a body of one block"),
        ("func.func @main(%x: f32) { return }", "bad.mlir: the function 'main' must take and return tensors, not f32"),
        ("func.func @main(%x: tensor<2xi7>) { return }", "tensors of i7 are not supported"),
        (
            "func.func @main() attributes {a =\n" + "[" * 100_000,
            "bad.mlir:2: brackets nest deeper than the limit of 200",
        ),
    ],
    ids=["op", "initializer", "body", "scalar", "element", "nesting"],
)
def test_bad_mlir(tensmith, text, message):
    assert tensmith.error("run", tensmith.write("bad.mlir", text)) == message


def test_opt_limits_nesting_too(tensmith):
    assert "nest deeper" in tensmith.error("opt", tensmith.write("deep.mlir", "module {" * 100_000))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("func.func private @f(tensor<2xi128>)", "bad.mlir:3:1: 'func.func' op the type i128 is not supported"),
        ("func.func private @f(tensor<99999x99999x99999xi8>)", "past the limit"),
        ("func.func @f(%x: f32) -> f32 { return %x : f32 }", "the function 'f' must take and return tensors, not f32"),
    ],
    ids=["width", "size", "scalar"],
)
def test_opt_checks_each_module_as_other_commands_do(tensmith, text, message):
    file = tensmith.write("bad.mlir", "module {}\n// -----\n" + text)
    done = tensmith.finish(tensmith.command("opt", file, "--split-input-file", "--fold"))
    assert done.returncode == 1
    assert message in done.stderr


def test_a_truncated_input(tensmith):
    np.save(tensmith.folder / "cut.npy", X)
    os.truncate(tensmith.folder / "cut.npy", 128 + 10)
    assert tensmith.error("run", "affine.mlir", "--input=x=cut.npy") == (
        "cannot read 'cut.npy': float32 2x3 needs 24 bytes, but 10 follow the header"
    )


def test_made_up_inputs_need_sound_shapes(tensmith):
    assert tensmith.error("bench", "affine.mlir", "--shape=x=2x4") == (
        "input 'x' is float32 ?x3, so it cannot have the shape 2x4"
    )
    assert "past the limit" in tensmith.error("bench", "affine.mlir", "--shape=x=99999999999x3")
    assert "add --input shape=" in tensmith.error("bench", "indexing.mlir", "--signature=reshape")
    assert "add --shape arg0=" in tensmith.error("bench", tensmith.identity("f32"))


def test_an_unknown_processor(tensmith):
    assert "'abacus' is not a known processor" in tensmith.error("run", "affine.mlir", "--cpu=abacus", x=X)


def test_a_write_that_fails_leaves_the_old_output(tensmith):
    (old,) = tensmith.outputs("affine.mlir", x=X)
    command = tensmith.command("run", "affine.mlir", "--output-dir=out", x=np.ones((1000, 3), "float32"))
    done = tensmith.finish(command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)))
    assert (done.returncode, done.stderr) == (1, "error: cannot write 'out/out_0.npy': File too large\n")
    (file,) = (tensmith.folder / "out").iterdir()
    np.testing.assert_array_equal(np.load(file), old)


def test_a_closed_pipe_is_no_signal(tensmith):
    reader, writer = os.pipe()
    os.close(reader)
    done = tensmith.finish(tensmith.command("show", "affine.mlir"), stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, "error: cannot write to standard output: Broken pipe\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "a command is needed"),
        ("train", "'train' is not a command"),
        ("run", "MODEL is required"),
        ("run m --bogus", "--bogus"),
        ("run m --threads 0", "--threads: expected a number from 1 to 256, but found '0'"),
        ("run m --repeat 1.5", "--repeat: expected a number"),
        ("run m --engine fast", "--engine: expected jit or reference, but found 'fast'"),
        ("run m --input x.npy", "expected NAME=FILE.npy or FILE.npz, but found 'x.npy'"),
        ("run m --disable everything", "there is no optimisation 'everything'"),
        ("bench m --seconds nan", "--seconds: expected a number"),
        ("bench m --shape x=1x", "expected NAME=1x224x224x3 or NAME=scalar, but found 'x=1x'"),
        ("opt --bogus", "--bogus"),
    ],
)
def test_bad_usage(tensmith, arguments, message):
    done = tensmith.finish(tensmith.command(*arguments.split()))
    assert done.returncode == 2
    assert message in done.stderr.splitlines()[0]
