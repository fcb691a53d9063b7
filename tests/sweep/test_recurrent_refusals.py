"""Recurrent and search ops whose operands do not fit: each gets exit 1 and a message with the numbers."""

import subprocess

import numpy as np
import pytest
import test_recurrent as recurrent
import test_search as search
from harness import Batch
from tflite_model import constant, fed, variable

SIZE = (2, 3, 5, 8)
FAMILIES = {
    "lstm": lambda rng: recurrent.lstm(rng, "float", "time", SIZE, "peephole projection", "TANH"),
    "integer": lambda rng: recurrent.integer_lstm(rng, "time", SIZE, "", 4, 0),
    "svdf": lambda rng: recurrent.svdf(rng, "float", SIZE, 2, True, "NONE"),
    "top_k": lambda rng: search.top_k(rng, "float32", (2, 9), 4, "fed", "int32"),
    "boxes": lambda rng: search.suppression(rng, 8, 5, 0.5, 0.0, 0.5),
    "detect": lambda rng: search.post_process(rng, "float32", 5, 1, False, 10),
    "fourier": lambda rng: search.fourier(rng, (4, 16), (4, 16), None),
    "unpool": lambda rng: search.unpool(rng, (1, 2, 2, 1), (2, 2)),
}


def zeros(*shape):
    return constant(np.zeros(shape, "float32"))


@pytest.mark.parametrize("engine", ["reference", "jit"])
@pytest.mark.parametrize(
    ("family", "position", "tensor", "message"),
    [
        ("lstm", 3, zeros(8, 4), "the input weights must have shape 8x5, not 8x4"),
        ("lstm", 4, None, "it lacks input 4"),
        ("lstm", 10, None, "it lacks input 10"),
        ("lstm", 16, None, "the widths of the gates and of the state differ: 8 and 6"),
        ("lstm", 19, variable((3, 8), "float32"), "the cell must have shape 2x8, not 3x8"),
        ("integer", 12, zeros(8), "the biases"),
        ("integer", 19, variable((2, 8), "int16", scale=0.003), "the scale of the cell must be a power of 2"),
        ("svdf", 4, variable((2, 47), "float32"), "the state must have shape 2x48, not 2x47"),
        ("top_k", 1, fed(10, "int32"), "k is 10, but the last axis has only 9 elements"),
        ("top_k", 1, fed(-1, "int32"), "k must not be negative, but is -1"),
        ("boxes", 1, zeros(7), "the numbers of boxes and of scores differ: 8 and 7"),
        ("boxes", 5, fed(-1, "float32"), "sigma must not be negative"),
        ("detect", 1, zeros(1, 200, 9), "5 classes need as many scores"),
        ("detect", 2, zeros(199, 4), "199"),
        ("fourier", 1, constant([4, 12], "int32"), "must be a power of 2, not 12"),
        ("unpool", 1, fed(np.full((1, 2, 2, 1), 4.1), "float32"), "index"),
    ],
)
def test_refusal(tmp_path, engine, family, position, tensor, message):
    case = FAMILIES[family](np.random.default_rng(0))
    case.ops[0].inputs[position] = tensor
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        Batch([case], tmp_path).run(engine, "reference")
    assert refusal.value.returncode == 1
    assert f"({case.ops[0].code})" in refusal.value.stderr
    assert message in refusal.value.stderr
