"""TensorFlow's ops, converted to TFLite builtins and run by its interpreter, against TensorFlow run eagerly."""

import subprocess

import numpy as np
import pytest
import tensorflow as tf
from harness import PROGRAM
from tf_harness import Batch, GraphSweep, call, constant, draw, fed, sample

pytestmark = pytest.mark.slow
# The largest error of the formulas that stand in for missing builtins.
FORMULA = 2e-5


class ExportSweep(GraphSweep):
    runtime = "litert"

    def _faults_among(self, cases):
        batch = Batch(cases, self.folder)
        command = [PROGRAM, "convert", "model.pb", "-o", "model.tflite", "--no-verify", "--runtime", self.runtime]
        command += [flag for flags in batch.flags for flag in flags if flag.startswith("--output")]
        done = subprocess.run(command, cwd=batch.folder, capture_output=True, text=True, timeout=600, check=False)
        assert done.returncode == 0, (done.stderr, list(enumerate(case.name for case in cases)))
        interpreter = tf.lite.Interpreter(str(batch.folder / "model.tflite"))
        runner = interpreter.get_signature_runner()
        results = runner(
            **{name: np.load(batch.folder / f"{name.replace('/', '-')}.npy") for name in runner.get_input_details()}
        )
        outputs = [[results[flag[9:]] for flag in flags if flag.startswith("--output")] for flags in batch.flags]
        return [f"{case.name}: {fault}" for case, got in zip(cases, outputs, strict=True) if (fault := case.fault(got))]


@pytest.fixture
def export(sweep_settings):
    return ExportSweep(*sweep_settings)


def function(rng, op):
    low, high = {"Acosh": (1, 40), "Lgamma": (-3.3, 20), "Digamma": (0.1, 20), "Softplus": (-100, 100)}.get(
        op, (-0.95, 0.95) if op in ("Asin", "Acos", "Atanh", "Log1p", "Tan") else (-4, 4)
    )
    values = fed(rng.uniform(low, high, (3, 20)), "float32")
    return call(op, tolerance=FORMULA, **{"features" if op in ("Softplus", "Elu", "Selu") else "x": values})


def integer_function(rng, op, dtype):
    right = rng.integers(1, 7, (4, 5)) if "Shift" in op or "Mod" in op else draw(rng, (4, 5), dtype)
    return call(op, x=sample(rng, (4, 5), dtype), y=fed(right, dtype))


def broadcast(rng, op, shapes):
    return call(op, x=sample(rng, shapes[0]), y=sample(rng, shapes[1]), tolerance=FORMULA)


def test_functions(export):
    names = "Acos Acosh Asin Asinh Atan Atanh Cosh Digamma Erf Erfc Expm1 Lgamma Log1p Sign Sinh Softplus Selu Tan"
    integers = ["BitwiseAnd", "BitwiseOr", "LeftShift", "TruncateMod", "AddV2", "Less"]
    pairs = [
        ((2, 1, 3, 2, 2, 3), (2, 3, 3, 1, 1, 3)),
        ((2, 1, 2, 1, 2, 1, 2), (1, 2, 1, 2, 1, 2, 1)),
        ((2, 3, 1, 2, 2, 2), ()),
        ((3, 1), (4,)),
    ]
    export.check_all(
        (function, {"op": names.split()}),
        (integer_function, {"op": integers, "dtype": ["int8", "int16", "int32"]}),
        (broadcast, {"op": ["Sub", "Greater", "Atan2", "SquaredDifference"], "shapes": [pairs[0], *pairs[2:]]}),
        (lambda rng: call(tf.add, x=sample(rng, pairs[1][0]), y=sample(rng, pairs[1][1]), oracle=np_add), {}),
    )


def np_add(x, y):
    """TensorFlow's kernel does not broadcast at this rank."""
    return tf.constant(x.numpy() + y.numpy())


