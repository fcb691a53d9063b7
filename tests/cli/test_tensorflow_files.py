"""SavedModels and graphs as users have them: signatures, state, feeds, checkpoints, assets and damage."""

import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf import saved_model_pb2

pytestmark = pytest.mark.slow
v1 = tf.compat.v1
X = np.array([[1, -2, 3], [0.5, 4, -1]], np.float32)
WEIGHTS = np.arange(900, dtype=np.float32).reshape(300, 3) / 100
TOTAL = np.array([10, 20, 30], np.float32)
DATA = "variables/variables.data-00000-of-00001"


class Ledger(tf.Module):
    def __init__(self, vocabulary):
        self.weights = tf.Variable(WEIGHTS, name="weights")
        self.total = tf.Variable(TOTAL, name="total")
        lines = tf.lookup.TextFileIndex
        self.table = tf.lookup.StaticHashTable(
            tf.lookup.TextFileInitializer(vocabulary, tf.string, lines.WHOLE_LINE, tf.int64, lines.LINE_NUMBER), -1
        )

    @tf.function(input_signature=[tf.TensorSpec([None, 3], name="x")])
    def project(self, x):
        hidden = tf.matmul(x, self.weights, transpose_b=True, name="hidden")
        return {"y": tf.nn.relu(hidden), "shifted": x + self.total}

    @tf.function(input_signature=[tf.TensorSpec([None, 3], name="x")])
    def add(self, x):
        for row in x:
            self.total.assign_add(row)
        return {"total": self.total.read_value()}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="words")])
    def look_up(self, words):
        return {"ids": self.table.lookup(words)}


def save_ledger(folder):
    (folder / "words.txt").write_text("zero\none\ntwo\n")
    model = Ledger(str(folder / "words.txt"))
    signatures = {"serving_default": model.project, "add": model.add, "look_up": model.look_up}
    tf.saved_model.save(model, folder / "ledger", signatures, tf.saved_model.SaveOptions(save_debug_info=True))


def save_sharded(folder):
    """TensorFlow 1: two graphs, a variable in slices on two devices, strings, an asset, and an init op."""
    with tf.Graph().as_default(), v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as session:
        slices = v1.fixed_size_partitioner(2, axis=1)
        with tf.device("/cpu:1"):
            weights = v1.get_variable(
                "w",
                (300, 3),
                initializer=lambda shape, **_: tf.random.normal(shape),
                partitioner=slices,
                use_resource=False,
            )
        names = v1.Variable([b"", b"long" * 40], name="names", use_resource=False)
        gain = v1.Variable(3.0, collections=[v1.GraphKeys.LOCAL_VARIABLES], name="gain", use_resource=False)
        path = tf.constant(str(folder / "words.txt"), name="path")
        x = v1.placeholder(tf.float32, [None, 3], "x")
        scale = v1.placeholder_with_default(2.0, [], "scale")
        y = tf.identity(tf.matmul(tf.multiply(x, scale, "scaled"), weights, transpose_b=True) * gain, "y")
        session.run([v1.global_variables_initializer(), gain.initializer])
        signature = v1.saved_model.predict_signature_def({"in": x}, {"out": y, "names": tf.identity(names)})
        builder = v1.saved_model.Builder(str(folder / "sharded"))
        saver = v1.train.Saver(sharded=True)
        options = {"assets_collection": [path], "main_op": gain.initializer, "saver": saver}
        builder.add_meta_graph_and_variables(session, ["serve"], {"serving_default": signature}, **options)
        builder.add_meta_graph(["train", "gpu"], {"step": signature}, saver=saver)
        builder.save()
        np.save(folder / "expected.npy", session.run(y, {x: X}))
    binary = shutil.copytree(folder / "sharded", folder / "text") / "saved_model.pb"
    text = text_format.MessageToString(saved_model_pb2.SavedModel.FromString(binary.read_bytes()), as_utf8=False)
    binary.with_suffix(".pbtxt").write_text(text)
    binary.unlink()


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    save_ledger(folder)
    save_sharded(folder)
    return folder


