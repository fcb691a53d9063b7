// The releases in which Keras changed what a layer computes. A model means what it meant to the release that saved it,
// since its weights were trained that way.
#pragma once

#include "formats/keras/Model.h"

namespace tensmith::import::layers {

/// A merged position counts if it does in any input, where before it had to in all. Multiply, Maximum and Minimum
/// leave hidden operands out.
inline constexpr keras::Version kMergesUniteMasks{3, 4};
/// Resizing gives integers for integers.
inline constexpr keras::Version kResizingKeepsIntegers{3, 6};
/// MultiHeadAttention takes the masks off the very tensors that it is given, so their later readers find none.
inline constexpr keras::Version kAttentionTakesMasks{3, 8};
/// Outside training, RandomCrop does nothing, where before it fitted the image to its size.
inline constexpr keras::Version kRandomCropIsIdle{3, 8};
/// A row that is wholly hidden gives zeros instead of equal shares: in Softmax, and later in attention without heads.
inline constexpr keras::Version kSoftmaxZeroesHidden{3, 10};
inline constexpr keras::Version kAttentionZeroesHidden{3, 16};
/// Recurrent layers and TimeDistributed no longer hand their mask on to the next layer.
inline constexpr keras::Version kSequencesDropMasks{3, 16};

} // namespace tensmith::import::layers
