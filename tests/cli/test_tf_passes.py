"""The passes that rewrite tf text, on graphs that TensorFlow makes. It must parse what they print."""

import numpy as np
import pytest

pytestmark = pytest.mark.slow
RANDOM = np.random.default_rng(0)


@pytest.fixture(scope="module")
def tf():
    import tensorflow

    return tensorflow


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def training_step(tf, x):
    stem, depthwise, bias = map(tf.constant, [normal(7, 7, 3, 4), normal(3, 2, 4, 1), normal(4)])
    with tf.GradientTape() as tape:
        tape.watch([x, stem, depthwise, bias])
        y = tf.nn.conv2d(tf.pad(x, [[0, 0], [3, 3], [3, 3], [0, 0]]), stem, 2, "VALID")
        y = tf.nn.relu(tf.compat.v1.nn.fused_batch_norm(y, bias, bias)[0])
        y += tf.nn.bias_add(tf.nn.depthwise_conv2d(y, depthwise, [1, 1, 1, 1], "SAME"), bias)
        y = tf.nn.avg_pool2d(tf.nn.max_pool2d(y, 2, 1, "VALID"), (2, 3), 2, "SAME")
        loss = tf.reduce_sum(tf.tanh(tf.reduce_mean(y, [1, 2]) / 8))
    return [loss, *tape.gradient(loss, [x, stem, depthwise, bias])]


def volume(tf, x):
    y = tf.nn.conv3d(x[..., None], normal(2, 3, 2, 1, 4), [1, 2, 1, 1, 1], "SAME")
    return [tf.nn.max_pool3d(tf.nn.bias_add(y, normal(4)) * normal(4), (1, 2, 3), 1, "VALID")]


def lstm(tf, x):
    steps, weights = tf.transpose(x[..., 0], [1, 0, 2]), normal(15, 20)

    def step(carried, row):
        i, f, g, o = tf.split(tf.concat([row, carried[0]], 1) @ weights, 4, 1)
        cell = tf.sigmoid(f) * carried[1] + tf.sigmoid(i) * tf.tanh(g)
        return tf.sigmoid(o) * tf.tanh(cell), cell

    states = tf.scan(step, steps, (tf.zeros([tf.shape(x)[0], 5]),) * 2)[0]
    return [tf.cond(tf.reduce_sum(states) > 0, lambda: -states, lambda: states)]


def check(tensmith, tf, network, pipelines, frames=False, batch=2):
    """Returns the text from `convert`, then that from each pipeline."""
    x = normal(2, 12, 10, 3)
    (tf.compat.v1.disable_control_flow_v2 if frames else tf.compat.v1.enable_control_flow_v2)()
    try:
        with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
            results = network(tf, tf.compat.v1.placeholder(tf.float32, (batch, *x.shape[1:]), "x"))
            (tensmith.folder / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
            expected = session.run(results, {"x:0": x})
    finally:
        tf.compat.v1.enable_control_flow_v2()
    tensmith("convert", "model.pb", "-o", "0.mlir", "--no-verify", *(f"--output={result.name}" for result in results))
    texts = []
    for number, flags in enumerate([None, *pipelines]):
        if flags:
            tensmith("opt", "0.mlir", *flags.split(), "-o", f"{number}.mlir")
        texts.append((tensmith.folder / f"{number}.mlir").read_text())
        tf.mlir.experimental.run_pass_pipeline(texts[-1], "symbol-dce")
        for got, wanted in zip(tensmith.outputs(f"{number}.mlir", "--engine=reference", x=x), expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4, err_msg=flags or "")
    return texts


@pytest.mark.parametrize("network", [training_step, volume])
def test_layouts(tensmith, tf, network):
    first = "-tf-layout-assignment=force-data-format=NCHW"
    back = "-tf-layout-optimization=force-data-format=NHWC"
    moves = [f"{first} -tf-move-transposes=direction={direction}" for direction in ["begin", "end"]]
    _, assigned, _, moved, restored = check(tensmith, tf, network, [first, *moves, f"{first} {back}"])
    assert '"NHWC"' not in assigned and '"NDHWC"' not in assigned and '"NC' in assigned
    assert moved.count("tf.Transpose") < assigned.count("tf.Transpose")
    assert '"NC' not in restored and "tf.Transpose" not in restored


@pytest.mark.parametrize("batch", [2, None])
def test_space_to_depth(tensmith, tf, batch):
    _, blocked = check(tensmith, tf, training_step, ["-tf-tpu-space-to-depth-pass"], batch=batch)
    assert blocked.count('"tf.SpaceToDepth"') == 1
    assert not any("tf.Conv2D" in line and "Input" not in line and "[1, 2, 2" in line for line in blocked.splitlines())


@pytest.mark.parametrize("frames", [False, True])
@pytest.mark.parametrize("batch", [2, None])
def test_shapes_through_an_lstm(tensmith, tf, frames, batch):
    flags = "-tf-executor-to-functional-conversion -tf-shape-inference"
    for text in check(tensmith, tf, lstm, [flags], frames, batch):
        assert f"-> tensor<12x{batch or '?'}x5xf32>" in next(line for line in text.splitlines() if "@main" in line)
        assert all(f"-> tensor<{batch or '?'}x20xf32>" in line for line in text.splitlines() if '"tf.MatMul"' in line)


def test_slice_sizes(tensmith, tf):
    def tail(tf, x):
        return [tf.slice(x, tf.cast(x[0, :4, 0, 0] > 0, tf.int32), [1, -1, 4, -1])]

    assert "_XlaCompileTimeConstantInputs" in check(tensmith, tf, tail, ["-tf-increase-dynamism-for-auto-jit"])[1]
