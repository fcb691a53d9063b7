"""Writes the files that the client reads."""

import shutil

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1


def ramp(*shape):
    return np.linspace(-1, 1, np.prod(shape), dtype=np.float32).reshape(shape)


def network():
    x = v1.placeholder(tf.float32, [None, 3], "x")
    hidden = tf.nn.relu(tf.nn.bias_add(x @ ramp(3, 4), tf.constant(ramp(4), name="bias")), name="hidden")
    tf.nn.softmax(tf.reshape(hidden @ ramp(4, 2), [-1, 2]), name="y")


def flow():
    turns = v1.placeholder(tf.int32, [], "turns")
    _, grown = v1.while_loop(lambda i, _: i < turns, lambda i, value: (i + 1, value * 1.5), [0, 2.0])
    tf.identity(v1.cond(turns > 2, lambda: -grown, lambda: grown + 1), name="result")


def small_sum():
    a = v1.placeholder(tf.float32, [], "a")
    with tf.control_dependencies([tf.no_op("gate")]), v1.colocate_with(a):
        tf.add(a, tf.constant(3.0, name="scope/three"), name="sum")


def training():
    x, wanted = v1.placeholder(tf.float32, [None, 3], "x"), v1.placeholder(tf.float32, [None, 1], "wanted")
    weights = v1.Variable(ramp(3, 1), name="weights", use_resource=True)
    bias = v1.Variable(tf.zeros([1]), name="bias", use_resource=False)
    y = tf.add(x @ weights, bias, name="y")
    v1.train.AdamOptimizer(0.1).minimize(tf.reduce_mean(tf.square(y - wanted)), name="train")
    return v1.global_variables_initializer(), {x: ramp(4, 3), wanted: ramp(4, 1) * 3}


class Module(tf.Module):
    def __init__(self, vocabulary):
        self.weights, self.total = tf.Variable(ramp(3, 2)), tf.Variable(0.5)
        index = tf.lookup.TextFileIndex
        lines = tf.lookup.TextFileInitializer(str(vocabulary), tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER)
        self.table = tf.lookup.StaticHashTable(lines, -1)

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def serving_default(self, x):
        return tf.tanh(x @ self.weights) + self.total

    @tf.function(input_signature=[tf.TensorSpec([])])
    def add(self, amount):
        return self.total.assign_add(amount)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def look_up(self, words):
        return self.table.lookup(words), tf.strings.join([words, words], "-")


def write_graphs(folder):
    had_functions = v1.control_flow_v2_enabled()
    v1.disable_control_flow_v2()
    try:
        for name, build in {"network": network, "flow": flow, "sum": small_sum}.items():
            with tf.Graph().as_default() as graph:
                build()
            message = graph.as_graph_def()
            if name == "network":
                message.CopyFrom(v1.GraphDef(node=message.node[::-1], versions=message.versions))
            (folder / f"{name}.pb").write_bytes(message.SerializeToString())
    finally:
        if had_functions:
            v1.enable_control_flow_v2()
    with tf.Graph().as_default() as graph:
        tf.negative(tf.identity(v1.placeholder(tf.float32, [], "x"), name="odd"), name="y")
    message = graph.as_graph_def()
    message.node[1].op = "SomethingOdd"
    (folder / "unknown.pb").write_bytes(message.SerializeToString())
    (folder / "tensor.pb").write_bytes(tf.make_tensor_proto(2.5, shape=[4, 1]).SerializeToString())


def write_training(folder):
    with tf.Graph().as_default() as graph, v1.Session() as session:
        initialize, batch = training()
        saver = v1.train.Saver()
        (folder / "training.pb").write_bytes(graph.as_graph_def().SerializeToString())
        session.run(initialize)
        for name in ("first", "second"):
            session.run("train", batch)
            saver.save(session, str(folder / "checkpoints" / name), write_meta_graph=False)
        builder = v1.saved_model.Builder(str(folder / "old"))
        builder.add_meta_graph_and_variables(session, ["serve"])
        builder.add_meta_graph(["train", "gpu"])
        builder.save()


def write_all(folder):
    write_graphs(folder)
    write_training(folder)
    (folder / "words.txt").write_text("apple\npear\n")
    module = Module(folder / "words.txt")
    keys = ("add", "look_up", "serving_default")
    tf.saved_model.save(module, str(folder / "module"), {key: getattr(module, key) for key in keys})
    main = shutil.copytree(folder / "module", folder / "damaged") / "saved_model.pb"
    main.write_bytes(main.read_bytes()[:200])
