#include "driver/source/MlirText.h"

#include "dialects/hub/Parsing.h"
#include "dialects/hub/Version.h"
#include "dialects/stablehlo/Dialect.h"
#include "dialects/tfl/Dialect.h"
#include "export/tflite/Flex.h"
#include "formats/tflite/Text.h"
#include "support/Error.h"

namespace tensmith::driver {

bool isMlirText(const MappedFile& file) {
  return !file.text().take_front(4096).contains('\0') && file.text().contains("func.func");
}

passes::OwnedModule parseMlirText(const File& file, mlir::MLIRContext& context) {
  hub::checkVersion(*file);
  passes::OwnedModule module = parseModule(*file, context);
  try {
    checkModel(*module);
  } catch (const Error& error) {
    fail("{}: {}", file->path(), error.what());
  }
  return module;
}

void checkModel(mlir::ModuleOp module) {
  checkSymbols(module);
  // These have tuples and tokens too, and their importer checks them.
  if (!hlo::holdsHlo(module)) checkFunctions(module);
}

void normalizeTflText(mlir::ModuleOp module) {
  bool isTfl = module->hasAttr(tfl::kSignaturesAttribute);
  module.walk([&](mlir::Operation* op) { isTfl = isTfl || op->getName().getDialectNamespace() == "tfl"; });
  if (!isTfl) return;
  exporter::lite::wrapFlexOps(module);
  tflite::normalizeText(module);
}

} // namespace tensmith::driver
