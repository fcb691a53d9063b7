"""TensorFlow's ops on strings, and the parsers of serialised examples."""

import numpy as np
import pytest
import tensorflow as tf
from tf_harness import COMPLEX, FLOATS, INTEGERS, Fed, call, constant, draw, fed, sample

pytestmark = pytest.mark.slow

TEXTS = ["", " ", "a", " two  words ", "a,b;;c,", "tab\tand\nline\r", "ΟΔΟΣ Straße İ", "日本語 😀", "x\0y"]
BROKEN = [b"ok", b"\xff", b"a\xe2\x82", b"\xe2\x82b\x01", b"\xed\xa0\x80", b"", "é😀".encode()]


def texts(rng, shape):
    return fed(rng.choice([text.encode() for text in TEXTS], shape))


def every_text():
    return fed([text.encode() for text in TEXTS])


def as_string(rng, dtype, options):
    if dtype not in FLOATS + COMPLEX and options.keys() - {"width", "fill"}:
        return None
    if dtype in ("bool", "string") and options:
        return None
    return call("AsString", input=sample(rng, (2, 3), dtype), **options)


def to_number(rng, dtype):
    words = ["0", " 17 ", "+3", "4000000000" if dtype != "int32" else "-2147483648"]
    if dtype.startswith("float"):
        words += ["-1.5e3", ".5", "inf", "-Inf", "nan", "1e400", "0x10", "1e-3"]
    return call("StringToNumber", string_tensor=fed(words), out_type=dtype, relative=True, tolerance=0)


def join(rng, shapes, separator):
    return call("StringJoin", inputs=[texts(rng, shape) for shape in shapes], separator=separator)


def add(rng, op):
    return call(op, x=texts(rng, (3, 1)), y=texts(rng, (2,)))


def reduce_join(rng, shape, axes, keep):
    axes = constant(axes, "int32")
    return call("ReduceJoin", inputs=texts(rng, shape), reduction_indices=axes, keep_dims=keep, separator="|")


def segment_join(rng, shape):
    ids = fed(rng.integers(0, 3, shape), "int32")
    return call("UnsortedSegmentJoin", inputs=texts(rng, (4, 2)), segment_ids=ids, num_segments=4, separator="-")


def split(rng, delimiter, skip):
    return call("StringSplit", input=every_text(), delimiter=delimiter, skip_empty=skip)


def split_as_python(rng, separator, limit):
    return call("StringSplitV2", input=every_text(), sep=separator, maxsplit=limit)


def n_grams(rng, widths, padding, short, dtype):
    if short and padding < 0:
        return None
    return call(
        "StringNGrams",
        data=fed([b"a", b"b", b"c", b"d", b"e", b"", b"g"]),
        data_splits=fed([0, 4, 4, 5, 7], dtype),
        separator=" ",
        ngram_widths=widths,
        left_pad="<",
        right_pad=">>",
        pad_width=padding,
        preserve_short_sequences=short,
    )


def substring(rng, unit, position, length):
    if unit != "BYTE" and length < 0:
        return None
    words = fed([["naïve".encode(), "日本語".encode()], [b"abc", b"longer"]])
    lengths = np.full(np.shape(position), length)
    return call("Substr", input=words, pos=fed(position, "int32"), len=fed(lengths, "int32"), unit=unit)


def each_string(rng, op):
    name, options = op
    # TensorFlow ends a string at a NUL when it changes the case of UTF-8.
    words = fed([text.encode() for text in TEXTS[:-1]]) if options.get("encoding") else every_text()
    return call(name, input=words, **options)


def patterns(rng, op, pattern):
    options = {"rewrite": r"<\0>", "replace_global": len(pattern) % 2 == 1} if "Replace" in op else {}
    return call(op, input=every_text(), pattern=pattern, **options)


def hashes(rng, op, buckets):
    # Each range of lengths takes another path through the hashes.
    words = fed([bytes(rng.integers(1, 256, length, "uint8")) for length in [*range(20), 32, 33, 64, 65, 200]])
    if op == "StringToHashBucket":
        return call(op, string_tensor=words, num_buckets=buckets)
    return call(op, input=words, num_buckets=buckets, **({"key": [-5, 2**62]} if "Strong" in op else {}))


def fingerprint(rng, dtype, shape):
    return call("Fingerprint", data=sample(rng, shape, dtype), method="farmhash64")


def decode_base64(rng, pad):
    return call("DecodeBase64", input=Fed(tf.io.encode_base64([*BROKEN, b"\xfb\xff\xfe"], pad=pad)))


def decode_raw(rng, dtype, little, padded):
    if padded:
        words = fed([b"0123456789abcdefghij", b"0@"])
        return call("DecodePaddedRaw", input_bytes=words, fixed_length=16, out_type=dtype, little_endian=little)
    words = fed([[b"0123456789abcdef"], [b"ABCDEFGHIJKLMNOP"]])
    return call("DecodeRaw", bytes=words, out_type=dtype, little_endian=little, relative=True, tolerance=0)