@pytest.fixture(autouse=True)
def models(originals, tensmith):
    shutil.copytree(originals, tensmith.folder, dirs_exist_ok=True)


def change(path, edit):
    path.write_bytes(edit(path.read_bytes()))


def flip(position):
    return lambda data: data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


def graph(tensmith, build):
    with tf.Graph().as_default() as built:
        build()
    (tensmith.folder / "graph.pb").write_bytes(built.as_graph_def().SerializeToString())
    return "graph.pb"


def test_signatures_freeze_what_none_writes_and_keep_the_rest_as_state(tensmith, engine):
    shifted, y = tensmith.outputs("ledger", engine, x=X)
    np.testing.assert_allclose(y, np.maximum(X @ WEIGHTS.T, 0), rtol=1e-5)
    np.testing.assert_array_equal(shifted, X + TOTAL)
    (total,) = tensmith.outputs("ledger", engine, "--signature=add", "--repeat=3", x=X)
    np.testing.assert_array_equal(total, 3 * X.sum(0) + TOTAL)
    for signature in ("serving_default", "add"):
        assert [port["name"] for port in tensmith.json("show", "ledger", "--signature", signature)["variables"]] == [
            "total"
        ]


def test_a_table_is_filled_from_an_asset(tensmith):
    words = np.array([b"two", b"other", b"zero"])
    assert tensmith.outputs("ledger", "--signature=look_up", words=words)[0].tolist() == [2, -1, 0]
    (tensmith.folder / "ledger/assets/words.txt").write_text("other\n")
    assert tensmith.outputs("ledger", "--signature=look_up", words=words)[0].tolist() == [-1, 0, -1]


def test_show_tells_what_saved_model_cli_does(tensmith):
    text = tensmith("show", "ledger")
    for line in ("tags: serve", "function project: (float32 ?x3)", "method: tensorflow/serving/predict",
                 "input x: serving_default_x:0 (float32 ?x3)", "signature look_up"):  # fmt: skip
        assert line in text
    assert "other tags: gpu,train" in tensmith("show", "sharded")


@pytest.mark.parametrize("model", ["sharded", "text", "sharded/saved_model.pb"])
def test_shards_slices_strings_and_the_init_op(tensmith, model):
    assert len(list(tensmith.folder.glob("sharded/variables/*.data-*"))) == 2
    names, out = tensmith.outputs(model, **{"in": X})
    np.testing.assert_allclose(out, np.load(tensmith.folder / "expected.npy"), atol=1e-4)
    assert names.tolist() == [b"", b"long" * 40]


def masked_crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF).to_bytes(4, "little")


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def with_snappy(index):
    """The same table of one block, with that block as Snappy literals."""
    footer = index[-48:]
    entries = index[: (footer[0] & 127 | footer[1] << 7) - 5]
    pieces = [entries[start : start + 60] for start in range(0, len(entries), 60)]
    packed = varint(len(entries)) + b"".join(bytes([len(piece) - 1 << 2]) + piece for piece in pieces)
    place = varint(0) + varint(len(packed))
    places = bytes([0, 1, len(place)]) + b"\xff" + place + bytes([0, 0, 0, 0, 1, 0, 0, 0])
    blocks = b"".join(block + masked_crc32c(block) for block in (packed + b"\1", places + b"\0"))
    return blocks + (b"\0\0" + varint(len(packed) + 5) + varint(len(places))).ljust(40, b"\0") + footer[-8:]


def test_an_index_may_be_compressed(tensmith):
    change(tensmith.folder / "ledger/variables/variables.index", with_snappy)
    np.testing.assert_array_equal(tensmith.outputs("ledger", x=X)[0], X + TOTAL)


