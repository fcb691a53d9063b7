// Ops that sort, search, sample or transform a signal, many with results whose size depends on the data.

include "dialects/hub/Base.td"

def Hub_WhereOp : Hub_ValueOp<"where"> {
  let summary = "The [count, rank] coordinates of the elements that are not zero, in row-major order";
  let arguments = (ins AnyTensor:$input);
}

def Hub_UniqueOp : Hub_PureOp<"unique"> {
  let summary = "The distinct values of a vector in order of appearance, and where among them each element is";
  let arguments = (ins AnyTensor:$input);
  let results = (outs AnyTensor:$values, AnyTensor:$positions);
}

def Hub_TopKOp : Hub_PureOp<"top_k"> {
  let summary = "The `k` largest values along the last axis, descending, and their positions";
  let description = [{ Equal values keep their order, and NaN is below every number. }];
  let arguments = (ins AnyTensor:$input, AnyTensor:$k);
  let results = (outs AnyTensor:$values, AnyTensor:$positions);
}

def Hub_SortOp : Hub_ValueOp<"sort"> {
  let summary = "The positions of a vector's numbers or strings in ascending order; equal ones keep their order";
  let arguments = (ins AnyTensor:$input);
}

def Hub_FindOp : Hub_ValueOp<"find"> {
  let summary = "The position of each query among ascending integer or string `keys`, or their count if it is absent";
  let arguments = (ins AnyTensor:$keys, AnyTensor:$queries);
}

def Hub_SuppressOp : Hub_PureOp<"suppress"> {
  let summary = "TensorFlow's NonMaxSuppressionV5 of [N, 4] boxes, with the results padded by zeros to `limit`";
  let arguments = (ins AnyTensor:$boxes, AnyTensor:$scores, AnyTensor:$limit, AnyTensor:$iou_threshold,
                       AnyTensor:$score_threshold, AnyTensor:$sigma);
  let results = (outs AnyTensor:$positions, AnyTensor:$kept_scores, AnyTensor:$count);
}

def Hub_DetectOp : Hub_PureOp<"detect"> {
  let summary = "Suppression over many classes: the best of [N, 4] boxes by their [N, classes] scores";
  let description = [{
    With `per_class`, each class keeps that many boxes on its own, and the best `limit` of them all remain. Without it,
    boxes compete by their best class, and each of at most `limit` is listed for its best `classes_per_box` classes.
    The results are all f32, and have limit * classes_per_box rows, padded with zeros.
  }];
  let arguments = (ins AnyTensor:$boxes, AnyTensor:$scores, Hub_Int:$limit, Hub_Int:$classes_per_box,
                       OptionalAttr<Hub_Int>:$per_class, F32Attr:$iou_threshold, F32Attr:$score_threshold);
  let results = (outs AnyTensor:$kept_boxes, AnyTensor:$classes, AnyTensor:$kept_scores, AnyTensor:$count);
}

def Hub_RfftOp : Hub_ValueOp<"rfft"> {
  let summary = "The Fourier transform of the last two axes, cut or padded to the two `lengths`, which are powers of 2";
  let description = [{ The input is real, so the last axis keeps only its first length / 2 + 1 frequencies. }];
  let arguments = (ins AnyTensor:$input, AnyTensor:$lengths);
}

// Random numbers are TensorFlow's: the Philox 4x32-10 stream of two seeds. `position` is an i64 scalar that counts the
// blocks of four words already drawn, so these ops are pure, and a variable carries it from run to run.

def Hub_RandomOp : Hub_PureOp<"random"> {
  let summary = "f32 samples of `shape`: uniform in [0, 1), or standard normal";
  let arguments = (ins AnyTensor:$position, AnyTensor:$shape, DenseI64ArrayAttr:$seeds, UnitAttr:$normal);
  let results = (outs AnyTensor:$samples, AnyTensor:$next_position);
}

def Hub_MultinomialOp : Hub_PureOp<"multinomial"> {
  let summary = "`count` classes for each row of [batch, classes] logits, drawn by the softmax of the finite ones";
  let arguments = (ins AnyTensor:$position, AnyTensor:$logits, AnyTensor:$count, DenseI64ArrayAttr:$seeds);
  let results = (outs AnyTensor:$samples, AnyTensor:$next_position);
}
