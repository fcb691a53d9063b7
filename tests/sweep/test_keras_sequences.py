"""Keras's recurrent layers and attention, and the masks that reach them."""

import pytest
from keras_harness import Free

pytestmark = pytest.mark.slow

KINDS = ["SimpleRNN", "LSTM", "GRU", "GRU reset before"]


def layer_of(bench, kind, **options):
    if kind == "GRU reset before":
        return bench.layers.GRU(3, reset_after=False, **options)
    return getattr(bench.layers, kind)(3, **options)


def sequence(bench, masked, steps=Free(5)):  # noqa: B008
    return bench.masked(2, steps, 4) if masked else bench.input(2, steps, 4)


def states(bench, kind, directions=1):
    return [bench.input(2, 3) for _ in range(directions * (2 if kind == "LSTM" else 1))]


def recurrent(bench, kind, masked, backwards, returns, initial, flavour):
    """Each flavour is a set of further options."""
    options = {"go_backwards": backwards, "return_sequences": returns != "last", "return_state": returns == "all"}
    options |= {
        "plain": {},
        "unbiased": {"use_bias": False, "activation": "relu"},
        "soft": {"activation": "softsign"} | ({} if kind == "SimpleRNN" else {"recurrent_activation": "hard_sigmoid"}),
        "zeroing": {"zero_output_for_mask": True, "dropout": 0.5},
    }[flavour]
    start = {"initial_state": states(bench, kind)} if initial else {}
    return layer_of(bench, kind, **options)(sequence(bench, masked), **start)


def bidirectional(bench, kind, mode, masked, returns, initial):
    inner = layer_of(bench, kind, return_sequences=returns != "last", return_state=returns == "all")
    start = {"initial_state": states(bench, kind, 2)} if initial else {}
    return bench.layers.Bidirectional(inner, mode)(sequence(bench, masked), **start)


def own_backward_layer(bench):
    backward = bench.layers.GRU(2, go_backwards=True, return_sequences=True)
    forward = bench.layers.SimpleRNN(3, return_sequences=True)
    return bench.layers.Bidirectional(forward, backward_layer=backward)(sequence(bench, False))


def stateful(bench, kind, both_ways):
    bench.runs = 3
    layer = layer_of(bench, kind, stateful=True)
    return (bench.layers.Bidirectional(layer) if both_ways else layer)(bench.input(2, 3, 4, fixed_batch=True))


def cells(bench, stacked, masked):
    layers = bench.layers
    cell = [layers.LSTMCell(3), layers.GRUCell(2), layers.SimpleRNNCell(4)] if stacked else layers.GRUCell(3)
    return layers.RNN(cell, return_sequences=True, return_state=not stacked)(sequence(bench, masked))


def time_major(bench):
    return bench.layers.GRU(3, time_major=True, return_sequences=True)(bench.input(5, 2, 4)) if bench.old else None


def conv_lstm(bench, rank, order, returns):
    options = {"return_sequences": returns != "last", "return_state": returns == "all", "data_format": order}
    layer = getattr(bench.layers, f"ConvLSTM{rank}D")(3, 2, padding="same" if rank == 1 else "valid", **options)
    frame = (4, 3, 3)[:rank]
    return layer(bench.input(2, 3, *frame, 2) if order == "channels_last" else bench.input(2, 3, 2, *frame))


def test_recurrent_layers(keras_sweep):
    common = {"kind": KINDS, "masked": [False, True], "returns": ["last", "sequence", "all"], "initial": [False, True]}
    ways = {"backwards": [False, True]}
    keras_sweep.check_all(
        (recurrent, common | ways | {"masked": [False], "flavour": ["plain", "unbiased"]}),
        (recurrent, common | ways | {"masked": [True], "flavour": ["plain", "soft", "zeroing"]}),
        (recurrent, common | ways | {"kind": ["LSTM"], "masked": [False], "flavour": ["soft"], "returns": ["all"]}),
        (bidirectional, common | {"mode": ["concat", "sum", "mul", "ave", None]}),
        (own_backward_layer, {}),
        (stateful, {"kind": KINDS[:3], "both_ways": [False, True]}),
        (cells, {"stacked": [False, True], "masked": [False, True]}),
        (time_major, {}),
        (conv_lstm, {"rank": [1, 2, 3], "order": ["channels_last", "channels_first"], "returns": ["last", "all"]}),
    )


