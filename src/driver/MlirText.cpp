#include "driver/MlirText.h"

#include "dialects/hub/Parsing.h"
#include "dialects/hub/Signature.h"
#include "dialects/hub/Version.h"
#include "dialects/stablehlo/Dialect.h"
#include "dialects/tfl/Dialect.h"
#include "export/tflite/Flex.h"
#include "formats/tflite/Text.h"
#include "support/Error.h"

namespace tensmith::driver {
namespace {

void checkVariables(mlir::ModuleOp module, llvm::StringRef path) {
  const mlir::SymbolTable symbols(module);
  module.walk([&](mlir::Operation* op) {
    if (!mlir::isa<hub::ReadOp, hub::AssignOp>(op)) return;
    const llvm::StringRef name = op->getAttrOfType<mlir::FlatSymbolRefAttr>("variable").getValue();
    if (!symbols.lookup<hub::VariableOp>(name)) fail("{}: there is no variable '{}'", path, name);
  });
}

} // namespace

bool isMlirText(const MappedFile& file) {
  return !file.text().take_front(4096).contains('\0') && file.text().contains("func.func");
}

passes::OwnedModule parseMlirText(const File& file, mlir::MLIRContext& context) {
  hub::checkVersion(*file);
  passes::OwnedModule module = parseModule(*file, context);
  for (const llvm::StringRef key : {hub::kDefaultEntryAttribute, hub::kInitializerAttribute}) {
    const auto name = module->getOperation()->getAttrOfType<mlir::FlatSymbolRefAttr>(key);
    if (module->getOperation()->hasAttr(key) && !(name && module->lookupSymbol<mlir::func::FuncOp>(name.getValue())))
      fail("{}: {} must be the symbol of a function, as in @main", file->path(), key);
  }
  checkVariables(*module, file->path());
  // These have tuples and tokens too, and their importer checks them.
  if (hlo::holdsHlo(*module)) return module;
  for (mlir::func::FuncOp function : module->getOps<mlir::func::FuncOp>()) {
    if (!function.getBody().hasOneBlock())
      fail("{}: the function '{}' must have a body of one block", file->path(), function.getName());
    if (!mlir::isa<mlir::func::ReturnOp>(function.front().back()))
      fail("{}: the function '{}' must end in a return", file->path(), function.getName());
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
