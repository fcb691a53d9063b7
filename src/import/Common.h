// The ops that TensorFlow and TFLite define alike, with the same inputs and the same names for their options.
#pragma once

#include "import/Layout.h"
#include "import/Node.h"

namespace tensmith::import {

void importShape(Node& node);
void importRank(Node& node);
void importBroadcast(Node& node);
void importFill(Node& node);
void importZerosLike(Node& node);
void importRange(Node& node);
void importBroadcastArgs(Node& node);

void importExpandDims(Node& node);
void importSqueeze(Node& node);
void importTranspose(Node& node);
void importSpaceToBatch(Node& node);
void importBatchToSpace(Node& node);
void importTile(Node& node);
void importPad(Node& node);
void importMirrorPad(Node& node);

void importSlice(Node& node);
/// What a strided slice selects: its masks, and its begin, end and strides from input `first` on.
SliceIndex sliceIndex(Node& node, size_t first);
void importSplit(Node& node);
void importSplitV(Node& node);
void importUnpack(Node& node);
void importReverse(Node& node);

/// The first version of Select, which also takes a vector of conditions, one for each row.
void importSelect(Node& node);
void importScatterNd(Node& node);
/// The inputs are the positions, the shape, the values there, and the value elsewhere.
void importSparseToDense(Node& node);
void importOneHot(Node& node);
void importMatrixDiag(Node& node);
void importMatrixSetDiag(Node& node);
void importReverseSequence(Node& node);

/// The axes of input 0 that input 1 lists, ascending. They may repeat there, and those of a scalar are ignored.
Shape reducedAxes(Node& node);
void importBucketize(Node& node);

template <hub::Reduce Kind>
void importArgReduction(Node& node) {
  const int64_t axis = normalizeAxis(node.knownInteger(1), hub::rankOf(node.input()));
  node.setResult(node.make<hub::ArgReduceOp>(node.type(node.resultType()), node.stored(node.input()), Kind, axis));
}

template <hub::Reduce Kind>
void importCumulation(Node& node) {
  const int64_t axis = normalizeAxis(node.knownInteger(1), hub::rankOf(node.input()));
  node.setResult(node.make<hub::CumulateOp>(node.element(), node.input(), Kind, axis, node.boolOption("exclusive"),
                                            node.boolOption("reverse")));
}

} // namespace tensmith::import
