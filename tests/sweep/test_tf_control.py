"""Branches, loops, lists and variables, in TensorFlow 2's functional form and in TensorFlow 1's frames."""

import inspect
import itertools

import numpy as np
import pytest
import tensorflow as tf
from tf_harness import call, fed, sample

pytestmark = pytest.mark.slow
ops = tf.raw_ops
NAMES = (f"variable{number}" for number in itertools.count())


def in_version(version, function):
    """`function`, whose graph has the control flow and the arrays of that version of TensorFlow."""

    def build(**arguments):
        if version == 2 or tf.executing_eagerly():
            return function(**arguments)
        tf.compat.v1.disable_control_flow_v2()
        try:
            return function(**arguments)
        finally:
            tf.compat.v1.enable_control_flow_v2()

    return build


def branches(rng, version, index):
    def function(x, index):
        shorter = tf.cond(index > 0, lambda: x[1:], lambda: tf.cond(index < 0, lambda: -x, lambda: x * x))
        return shorter, tf.switch_case(index, [lambda: x + 1, lambda: x + 2, lambda: tf.tanh(x)])

    return call(in_version(version, function), x=sample(rng, (3, 2)), index=fed(index, "int32"))


def truth(rng, condition):
    def function(x, condition):
        double, negate = (tf.function(f).get_concrete_function(x) for f in (lambda x: 2 * x, lambda x: -x))
        result = ops.If(cond=condition, input=[x], Tout=[x.dtype], then_branch=double, else_branch=negate)
        return result, ops.ToBool(input=condition)

    return call(function, x=sample(rng, (2,)), condition=fed(condition))


def test_branches(tf_sweep):
    tf_sweep.check_all(
        (branches, {"version": [1, 2], "index": [-1, 0, 1, 7]}),
        (truth, {"condition": [0.0, 2.5, b"", b"a", [], [0.0]]}),
    )


def spectral_norm(rng, version, axes):
    """It finds the axes of a transpose with a loop over constants."""
    function = in_version(version, lambda x: tf.norm(x, 2, axes))
    return call(function, x=sample(rng, (2, 3, 4)))


def test_a_loop_over_constants_gives_axes(tf_sweep):
    tf_sweep.check(spectral_norm, version=[1, 2], axes=[(-2, -1), (2, 0)])


def growing(x, count):
    """A carried value whose shape changes, in a loop within a loop."""

    def outer(i, rows):
        _, row = tf.while_loop(lambda j, _: j <= i, lambda j, row: (j + 1, row * 2), (0, x[:1]))
        return i + 1, tf.concat([rows, row], 0)

    shapes = (tf.TensorShape([]), tf.TensorShape([None, None]))
    return tf.while_loop(lambda i, _: i < count, outer, (0, x), shape_invariants=shapes)[1]


def collect(count, item, **options):
    array = tf.TensorArray(tf.float32, **options)
    return tf.while_loop(lambda i, _: i < count, lambda i, array: (i + 1, array.write(i, item(i))), (0, array))[1]


def mapped(x, count):
    return tf.map_fn(lambda row: row * tf.cast(count, tf.float32), x)


def scanned(x, count):
    return tf.scan(lambda total, row: total * 0.5 + row, x[: count + 1], reverse=True)


def lengthening(x, count):
    array = collect(count + 1, lambda i: x * tf.cast(i, tf.float32), size=0, dynamic_size=True)
    return array.stack(), array.size()


def ragged(x, count):
    array = collect(count + 1, lambda i: x[i % 3 :], size=count + 1, infer_shape=False, clear_after_read=False)
    return array.concat(), array.read(count)


def loop(rng, version, function, count):
    return call(in_version(version, function), x=sample(rng, (4, 3)), count=fed(count, "int32"))


def test_loops(tf_sweep):
    for function in (growing, mapped, scanned, lengthening, ragged):
        tf_sweep.check(loop, version=[1, 2], function=[function], count=[0, 3])


