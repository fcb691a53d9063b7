"""One C program, built with TensorFlow's headers, must do the same with TensorFlow's library and with ours."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build"
SCENES = [name for name in re.findall(r"void scene_(\w+)", (HERE / "client.h").read_text()) if name != "departures"]
REAL = re.compile(r"-?\d+\.\d{3,}(?:e[-+]\d+)?")


@dataclass
class Play:
    scenes: dict
    messages: str
    files: dict


def play(program, folder, scenes):
    environment = {**os.environ, "TENSMITH_CACHE_DIR": str(folder / "cache"), "TF_CPP_MIN_LOG_LEVEL": "3"}
    done = subprocess.run([program, *scenes], cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout[-500:] + done.stderr[-2000:]
    files = {path.name: path.read_bytes() for path in folder.glob("out.*")}
    for name in files:
        (folder / name).unlink()
    return Play(dict(part.split("\n", 1) for part in done.stdout.split("== ")[1:]), done.stderr, files)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    from tests.tensorflow_api import models

    made = tmp_path_factory.mktemp("client")
    models.write_all(made)
    return made


@pytest.fixture(scope="module")
def plays(folder):
    """The last finds all code in the cache."""
    import tensorflow as tf

    home = Path(tf.__file__).parent
    subprocess.run(["gcc", "-c", f"-I{home}/include", *HERE.glob("*.c")], cwd=folder, check=True)
    libraries = {
        "original": [home / "libtensorflow_cc.so.2", home / "libtensorflow_framework.so.2"],
        "relinked": [BUILD / "lib/libtensmith_tf.so"],
    }
    for name, paths in libraries.items():
        flags = [f"-Wl,-rpath,{paths[0].parent}", "-Wl,--allow-shlib-undefined", "-pthread"]
        subprocess.run(["gcc", "-o", name, *folder.glob("*.o"), *paths, *flags], cwd=folder, check=True)
    programs = {name: folder / name for name in libraries} | {"rebuilt": BUILD / "bin/tensorflow-client"}
    return {name: play(program, folder, SCENES) for name, program in programs.items()}


@pytest.mark.parametrize("ours", ["relinked", "rebuilt"])
@pytest.mark.parametrize("scene", SCENES)
def test_a_scene_goes_as_with_tensorflow(plays, scene, ours):
    found, expected = plays[ours].scenes[scene], plays["original"].scenes[scene]
    assert REAL.sub("#", found).splitlines() == REAL.sub("#", expected).splitlines()
    reals = [[float(number) for number in REAL.findall(text)] for text in (found, expected)]
    assert reals[0] == pytest.approx(reals[1], rel=1e-5, abs=1e-6)


def decoded(name, content):
    """With each tensor as its values, which have several encodings, and without the types that TensorFlow infers."""
    import tensorflow as tf

    v1 = tf.compat.v1
    message = {"graph": v1.GraphDef, "node": v1.NodeDef, "meta": v1.MetaGraphDef}[name.split(".")[-1]].FromString(
        content
    )
    if name.endswith("meta"):
        return message
    nodes = [message] if name.endswith("node") else list(message.node)
    for node in nodes:
        node.ClearField("experimental_type")
        for value in node.attr.values():
            for tensor in [value.tensor] if value.HasField("tensor") else value.list.tensor:
                tensor.CopyFrom(
                    tf.make_tensor_proto(tf.io.parse_tensor(tensor.SerializeToString(), tensor.dtype).numpy())
                )
    return nodes


def test_encoded_messages_are_tensorflows(plays):
    expected = plays["original"].files
    assert len(expected) == 6
    for name, content in expected.items():
        assert decoded(name, plays["relinked"].files[name]) == decoded(name, content), name


@pytest.mark.parametrize(
    "line",
    [
        "no feed: the run needs the placeholder 'x', which is not fed",
        "a wrong type: input 'x' must be float32, but is given int32",
        "a wrong shape: input 'x' has the shape ?x3, but is given 1x5; node 'matmul'",
        "inputs of two types: node 'a' (Add): its input 1 must be float32, but 'n' is int32",
        "too early: node 'read' (ReadVariableOp): the variable 'weights' has no value: run the op that initialises",
    ],
)
def test_a_message_gives_the_cause(plays, line):
    assert line in plays["relinked"].messages


def test_what_tensorflow_refuses_or_crashes_on(folder):
    done = play(BUILD / "bin/tensorflow-client", folder, ["departures"])
    assert done.scenes["departures"].splitlines() == [
        "through an unknown op: code 12",
        "past an unknown op: code 0",
        " : type 1, 4 bytes, shape [ ]: -1.000000",
        "fetching a feed: code 0",
        " : type 1, 4 bytes, shape [ ]: 1.000000",
        "the rank of no output: code 11",
        "a name with a colon: code 3",
        "no operation: code 3",
        "no tensor: code 3",
        "another graph's: code 3",
        "strings of TensorFlow 1: code 3",
        "a rank within a loop: 0",
        "made 0, damaged: code 15",
    ]
    assert "SomethingOdd" in done.messages


def test_the_library_exports_what_the_headers_declare():
    headers = (ROOT / "include/tensmith/compat/tensorflow/c").glob("*.h")
    declared = {
        name for header in headers for name in re.findall(r"TF_CAPI_EXPORT [^;(#]*?(TF_\w+)\(", header.read_text())
    }
    symbols = subprocess.run(
        ["nm", "-Dj", "--defined-only", BUILD / "lib/libtensmith_tf.so"], capture_output=True, text=True, check=True
    )
    assert {symbol.partition("@")[0] for symbol in symbols.stdout.split()} == declared
