// Writes a model in another format, and checks that it still computes the same.
#pragma once

#include "driver/run/Model.h"
#include "export/Prepare.h"
#include "export/tflite/Options.h"

namespace tensmith::driver {

struct ConvertOptions {
  /// That of the format, such as ".tflite"; by default the path's own.
  std::string extension;
  /// One of outputDialects(). By default that of the file's format, or for MLIR text the source's own.
  std::string dialect;
  /// Without a signature or outputs, all signatures are written. The shapes of its feeds are fixed in the result.
  Request request;
  /// Further signatures to write after the request's. None of them may fail.
  std::vector<std::string> otherSignatures;
  /// Whether the inputs that are fed come first, in that order.
  bool ordersInputs = false;
  /// A change to the hub module that need not keep its values, such as quantisation. The check then starts from there.
  std::function<void(mlir::ModuleOp)> transform;
  exporter::TfliteOptions tflite;
  /// Whether a .tflite's inputs and outputs have the names of a SavedModel's tensors, and only its signatures the keys.
  bool keepsTensorNames = false;
  /// Whether even a model that has the dialect already is optimised and lowered again.
  bool rebuild = false;
  bool verify = true;
  /// Inputs of the first signature to check with. The others are made up.
  std::vector<NamedTensor> samples;
};

struct Conversion {
  int64_t sourceBytes = 0, resultBytes = 0;
  /// The keys of the signatures that were written, and how many of them passed the check.
  std::vector<std::string> signatures;
  int64_t verified = 0;
  /// Over all outputs that were checked, as a share of each one's largest value.
  double largestError = 0;
  std::vector<std::string> warnings;
};

std::vector<std::string> outputDialects();
/// Throws unless the path's extension is that of a known format, which can hold the dialect.
void checkOutput(const std::string& path, const ConvertOptions& options);

/// If it throws, the file at `path` stays as it was.
Conversion convert(Model& model, const std::string& path, const ConvertOptions& options);

/// exporter::gather and exporter::optimize, for a signature from each request.
HeldModule prepare(Model& model, llvm::ArrayRef<Request> requests, exporter::Keeps keeps);

} // namespace tensmith::driver
