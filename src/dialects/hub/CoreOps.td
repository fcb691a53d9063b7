// The ops that most models consist of. Images are channels-last. Axes in attributes are never negative.
// Sizes are operands (vectors of any integer type), so that they can depend on free dimensions.

include "dialects/hub/Base.td"
include "mlir/IR/SymbolInterfaces.td"

//===--- Sources and names ---===//

def Hub_ConstantOp : Hub_ValueOp<"constant"> {
  let summary = "A tensor known at compile time; a quantised one holds its stored integers. See Constants.h";
  let arguments = (ins ElementsAttr:$value);
  let assemblyFormat = "$value attr-dict `->` type($result)";
}

def Hub_LabelOp : Hub_ValueOp<"label"> {
  let summary = "The identity; gives a value the name that it has in the source, so that users can fetch it";
  let arguments = (ins AnyTensor:$input, StrAttr:$label);
}

def Hub_ShapeOfOp : Hub_ValueOp<"shape_of"> {
  let summary = "The dimensions of a tensor, as a vector of the result's integer type";
  let arguments = (ins AnyTensor:$input);
}

def Hub_RangeOp : Hub_ValueOp<"range"> {
  let summary = "start, start + step, ... up to but not including limit";
  let arguments = (ins AnyTensor:$start, AnyTensor:$limit, AnyTensor:$step);
}

//===--- Arithmetic ---===//

def Hub_MapOp : Hub_ValueOp<"map", "$fn"> {
  let summary = "An elementwise function of operands that broadcast as in NumPy. See Functions.h";
  let arguments = (ins Variadic<AnyTensor>:$inputs, Hub_FnAttr:$fn);
}

def Hub_LookupOp : Hub_ValueOp<"lookup"> {
  let summary = "table[x - m] for each 8- or 16-bit x, where m is the type's minimum and the table covers every x";
  let arguments = (ins AnyTensor:$input, AnyTensor:$table);
}

def Hub_ReduceOp : Hub_ValueOp<"reduce", "$kind"> {
  let summary = "Reduces over ascending, distinct axes. Max and Min of bools are any and all; integer Mean truncates";
  let arguments = (ins AnyTensor:$input, Hub_ReduceAttr:$kind, DenseI64ArrayAttr:$axes, UnitAttr:$keep_dims);
}

def Hub_ArgReduceOp : Hub_ValueOp<"arg_reduce", "$kind"> {
  let summary = "The first position of the Max or Min along an axis, which is dropped; only a strictly better value wins";
  let arguments = (ins AnyTensor:$input, Hub_ReduceAttr:$kind, Hub_Int:$axis);
}

def Hub_CumulateOp : Hub_ValueOp<"cumulate", "$kind"> {
  let summary = "The running Sum or Product along an axis";
  let arguments = (ins AnyTensor:$input, Hub_ReduceAttr:$kind, Hub_Int:$axis, UnitAttr:$exclusive, UnitAttr:$reverse);
}

def Hub_SoftmaxOp : Hub_ValueOp<"softmax"> {
  let summary = "softmax(beta * x) along the last axis, or its logarithm";
  let arguments = (ins AnyTensor:$input, F32Attr:$beta, UnitAttr:$logarithm);
}

//===--- Contractions and windows ---===//
// A contraction takes floats, quantised tensors, or plain integers. With plain integers, `input_zero_point` is first
// subtracted from the input (so padding adds nothing), and bias and result are i32 or i64. A float input with
// quantised weights is TFLite's dynamic-range form: the input is quantised at run time, around its own zero point
// if `asymmetric` is set.
// A window has one stride and dilation for each spatial axis, and a (before, after) pair of `pads` for each; Same
// padding ignores `pads`. Window.h resolves them.

def Hub_ConvOp : Hub_ValueOp<"conv"> {
  let summary = "Convolution of [N, spatial..., C] with [O, kernel..., C / groups]; depthwise when groups is C";
  let arguments = (ins AnyTensor:$input, AnyTensor:$filter, Optional<AnyTensor>:$bias, DenseI64ArrayAttr:$strides,
                       DenseI64ArrayAttr:$dilations, Hub_PaddingAttr:$padding, DenseI64ArrayAttr:$pads,
                       DefaultValuedAttr<Hub_Int, "1">:$groups, DefaultValuedAttr<Hub_Int, "0">:$input_zero_point,
                       UnitAttr:$asymmetric);
}

