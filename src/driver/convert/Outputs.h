// The dialects that a model can be converted to, and the formats that hold them.
#pragma once

#include "driver/convert/Convert.h"
#include "support/AtomicFile.h"

namespace tensmith::driver {

/// One conversion under way.
struct Job {
  Source& source;
  const ConvertOptions& options;
  std::vector<std::string>& warnings;
  passes::Options passOptions = {};
  /// See OutputFormat.
  bool hasSignatures = true;
};

struct OutputDialect {
  llvm::StringLiteral name;
  /// Takes a module from prepare(), which it may change.
  passes::OwnedModule (*fromHub)(mlir::ModuleOp prepared, const Job& job);
  /// The composites that `fromHub` wants whole; null for none.
  exporter::Keeps keeps = nullptr;
  /// For a source in this dialect: applies the options to what Source::edge gave for their request, or returns false
  /// to go by way of the hub. If it is null, every model goes that way.
  bool (*adapt)(mlir::ModuleOp edge, const Job& job) = nullptr;
};

struct OutputFormat {
  llvm::StringLiteral extension;
  /// The only one that it can hold; empty for any.
  llvm::StringLiteral dialect;
  void (*write)(mlir::ModuleOp module, AtomicFile& file);
  /// Whether the file says which tensors are its inputs and outputs.
  bool hasSignatures = true;
};

/// Both throw if there is none.
const OutputFormat& outputFormatOf(llvm::StringRef path);
const OutputDialect& outputDialectNamed(llvm::StringRef name);

} // namespace tensmith::driver
