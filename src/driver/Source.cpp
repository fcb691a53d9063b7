#include "driver/Source.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Signature.h"
#include "formats/tflite/Reader.h"
#include "import/Import.h"
#include "support/Error.h"
#include "support/Nesting.h"

#include <llvm/Support/SourceMgr.h>
#include <mlir/IR/Diagnostics.h>
#include <mlir/Parser/Parser.h>

namespace tensmith::driver {
namespace {

using File = std::shared_ptr<const MappedFile>;

/// A file is hashed in pieces, so that a large one never lies in memory whole.
constexpr size_t kDigestPieceBytes = size_t{16} << 20;

passes::OwnedModule importTflite(const File& file, mlir::MLIRContext& context) {
  return import::fromTflite(*tflite::read(file, context));
}

bool isMlirText(const MappedFile& file) {
  return !file.text().take_front(4096).contains('\0') && file.text().contains("func.func");
}

passes::OwnedModule parseHub(const File& file, mlir::MLIRContext& context) {
  checkNesting(*file);
  std::string fault;
  const mlir::ScopedDiagnosticHandler handler(&context, [&](mlir::Diagnostic& diagnostic) {
    if (!fault.empty() || diagnostic.getSeverity() != mlir::DiagnosticSeverity::Error) return;
    const auto place = diagnostic.getLocation()->findInstanceOf<mlir::FileLineColLoc>();
    const std::string line = place ? format(":{}:{}", place.getLine(), place.getColumn()) : "";
    fault = format("{}{}: {}", file->path(), line, diagnostic.str());
  });
  // The copy ends in the NUL that the lexer needs.
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(file->text(), file->path()), {});
  passes::OwnedModule module = mlir::parseSourceFile<mlir::ModuleOp>(sources, &context);
  if (!module) throw Error(fault);
  for (const llvm::StringRef key : {hub::kDefaultEntryAttribute, hub::kInitializerAttribute}) {
    const auto name = module->getOperation()->getAttrOfType<mlir::FlatSymbolRefAttr>(key);
    if (module->getOperation()->hasAttr(key) && !(name && module->lookupSymbol<mlir::func::FuncOp>(name.getValue())))
      fail("{}: {} must be the symbol of a function, as in @main", file->path(), key);
  }
  for (mlir::func::FuncOp function : module->getOps<mlir::func::FuncOp>()) {
    if (!function.getBody().hasOneBlock())
      fail("{}: the function '{}' must have a body of one block", file->path(), function.getName());
    for (const mlir::Type type : llvm::concat<const mlir::Type>(function.getArgumentTypes(), function.getResultTypes()))
      if (!mlir::isa<mlir::TensorType>(type))
        fail("{}: the function '{}' must take and return tensors, not {}", file->path(), function.getName(), type);
  }
  return module;
}

} // namespace

struct Source::Format {
  llvm::StringLiteral name;
  bool (*recognizes)(const MappedFile& file);
  passes::OwnedModule (*import)(const File& file, mlir::MLIRContext& context);
};

const Source::Format& Source::formatOf(const MappedFile& file) {
  static constexpr std::array<Format, 2> kFormats = {{
      {"tflite", [](const MappedFile& candidate) { return tflite::isTflite(candidate.bytes()); }, importTflite},
      {"mlir", isMlirText, parseHub},
  }};
  for (const Format& candidate : kFormats)
    if (candidate.recognizes(file)) return candidate;
  fail("'{}' ({} bytes) is not a model: it is neither a TFLite file nor MLIR text in the hub dialect", file.path(),
       file.bytes().size());
}

Source::Source(const std::string& path) : file_(MappedFile::open(path)), format_(formatOf(*file_)) {}

llvm::StringRef Source::formatName() const { return format_.name; }

Digest Source::digest() {
  if (digest_) return *digest_;
  Digest digest;
  for (llvm::StringRef rest = file_->text(); !rest.empty(); rest = rest.substr(kDigestPieceBytes)) {
    digest = Digest::of(digest, Digest::ofBytes(rest.take_front(kDigestPieceBytes)));
    file_->evict();
  }
  return digest_.emplace(digest);
}

mlir::ModuleOp Source::module() {
  if (!context_) {
    context_ = std::make_unique<mlir::MLIRContext>(mlir::MLIRContext::Threading::DISABLED);
    context_->loadDialect<hub::HubDialect>();
  }
  if (!module_) module_ = hold(format_.import(file_, *context_));
  return module_->get();
}

HeldModule Source::hold(passes::OwnedModule module) {
  std::erase_if(held_, [](const auto& earlier) { return earlier.expired(); });
  HeldModule held = std::make_shared<const passes::OwnedModule>(std::move(module));
  held_.push_back(held);
  return held;
}

void Source::releaseDeadWeights() {
  llvm::SmallVector<mlir::Operation*> roots;
  for (const auto& weak : held_)
    if (const HeldModule module = weak.lock()) roots.push_back(module->get());
  if (!roots.empty()) hub::releaseDeadBlobs(roots);
  file_->evict();
}

} // namespace tensmith::driver
