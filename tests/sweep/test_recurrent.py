"""LSTM, RNN and SVDF in their float, dynamic-range and integer forms. Each case runs twice, to show its state."""

import copy

import numpy as np
from harness import Case, tensorflow_outputs
from tflite_model import ACTIVATIONS, Op, constant, fed, options, random_values, result, variable

FORMS = ["float", "hybrid", "asymmetric"]
# Batch, time, features, units.
SIZES = [(1, 1, 3, 4), (1, 5, 8, 16), (3, 4, 5, 9), (2, 3, 17, 33)]
LSTM_FEATURES = ["", "coupled", "peephole", "projection", "norm", "clip", "coupled peephole projection norm clip"]
RNN_ACTIVATIONS = ["NONE", "TANH", "RELU", "RELU6", "RELU_N1_TO_1"]


def normal(rng, shape, spread=1.0):
    return random_values(rng, shape, "float32") * np.float32(spread)


def symmetric(values, dtype):
    scale = np.abs(values).max() / np.iinfo(dtype).max
    return constant(np.round(values / scale), dtype, scale=scale)


def weights(rng, form, *shape):
    values = normal(rng, shape, shape[-1] ** -0.5)
    if form == "float":
        return constant(values)
    made = symmetric(values, "int8")
    return constant(made.data.view("uint8"), scale=made.scale) if form == "legacy" else made


def sequence_shape(layout, batch, time, features):
    return {"step": (batch, features), "time": (time, batch, features), "batch": (batch, time, features)}[layout]


def layer_options(table, form, activation, **fields):
    return options(
        table,
        fusedActivationFunction=getattr(ACTIVATIONS, activation),
        asymmetricQuantizeInputs=form == "asymmetric",
        **fields,
    )


def twice(op, **settings):
    return Case(op, **{"runs": 2, "tolerance": 2e-5, "fast_steps": 0, **settings})


def rnn_inputs(rng, form, batch, features, units):
    matrices = [weights(rng, form, units, features), weights(rng, form, units, units)]
    return [*matrices, constant(normal(rng, units)), variable((batch, units), "float32")]


