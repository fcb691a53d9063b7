"""TFLite models that TensorFlow's converter wrote with Flex ops, against the functions that they came from."""

import subprocess

import numpy as np
import pytest
import tensorflow as tf
from harness import PROGRAM, difference
from tflite_model import schema

pytestmark = pytest.mark.slow

WEIGHTS = np.random.default_rng(0).standard_normal((3, 3)).astype("float32")
X = np.random.default_rng(1).standard_normal((2, 5, 3)).astype("float32")


def leaves(x, words):
    """Ops of several families, between builtins."""
    curved = tf.nn.relu(tf.math.erf(x) + tf.math.cumprod(x, 1))
    inverse = tf.linalg.inv(tf.matmul(x, x, transpose_a=True) + tf.eye(3))
    return curved, inverse, tf.strings.to_hash_bucket_fast(words, 97), tf.roll(x, 2, 1)


def lists(x, words):
    """A list is read in a loop, and another is written under a branch."""
    steps = tf.TensorArray(tf.float32, 5).unstack(tf.transpose(x, [1, 0, 2]))

    def turn(index, state, written):
        state = tf.tanh(state @ WEIGHTS + steps.read(index))
        written = tf.cond(state[0, 0] > 0, lambda: written.write(index, state), lambda: written.write(index, -state))
        return index + 1, state, written

    start = (0, tf.zeros_like(x[:, 0]), tf.TensorArray(tf.float32, 5))
    return tf.while_loop(lambda index, *_: index < 5, turn, start)[2].stack(), tf.strings.length(words)


def convert(function, batch, path):
    signature = [tf.TensorSpec((batch, 5, 3), name="x"), tf.TensorSpec((2,), "string", name="words")]
    traced = tf.function(function, autograph=False).get_concrete_function(*signature)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced])
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    converter._experimental_lower_tensor_list_ops = False
    path.write_bytes(converter.convert())
    return {code.customCode for code in schema.ModelT.InitFromPackedBuf(path.read_bytes()).operatorCodes}


@pytest.mark.parametrize("batch", [2, None])
@pytest.mark.parametrize(("function", "flex_op"), [(leaves, b"FlexErf"), (lists, b"FlexTensorListSetItem")])
def test_flex_ops_run_as_in_tensorflow(function, flex_op, batch, tmp_path):
    assert flex_op in convert(function, batch, tmp_path / "model.tflite")
    words = np.array([b"flex", b"op"])
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "words.npy", words)
    for engine in ("reference", "jit"):
        command = [PROGRAM, "run", "model.tflite", "--input=x=x.npy", "--input=words=words.npy", "--engine", engine]
        run = subprocess.run(
            [*command, "--output-dir", engine], cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert run.returncode == 0, run.stderr
        for position, want in enumerate(function(tf.constant(X), tf.constant(words))):
            assert difference(np.load(tmp_path / engine / f"out_{position}.npy"), want.numpy(), 1e-5) is None


def test_a_damaged_flex_op_is_named(tmp_path):
    convert(leaves, 2, tmp_path / "model.tflite")
    # The first field of a NodeDef is its name, and the second its op.
    whole = (tmp_path / "model.tflite").read_bytes()
    (tmp_path / "model.tflite").write_bytes(whole.replace(b"\x12\x03Erf", b"\x12\x7fErf"))
    run = subprocess.run([PROGRAM, "show", "model.tflite"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode == 1
    assert "(FlexErf): " in run.stderr
    assert "NodeDef" in run.stderr
