"""What TensorFlow's rarer ops do across runs, with assets, and with bad data. The sweep checks their values."""

import numpy as np
import pytest
import tensorflow as tf

pytestmark = pytest.mark.slow
ops = tf.raw_ops


def freeze(tensmith, function, x):
    """A GraphDef that applies `function` to an input like `x`, whose results are its outputs."""
    with tf.Graph().as_default() as graph:
        results = function(tf.compat.v1.placeholder(tf.as_dtype(x.dtype), x.shape, "x"))
        names = [tf.identity(result, "y").op.name for result in tf.nest.flatten(results)]
    (tensmith.folder / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
    return graph, names


def test_seeded_ops_go_on_where_the_last_run_stopped(tensmith, engine):
    def draws(x):
        seeds = {"seed": 3, "seed2": 4}
        return [
            ops.RandomUniform(shape=tf.shape(x), dtype="float32", **seeds),
            ops.TruncatedNormal(shape=[5], dtype="float64", **seeds),
            ops.RandomUniformInt(shape=[3], minval=0, maxval=1000, **seeds),
            ops.Multinomial(logits=x, num_samples=5, **seeds),
            ops.Multinomial(logits=tf.cast(x, "float64"), num_samples=5, **seeds),
            ops.RandomShuffle(value=tf.range(10), **seeds),
            ops.RandomGamma(shape=[2], alpha=x + 2, **seeds),
        ]

    x = np.zeros((2, 9), "float32")
    graph, names = freeze(tensmith, draws, x)
    with tf.compat.v1.Session(graph=graph) as session:
        expected = [session.run([f"{name}:0" for name in names], {"x:0": x}) for _ in range(3)][-1]
    got = tensmith.outputs("model.pb", engine, "--repeat=3", *(f"--output={name}" for name in names), x=x)
    for output, want in zip(got, expected, strict=True):
        np.testing.assert_allclose(output, want, rtol=1e-6)


def test_unseeded_ops_differ_between_nodes_and_processes(tensmith):
    x = np.zeros(4000, "float32")
    freeze(tensmith, lambda x: [x + tf.random.normal([4000]) for _ in range(2)], x)
    samples = np.array([tensmith.outputs("model.pb", x=x) for _ in range(2)]).reshape(4, -1)
    # Ten standard errors.
    np.testing.assert_allclose(np.cov(samples), np.eye(4), atol=0.23)
    np.testing.assert_allclose(samples.mean(1), 0, atol=0.16)


def save(tensmith, function, signature, **members):
    module = tf.Module()
    for name, member in members.items():
        setattr(module, name, member)
    module.serve = tf.function(function, input_signature=signature)
    tf.saved_model.save(module, str(tensmith.folder / "model"), module.serve)
    return module.serve


def test_a_generator_keeps_its_state(tensmith, engine):
    generator = tf.random.Generator.from_seed(2**64 - 300)
    serve = save(tensmith, lambda x: x + generator.normal([3]), [tf.TensorSpec([], name="x")], generator=generator)
    expected = [serve(0.0) for _ in range(2)][-1]
    np.testing.assert_allclose(tensmith.outputs("model", engine, "--repeat=2", x=np.float32(0))[0], expected, 1e-6)


@pytest.mark.parametrize("kind", [tf.lookup.experimental.MutableHashTable, tf.lookup.experimental.DenseHashTable])
def test_a_mutable_table_is_restored_and_keeps_its_entries(tensmith, kind):
    reserved = {"empty_key": "", "deleted_key": "$", "initial_num_buckets": 16} if "Dense" in kind.__name__ else {}
    table = kind(tf.string, tf.int64, 0, **reserved)
    table.insert(["b", "z"], tf.constant([10, 20], tf.int64))

    def count(words):
        table.insert(words, table.lookup(words) + 1)
        return {"counts": table.lookup(words), "size": table.size()}

    save(tensmith, count, [tf.TensorSpec([None], tf.string, "words")], table=table)
    counts, size = tensmith.outputs(
        "model", "--repeat=3", "--output=counts", "--output=size", words=np.array([b"a", b"b"])
    )
    assert (counts.tolist(), size) == ([3, 13], 3)


def test_vocabularies_come_from_assets(tensmith):
    path = tensmith.folder / "words.txt"
    path.write_text("cat\t1.5\ndog\t-2\nemu\t4\n")
    index = tf.lookup.TextFileIndex
    weights = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(str(path), tf.string, 0, tf.float32, 1), 0)
    numbers = tf.lookup.TextFileInitializer(
        str(path), tf.string, 0, tf.int64, index.LINE_NUMBER, 2, value_index_offset=1
    )
    tables = {"weights": weights, "numbers": tf.lookup.StaticVocabularyTable(numbers, 5)}
    signature = [tf.TensorSpec([None], tf.string, "words")]
    serve = save(
        tensmith, lambda words: {name: table.lookup(words) for name, table in tables.items()}, signature, **tables
    )
    words = np.array([b"dog", b"emu", b"fox", b"cat"])
    expected = [serve(words)[name].numpy().tolist() for name in tables]

    def lookups():
        return [
            output.tolist() for output in tensmith.outputs("model", "--output=weights", "--output=numbers", words=words)
        ]

    assert lookups() == expected
    asset = tensmith.folder / "model/assets/words.txt"
    asset.write_bytes(b"\xef\xbb\xbfcat\t1.5\r\ndog\t-2\r\nemu\t4")
    assert lookups() == expected
    asset.write_text("cat\t1.5\ndog\tmany\nemu\t4\n")
    message = tensmith.error("run", "model", "--output-dir=out", words=words)
    assert "line 2 of" in message
    assert "words.txt' should give a number, but gives 'many'" in message


