// Recurrent layers over whole sequences. State is explicit: it comes in as operands and leaves as results.
//
// A sequence is [batch, time, features], or [time, batch, features] if `time_major`. With `reverse` the steps run from
// the last to the first, and each output stays at the position of its input. Weights are [units, features], one
// operand for each gate, since each may have a scale of its own; biases are all there or all absent. Activations are
// the names in Activations.h. Float inputs with quantised weights are the dynamic-range form, as for hub.dense.

include "dialects/hub/Base.td"

class Hub_RecurrentOp<string mnemonic> : Hub_Op<mnemonic, [NoMemoryEffect, AttrSizedOperandSegments]> {
  dag layer = (ins AnyTensor:$input, AnyTensor:$state, Variadic<AnyTensor>:$input_weights,
                   Variadic<AnyTensor>:$recurrent_weights, Variadic<AnyTensor>:$biases, StrAttr:$activation,
                   UnitAttr:$time_major, UnitAttr:$reverse, UnitAttr:$asymmetric);
  // A second sequence, which adds its own product to each gate.
  dag auxiliary = (ins Optional<AnyTensor>:$aux_input, Variadic<AnyTensor>:$aux_weights);
}

def Hub_RnnOp : Hub_RecurrentOp<"rnn"> {
  let summary = "The simple recurrent layer, which has one gate: h' = activation(W x + R h + b)";
  let arguments = !con(layer, auxiliary);
  let results = (outs AnyTensor:$sequence, AnyTensor:$last_state);
}

def Hub_GruOp : Hub_RecurrentOp<"gru"> {
  let summary = "Gated recurrent units, with the gates update (z), reset (r) and candidate (n)";
  let description = [{
        z, r = gate_activation(W x + b + R h + b')
        n = activation(W x + b + r * (R h + b'))    with `reset_after`
        n = activation(W x + b + R (r * h) + b')    without it
        h' = z * h + (1 - z) * n
  }];
  let arguments = !con(layer, (ins Variadic<AnyTensor>:$recurrent_biases, StrAttr:$gate_activation,
                                   UnitAttr:$reset_after));
  let results = (outs AnyTensor:$sequence, AnyTensor:$last_state);
}

def Hub_LstmOp : Hub_RecurrentOp<"lstm"> {
  let summary = "Long short-term memory, with the gates input (i), forget (f), candidate (g) and output (o)";
  let description = [{
        i, f, o = gate_activation(W x + R h + p * c + b)    where o sees the new cell c'
        g = activation(W x + R h + b)
        c' = clip(f * c + i * g, cell_clip)
        h' = clip(projection (o * activation(c')) + projection_bias, projection_clip)

    With three gates the input gate is left out, and is 1 - f. The `peepholes` p are those of i, f and o. With
    `norm_weights`, each gate's sum is normalised and scaled before its bias is added. Recurrent weights of rank 1 are
    diagonal. A clip of 0 is none.

    A quantised input selects TFLite's integer form: int8 activations and an int16 cell whose scale is a power of two.
    `intermediates` then holds the quantised types of the four gates' sums, which only normalisation reads, and that of
    o * activation(c').
  }];
  let arguments = !con(layer, auxiliary,
                       (ins AnyTensor:$cell, Variadic<AnyTensor>:$peepholes, Variadic<AnyTensor>:$norm_weights,
                            Optional<AnyTensor>:$projection, Optional<AnyTensor>:$projection_bias,
                            StrAttr:$gate_activation, DefaultValuedAttr<F32Attr, "0.0">:$cell_clip,
                            DefaultValuedAttr<F32Attr, "0.0">:$projection_clip,
                            OptionalAttr<TypeArrayAttr>:$intermediates));
  let results = (outs AnyTensor:$sequence, AnyTensor:$last_state, AnyTensor:$last_cell);
}

def Hub_LstmCellOp : Hub_Op<"lstm_cell", [NoMemoryEffect]> {
  let summary = "One step of a plain LSTM whose gates (i, g, f, o) are one product with the input and the state joined";
  let description = [{
    `joined` is that concatenation and `gates` the product. The quantised form is TFLite's: uint8 activations in
    [-1, 1), and an int16 cell in [-16, 16).
  }];
  let arguments = (ins AnyTensor:$input, AnyTensor:$state, AnyTensor:$weights, AnyTensor:$bias, AnyTensor:$cell);
  let results = (outs AnyTensor:$next_state, AnyTensor:$next_cell, AnyTensor:$joined, AnyTensor:$gates);
}

def Hub_SvdfOp : Hub_Op<"svdf", [NoMemoryEffect]> {
  let summary = "One step of a low-rank filter over time";
  let description = [{
    The [batch, filters * memory] state keeps each filter's latest responses to the input, oldest first. They are
    weighted by the [filters, memory] `time_weights`, and each run of `rank` filters sums to one unit. The integer form
    applies no activation.
  }];
  let arguments = (ins AnyTensor:$input, AnyTensor:$state, AnyTensor:$feature_weights, AnyTensor:$time_weights,
                       Optional<AnyTensor>:$bias, Hub_Int:$rank, StrAttr:$activation, UnitAttr:$asymmetric);
  let results = (outs AnyTensor:$output, AnyTensor:$next_state);
}