def Hub_ConvTransposeOp : Hub_ValueOp<"conv_transpose"> {
  let summary = "Transposed convolution of [N, spatial..., C] with [O, kernel..., C] to the spatial sizes `size`";
  let description = [{
    Input position i and tap k add to output position i * stride + k * dilation - before, where `before` is the
    padding that a forward convolution of the output would have.
  }];
  let arguments = (ins AnyTensor:$input, AnyTensor:$filter, AnyTensor:$size, Optional<AnyTensor>:$bias,
                       DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations, Hub_PaddingAttr:$padding,
                       DenseI64ArrayAttr:$pads, DefaultValuedAttr<Hub_Int, "0">:$input_zero_point);
}

def Hub_DenseOp : Hub_ValueOp<"dense"> {
  let summary = "[..., K] times the transpose of [N, K], plus a bias of [N]";
  let arguments = (ins AnyTensor:$input, AnyTensor:$weights, Optional<AnyTensor>:$bias,
                       DefaultValuedAttr<Hub_Int, "0">:$input_zero_point, UnitAttr:$asymmetric);
}

def Hub_MatmulOp : Hub_ValueOp<"matmul"> {
  let summary = "[..., M, K] times [..., K, N]; the leading axes broadcast";
  let arguments = (ins AnyTensor:$lhs, AnyTensor:$rhs, DefaultValuedAttr<Hub_Int, "0">:$input_zero_point,
                       UnitAttr:$asymmetric);
}

def Hub_PoolOp : Hub_ValueOp<"pool", "$kind"> {
  let summary = "Max, Sum or Mean over windows of [N, spatial..., C]; padding takes no part, not even in Mean's count";
  let description = [{ The Sum of plain integers may have a wider type than its input. Their Mean is not defined. }];
  let arguments = (ins AnyTensor:$input, Hub_ReduceAttr:$kind, DenseI64ArrayAttr:$window, DenseI64ArrayAttr:$strides,
                       DenseI64ArrayAttr:$dilations, Hub_PaddingAttr:$padding, DenseI64ArrayAttr:$pads);
}

