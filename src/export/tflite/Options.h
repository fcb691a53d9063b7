// What a user can ask of a TFLite file. See docs/convert.md.
#pragma once

#include <string>

namespace tensmith::exporter {

struct TfliteOptions {
  /// "litert", "micro", or a version of TensorFlow Lite such as "2.5".
  std::string runtime = "litert";
  /// Whether an op that builtins cannot express may become a Flex op, or else a custom one.
  bool allowFlex = false;
  bool allowCustomOps = false;
  /// Whether f64 becomes f32.
  bool narrowF64 = false;
  /// Whether weights follow the flatbuffer even in a model under 2 GB.
  bool externalBuffers = false;
};

} // namespace tensmith::exporter
