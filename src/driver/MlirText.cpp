#include "driver/MlirText.h"

#include "dialects/hub/Signature.h"
#include "dialects/hub/Version.h"
#include "dialects/stablehlo/Dialect.h"
#include "dialects/tfl/Dialect.h"
#include "export/tflite/Flex.h"
#include "formats/tflite/Text.h"
#include "support/Error.h"
#include "support/Nesting.h"

#include <llvm/Support/SourceMgr.h>
#include <mlir/IR/Diagnostics.h>
#include <mlir/Parser/Parser.h>

namespace tensmith::driver {

bool isMlirText(const MappedFile& file) {
  return !file.text().take_front(4096).contains('\0') && file.text().contains("func.func");
}

passes::OwnedModule parseMlirText(const File& file, mlir::MLIRContext& context) {
  checkNesting(*file);
  hub::checkVersion(*file);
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
  // These have tuples and tokens too, and their importer checks them.
  if (hlo::holdsHlo(*module)) return module;
  for (mlir::func::FuncOp function : module->getOps<mlir::func::FuncOp>()) {
    if (!function.getBody().hasOneBlock())
      fail("{}: the function '{}' must have a body of one block", file->path(), function.getName());
    for (const mlir::Type type : llvm::concat<const mlir::Type>(function.getArgumentTypes(), function.getResultTypes()))
      if (!mlir::isa<mlir::TensorType>(type))
        fail("{}: the function '{}' must take and return tensors, not {}", file->path(), function.getName(), type);
  }
  return module;
}

void normalizeTflText(mlir::ModuleOp module) {
  bool isTfl = module->hasAttr(tfl::kSignaturesAttribute);
  module.walk([&](mlir::Operation* op) { isTfl = isTfl || op->getName().getDialectNamespace() == "tfl"; });
  if (!isTfl) return;
  exporter::lite::wrapFlexOps(module);
  tflite::normalizeText(module);
}

} // namespace tensmith::driver