def rnn(rng, form, layout, size, activation):
    batch, time, features, units = size
    inputs = [fed(normal(rng, sequence_shape(layout, batch, time, features)))]
    inputs += rnn_inputs(rng, form, batch, features, units)
    if layout == "step":
        return twice(Op("RNN", inputs, [result("float32")], layer_options("RNN", form, activation)))
    settings = layer_options("SequenceRNN", form, activation, timeMajor=layout == "time")
    return twice(Op("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, [result("float32")], settings))


def both_ways(rng, layout, size, auxiliary, merged):
    """The input, the auxiliary input and the results of a bidirectional layer."""
    shape = sequence_shape(layout, *size[:3])
    second = None if auxiliary == "none" else fed(normal(rng, shape))
    return fed(normal(rng, shape)), second, [result("float32") for _ in range(1 if merged else 2)]


def by_plain_layers(op, auxiliary, position):
    """An oracle where TensorFlow's kernel is faulty: its batch-major, unmerged form, once for each direction.

    The time-major hybrid RNN repeats itself once for each step, the batch-major RNN ignores a backward input, and the
    batch-major LSTM that merges its outputs mixes up the states of a batch. `position` is the auxiliary input's.
    """
    axes = (1, 0, 2) if op.options.timeMajor else (0, 1, 2)
    settings = copy.copy(op.options)
    settings.timeMajor = settings.mergeOutputs = False

    def direction(index):
        inputs = list(op.inputs)
        inputs[0] = fed(op.inputs[position if index and auxiliary == "backward" else 0].data.transpose(axes))
        inputs[position] = fed(op.inputs[position].data.transpose(axes)) if auxiliary == "added" else None
        plain = Op(op.code, inputs, [result("float32"), result("float32")], settings)
        return tensorflow_outputs(twice(plain))[index].transpose(axes)

    def oracle(_):
        outputs = [direction(0), direction(1)]
        return [np.concatenate(outputs, 2)] if op.options.mergeOutputs else outputs

    return oracle


def bidirectional_rnn(rng, form, layout, size, auxiliary, merged):
    batch, _, features, units = size
    first, second, results = both_ways(rng, layout, size, auxiliary, merged)
    inputs = [first, *rnn_inputs(rng, form, batch, features, units), *rnn_inputs(rng, form, batch, features, units + 1)]
    inputs += [second] + [weights(rng, form, n, features) if auxiliary == "added" else None for n in (units, units + 1)]
    # A last bit of tanh can move a quantised state by a whole step; a clamp is exact.
    activation = "TANH" if form == "float" else "RELU_N1_TO_1"
    settings = layer_options(
        "BidirectionalSequenceRNN", form, activation, timeMajor=layout == "time", mergeOutputs=merged
    )
    op = Op("BIDIRECTIONAL_SEQUENCE_RNN", inputs, results, settings)
    faulty = form != "float" if layout == "time" else auxiliary == "backward"
    return twice(op, oracle=by_plain_layers(op, auxiliary, 9) if faulty else None)


def gates(has, make, count=4):
    """A tensor for each gate, but none for a coupled input gate."""
    return [None if gate == 0 and "coupled" in has else make(gate) for gate in range(count)]


def width_of(has, units):
    return units - 2 if "projection" in has else units


def lstm_weights(rng, form, has, features, units):
    width = width_of(has, units)
    recurrent = (units,) if "diagonal" in has else (units, width)
    return [
        *gates(has, lambda _: weights(rng, form, units, features)),
        *gates(has, lambda _: weights(rng, "float" if "diagonal" in has else form, *recurrent)),
        *gates(has, lambda _: weights(rng, form, units) if "peephole" in has else None, 3),
        *gates(has, lambda _: constant(normal(rng, units))),
        weights(rng, form, width, units) if "projection" in has else None,
        constant(normal(rng, width, 0.1)) if "projection" in has and "coupled" not in has else None,
    ]


def lstm_state(has, batch, units):
    return [variable((batch, width_of(has, units)), "float32"), variable((batch, units), "float32")]


def clips(has):
    return {"cellClip": 0.7, "projClip": 0.3} if "clip" in has else {}


def lstm_op(inputs, output, form, layout, has, activation="TANH"):
    if layout == "step":
        return Op("LSTM", inputs, [output], layer_options("LSTM", form, activation, **clips(has)))
    fields = {"timeMajor": layout == "time", "diagonalRecurrentTensors": "diagonal" in has, **clips(has)}
    settings = layer_options("UnidirectionalSequenceLSTM", form, activation, **fields)
    return Op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [output], settings)


def lstm(rng, form, layout, size, has, activation):
    if "diagonal" in has and layout == "step":
        return None
    batch, time, features, units = size
    inputs = [fed(normal(rng, sequence_shape(layout, batch, time, features)))]
    inputs += lstm_weights(rng, form, has, features, units) + lstm_state(has, batch, units)
    if "norm" in has:
        inputs += gates(has, lambda _: constant(normal(rng, units)))
    return twice(lstm_op(inputs, result("float32"), form, layout, has, activation))


def bidirectional_lstm(rng, form, layout, size, has, auxiliary, merged):
    batch, _, features, units = size
    first, second, results = both_ways(rng, layout, size, auxiliary, merged)
    inputs = [first, *lstm_weights(rng, form, has, features, units), *lstm_weights(rng, form, has, features, units)]
    inputs += [*lstm_state(has, batch, units), *lstm_state(has, batch, units), second]
    for _ in range(2):
        inputs += gates(has, lambda _: weights(rng, form, units, features) if auxiliary == "added" else None)
    fields = {"timeMajor": layout == "time", "mergeOutputs": merged, **clips(has)}
    settings = layer_options("BidirectionalSequenceLSTM", form, "TANH", **fields)
    op = Op("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, results, settings)
    return twice(op, oracle=by_plain_layers(op, auxiliary, 39) if merged and layout == "batch" else None)


def int8_activations(rng, span):
    return {"scale": rng.uniform(1, 1.5) * span / 256, "zero_point": int(rng.integers(-20, 21))}


def integer_lstm(rng, layout, size, has, cell_bits, hidden_zero):
    batch, time, features, units = size
    width = width_of(has, units)
    activations, hidden = int8_activations(rng, 4), int8_activations(rng, 2)
    hidden["zero_point"] = hidden_zero
    outputs = int8_activations(rng, 2) if "projection" in has else hidden

    def bias(count):
        return constant(rng.integers(-8000, 8000, count), "int32", scale=1e-4)

    def vector(wanted):
        return symmetric(normal(rng, units), "int16") if wanted in has else None

    inputs = [
        fed(random_values(rng, sequence_shape(layout, batch, time, features), "int8"), **activations),
        *gates(has, lambda _: weights(rng, "hybrid", units, features)),
        *gates(has, lambda _: weights(rng, "hybrid", units, width)),
        *gates(has, lambda _: vector("peephole"), 3),
        *gates(has, lambda _: bias(units)),
        *([weights(rng, "hybrid", width, units), bias(width)] if "projection" in has else [None, None]),
        variable((batch, width), "int8", **outputs),
        variable((batch, units), "int16", scale=2.0 ** (cell_bits - 15)),
        *gates(has, lambda _: vector("norm")),
    ]
    op = lstm_op(inputs, result("int8", **outputs), "integer", layout, has)
    op.intermediates = [result("int16", (0,), scale=rng.uniform(1, 3) / 4096) for _ in range(4)]
    op.intermediates.append(result("int8", (0,), **hidden))
    return twice(op)


def basic_lstm(rng, dtype, size):
    batch, _, features, units = size
    shapes = [(batch, features), (batch, units), (4 * units, features + units), (4 * units,), (batch, units)]
    if dtype == "float32":
        roles = [fed, fed, constant, constant, fed]
        inputs = [role(normal(rng, shape, 0.5)) for role, shape in zip(roles, shapes, strict=True)]
        results = [result(dtype) for _ in range(4)]
    else:
        unit, cell, scale = {"scale": 1 / 128, "zero_point": 128}, {"scale": 2.0**-11}, rng.uniform(0.004, 0.02)
        inputs = [fed(random_values(rng, shape, dtype), **unit) for shape in shapes[:2]]
        inputs.append(constant(random_values(rng, shapes[2], dtype), scale=scale, zero_point=121))
        inputs.append(constant(random_values(rng, shapes[3], "int32"), scale=scale / 128))
        inputs.append(fed(random_values(rng, shapes[4], "int16"), **cell))
        results = [
            result(dtype, **unit),
            result("int16", **cell),
            result(dtype, **unit),
            result("int16", scale=2.0**-12),
        ]
    settings = options("LSTM", fusedActivationFunction=ACTIVATIONS.TANH, kernelType=1)
    return twice(Op("LSTM", inputs, results, settings, version=2))


def svdf(rng, form, size, rank, biased, activation):
    batch, memory, features, units = size
    filters = units * rank
    if form == "integer":
        if activation != "RELU":
            return None
        inputs = [
            fed(random_values(rng, (batch, features), "int8"), **int8_activations(rng, 4)),
            weights(rng, "hybrid", filters, features),
            constant(rng.integers(-2000, 2000, (filters, memory)), "int16", scale=2e-4),
            constant(rng.integers(-1e6, 1e6, units), "int32", scale=2e-8) if biased else None,
            variable((batch, filters * memory), "int16", scale=1e-4),
        ]
        output = result("int8", **int8_activations(rng, 4))
    else:
        inputs = [
            fed(normal(rng, (batch, features))),
            weights(rng, form, filters, features),
            weights(rng, form, filters, memory),
            constant(normal(rng, units)) if biased else None,
            variable((batch, filters * memory), "float32"),
        ]
        output = result("float32")
    return twice(Op("SVDF", inputs, [output], layer_options("SVDF", form, activation, rank=rank)), runs=4)


BOTH_WAYS = {
    "form": FORMS,
    "layout": ["time", "batch"],
    "size": SIZES,
    "auxiliary": ["none", "added", "backward"],
    "merged": [False, True],
}
ONE_WAY = {"layout": ["step", "time", "batch"], "size": SIZES}


def test_rnn(sweep):
    sweep.check_all(
        (rnn, {"form": [*FORMS, "legacy"], **ONE_WAY, "activation": RNN_ACTIVATIONS}),
        (bidirectional_rnn, BOTH_WAYS),
    )


def test_lstm(sweep):
    features = [*LSTM_FEATURES, "diagonal"]
    sweep.check_all(
        (lstm, {"form": [*FORMS, "legacy"], **ONE_WAY, "has": features, "activation": ["TANH", "RELU6"]}),
        (bidirectional_lstm, {**BOTH_WAYS, "has": ["", "coupled peephole", "projection clip"]}),
    )


def test_integer_lstm(sweep):
    sweep.check_all(
        (
            integer_lstm,
            {**ONE_WAY, "has": LSTM_FEATURES, "cell_bits": [0, 1, 3, 4, 6], "hidden_zero": [0, 9, -128, 127]},
        ),
        (basic_lstm, {"dtype": ["float32", "uint8"], "size": SIZES}),
    )


def test_svdf(sweep):
    forms = [*FORMS, "legacy", "integer"]
    sweep.check(svdf, form=forms, size=SIZES, rank=[1, 2, 3], biased=[False, True], activation=["NONE", "RELU", "TANH"])
