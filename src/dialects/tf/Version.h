// The release of TensorFlow that a new module is written for.
#pragma once

namespace tensmith::tf {

/// The version of the graphs of TensorFlow 2.19, whose ops the table lists.
inline constexpr int kProducer = 2129;

} // namespace tensmith::tf
