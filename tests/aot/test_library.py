"""What `compile` makes of shapes, signatures and batches, seen through shared libraries; and what it refuses."""

import platform
import re
from pathlib import Path

import numpy as np
import pytest

from tests.aot import models
from tests.aot.models import function, tensor


def weight_bytes(tensmith, *flags):
    tensmith("compile", *flags, "-o", "net.so")
    return tensmith.json("bench", "net.so", "--seconds=0", "--shape=x=1x64")["weight_bytes"]


def test_a_library_runs_like_its_model_at_any_batch(tensmith):
    tensmith("compile", tensmith.write("m.mlir", models.network()), "-o", "net.so", "--threads=2")
    for batch in (0, 1, 13):
        image = np.random.default_rng(batch).standard_normal((batch, 12, 12, 3), np.float32)
        ours = tensmith.outputs("net.so", image=image)
        for got, want in zip(ours, tensmith.outputs("m.mlir", "--engine=reference", image=image), strict=True):
            np.testing.assert_allclose(got, want, atol=1e-5, strict=True)
    (features,) = tensmith.outputs("net.so", "--output=features", image=image)
    np.testing.assert_array_equal(features, ours[1])
    assert "?x12x12x3" in tensmith("show", "net.so")
    tensmith("compare", "net.so", "m.mlir", "--check")


def test_signatures_shapes_and_processors_share_their_weights(tensmith):
    tensmith.write("m.mlir", models.dense() + models.dense("negated", "Neg"))
    several = ["--all-signatures", "--shape=x=1x64", "--shape=x=50x64", "--cpu=x86-64,x86-64-v2,native"]
    assert models.WEIGHTS.nbytes <= weight_bytes(tensmith, "m.mlir", *several) < 1.1 * models.WEIGHTS.nbytes
    for rows in (1, 50):
        x = np.random.default_rng(rows).standard_normal((rows, 64), np.float32)
        np.testing.assert_allclose(
            tensmith.outputs("net.so", "--signature=negated", x=x)[0], -x @ models.WEIGHTS.T, atol=1e-4
        )
    assert "not compiled for the shapes 2x64, but for x=1x64; and for x=50x64" in tensmith.error(
        "run", "net.so", x=x[:2]
    )
    assert "no signature 'other'" in tensmith.error("run", "net.so", "--signature=other", x=x)
    assert "class Net_negated_50x64 " in (tensmith.folder / "net.h").read_text()


def test_optimising_for_size_keeps_weights_narrow_and_the_arena_small(tensmith):
    tensmith("convert", tensmith.write("m.mlir", models.dense()), "-o", "half.mlir", "--quantize=f16")
    assert weight_bytes(tensmith, "half.mlir", "--optimize=size") == models.WEIGHTS.nbytes // 2
    x = np.eye(64, dtype=np.float32)
    np.testing.assert_array_equal(tensmith.outputs("net.so", x=x)[0], models.WEIGHTS.T.astype(np.float16))

    tensmith.write("m.mlir", models.network(side=48))
    image = np.random.default_rng(0).standard_normal((1, 48, 48, 3), np.float32)
    tensmith("compile", "m.mlir", "-o", "net.so", "--optimize=size")
    assert tensmith.json("bench", "net.so", "--seconds=0")["arena_bytes"] < 48 * 48 * 10 * 4 / 2
    tensmith("compare", "net.so", "m.mlir", "--check", image=image)


def test_state_lasts_between_runs(tensmith):
    tensmith("compile", tensmith.write("m.mlir", models.COUNTER), "-o", "net.so")
    assert tensmith.outputs("net.so", "--repeat=3", x=np.int32([1, 2]))[0].tolist() == [13, 26]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the libraries hold x86 code")
@pytest.mark.parametrize("library", sorted(Path(__file__).parent.glob("stored/*.so")), ids=lambda path: path.stem)
def test_libraries_of_every_released_format_still_run(tensmith, library):
    """Each is `compile --all-signatures --cpu=x86-64 --threads=2` of models.COUNTER and models.LOOKUP's function."""
    assert tensmith.outputs(library, "--repeat=2", x=np.int32([1, 2]))[0].tolist() == [12, 24]
    assert tensmith.outputs(library, "--signature=peek")[0].tolist() == [10, 20]
    assert tensmith.outputs(library, "--signature=main", index=np.int32(2))[0].tolist() == [4, 5]
    assert "'rows' (GATHER)" in tensmith.error("run", library, "--signature=main", index=np.int32(3))


def test_output_is_reproducible(tensmith):
    tensmith.write("m.mlir", models.network())
    for name in ("net.so", "net.o"):
        for folder in ("a", "other/b"):
            tensmith("compile", "m.mlir", "-o", f"{folder}/{name}", "--cpu=x86-64-v3,x86-64", "--threads=2")
        for file in (name, "net.h"):
            assert (tensmith.folder / "a" / file).read_bytes() == (tensmith.folder / "other/b" / file).read_bytes()