def test_an_index_may_not_expand_without_bound(tensmith):
    def with_huge_block(index):
        block = varint(1 << 30) + b"\1"
        return block + masked_crc32c(block) + bytes([0, 0, 0, len(block) - 1]).ljust(40, b"\0") + index[-8:]

    change(tensmith.folder / "ledger/variables/variables.index", with_huge_block)
    assert "expands to 1073741829 bytes or more, past the limit of 1073741824" in tensmith.error("run", "ledger", x=X)


def test_show_goes_on_past_a_signature_that_cannot_be_read(tensmith):
    def spoil(data):
        model = saved_model_pb2.SavedModel.FromString(data)
        model.meta_graphs[0].signature_def["add"].outputs["total"].name = "absent:0"
        return model.SerializeToString()

    change(tensmith.folder / "ledger/saved_model.pb", spoil)
    obstacles = [entry.get("obstacle", "") for entry in tensmith.json("show", "ledger")["signatures"]]
    assert ["'absent'" in obstacle for obstacle in obstacles] == [False, True, False]


def test_an_input_with_a_default_is_optional_and_survives_conversion(tensmith):
    module = tf.Module()
    module.twice = tf.function(lambda x=tf.constant([4.0]): {"y": 2 * x}, [tf.TensorSpec([1], name="x")])  # noqa: B008
    tf.saved_model.save(module, tensmith.folder / "twice", module.twice)
    assert tensmith.outputs("twice") == [8]
    tensmith("convert", "twice", "-o", "twice.tflite")
    assert tensmith.outputs("twice", x=X[0, :1]) == tensmith.outputs("twice.tflite", x=X[0, :1]) == [2]


def test_tags_choose_a_graph(tensmith):
    assert [entry["key"] for entry in tensmith.json("show", "sharded", "--tags=gpu,train")["signatures"]] == ["step"]
    assert "choose one of 'serve', 'gpu,train' with --tags" in tensmith.error("show", "sharded", "--tags=train")
    assert "it has 'serving_default', 'add', 'look_up'" in tensmith.error("run", "ledger", "--signature=other")


def test_the_highest_version_of_a_folder_serves(tensmith):
    for version, model in (("9", "sharded"), ("10", "ledger")):
        shutil.copytree(tensmith.folder / model, tensmith.folder / "versions" / version)
    assert tensmith("show", "versions").startswith("versions/10/saved_model.pb: saved_model")


def test_another_checkpoint_takes_the_place_of_its_own(tensmith):
    model = Ledger(str(tensmith.folder / "words.txt"))
    model.total.assign([1, 1, 1])
    tf.train.Checkpoint(model).write(str(tensmith.folder / "later"))
    np.testing.assert_array_equal(tensmith.outputs("ledger", "--checkpoint=later", x=X)[0], X + 1)


def test_overlapping_slices_are_refused(tensmith):
    key = "total/.ATTRIBUTES/VARIABLE_VALUE"
    names, slices = [key, key, key.replace("total", "weights")], ["3 0,2", "3 1,1", ""]
    prefix = str(tensmith.folder / "odd")
    tf.raw_ops.SaveV2(
        prefix=prefix, tensor_names=names, shape_and_slices=slices, tensors=[TOTAL[:2], TOTAL[1:2], WEIGHTS]
    )
    assert "overlap" in tensmith.error("run", "ledger", "--checkpoint=odd", x=X)


def test_nodes_are_fed_and_fetched(tensmith):
    expected = np.load(tensmith.folder / "expected.npy")
    np.testing.assert_allclose(tensmith.outputs("sharded", "--output=out", scaled=2 * X)[0], expected, atol=1e-4)
    np.testing.assert_array_equal(tensmith.outputs("sharded", "--output=scaled:0", x=X, scale=np.float32(5))[0], 5 * X)
    np.testing.assert_allclose(tensmith.outputs("ledger", "--output=hidden", x=X)[0], X @ WEIGHTS.T, rtol=1e-5)


