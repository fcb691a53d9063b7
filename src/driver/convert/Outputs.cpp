#include "driver/convert/Outputs.h"

#include "dialects/hub/Version.h"
#include "dialects/stablehlo/Dialect.h"
#include "dialects/tf/Dialect.h"
#include "dialects/tf/SavedModel.h"
#include "dialects/tfl/Dialect.h"
#include "dialects/tfl/Versions.h"
#include "export/stablehlo/Export.h"
#include "export/tensorflow/Export.h"
#include "export/tensorflow/Freeze.h"
#include "export/tflite/Editing.h"
#include "export/tflite/Export.h"
#include "formats/tensorflow/Text.h"
#include "formats/tensorflow/Writer.h"
#include "formats/tflite/Writer.h"
#include "passes/tf/Rewrites.h"

namespace tensmith::driver {
namespace {

using passes::OwnedModule;

void placeBuffers(mlir::ModuleOp module, const Job& job) {
  if (job.options.tflite.externalBuffers)
    tfl::setMetadata(module, tflite::kBufferLocationName,
                     mlir::StringAttr::get(module.getContext(), tflite::kBufferLocationValue));
}

/// Text is also how a graph that cannot run is looked at, so such a one is written too.
void addShapes(mlir::ModuleOp edge, const Job& job) {
  try {
    passes::inferTfShapes(edge);
  } catch (const Error& error) {
    job.warnings.push_back(format("shapes are not inferred: {}", error.what()));
  }
}

bool adaptTf(mlir::ModuleOp edge, const Job& job) {
  if (job.hasSignatures && job.source.formatName() == "graphdef") addShapes(edge, job);
  const auto functions = edge.getOps<mlir::func::FuncOp>();
  const auto isSignature = [](mlir::func::FuncOp function) { return function->hasAttr(tf::kExportedNamesAttribute); };
  if (job.hasSignatures || job.source.formatName() == "graphdef" || llvm::none_of(functions, isSignature)) return true;
  Request request = job.options.request;
  if (request.signature.empty() && request.outputs.empty()) request.signature = job.source.signatures().front();
  request.variables = {{"*"}};
  exporter::freeze(edge, passes::initialState(job.source.select(request)->get()));
  return true;
}

OwnedModule tfFromHub(mlir::ModuleOp prepared, const Job& job) {
  OwnedModule module = prepared.clone();
  exporter::toTensorflow(*module, job.passOptions);
  return module;
}

bool adaptTfl(mlir::ModuleOp edge, const Job& job) {
  const exporter::TfliteOptions& options = job.options.tflite;
  if (options.narrowF64) return false;
  exporter::lite::narrowTo(edge, job.options.request, job.warnings);
  placeBuffers(edge, job);
  try {
    if (!tfl::Runtime(options.runtime).isLatest()) exporter::setVersions(edge, options.runtime);
    return true;
  } catch (const Error&) {
    // Other ops may do the work of those that the runtime lacks.
    return false;
  }
}

OwnedModule tflFromHub(mlir::ModuleOp prepared, const Job& job) {
  const bool wasTfl = job.source.dialect() == "tfl";
  OwnedModule module = prepared.clone();
  const bool namesTensorsLast = wasTfl || (job.options.keepsTensorNames && job.source.formatName() == "saved_model");
  exporter::toTflite(*module, job.options.tflite, namesTensorsLast, job.warnings);
  if (wasTfl) exporter::lite::carryMetadata(job.source.edge()->get(), *module);
  if (!job.options.request.outputs.empty()) exporter::lite::dropOutputMetadata(*module, job.warnings);
  placeBuffers(*module, job);
  return module;
}

template <const llvm::StringLiteral& Dialect>
OwnedModule toHlo(mlir::ModuleOp prepared, const Job& job) {
  return exporter::toStablehlo(prepared, Dialect, job.passOptions, job.warnings);
}

/// A module stays as it is unless something in it is chosen or fixed.
bool adaptHlo(mlir::ModuleOp, const Job& job) {
  const Request& request = job.options.request;
  return request.signature.empty() && request.outputs.empty() && request.feeds.empty();
}

OwnedModule versionedHub(mlir::ModuleOp prepared, const Job&) {
  OwnedModule module = prepared.clone();
  module.get()->setAttr(hub::kVersionAttribute, mlir::Builder(prepared).getI64IntegerAttr(hub::kVersion));
  return module;
}

constexpr OutputDialect kDialects[] = {
    {hlo::kStablehlo, toHlo<hlo::kStablehlo>, nullptr, adaptHlo},
    {hlo::kMhlo, toHlo<hlo::kMhlo>, nullptr, adaptHlo},
    {"hub", versionedHub, [](hub::CompositeOp) { return true; }},
    {"tf", tfFromHub, exporter::staysWholeForTensorflow, adaptTf},
    {"tfl", tflFromHub, exporter::isTfliteOp, adaptTfl},
};

/// Passes what is printed on to a file. A stream cannot throw, so it keeps the first error.
class FileStream final : public llvm::raw_ostream {
public:
  explicit FileStream(AtomicFile& file) : file_(file) { SetBufferSize(size_t{1} << 20); }

  void finish() {
    flush();
    if (error_) std::rethrow_exception(error_);
  }

private:
  void write_impl(const char* bytes, size_t size) override {
    written_ += size;
    try {
      if (!error_) file_.write(llvm::StringRef(bytes, size));
    } catch (const Error&) {
      error_ = std::current_exception();
    }
  }
  uint64_t current_pos() const override { return written_; }

  AtomicFile& file_;
  uint64_t written_ = 0;
  std::exception_ptr error_;
};

void writeText(mlir::ModuleOp module, AtomicFile& file) {
  // Only locations hold the names of the hub's nodes, and of TensorFlow's.
  const bool hasNames = module
                            .walk([](mlir::Operation* op) {
                              return mlir::isa_and_present<hub::HubDialect, tf::TfDialect>(op->getDialect())
                                         ? mlir::WalkResult::interrupt()
                                         : mlir::WalkResult::advance();
                            })
                            .wasInterrupted();
  graphdef::prepareText(module);
  FileStream stream(file);
  module.print(stream, mlir::OpPrintingFlags().enableDebugInfo(hasNames));
  stream.finish();
}

constexpr OutputFormat kFormats[] = {
    {".tflite", "tfl", tflite::write},
    {".lite", "tfl", tflite::write},
    {".pb", "tf", graphdef::writeBinary, false},
    {".pbtxt", "tf", graphdef::writeText, false},
    {".mlir", "", writeText},
};

} // namespace

std::vector<std::string> outputDialects() {
  std::vector<std::string> names;
  for (const OutputDialect& dialect : kDialects) names.push_back(dialect.name.str());
  return names;
}

const OutputFormat& outputFormatOf(llvm::StringRef path) {
  std::vector<llvm::StringRef> extensions;
  for (const OutputFormat& known : kFormats) {
    if (path.ends_with_insensitive(known.extension)) return known;
    extensions.push_back(known.extension);
  }
  fail("the name '{}' does not tell the format: it must end in one of {}", path, llvm::join(extensions, ", "));
}

const OutputDialect& outputDialectNamed(llvm::StringRef name) {
  for (const OutputDialect& dialect : kDialects)
    if (dialect.name == name) return dialect;
  fail("the dialect '{}' cannot be written; choose one of {} with --to", name, llvm::join(outputDialects(), ", "));
}

} // namespace tensmith::driver