def test_the_loader_checks_what_it_is_given(tensmith):
    tensmith.write("m.mlir", models.LOOKUP)
    tensmith("compile", "m.mlir", "-o", "net.so")
    tensmith("compile", "m.mlir", "-o", "net")
    tensmith("compile", "m.mlir", "-o", "arm.so", "--target=android")
    library, index = (tensmith.folder / "net.so").read_bytes(), np.int32(1)
    (tensmith.folder / "later.so").write_bytes(library.replace(b'"format":1', b'"format":2'))
    (tensmith.folder / "short.so").write_bytes(library[: len(library) // 2])
    assert "format version 2, but this Tensmith reads up to 1" in tensmith.error("run", "later.so", index=index)
    assert "cannot use 'short.so'" in tensmith.error("run", "short.so", index=index)
    (tensmith.folder / "changed.so").write_bytes(library.replace(b"out of range", b"out of reach"))
    assert "it is damaged: its checksum" in tensmith.error("run", "changed.so", index=index)
    assert "compile with -o NAME.so" in tensmith.error("run", "net.o", index=index)
    assert "did not make" in tensmith.error("show", tensmith.path)
    assert "compiled for aarch64" in tensmith.error("run", "arm.so", index=index)
    assert "is compiled code" in tensmith.error("run", "net.so", "--engine=reference", index=index)
    assert "is compiled code" in tensmith.error("convert", "net.so", "-o", "m.tflite")
    assert "out of range" in tensmith.error("run", "net.so", index=np.int32(7))


ROWS, ONE, SIZES = tensor(("?", 4)), tensor((4,)), tensor((2,), "i64")
COUNT = f"""%shape = hub.shape_of %x : ({ROWS}) -> {SIZES}
%real = hub.map Cast %shape : ({SIZES}) -> tensor<2xf32>
%count = hub.reduce Product %real {{axes = array<i64: 0>}} : (tensor<2xf32>) -> tensor<f32>"""
ENDS = """%begin = hub.constant dense<[-1, 0]> : tensor<2xi64> -> tensor<2xi64>
%end = hub.constant dense<[-1000, 4]> : tensor<2xi64> -> tensor<2xi64>"""
TURN = f"%t = hub.transpose %x {{permutation = array<i64: 1, 0>}} : ({ROWS}) -> tensor<4x?xf32>"
FOLD = f"%size = hub.constant dense<[-1, 4]> : {SIZES} -> {SIZES}"
MIXING = {
    "sum": f"%s = hub.reduce Sum %x {{axes = array<i64: 0>}} : ({ROWS}) -> {ONE}\n"
    f"%y = hub.map Sub %x, %s : ({ROWS}, {ONE}) -> {ROWS}",
    "count": f"{COUNT}\n%y = hub.map Div %x, %count : ({ROWS}, tensor<f32>) -> {ROWS}",
    "running total": f"%y = hub.cumulate Sum %x {{axis = 0}} : ({ROWS}) -> {ROWS}",
    "reversal": f"{ENDS}\n%y = hub.slice %x, %begin, %end {{strides = array<i64: -1, 1>}} "
    f": ({ROWS}, {SIZES}, {SIZES}) -> {ROWS}",
    "shuffle": f"{TURN}\n{FOLD}\n%y = hub.reshape %t, %size : (tensor<4x?xf32>, {SIZES}) -> {ROWS}",
    "softmax": f"{TURN}\n%s = hub.softmax %t {{beta = 1.0 : f32}} : (tensor<4x?xf32>) -> tensor<4x?xf32>\n"
    f"%y = hub.transpose %s {{permutation = array<i64: 1, 0>}} : (tensor<4x?xf32>) -> {ROWS}",
    "repetition": f"%y = hub.concat %x, %x {{axis = 0}} : ({ROWS}, {ROWS}) -> {ROWS}",
}


@pytest.mark.parametrize("body", MIXING.values(), ids=MIXING)
def test_a_batch_whose_samples_depend_on_each_other_must_be_fixed(tensmith, body):
    tensmith.write("m.mlir", function([("%x", ROWS, "x")], body, [("%y", ROWS, "y")]))
    assert re.search("cannot stay free: .* --shape x=1x4", tensmith.error("compile", "m.mlir", "-o", "net.so"))
    tensmith("compile", "m.mlir", "-o", "net.so", "--shape=x=3x4")
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    np.testing.assert_allclose(tensmith.outputs("net.so", x=x)[0], tensmith.outputs("m.mlir", x=x)[0], rtol=1e-6)


def test_a_batch_may_move_and_merge_and_have_unbatched_company(tensmith):
    body = f"""{TURN}
    %s = hub.cumulate Sum %t {{axis = 0}} : (tensor<4x?xf32>) -> tensor<4x?xf32>
    %u = hub.transpose %s {{permutation = array<i64: 1, 0>}} : (tensor<4x?xf32>) -> {ROWS}
    %v = hub.map Add %u, %b : ({ROWS}, {ONE}) -> {ROWS}
    %size = hub.constant dense<[-1, 2]> : {SIZES} -> {SIZES}
    %y = hub.reshape %v, %size : ({ROWS}, {SIZES}) -> tensor<?x2xf32>"""
    tensmith.write(
        "m.mlir",
        function([("%x", ROWS, "x"), ("%b", ONE, "b")], body, [("%y", "tensor<?x2xf32>", "y"), ("%b", ONE, "c")]),
    )
    tensmith("compile", "m.mlir", "-o", "net.so")
    x, b = np.arange(12, dtype=np.float32).reshape(3, 4), np.float32([1, 2, 3, 4])
    y, c = tensmith.outputs("net.so", x=x, b=b)
    np.testing.assert_array_equal(y, (x.cumsum(axis=1) + b).reshape(6, 2))
    np.testing.assert_array_equal(c, b)


def test_a_model_may_read_its_other_sizes(tensmith):
    body = f"""%shape = hub.shape_of %x : ({ROWS}) -> {SIZES}
    %one = hub.constant dense<1> : tensor<i32> -> tensor<i32>
    %width = hub.gather %shape, %one {{axis = 0}} : ({SIZES}, tensor<i32>) -> tensor<i64>
    %real = hub.map Cast %width : (tensor<i64>) -> tensor<f32>
    %y = hub.map Mul %x, %real : ({ROWS}, tensor<f32>) -> {ROWS}"""
    tensmith(
        "compile", tensmith.write("m.mlir", function([("%x", ROWS, "x")], body, [("%y", ROWS, "y")])), "-o", "net.so"
    )
    assert tensmith.outputs("net.so", x=np.ones((2, 4), np.float32))[0].tolist() == [[4] * 4] * 2


def reshaping(attributes=""):
    body = f"%y = hub.reshape %x, %size {attributes} : (tensor<6xf32>, {SIZES}) -> tensor<?x?xf32>"
    return function([("%x", "tensor<6xf32>", "x"), ("%size", SIZES, "size")], body, [("%y", "tensor<?x?xf32>", "y")])


def test_an_input_that_decides_a_shape_is_fixed_and_checked(tensmith):
    x, size = np.arange(6, dtype=np.float32), np.int64([2, 3])
    tensmith.write("m.mlir", reshaping())
    assert "fix it with --input size=FILE.npy" in tensmith.error("compile", "m.mlir", "-o", "net.so")
    tensmith("compile", "m.mlir", "-o", "net.so", size=size)
    assert tensmith.outputs("net.so", x=x, size=size)[0].shape == (2, 3)
    assert "'size' does not have the value" in tensmith.error("run", "net.so", x=x, size=size[::-1])

    tensmith("compile", tensmith.write("m.mlir", reshaping("{hub.declared_shape = array<i64: 2, 3>}")), "-o", "net.so")
    assert tensmith.outputs("net.so", x=x, size=np.int64([-1, 3]))[0].shape == (2, 3)
    assert "another shape than 2x3" in tensmith.error("run", "net.so", x=x, size=size[::-1])


def test_refusals_name_the_way_out_and_keep_older_files(tensmith):
    body = f"""%a = hub.map Neg %x : ({ONE}) -> {ONE} loc("minus"("NEG"))
    %w = hub.where %a : ({ONE}) -> tensor<?x1xi64> loc("positions"("WHERE"))"""
    tensmith.write("where.mlir", function([("%x", ONE, "x")], body, [("%w", "tensor<?x1xi64>", "y")]))
    tensmith.write("net.h", "mine")
    message = tensmith.error("compile", "where.mlir", "-o", "net")
    assert "node 'positions' (WHERE)" in message and "--output minus" in message
    image = [("%x", tensor((1, "?", 3)), "image")]
    tensmith.write("free.mlir", function(image, "", image))
    assert "add --shape image=1x1x3" in tensmith.error("compile", "free.mlir", "-o", "net")
    assert "holds string" in tensmith.error("compile", tensmith.identity("!hub.string"), "-o", "net", "--shape=arg0=1")
    assert "must be ELF" in tensmith.error("compile", "free.mlir", "-o", "net.so", "--target=ios")
    assert (tensmith.folder / "net.h").read_text() == "mine"
    assert not list(tensmith.folder.glob("net.*o*"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--class=app::new", "'new' is not an identifier"),
        ("--class=Run", "has a member of that name"),
        ("--target=toaster", "is not a target"),
        ("--target=mips-linux-gnu", "the architectures are"),
        ("--target=arm-none-eabi", "--cpu cortex-m4"),
        ("--target=thumbv7m-none-eabihf", "an FPU"),
        ("--target=ios --cpu=apple-a12,apple-m1", "only one"),
        ("--cpu=cortex-m4", "not a known processor"),
        ("--features=avx2", "is not + or -"),
    ],
)
def test_bad_flags(tensmith, flags, cause):
    assert cause in tensmith.error("compile", "affine.mlir", "-o", "net", *flags.split(), status=2)
