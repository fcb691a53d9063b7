// What the handles of TFLite's API stand for.
#pragma once

#include "compat/tflite/Reporter.h"
#include "compat/tflite/Subgraph.h"

struct TfLiteModel {
  tensmith::lite::ModelHandle handle;
};

struct TfLiteInterpreterOptions {
  int32_t threads = 1;
  /// Those of an XNNPACK delegate.
  int32_t delegateThreads = 1;
  bool cancellable = false;
  tensmith::lite::Reporter reporter;
};

struct TfLiteInterpreter {
  TfLiteInterpreter(const TfLiteModel& source, const TfLiteInterpreterOptions& options);

  /// It is made when it is first asked for.
  tensmith::lite::Subgraph& subgraph(size_t index) const;
  tensmith::lite::Subgraph& primary() const { return *subgraphs.front(); }

  TfLiteInterpreterOptions options;
  tensmith::lite::ModelHandle model;
  const tensmith_tflite* file = nullptr;
  /// The API hands out tensors to write through a pointer to const.
  mutable std::vector<std::unique_ptr<tensmith::lite::Subgraph>> subgraphs;
};

namespace tensmith::lite {

/// Throws for a negative rank, and for sizes that are missing.
Dims dimsAt(const int* sizes, int32_t rank);

} // namespace tensmith::lite