def gradient(rng, form):
    """TensorFlow differentiates a branch through optionals, and a loop through stacks."""

    def forward(x):
        if form == "branch":
            return tf.cond(x[0, 0] > 0, lambda: tf.tanh(x * x), lambda: tf.exp(x) * x)
        return tf.scan(lambda total, row: tf.tanh(total * row), x)

    def function(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = forward(x)
        return tape.gradient(y, x)

    return call(function, x=sample(rng, (4, 3)))


def test_gradients_of_control_flow(tf_sweep):
    tf_sweep.check(gradient, form=["branch", "loop"])


def array(rng, version, lengths):
    def function(x, lengths, order):
        parts = tf.TensorArray(x.dtype, 3, infer_shape=False, clear_after_read=False).split(x, lengths)
        rows = tf.TensorArray(x.dtype, 6, clear_after_read=False).scatter(order, x)
        return parts.read(2), parts.concat(), rows.gather(order[:2]), rows.stack(), rows.concat()

    order = fed(rng.permutation(6), "int32")
    return call(in_version(version, function), x=sample(rng, (6, 2)), lengths=fed(lengths, "int64"), order=order)


def stack(rng, dtype):
    def function(x, y):
        typed = {"element_dtype": x.dtype}
        unknown = {"element_shape": -1, **typed}
        items = ops.EmptyTensorList(max_num_elements=-1, **unknown)
        for item in (x, y, x):
            items = ops.TensorListPushBack(input_handle=items, tensor=item)
        items, last = ops.TensorListPopBack(input_handle=items, **unknown)
        return last, ops.TensorListLength(input_handle=items), ops.TensorListConcat(input_handle=items, **typed)

    return call(function, x=sample(rng, (2, 3), dtype), y=sample(rng, (4, 3), dtype))


def unset(rng, length):
    def function(x):
        shape = {"element_shape": [3]}
        items = ops.TensorListScatter(tensor=x, indices=[3, 1], **shape)
        items = ops.TensorListResize(input_handle=items, size=length)
        wider = ops.TensorListScatterV2(tensor=x, indices=[0, 2], num_elements=length + 3, **shape)
        return [ops.TensorListStack(input_handle=each, element_dtype=x.dtype, **shape) for each in (items, wider)], (
            ops.TensorListElementShape(input_handle=wider, shape_type=tf.int32)
        )

    return call(function, x=sample(rng, (2, 3)))


def test_lists(tf_sweep):
    tf_sweep.check_all(
        (array, {"version": [1, 2], "lengths": [(2, 2, 2), (1, 0, 5)]}),
        (stack, {"dtype": ["float32", "int64", "string"]}),
        (unset, {"length": [2, 6]}),
    )


def update(name, variables, **arguments):
    """A case that gives each of `variables` to the op as one, and returns what they then hold."""

    def function(values, **others):
        on_references = not name.startswith("Resource") and not name.endswith("Op")
        if on_references and not tf.executing_eagerly():
            states = [ops.VariableV2(shape=value.shape, dtype=value.dtype) for value in values]
            filled = [ops.Assign(ref=state, value=value) for state, value in zip(states, values, strict=True)]
            done = getattr(ops, name)(**dict(zip(variables, filled, strict=True)), **others)
            with tf.control_dependencies([done]):
                return [tf.identity(state) for state in states]
        twin = name
        if on_references:
            twin = f"{name}VariableOp" if name.startswith("Assign") else f"Resource{name}"
        keys = list(inspect.signature(getattr(ops, twin)).parameters)[: len(values)]
        states = [ops.VarHandleOp(dtype=value.dtype, shape=value.shape, shared_name=next(NAMES)) for value in values]
        with tf.control_dependencies(
            [ops.AssignVariableOp(resource=s, value=v) for s, v in zip(states, values, strict=True)]
        ):
            done = getattr(ops, twin)(**dict(zip(keys, states, strict=True)), **others)
        with tf.control_dependencies([done]):
            return [ops.ReadVariableOp(resource=s, dtype=v.dtype) for s, v in zip(states, values, strict=True)]

    return call(function, values=list(variables.values()), fixed=True, **arguments)


def positive(rng, shape=()):
    return fed(rng.uniform(0.2, 0.9, shape), "float32")


def assignment(rng, name):
    return update(name, {"ref": sample(rng, (2, 3))}, value=sample(rng, (2, 3)))


def scattering(rng, prefix, kind, shape):
    indices = fed([[3, 0], [1, 0 if kind != "Update" else 2]], "int32")
    return update(f"{prefix}Scatter{kind}", {"ref": sample(rng, (4, 3))}, indices=indices, updates=positive(rng, shape))


def scattering_nd(rng, prefix, kind):
    indices = fed([[3, 0], [1, 2]], "int32")
    return update(f"{prefix}ScatterNd{kind}", {"ref": sample(rng, (4, 3))}, indices=indices, updates=sample(rng, (2,)))


def slice_assignment(rng, prefix):
    where = {"begin": [3, 1], "end": [0, 2], "strides": [-2, 1], "shrink_axis_mask": 2}
    return update(f"{prefix}StridedSliceAssign", {"ref": sample(rng, (4, 3))}, value=sample(rng, (2,)), **where)


def counting(rng, prefix):
    return update(f"{prefix}CountUpTo", {"ref": fed(rng.integers(5), "int64")}, limit=5, T=tf.int64)


OPTIMIZERS = {
    "GradientDescent": ("var", "alpha"),
    "Momentum": ("var accum", "lr momentum"),
    "KerasMomentum": ("var accum", "lr momentum"),
    "Adagrad": ("var accum", "lr"),
    "AdagradV2": ("var accum", "lr epsilon"),
    "RMSProp": ("var ms mom", "lr rho momentum epsilon"),
    "Adam": ("var m v", "beta1_power beta2_power lr beta1 beta2 epsilon"),
}


def optimizer(rng, prefix, kind, nesterov):
    if not hasattr(ops, f"{prefix}Apply{kind}"):
        return None
    variables, scalars = (names.split() for names in OPTIMIZERS[kind])
    arguments = {name: positive(rng) for name in scalars}
    arguments["delta" if kind == "GradientDescent" else "grad"] = sample(rng, (5,))
    if kind.endswith(("Momentum", "Adam")):
        arguments["use_nesterov"] = nesterov
    return update(f"{prefix}Apply{kind}", {name: positive(rng, (5,)) for name in variables}, **arguments)


def reading(rng, batch_dims):
    def function(x, indices):
        state = ops.VarHandleOp(dtype=x.dtype, shape=x.shape, shared_name=next(NAMES))
        with tf.control_dependencies([ops.AssignVariableOp(resource=state, value=x)]):
            return (
                ops.ResourceGather(resource=state, indices=indices, dtype=x.dtype, batch_dims=batch_dims),
                ops.ResourceGatherNd(resource=state, indices=indices, dtype=x.dtype),
                ops.VariableShape(input=state),
                ops.VarIsInitializedOp(resource=state),
            )

    return call(function, x=sample(rng, (2, 3, 4)), indices=fed(np.array([[1, 0], [0, 1]]), "int32"))


def test_variables(tf_sweep):
    both = ["", "Resource"]
    names = ["AssignAdd", "AssignSub", "AssignAddVariableOp", "AssignSubVariableOp"]
    tf_sweep.check_all(
        (assignment, {"name": names}),
        (
            scattering,
            {"prefix": both, "kind": ["Update", "Add", "Sub", "Mul", "Div", "Min", "Max"], "shape": [(2, 2, 3), ()]},
        ),
        (scattering_nd, {"prefix": both, "kind": ["Update", "Add", "Sub", "Min", "Max"]}),
        (slice_assignment, {"prefix": both}),
        (counting, {"prefix": ["Resource"]}),
        (optimizer, {"prefix": both, "kind": list(OPTIMIZERS), "nesterov": [False, True]}),
        (reading, {"batch_dims": [0, 1]}),
    )
