"""TensorFlow's random ops, whose values must be TensorFlow's own, and its lookup tables."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from tf_harness import FLOATS, call, constant, draw, fed, sample

pytestmark = pytest.mark.slow

SHAPES = [(), (0, 3), (7,), (3, 5, 2)]
STREAMS = ["seeds", "int32", "int64", "key"]


def random_call(rng, names, stream, **arguments):
    """`names` are those of the op that takes two seeds, of the one that takes a seed vector, and of that with a key."""
    op = names[{"seeds": 0, "key": 2}.get(stream, 1)]
    if op is None:
        return None
    if stream == "seeds":
        # TensorFlow keeps a kernel's place in its stream, so no two cases may have the same seeds.
        return call(op, **arguments, seed=int(rng.integers(1, 2**62)), seed2=int(rng.integers(-(2**62), 2**62)))
    if stream == "key":
        # The lower half of the counter carries.
        counter = fed(np.array([2**64 - 3, 5], "uint64"))
        return call(op, **arguments, key=sample(rng, (1,), "uint64"), counter=counter, alg=1)
    return call(op, **arguments, seed=fed(rng.integers(-(2**31), 2**31, 2), stream))


def stateless_forms(name):
    return [f"Stateless{name}", f"Stateless{name}V2"]


def floats(rng, kind, stream, dtype, shape):
    names = ["RandomStandardNormal" if kind == "RandomNormal" else kind, *stateless_forms(kind)]
    return random_call(rng, names, stream, shape=constant(shape, "int32"), dtype=dtype)


def integers(rng, stream, dtype, bounds):
    names = ["RandomUniformInt", *stateless_forms("RandomUniformInt")]
    return random_call(rng, names, stream, shape=[3, 3], minval=fed(bounds[0], dtype), maxval=fed(bounds[1], dtype))


def bits(rng, stream, dtype):
    return random_call(rng, [None, *stateless_forms("RandomUniformFullInt")], stream, shape=[7], dtype=dtype)


def multinomial(rng, stream, dtype, result):
    logits = fed(np.where(rng.random((3, 6)) < 0.2, -np.inf, draw(rng, (3, 6))), dtype)
    names = ["Multinomial", "StatelessMultinomial", None]
    return random_call(rng, names, stream, logits=logits, num_samples=9, output_dtype=result)


def shuffle(rng, stream, dtype, shape):
    return random_call(rng, ["RandomShuffle", None, "StatelessShuffle"], stream, value=sample(rng, shape, dtype))


def gamma(rng, stream, dtype):
    names = ["RandomGamma", "StatelessRandomGammaV2", "StatelessRandomGammaV3"]
    shape = [5] if stream == "seeds" else [5, 2, 2]
    return random_call(rng, names, stream, shape=shape, alpha=fed([[0.3, 1], [2.5, 40]], dtype))


def poisson(rng, stream, dtype, result):
    rates = fed([0, 2, 9, 10, 300], dtype)
    if stream == "seeds":
        return random_call(rng, ["RandomPoissonV2"], stream, shape=[6], rate=rates, dtype=result)
    return random_call(rng, [None, "StatelessRandomPoisson", None], stream, shape=[6, 5], lam=rates, dtype=result)


def keys(rng, op):
    return call(op) if op.endswith("GetAlg") else call(op, seed=sample(rng, (2,), "int64"))


def test_random(tf_sweep):
    kinds = ["RandomUniform", "RandomNormal", "TruncatedNormal"]
    tf_sweep.check_all(
        *[(floats, {"kind": [kind], "stream": STREAMS, "dtype": FLOATS, "shape": SHAPES}) for kind in kinds],
        (floats, {"kind": kinds, "stream": ["seeds"], "dtype": ["float32"], "shape": [(41,)]}),
        (integers, {"stream": STREAMS, "dtype": ["int32", "int64"], "bounds": [(-3, 4), (-(2**31), 2**31 - 1)]}),
        (bits, {"stream": STREAMS[1:], "dtype": ["int32", "uint32", "int64", "uint64"]}),
        (multinomial, {"stream": STREAMS[:3], "dtype": ["float32", "float64"], "result": ["int32", "int64"]}),
        (shuffle, {"stream": ["seeds", "key"], "dtype": ["float32", "string"], "shape": [(), (1,), (11, 2)]}),
        (gamma, {"stream": STREAMS, "dtype": ["float32", "float64"]}),
        (
            poisson,
            {
                "stream": STREAMS[:3],
                "dtype": ["float16", "float32", "float64", "int32"],
                "result": ["float32", "int64"],
            },
        ),
        (keys, {"op": ["StatelessRandomGet" + what for what in ("Alg", "KeyCounter", "KeyCounterAlg")]}),
    )


SERIALS = itertools.count()


def in_order(*steps):
    """The results of each step, which waits for the one before it."""
    results = []
    for step in steps:
        with tf.control_dependencies(results[-1:] and tf.nest.flatten(results[-1])):
            results.append(step())
    return [item for item in tf.nest.flatten(results) if isinstance(item, tf.Tensor)]


def new_table(op, key, value, **options):
    if not op.startswith("Anonymous"):
        options["shared_name"] = f"table{next(SERIALS)}"
    if "Dense" in op:
        options |= {"empty_key": constant(keys_of(98, key)), "deleted_key": constant(keys_of(99, key))}
    else:
        options["key_dtype"] = key
    return getattr(tf.raw_ops, op)(value_dtype=value, **options)


def keys_of(numbers, dtype):
    return np.array(numbers).astype("S" if dtype == "string" else dtype)


def fixed_table(rng, op, fill, types):
    def use(keys, values, queries, default):
        table = new_table(op, *types)
        return in_order(
            lambda: getattr(tf.raw_ops, fill)(table_handle=table, keys=keys, values=values),
            lambda: tf.raw_ops.LookupTableFindV2(table_handle=table, keys=queries, default_value=default),
            lambda: tf.raw_ops.LookupTableSizeV2(table_handle=table),
        )

    key, value = types
    return call(
        use,
        keys=fed(keys_of(rng.permutation(12)[:7], key)),
        values=sample(rng, (7,), value),
        queries=fed(keys_of(rng.integers(0, 12, (3, 4)), key)),
        default=sample(rng, (), value),
    )


def mutable_table(rng, op, types, shape):
    if (shape and not ("Tensors" in op or "Dense" in op)) or (not shape and "Tensors" in op):
        return None

    def use(first, second, default):
        table = {"table_handle": new_table(op, *types, **({"value_shape": shape} if shape else {}))}

        def find():
            return tf.raw_ops.LookupTableFindV2(**table, keys=keys_of(range(6), key), default_value=default)

        return in_order(
            find,
            lambda: tf.raw_ops.LookupTableInsertV2(**table, keys=keys_of([4, 1, 3], key), values=first),
            lambda: tf.raw_ops.LookupTableInsertV2(**table, keys=keys_of([3, 0, 0], key), values=second),
            find,
            lambda: tf.raw_ops.LookupTableRemoveV2(**table, keys=keys_of([1, 5], key)),
            find,
            lambda: tf.raw_ops.LookupTableSizeV2(**table),
        )

    key, value = types
    first, second = (sample(rng, (3, *shape), value) for _ in range(2))
    return call(use, first=first, second=second, default=sample(rng, shape if "Dense" in op else (6, *shape), value))


def exported_table(rng, types):
    def use(keys, values):
        table = new_table("MutableHashTableV2", *types)
        return in_order(
            lambda: tf.raw_ops.LookupTableImportV2(table_handle=table, keys=keys, values=values),
            lambda: tf.raw_ops.LookupTableExportV2(table_handle=table, Tkeys=types[0], Tvalues=types[1]),
        )

    # TensorFlow lists several entries in no particular order.
    return call(use, keys=fed(keys_of([7], types[0])), values=sample(rng, (1,), types[1]))


def table_by_name(rng, op):
    """The first versions of the ops pass references, which only a session can run."""

    def use(values):
        shape = (2,) if "Tensors" in op else ()
        options = {"key_dtype": "int64"} | ({"value_shape": shape} if shape else {})
        table = {"table_handle": getattr(tf.raw_ops, op)(value_dtype="float32", **options)}
        entries = {"keys": keys_of([5], "int64"), "values": values[:, 0] if not shape else values}
        fills = {"HashTable": "InitializeTable", "MutableHashTable": "LookupTableImport"}
        default = np.zeros(shape, "float32")
        return in_order(
            lambda: getattr(tf.raw_ops, fills.get(op, "LookupTableInsert"))(**table, **entries),
            lambda: tf.raw_ops.LookupTableFind(**table, keys=keys_of([4, 5], "int64"), default_value=default),
            lambda: tf.raw_ops.LookupTableSize(**table),
            lambda: tf.raw_ops.LookupTableExport(**table, Tkeys="int64", Tvalues="float32"),
        )

    def oracle(values):
        values = values.numpy()
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            return session.run(use(tf.constant(values)))

    return call(use, values=sample(rng, (1, 2)), oracle=oracle)


def test_tables(tf_sweep):
    types = [("string", "int64"), ("int64", "string"), ("int32", "float32"), ("string", "bool")]
    mutable = ["MutableHashTable", "MutableHashTableOfTensors", "MutableDenseHashTable"]
    forms = [name for op in mutable for name in (op + "V2", "Anonymous" + op)]
    tf_sweep.check_all(
        (
            fixed_table,
            {
                "op": ["HashTableV2", "AnonymousHashTable"],
                "fill": ["InitializeTableV2", "LookupTableImportV2"],
                "types": types,
            },
        ),
        (mutable_table, {"op": forms, "types": types, "shape": [(), (2,)]}),
        (exported_table, {"types": types[:2]}),
        (table_by_name, {"op": ["HashTable", *mutable[:2]]}),
    )