def parse(**features):
    return lambda x: tf.io.parse_example(x, features)


PAIR = tf.train.Feature(int64_list={"value": [1, 2]})
EXAMPLE = [tf.train.Example(features=tf.train.Features(feature={"a": PAIR})).SerializeToString()]
WAV = tf.audio.encode_wav(np.full((50, 1), 0.3, "float32"), 8000).numpy()
FAULTS = {
    "'12x' is not a number of type float32": (tf.strings.to_number, [b"1", b"12x"]),
    "'3000000000' is not a number of type int32": (lambda x: tf.strings.to_number(x, tf.int32), [b"3000000000"]),
    "'a(' is not a regular expression": (lambda x: ops.RegexFullMatch(input=["a"], pattern=x), b"a("),
    "the position 4 is outside 'abc'": (lambda x: tf.strings.substr(x, 4, 1), [b"abc"]),
    "'a\\xFF' is not valid UTF-8 at byte 1": (
        lambda x: tf.strings.unicode_transcode(x, "UTF-8", "UTF-8", "strict"),
        [b"a\xff"],
    ),
    "must have one length, but have 2 and 1": (lambda x: tf.io.decode_raw(x, tf.uint8), [b"ab", b"c"]),
    "the input is not a serialised Example": (parse(a=tf.io.FixedLenFeature([2], tf.int64)), [EXAMPLE[0][:-1]]),
    # The list of floats holds a varint of four bytes.
    "not a serialised Example, at": (
        parse(a=tf.io.FixedLenFeature([], tf.float32)),
        [b"\x0a\x0e\x0a\x0c\x0a\x01a\x12\x07\x12\x05\x08\x81\x81\x81\x01"],
    ),
    "example 0 lacks the feature 'b', which has no default": (parse(b=tf.io.FixedLenFeature([], tf.int64)), EXAMPLE),
    "'a' of example 0 has 2 values, but its shape is 3": (parse(a=tf.io.FixedLenFeature([3], tf.int64)), EXAMPLE),
    "'a' should hold float32, but holds int64": (parse(a=tf.io.FixedLenFeature([2], tf.float32)), EXAMPLE),
    "expected the contents of a WAV file, but found 'ID3'": (tf.audio.decode_wav, b"ID3"),
    "its 'data' chunk has 90 of 100 bytes": (tf.audio.decode_wav, WAV[:-10]),
    "the 2x2 matrix is not invertible": (tf.linalg.inv, [[1.0, 2.0], [2.0, 4.0]]),
    "the splits must ascend, but 1 follows 2": (
        lambda x: ops.RaggedTensorToSparse(rt_nested_splits=[x], rt_dense_values=[1, 2, 3]),
        [0, 2, 1, 3],
    ),
    "a partition is not one of 2": (lambda x: tf.dynamic_partition([1, 2], tf.cast(x, tf.int32), 2), [0, 2]),
    "of shape 2x3 cannot take the shape 4x-1": (
        lambda x: ops.SparseReshape(input_indices=[[0, 0]], input_shape=x, new_shape=[4, -1]),
        [2, 3],
    ),
    "box 0 is in image 1, but there are 1 images": (
        lambda x: tf.image.crop_and_resize(x, [[0, 0, 1, 1]], [1], [2, 2]),
        [[[[0.0]]]],
    ),
}


@pytest.mark.parametrize("message", FAULTS)
def test_bad_data_is_named(tensmith, message):
    function, values = FAULTS[message]
    x = np.array(values)
    freeze(tensmith, function, x)
    error = tensmith.error("run", "model.pb", "--output-dir=out", x=x)
    assert error.startswith("node '")
    assert message in error


def test_an_op_that_is_built_from_routines_converts_as_one_flex_op(tensmith):
    def words(x):
        joined = tf.strings.reduce_join(tf.strings.split(x).to_tensor("?"), 1, separator="-")
        return joined + "!"

    x = np.array([b"a b c", b"d"])
    freeze(tensmith, words, x)
    assert "--allow-flex writes it as a Flex op" in tensmith.error("convert", "model.pb", "-o", "model.tflite")
    done = tensmith.finish(tensmith.command("convert", "model.pb", "--output=y", "-o", "model.tflite", "--allow-flex"))
    assert done.returncode == 0, done.stderr
    written = (tensmith.folder / "model.tflite").read_bytes()
    for name in (b"FlexStringSplitV2", b"FlexRaggedTensorToTensor", b"FlexReduceJoin"):
        assert name in written
    assert tensmith.outputs("model.tflite", x=x)[0].tolist() == [b"a-b-c!", b"d-?-?!"]