def Hub_ResizeOp : Hub_ValueOp<"resize", "$sampling"> {
  let summary = "Resamples [N, H, W, C] to the height and width in `size`";
  let description = [{ Bilinear sampling of int8, int16 and uint8 rounds as TFLite's reference kernels do. }];
  let arguments = (ins AnyTensor:$input, AnyTensor:$size, Hub_SamplingAttr:$sampling, UnitAttr:$align_corners,
                       UnitAttr:$half_pixel_centers);
}

//===--- Layout ---===//

def Hub_ReshapeOp : Hub_ValueOp<"reshape"> {
  let summary = "The same elements under `shape`, of which one entry may be -1";
  let arguments = (ins AnyTensor:$input, AnyTensor:$shape);
}

def Hub_BitcastOp : Hub_ValueOp<"bitcast"> {
  let summary = "The same bytes as another type, quantised or not; a last axis comes or goes if the widths differ";
  let arguments = (ins AnyTensor:$input);
}

def Hub_TransposeOp : Hub_ValueOp<"transpose"> {
  let summary = "Axis i of the result is axis permutation[i] of the input";
  let arguments = (ins AnyTensor:$input, DenseI64ArrayAttr:$permutation);
}

def Hub_BroadcastOp : Hub_ValueOp<"broadcast"> {
  let summary = "Broadcasts to `shape` as NumPy does";
  let arguments = (ins AnyTensor:$input, AnyTensor:$shape);
}

def Hub_SliceOp : Hub_ValueOp<"slice"> {
  let summary = "x[begin:end:stride] on every axis as in Python: negative positions wrap once, then all are clamped";
  let arguments = (ins AnyTensor:$input, AnyTensor:$begin, AnyTensor:$end, DenseI64ArrayAttr:$strides);
}

def Hub_ConcatOp : Hub_ValueOp<"concat"> {
  let summary = "Joins tensors along an axis";
  let arguments = (ins Variadic<AnyTensor>:$inputs, Hub_Int:$axis);
}

def Hub_PadOp : Hub_ValueOp<"pad", "$mode"> {
  let summary = "Pads by the non-negative [rank, 2] `amounts`; only Constant reads the scalar `value`, by default zero";
  let description = [{ The default for a quantised tensor is its zero point. }];
  let arguments = (ins AnyTensor:$input, AnyTensor:$amounts, Optional<AnyTensor>:$value, Hub_PadModeAttr:$mode);
}

//===--- Indexing by run-time values ---===//

def Hub_DynamicSliceOp : Hub_ValueOp<"dynamic_slice"> {
  let summary = "The block of `size` at `start`; a size of -1 reaches the end. A block that does not fit is an error";
  let arguments = (ins AnyTensor:$input, AnyTensor:$start, AnyTensor:$size);
}

def Hub_UpdateSliceOp : Hub_ValueOp<"update_slice"> {
  let summary = "The input with `update` written at `start`, which is clamped so that the update fits";
  let arguments = (ins AnyTensor:$input, AnyTensor:$update, AnyTensor:$start);
}

def Hub_GatherOp : Hub_ValueOp<"gather"> {
  let summary = "TensorFlow's GatherV2. An index outside the axis is an error";
  let arguments = (ins AnyTensor:$input, AnyTensor:$indices, Hub_Int:$axis, DefaultValuedAttr<Hub_Int, "0">:$batch_dims);
}

def Hub_GatherNdOp : Hub_ValueOp<"gather_nd"> {
  let summary = "TensorFlow's GatherNd. An index outside its axis is an error";
  let arguments = (ins AnyTensor:$input, AnyTensor:$indices);
}

def Hub_ScatterNdOp : Hub_ValueOp<"scatter_nd"> {
  let summary = "The input with `updates` written at GatherNd's positions in order, or combined with them by `combine`";
  let arguments = (ins AnyTensor:$input, AnyTensor:$indices, AnyTensor:$updates, OptionalAttr<Hub_ReduceAttr>:$combine);
  let assemblyFormat = "(`by` $combine^)? operands attr-dict `:` functional-type(operands, results)";
}

//===--- Control flow and state ---===//

def Hub_YieldOp : Hub_Op<"yield", [NoMemoryEffect, Terminator]> {
  let summary = "Ends a region with its results";
  let arguments = (ins Variadic<AnyTensor>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

// Regions may use values from around them.
class Hub_RegionOp<string mnemonic> : Hub_Op<mnemonic, [RecursiveMemoryEffects]> {
  let results = (outs Variadic<AnyTensor>:$outputs);
  let assemblyFormat = "`(` operands `)` attr-dict-with-keyword `:` functional-type(operands, results) regions";
}

def Hub_WhileOp : Hub_RegionOp<"while"> {
  let summary = "Both regions take the carried values; `condition` yields one bool, `body` their next values";
  let arguments = (ins Variadic<AnyTensor>:$initial);
  let regions = (region SizedRegion<1>:$condition, SizedRegion<1>:$body);
}

def Hub_IfOp : Hub_RegionOp<"if"> {
  let summary = "Runs one of two regions without arguments, by a tensor that holds one bool";
  let arguments = (ins AnyTensor:$condition);
  let regions = (region SizedRegion<1>:$then_branch, SizedRegion<1>:$else_branch);
}

def Hub_CompositeOp : Hub_RegionOp<"composite"> {
  let summary = "A source op that stays recognisable by its name and options; its region takes the inputs and defines it";
  let arguments = (ins Variadic<AnyTensor>:$inputs, StrAttr:$source_op, DictionaryAttr:$options);
  let regions = (region SizedRegion<1>:$decomposition);
}

def Hub_OpaqueOp : Hub_Op<"opaque"> {
  let summary = "A source op that cannot run, and the reason if it is not simply unknown. It counts as having effects";
  let arguments = (ins Variadic<AnyTensor>:$inputs, StrAttr:$source_op, OptionalAttr<StrAttr>:$reason);
  let results = (outs Variadic<AnyTensor>:$outputs);
}

def Hub_CheckOp : Hub_Op<"check", [MemoryEffects<[MemWrite]>]> {
  let summary = "Stops the run with `message` unless every element of the bool `condition` is true";
  let arguments = (ins AnyTensor:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict `:` type($condition)";
}

def Hub_VariableOp : Hub_Op<"variable", [Symbol]> {
  let summary = "State that lasts between runs and that all functions of the module share";
  let description = [{
    It starts as zeros (the zero point, if quantised), and then as the module's initialiser leaves it (Signature.h).
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttr:$type);
  let assemblyFormat = "$sym_name attr-dict `:` $type";
}

def Hub_ReadOp : Hub_Op<"read", [MemoryEffects<[MemRead]>]> {
  let summary = "The present value of a variable";
  let arguments = (ins FlatSymbolRefAttr:$variable);
  let results = (outs AnyTensor:$result);
  let assemblyFormat = "$variable attr-dict `:` type($result)";
}

def Hub_AssignOp : Hub_Op<"assign", [MemoryEffects<[MemWrite]>]> {
  let summary = "Replaces the value of a variable";
  let arguments = (ins AnyTensor:$value, FlatSymbolRefAttr:$variable);
  let assemblyFormat = "$variable `=` $value attr-dict `:` type($value)";
}
