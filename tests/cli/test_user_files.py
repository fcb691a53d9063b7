"""Files and flags as people have them: each gives the clean result, or a message that names the cause."""

import gzip
import io
import pickle
import shutil
import tarfile
import zipfile

import numpy as np
import pytest

X = np.float32([[1, 2, 3]])
Y = [[14.5, 0.25]]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"]


def as_on_windows(file, comment, encoding):
    mark = "\ufeff" if "16" in encoding else ""
    text = f"{mark}{comment} modèle d'été\n\n{file.read_text()}{comment} the end"
    file.write_bytes(text.replace("\n", "\r\n").encode(encoding))


def converted(tensmith, name, *flags):
    tensmith("convert", "affine.mlir", "--shape=x=1x3", "-o", name, *flags)
    return tensmith.folder / name


@pytest.mark.parametrize("form", ["hub.mlir", "tf.mlir", "tfl.mlir", "stablehlo.mlir", "tf.pbtxt"])
def test_text_models(tensmith, form):
    file = converted(tensmith, form, "--to", form.split(".")[0])
    clean = file.read_bytes()
    for encoding in ENCODINGS:
        file.write_bytes(clean)
        as_on_windows(file, "#" if file.suffix == ".pbtxt" else "//", encoding)
        assert tensmith.outputs(form, "--engine=reference", x=X)[0].tolist() == Y, encoding


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_text_for_opt_from_a_file_or_a_pipe(tensmith, encoding):
    clean = tensmith("opt", "affine.mlir")
    as_on_windows(tensmith.folder / "affine.mlir", "//", encoding)
    assert tensmith("opt", "affine.mlir") == clean
    with (tensmith.folder / "affine.mlir").open() as file:
        assert tensmith.finish(tensmith.command("opt"), stdin=file).stdout == clean


def test_opt_keeps_its_old_output_when_it_fails(tensmith):
    tensmith("opt", "affine.mlir", "-o", "out.mlir")
    assert tensmith.finish(tensmith.command("opt", tensmith.write("bad.mlir", "func"), "-o=out.mlir")).returncode == 1
    assert tensmith.outputs("out.mlir", "--engine=reference", x=X)[0].tolist() == Y


def test_a_configuration_for_tfcompile(tensmith):
    converted(tensmith, "graph.pb")
    config = 'feed {\n id { node_name: "x" }\n shape { dim { size: 1 } dim { size: 3 } }\n}\n'
    config += 'fetch { id { node_name: "y" } }\n'
    objects = set()
    for encoding in [None, *ENCODINGS]:
        file = tensmith.folder / tensmith.write("config", config)
        if encoding:
            as_on_windows(file, "#", encoding)
        tensmith("tfcompile", "--graph=graph.pb", "--config=config", "--cpp_class=Net", "--out_function_object=net.o")
        objects.add((tensmith.folder / "net.o").read_bytes())
    assert len(objects) == 1


def test_half_a_character_of_utf16(tensmith):
    (tensmith.folder / "cut").write_bytes("func.func".encode("utf-16")[:-1])
    assert tensmith.error("show", "cut") == "'cut' starts as UTF-16 text does, but is not valid UTF-16"


@pytest.mark.parametrize("name", ["a.tflite", "a.pb", "a.pbtxt", "a.mlir"])
def test_the_extension_does_not_count(tensmith, name):
    file = converted(tensmith, name)
    for other in ["b.tflite", "b.pb", "b.keras", "b.so", "saved_model.pb", "b"]:
        shutil.copy(file, tensmith.folder / other)
        assert tensmith.outputs(other, "--engine=reference", x=X)[0].tolist() == Y, other


def test_paths_with_spaces_and_accents(tensmith, monkeypatch):
    folder = tensmith.folder / "Mes modèles (2) 模型"
    folder.mkdir()
    monkeypatch.setenv("TENSMITH_CACHE_DIR", str(folder / "cache à part"))
    monkeypatch.setenv("TMPDIR", str(folder))
    np.save(folder / "entrée 1.npy", X)
    tensmith("convert", "affine.mlir", "-o", folder / "été 1.tflite")
    tensmith("compile", folder / "été 1.tflite", "-o", folder / "été 2.so")
    for model in ("été 1.tflite", "été 2.so"):
        tensmith("run", folder / model, "--input", f"x={folder}/entrée 1.npy", "--output-dir", folder / f"{model} →")
        assert np.load(folder / f"{model} →/out_0.npy").tolist() == Y
    tensmith("compile", folder / "été 1.tflite", "-o", folder / "3 été")
    assert tensmith.finish(["g++", "-fsyntax-only", "-Wall", "-Werror", "-xc++", folder / "3 été.h"]).stderr == ""


@pytest.mark.parametrize(
    ("written", "shape"),
    [
        ("1,224,224,3", [1, 224, 224, 3]),
        ("(1, 224, 224, 3)", [1, 224, 224, 3]),
        ("[2,0]", [2, 0]),
        ("2 x 3", [2, 3]),
        ("(3,)", [3]),
        ("()", []),
    ],
)
def test_shapes_as_python_prints_them(tensmith, written, shape):
    flags = ["--seconds=0", "--engine=reference", "--output-dir=out"]
    tensmith("bench", tensmith.identity("f32"), "--shape", f"arg0={written}", *flags)
    assert list(np.load(tensmith.folder / "out/out_0.npy").shape) == shape


@pytest.mark.parametrize("written", ["1,000", "1,,3", "1,2x3", "(1,3", "(,)", "", "1,3,", "1.5,3"])
def test_shapes_that_could_be_misread(tensmith, written):
    assert "expected NAME=1x224x224x3" in tensmith.error("bench", "affine.mlir", f"--shape=x={written}", status=2)


@pytest.mark.parametrize("written", ["?x3", "-1,3", "(None, 3)"])
def test_a_shape_with_a_free_size(tensmith, written):
    assert "has a free size" in tensmith.error("bench", "affine.mlir", f"--shape=x={written}", status=2)


def packed(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def tar(stream):
    with tarfile.open(fileobj=stream, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("saved_model.pb"))


def zipped(stream):
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("export/saved_model.pb", "")


STRANGERS = {
    "it is empty": b"",
    "a compressed file": gzip.compress(b"model"),
    "a tar archive; unpack it first": packed(tar),
    "(export/saved_model.pb) is a model, unpack it first": packed(zipped),
    "a web page": b"\n<!DOCTYPE html>\n<title>Sign in</title>",
    "a NumPy array": packed(lambda stream: np.save(stream, X)),
    "TensorFlow.js": b'{"format": "layers-model", "modelTopology": {"class_name": "Sequential"}}',
    "without its weights": b'{"class_name": "Sequential", "config": {}}',
    "ONNX": b"\x08\x08\x12\x07pytorch\x1a\x032.1",
    "safetensors": b'\x10\0\0\0\0\0\0\0{"w":{}}        ',
    "pickle": pickle.dumps({}),
    "none of the formats": b"\x01\x02\x03",
}


@pytest.mark.parametrize("cause", STRANGERS)
def test_what_people_take_for_a_model(tensmith, cause):
    (tensmith.folder / "model.tflite").write_bytes(STRANGERS[cause])
    assert cause in tensmith.error("show", "model.tflite")


def test_the_folder_above_a_model(tensmith):
    (tensmith.folder / "download/export").mkdir(parents=True)
    for name in ("export/saved_model.pb", "net.tflite", "notes.txt"):
        tensmith.write(f"download/{name}", "")
    assert tensmith.error("show", "download").endswith("did you mean 'download/export' or 'download/net.tflite'?")