def rearrangement(rng, name, dtype):
    shape = (2, 3, 2, 2, 3, 2, 2)
    apply = {
        "transpose": lambda x: tf.transpose(x, [6, 4, 2, 0, 5, 3, 1]),
        "rotate": lambda x: tf.transpose(x, [3, 4, 5, 6, 0, 1, 2]),
        "slice": lambda x: x[1:, ::-1, :1, :, ::2, 1, -1:],
        "block": lambda x: tf.slice(x, [1, 0, 1, 0, 1, 0, 1], [1, 2, 1, -1, 2, 1, 1]),
        "pad": lambda x: tf.pad(x[0], [[1, 0], [0, 1], [0, 0], [1, 1], [0, 2], [1, 0]], constant_values=1),
        "unstack": lambda x: tf.stack(tf.unstack(tf.reshape(x, [-1, 3, 4]), axis=1)[::-1]),
        "split": lambda x: tf.split(tf.reshape(x, [-1, 12]), [2, 7, 3], axis=1),
        "depth": lambda x: tf.nn.depth_to_space(tf.reshape(x, [-1, 3, 2, 8]), 2),
        "space": lambda x: tf.nn.space_to_depth(tf.reshape(x, [-1, 6, 4, 2]), 2),
    }[name]
    return call(apply, x=sample(rng, shape, dtype))


def scatter(rng, op):
    indices = fed([[1, 0], [2, 1], [1, 0], [0, 1]], "int32")
    return call(f"TensorScatter{op}", tensor=sample(rng, (3, 2, 4)), indices=indices, updates=sample(rng, (4, 4)))


def running_product(rng, exclusive, reverse):
    return call("Cumprod", x=sample(rng, (2, 7)), axis=1, exclusive=exclusive, reverse=reverse, fixed=True)


def test_layouts_and_indexing(export):
    names = ["transpose", "rotate", "slice", "block", "pad", "unstack", "split", "depth", "space"]
    export.check_all(
        (rearrangement, {"name": names, "dtype": ["float32", "float16", "int64"]}),
        (scatter, {"op": ["Update", "Add", "Max", "Min"]}),
        (running_product, {"exclusive": [False, True], "reverse": [False, True]}),
    )


def convolution(rng, axes, groups, padding, step):
    weights = constant(draw(rng, (*[3] * axes, 4 // groups, 4)), "float32")
    strides, dilations = (2, 1) if step == "stride" else (1, 2)
    if axes == 3 and (groups > 1 or dilations > 1):
        return None

    def apply(x):
        return tf.nn.relu(tf.nn.convolution(x, weights.numpy(), strides, padding, dilations=dilations) * 0.5 + 1)

    return call(apply, x=sample(rng, (2, *[7] * axes, 4)), fixed=groups > 1)


def transposed(rng, axes, padding):
    weights = draw(rng, (*[3] * axes, 2, 4)).astype("float32")
    shape = (2, *[8 if padding == "SAME" else 9] * axes, 2)
    return call(lambda x: tf.nn.conv_transpose(x, weights, shape, 2, padding), x=sample(rng, (2, *[4] * axes, 4)))


def pool(rng, kind, axes, padding):
    return call(lambda x: kind(x, 3, 2, padding), x=sample(rng, (2, *[6] * axes, 3)))


def padded_pool(rng, kind):
    return call(lambda x: kind(tf.pad(x, [[0, 0], [2, 1], [1, 1], [0, 0]]), 3, 2, "VALID"), x=sample(rng, (2, 6, 5, 3)))


def product(rng, shapes, dtype):
    return call(tf.matmul, a=sample(rng, shapes[0], dtype), b=sample(rng, shapes[1], dtype), transpose_b=True)


@pytest.mark.parametrize("runtime", ["litert", "2.5"])
def test_layers(export, runtime):
    export.runtime = runtime
    paddings = ["SAME", "VALID"]
    pools = [tf.nn.max_pool, tf.nn.avg_pool]
    products = [((3, 4), (5, 4)), ((2, 1, 2, 2, 3, 4), (2, 3, 1, 2, 5, 4))]
    export.check_all(
        (convolution, {"axes": [1, 2, 3], "groups": [1, 2, 4], "padding": paddings, "step": ["stride", "dilation"]}),
        (transposed, {"axes": [1, 2, 3] if runtime == "litert" else [1, 2], "padding": paddings}),
        (pool, {"kind": pools, "axes": [1, 2, 3], "padding": paddings}),
        (padded_pool, {"kind": pools}),
        (product, {"shapes": products[:1], "dtype": ["float32", "int32"]}),
        (
            lambda rng: call(
                "BatchMatMulV2", x=sample(rng, products[1][0]), y=sample(rng, products[1][1]), adj_y=True, fixed=True
            ),
            {},
        ),
    )