def unicode_decode(rng, op, errors, controls):
    extra = {"output_encoding": "UTF-16-BE" if controls else "UTF-8"} if op == "UnicodeTranscode" else {}
    options = {"errors": errors, "replace_control_characters": controls, "replacement_char": 63}
    return call(op, input=fed(BROKEN), input_encoding="UTF-8", **options, **extra)


def other_encodings(rng, encoding):
    words = fed([word.encode(encoding) for word in ["café", "ü"]])
    return call("UnicodeTranscode", input=words, input_encoding=encoding, output_encoding="UTF-32-BE")


def unicode_encode(rng, encoding, errors):
    # TensorFlow replaces a surrogate even when it is told to ignore it.
    characters = fed([65, 0xE9, 0x1F601, 0xD800 if errors == "replace" else -1, 0x110000, 0x65E5], "int32")
    splits = fed([0, 3, 3, 6], "int64")
    return call("UnicodeEncode", input_values=characters, input_splits=splits, output_encoding=encoding, errors=errors)


def scripts(rng):
    return call("UnicodeScript", input=fed([[65, 0x3A9, 0x65E5], [32, -1, 0x5D0]], "int32"))


def comma_separated(rng, delimiter, quotes, columns):
    records = [["1.5", '"a ""b"""', "7"], ["", "n/a", " -3"], ["-2e3", "", ""], ["n/a", "c d", "12"]]
    defaults = [fed([0.25], "float32"), constant("none"), constant([9], "int64")]
    return call(
        "DecodeCSV",
        records=fed([delimiter.join(record) for record in records], "string"),
        record_defaults=[defaults[column] for column in columns or range(3)],
        field_delim=delimiter,
        use_quote_delim=quotes,
        na_value="n/a",
        select_cols=columns,
    )


def test_comma_separated_values(tf_sweep):
    tf_sweep.check(comma_separated, delimiter=[",", "\t"], quotes=[False, True], columns=[(), (0, 2), (1,)])


def test_numbers_and_bytes(tf_sweep):
    formats = [{}, {"precision": 2}, {"scientific": True}, {"shortest": True}, {"width": 12, "fill": "0"}, {"width": 9}]
    tf_sweep.check_all(
        (as_string, {"dtype": FLOATS + COMPLEX + INTEGERS + ["bool", "string"], "options": formats}),
        (to_number, {"dtype": ["float32", "float64", "int32", "int64", "uint32", "uint64"]}),
        (hashes, {"op": [f"StringToHashBucket{kind}" for kind in ("", "Fast", "Strong")], "buckets": [7, 2**62 + 1]}),
        (fingerprint, {"dtype": ["string", "float32", "int8"], "shape": [(3,), (2, 3, 2), (2, 1)]}),
        (decode_base64, {"pad": [False, True]}),
        (decode_raw, {"dtype": ["uint8", "int16", "float32", "int64"], "little": [True, False], "padded": [0, 1]}),
    )


def test_text(tf_sweep):
    simple = [("StringStrip", {}), ("EncodeBase64", {}), ("EncodeBase64", {"pad": True})]
    simple += [("StringLength", {"unit": unit}) for unit in ("BYTE", "UTF8_CHAR")]
    simple += [(op, {"encoding": encoding}) for op in ("StringLower", "StringUpper") for encoding in ("", "utf-8")]
    regular = ["RegexFullMatch", "StaticRegexFullMatch", "RegexReplace", "StaticRegexReplace"]
    decoders = ["UnicodeDecode", "UnicodeDecodeWithOffsets", "UnicodeTranscode"]
    tf_sweep.check_all(
        (join, {"shapes": [[(2, 3)], [(), (3,), (3,)], [(), ()]], "separator": ["", ", "]}),
        (add, {"op": ["Add"]}),
        (
            reduce_join,
            {"shape": [(2, 3, 2), (2, 0, 2)], "axes": [1, [], [0, 2], [-1, 0], [2, 1, 0]], "keep": [False, True]},
        ),
        (segment_join, {"shape": [(4,), (4, 2)]}),
        (split, {"delimiter": ["", " ", ",;"], "skip": [False, True]}),
        (split_as_python, {"separator": ["", " ", ";;", ","], "limit": [-1, 0, 1, 2]}),
        (
            n_grams,
            {"widths": [[1], [2, 3], [6]], "padding": [0, 1, -1], "short": [False, True], "dtype": ["int32", "int64"]},
        ),
        (
            substring,
            {"unit": ["BYTE", "UTF8_CHAR"], "position": [1, 3, -2, [0, 2], [[1], [-3]]], "length": [0, 2, 9, -1]},
        ),
        (each_string, {"op": simple}),
        (patterns, {"op": regular, "pattern": [r"\s+", r"\pL.*", "", "[ab]"]}),
        (unicode_decode, {"op": decoders, "errors": ["replace", "ignore"], "controls": [False, True]}),
        (other_encodings, {"encoding": ["ISO-8859-1", "UTF-16BE"]}),
        (unicode_encode, {"encoding": ["UTF-8", "UTF-16-BE", "UTF-32-BE"], "errors": ["replace", "ignore"]}),
        (scripts, {}),
    )