@pytest.mark.parametrize(
    ("file", "edit", "cause"),
    [
        (DATA, flip(1000), "the tensor 'weights/.ATTRIBUTES/VARIABLE_VALUE': its checksum is"),
        (DATA, lambda data: data[:100], "is cut short: it has 100 bytes"),
        (DATA, lambda _: b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
        (DATA, None, "shard 1 of the checkpoint's 1 is missing"),
        ("variables/variables.index", flip(20), "has a bad checksum"),
        ("variables/variables.index", lambda data: data[:-9], "may be cut short"),
        ("variables/variables.index", None, "lacks the checkpoint 'variables/variables.index'"),
        ("saved_model.pb", lambda data: data[:5000], "saved_model.pb"),
        ("saved_model.pb", lambda _: b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
    ],
)
def test_damage_is_named_though_the_model_is_in_the_cache(tensmith, file, edit, cause):
    tensmith.outputs("ledger", x=X)
    path = tensmith.folder / "ledger" / file
    change(path, edit) if edit else path.unlink()
    assert cause in tensmith.error("run", "ledger", x=X)


@pytest.mark.parametrize("path", ["variables", "variables/variables", "variables/variables.index", DATA])
def test_a_checkpoint_is_not_a_model(tensmith, path):
    cause = tensmith.error("show", f"ledger/{path}")
    assert "a checkpoint" in cause and "give 'ledger/saved_model.pb' instead" in cause


def test_assets_stay_within_the_folder(tensmith):
    arguments = ("run", "ledger", "--signature=look_up")
    asset = tensmith.folder / "ledger/assets/words.txt"
    asset.unlink()
    assert "the asset 'ledger/assets/words.txt' is missing" in tensmith.error(*arguments, words=np.array([b"one"]))
    asset.symlink_to("../../words.txt")
    assert "leads out of the model's folder" in tensmith.error(*arguments, words=np.array([b"one"]))

    def rename(data):
        model = saved_model_pb2.SavedModel.FromString(data)
        model.meta_graphs[0].asset_file_def[0].filename = "../../words.txt"
        return model.SerializeToString()

    change(tensmith.folder / "ledger/saved_model.pb", rename)
    assert "lies outside the model's folder" in tensmith.error(*arguments, words=np.array([b"one"]))


def test_code_is_made_for_each_rank_and_each_axis_that_is_fed(tensmith):
    model = graph(tensmith, lambda: tf.reduce_sum(v1.placeholder(tf.float32, name="x"), tf.constant(0, name="axis")))
    for x, axis in ((X, 0), (X, 1), (X[None], 1), (X, 0)):
        np.testing.assert_array_equal(tensmith.outputs(model, x=x, axis=np.int32(axis))[0], x.sum(axis))


def test_unsupported_ops_are_listed_with_where_to_cut(tensmith):
    def build():
        data = v1.placeholder(tf.string, [], "data")
        first = tf.raw_ops.DecodeCompressed(bytes=data, name="unzip")
        v1.py_func(abs, [tf.raw_ops.StringLength(input=first)], tf.float32, name="python") * 2

    model = graph(tensmith, build)
    cause = tensmith.error("run", model)
    assert cause.startswith("2 ops are not supported: DecodeCompressed ('unzip'), PyFunc ('python'); feed past")
    np.testing.assert_array_equal(tensmith.outputs(model, python=X)[0], 2 * X)


def test_a_graph_that_is_not_frozen_says_so(tensmith):
    model = graph(tensmith, lambda: tf.multiply(v1.Variable(2.0, name="gain"), 3, "y"))
    assert "the variable 'gain' has no value: a GraphDef holds none" in tensmith.error("run", model, "--output=y")


def test_an_error_gives_the_line_of_python(tensmith):
    class Pair(tf.Module):
        @tf.function(input_signature=[tf.TensorSpec([None], name="a"), tf.TensorSpec([None], name="b")])
        def __call__(self, a, b):
            return tf.add(a, b, "sum")

    tf.saved_model.save(Pair(), tensmith.folder / "pair", options=tf.saved_model.SaveOptions(save_debug_info=True))
    cause = tensmith.error("run", "pair", a=X[0], b=X[:, 0])
    assert cause.startswith("node 'sum' (AddV2") and "test_tensorflow_files.py:" in cause


def test_text_keeps_every_signature_with_its_state(tensmith):
    done = tensmith.finish(tensmith.command("convert", "ledger", "--shape=x=2x3", "-o", "ledger.mlir"))
    assert done.returncode == 0 and done.stderr.startswith("warning: 'look_up' is not checked")
    signatures = tensmith.json("show", "ledger.mlir")["signatures"]
    assert [entry["key"] for entry in signatures] == ["serving_default", "add", "look_up"]
    assert signatures[0]["inputs"][0]["shape"] == [2, 3]
    (total,) = tensmith.outputs("ledger.mlir", "--signature=add", "--repeat=2", x=X)
    np.testing.assert_array_equal(total, 2 * X.sum(0) + TOTAL)


def run_in_tensorflow(path, feeds, fetch):
    with tf.Graph().as_default(), v1.Session() as session:
        v1.import_graph_def(v1.GraphDef.FromString(path.read_bytes()), name="")
        return session.run(f"{fetch}:0", {f"{name}:0": value for name, value in feeds.items()})


def test_a_graphdef_of_a_saved_model_is_frozen(tensmith):
    tensmith("convert", "ledger", "-o", "ledger.pb")
    np.testing.assert_array_equal(run_in_tensorflow(tensmith.folder / "ledger.pb", {"x": X}, "shifted"), X + TOTAL)
    tensmith("convert", "sharded", "-o", "sharded.pb")
    out = run_in_tensorflow(tensmith.folder / "sharded.pb", {"in": X}, "out")
    np.testing.assert_allclose(out, np.load(tensmith.folder / "expected.npy"), atol=1e-4)
    assert "needs the variable 'total' as state" in tensmith.error(
        "convert", "ledger", "--signature=add", "-o", "add.pb"
    )


def test_a_fed_axis_keeps_its_value_ahead_of_time(tensmith):
    model = graph(tensmith, lambda: tf.reduce_sum(v1.placeholder(tf.float32, [2, 3], "x"), tf.constant(1, name="axis")))
    tensmith("convert", model, "--shape=axis=scalar", "--to=hub", "-o", "sum.mlir")
    np.testing.assert_array_equal(tensmith.outputs("sum.mlir", x=X, axis=np.int32(1))[0], X.sum(1))
    assert "fixed to the value that the graph has" in tensmith.error("run", "sum.mlir", x=X, axis=np.int32(0))


def test_keras_loops_become_recurrent_layers_with_a_free_batch(tensmith):
    layers = [keras.layers.LSTM(5, return_sequences=True), keras.layers.GRU(4)]
    model = keras.Sequential([keras.Input((6, 3), name="x"), *layers])
    model.export(tensmith.folder / "layers", verbose=False)
    tensmith("convert", "layers", "-o", "hub.mlir", "--to=hub")
    text = (tensmith.folder / "hub.mlir").read_text()
    assert "hub.lstm" in text and "hub.gru" in text and "hub.while" not in text and "tensor<?x6x3xf32>" in text
    x = np.random.default_rng(0).standard_normal((3, 6, 3), np.float32)
    for path in ("layers", "hub.mlir"):
        np.testing.assert_allclose(tensmith.outputs(path, x=x)[0], model(x), atol=1e-5)
    tensmith("convert", "layers", "-o", "layers.pb")
    np.testing.assert_allclose(
        run_in_tensorflow(tensmith.folder / "layers.pb", {"x": x}, "output_0"), model(x), atol=1e-5
    )