def mask_through(bench, between):
    """Whether a layer hands its mask on shows in the mean over time."""
    layers = bench.layers
    x = layers.Embedding(4, 4, mask_zero=True)(bench.input(2, 5, values=[[1, 2, 3, 0, 0], [0, 3, 0, 1, 2]]))
    other = lambda: bench.masked(2, 5, 4)  # noqa: E731
    x = {
        "nothing": lambda: x,
        "dense": lambda: layers.Dropout(0.5)(layers.LayerNormalization()(layers.Dense(3)(x))),
        "convolution": lambda: layers.Conv1D(3, 1)(x),
        "rescaling": lambda: layers.Rescaling(2.0)(x),
        "recurrent": lambda: layers.SimpleRNN(3, return_sequences=True)(x),
        "bidirectional": lambda: layers.Bidirectional(layers.SimpleRNN(3, return_sequences=True))(x),
        "distributed": lambda: layers.TimeDistributed(layers.Dense(3))(x),
        "model": lambda: bench.keras.Sequential([layers.Dense(3)])(x),
        "operator": lambda: x + x,
        "half masked": lambda: layers.Add()([x, bench.input(2, 5, 4)]),
        "attention": lambda: layers.MultiHeadAttention(2, 3)(x, x),
        "residual": lambda: layers.Add()([x, layers.MultiHeadAttention(2, 3)(x, x)]),
        "joined in time": lambda: layers.Concatenate(1)([x, other()]),
    }.get(between, lambda: getattr(layers, between)()([x, other()]))()
    return x, layers.GlobalAveragePooling1D()(x)


def explicit_mask(bench, kind):
    x, mask = bench.input(2, 5, 4), bench.input(2, 5, dtype="bool", values=[[1, 1, 0, 1, 0], [0, 1, 1, 1, 1]])
    if kind == "Softmax":
        return bench.layers.Softmax()(bench.input(2, 5), mask=mask)
    return layer_of(bench, kind)(x, mask=mask)


def headed(bench, kind, masks, scores, key, flavour):
    if bench.old and (kind == "grouped" or flavour in ("gate", "window")):
        return None
    options = {
        "plain": {},
        "unbiased": {"use_bias": False, "dropout": 0.5},
        "gate": {"use_gate": True},
        "window": {"sliding_window": 2},
    }[flavour]
    if kind == "grouped":
        layer = bench.layers.GroupQueryAttention(3, 4, 2, **options)
    else:
        layer = bench.layers.MultiHeadAttention(2, 3, 5, output_shape=(2, 3) if key else None, **options)
    tensors = [sequence(bench, masks == "implied", Free(steps)) for steps in (4, 5, 5)[: 3 if key else 2]]
    call = {"return_attention_scores": scores, "use_causal_mask": masks == "causal"}
    if masks == "given":
        call["attention_mask"] = bench.input(
            2, Free(4), Free(5), dtype="bool", values=bench.rng.random((2, 4, 5)) > 0.4
        )
    return layer(*tensors, **call)


def spatial_attention(bench, axes):
    x = bench.input(2, 3, 4, 5)
    return bench.layers.MultiHeadAttention(2, 3, attention_axes=axes)(x, x, return_attention_scores=True)


def headless(bench, kind, scale, masked, causal, key):
    layers = bench.layers
    layer = layers.AdditiveAttention(scale) if kind == "additive" else layers.Attention(scale, score_mode=kind)
    tensors = [sequence(bench, masked, steps) for steps in (4, 5, 5)[: 3 if key else 2]]
    return layer(tensors, use_causal_mask=causal, return_attention_scores=True)


def test_masks_and_attention(keras_sweep):
    flag = [False, True]
    between = ["nothing", "dense", "convolution", "rescaling", "recurrent", "bidirectional", "distributed", "model"]
    between += ["operator", "half masked", "attention", "residual", "joined in time"]
    between += ["Add", "Average", "Multiply", "Maximum", "Minimum", "Concatenate"]
    heads = {"masks": [None, "causal", "implied", "given"], "flavour": ["plain", "unbiased", "gate", "window"]}
    keras_sweep.check_all(
        (mask_through, {"between": between}),
        (explicit_mask, {"kind": ["Softmax", "SimpleRNN"]}),
        *[(headed, heads | {"kind": [kind], "scores": flag, "key": flag}) for kind in ("multi", "grouped")],
        (spatial_attention, {"axes": [None, (1,), (2,)]}),
        (headless, {"kind": ["dot", "concat", "additive"], "scale": flag, "masked": flag, "causal": flag, "key": flag}),
    )