def feature(rng, dtype, count):
    kind, values = {
        "string": ("bytes_list", draw(rng, count, "string")),
        "float32": ("float_list", draw(rng, count)),
        "int64": ("int64_list", rng.integers(-(2**40), 2**40, count)),
    }[dtype]
    return tf.train.Feature(**{kind: {"value": values.tolist()}})


def features(rng, dtype, index):
    """Every other example lacks some."""
    counts = {"always": 6, "other": 1} | ({"sometimes": 2, "varying": 2 * index} if index % 2 == 0 else {})
    return tf.train.Features(feature={key: feature(rng, dtype, count) for key, count in counts.items()})


def serialized(messages, batch):
    # A .npy file cannot hold a string that ends in NUL, so each ends in an unknown field.
    strings = [message.SerializeToString() + b"\x78\x01" for message in messages]
    return fed(strings[0] if batch is None else np.array(strings[:batch], "S"))


def example(rng, op, dtype, batch):
    if op != "ParseExampleV2" and (op == "ParseSingleExample") != (batch is None):
        return None
    examples = serialized([tf.train.Example(features=features(rng, dtype, index)) for index in (2, 1, 0, 4)], batch)
    defaults = [constant(draw(rng, shape, dtype), dtype) for shape in [(0,), (2,), ()]]
    arguments = {
        "serialized": examples,
        "sparse_keys": ["other", "absent"],
        "sparse_types": [dtype] * 2,
        "dense_keys": ["always", "sometimes", "varying"],
        "dense_defaults": defaults,
        "dense_shapes": [(2, 3), (2,), (None, 2)],
    }
    if op == "ParseExampleV2":
        arguments |= {"ragged_value_types": [dtype], "ragged_split_types": ["int32"]}
        arguments |= {"dense_keys": ["always", "sometimes", "none"], "ragged_keys": ["varying"]}
    if op != "ParseExample":
        arguments["num_sparse"] = 2
    if op != "ParseSingleExample":
        arguments["names"] = constant(np.array([], "S"))
    return call(op, **arguments)


def sequences(rng, dtype, batch):
    def message(index):
        counts = {"fixed": [2] * (index + 1), "sparse": [1, 0, 3][:index], "ragged": [index, 2]}
        lists = {
            key: tf.train.FeatureList(feature=[feature(rng, dtype, n) for n in steps]) for key, steps in counts.items()
        }
        return tf.train.SequenceExample(context=features(rng, dtype, index), feature_lists={"feature_list": lists})

    return serialized([message(index) for index in (3, 0, 2)], batch)


def sequence_example(rng, dtype, batch):
    def parse(serialized):
        context = {"always": tf.io.FixedLenFeature([6], dtype), "varying": tf.io.VarLenFeature(dtype)}
        lists = {
            "fixed": tf.io.FixedLenSequenceFeature([2], dtype),
            "absent": tf.io.FixedLenSequenceFeature([], dtype, allow_missing=True),
            "sparse": tf.io.VarLenFeature(dtype),
            "ragged": tf.io.RaggedFeature(dtype),
        }
        parser = tf.io.parse_single_sequence_example if batch is None else tf.io.parse_sequence_example
        return tf.nest.flatten(parser(serialized, context, lists), expand_composites=True)

    return call(parse, serialized=sequences(rng, dtype, batch))


def older_sequence_example(rng, op):
    single = "Single" in op
    counts = {} if single else {"Ncontext_dense": 1, "Nfeature_list_sparse": 1, "Nfeature_list_dense": 1}
    return call(
        op,
        serialized=sequences(rng, "int64", None if single else 3),
        debug_name="" if single else constant(np.array([], "S")),
        feature_list_dense_missing_assumed_empty=constant(np.array([], "S")) if single else [],
        context_sparse_keys=[],
        context_dense_keys=["always"],
        context_dense_defaults=[constant([], "int64")],
        context_dense_shapes=[(6,)],
        feature_list_sparse_keys=["sparse"],
        feature_list_sparse_types=["int64"],
        feature_list_dense_keys=["fixed"],
        feature_list_dense_types=["int64"],
        feature_list_dense_shapes=[(2,)],
        **counts,
    )


def test_examples(tf_sweep):
    kinds = ["string", "float32", "int64"]
    tf_sweep.check_all(
        (
            example,
            {"op": ["ParseExample", "ParseExampleV2", "ParseSingleExample"], "dtype": kinds, "batch": [None, 0, 1, 4]},
        ),
        (sequence_example, {"dtype": kinds, "batch": [None, 3]}),
        (older_sequence_example, {"op": ["ParseSequenceExample", "ParseSingleSequenceExample"]}),
    )
