// MLIR's syntax allows much that no other format can say. That is refused here, before even a verifier sees it, so that
// the importers and the passes can assume of text what they can of any other model.
#include "dialects/hub/Parsing.h"

#include "dialects/hub/CoreOps.h"
#include "dialects/hub/Signature.h"
#include "support/Error.h"
#include "support/Nesting.h"
#include "support/TensorLimits.h"

#include <llvm/Support/SourceMgr.h>
#include <mlir/IR/Diagnostics.h>
#include <mlir/Parser/Parser.h>

namespace tensmith {
namespace {

using mlir::Operation;
using mlir::func::FuncOp;

void checkZeroPoints(ShapeRef zeroPoints) {
  for (const int64_t zeroPoint : zeroPoints)
    if (zeroPoint < INT32_MIN || zeroPoint > UINT32_MAX) fail("the zero point {} has more than 32 bits", zeroPoint);
}

void checkType(mlir::Type type) {
  if (const auto whole = mlir::dyn_cast<mlir::quant::UniformQuantizedType>(type)) checkZeroPoints(whole.getZeroPoint());
  if (const auto each = mlir::dyn_cast<mlir::quant::UniformQuantizedPerAxisType>(type))
    checkZeroPoints(each.getZeroPoints());
  if (const auto integer = mlir::dyn_cast<mlir::IntegerType>(type);
      integer && (integer.getWidth() == 0 || integer.getWidth() > 64))
    fail("the type {} is not supported: integers have from 1 to 64 bits", type);
  if (const auto shaped = mlir::dyn_cast<mlir::ShapedType>(type); shaped && shaped.hasRank())
    checkTensorLimits(DType::U8, shaped.getShape());
}

/// The parser takes pairs of numbers for a tensor of single ones.
void checkElements(mlir::DenseIntOrFPElementsAttr elements) {
  bool isSplat = false;
  if (!mlir::DenseElementsAttr::isValidRawBuffer(elements.getType(), elements.getRawData(), isSplat))
    fail("the elements of a constant do not fit its type, {}", mlir::Type(elements.getType()));
}

void checkResource(mlir::DenseResourceElementsAttr elements) {
  if (!elements.getType().hasStaticShape())
    fail("a constant must have a fixed shape, but has the type {}", mlir::Type(elements.getType()));
}

void checkPlace(Operation* op) {
  for (mlir::Region& region : op->getRegions())
    if (!region.empty() && !region.hasOneBlock())
      fail("its region must be one block, but has {}", region.getBlocks().size());
  if (mlir::isa<FuncOp, mlir::ModuleOp>(op) && op->getParentOfType<FuncOp>()) fail("it cannot be inside a function");
}

/// MLIR checks this only after the ops themselves, whose shape rules look at what gives their operands.
void checkOperands(Operation* op) {
  for (mlir::OpOperand& use : op->getOpOperands()) {
    Operation* user = use.get().getParentBlock()->findAncestorOpInBlock(*op);
    Operation* producer = use.get().getDefiningOp();
    const bool isOrdered = llvm::isa_and_present<hub::HubDialect>(op->getDialect());
    if (user == nullptr || (isOrdered && producer != nullptr && !producer->isBeforeInBlock(user)))
      fail("operand #{} does not dominate this use", use.getOperandNumber());
  }
}

/// Emits a diagnostic for the first op that is at fault.
mlir::LogicalResult verifyForms(mlir::ModuleOp module) {
  std::string fault;
  // An exception must not pass through MLIR's walks.
  const auto noting = [&](auto check, auto subject) {
    try {
      check(subject);
    } catch (const Error& error) {
      fault = error.what();
    }
  };
  mlir::AttrTypeWalker walker;
  walker.addWalk([&](mlir::Type type) { noting(checkType, type); });
  walker.addWalk([&](mlir::TypedAttr attribute) { walker.walk(attribute.getType()); });
  walker.addWalk([&](mlir::DenseIntOrFPElementsAttr elements) { noting(checkElements, elements); });
  walker.addWalk([&](mlir::DenseResourceElementsAttr elements) { noting(checkResource, elements); });
  const auto visit = [&](Operation* op) {
    noting(checkPlace, op);
    noting(checkOperands, op);
    walker.walk(op->getAttrDictionary());
    for (const mlir::Type type : op->getResultTypes()) walker.walk(type);
    for (mlir::Region& region : op->getRegions())
      for (const mlir::Type type : region.getArgumentTypes()) walker.walk(type);
    if (fault.empty()) return mlir::WalkResult::advance();
    // emitOpError would print the op, which such a fault can crash.
    return mlir::WalkResult(mlir::emitError(op->getLoc()) << "'" << op->getName() << "' op " << fault);
  };
  return mlir::failure(module->walk<mlir::WalkOrder::PreOrder>(visit).wasInterrupted());
}

/// Keeps the first error that is reported while it lives, with its line and column.
class Reading {
public:
  Reading(const MappedFile& file, mlir::MLIRContext& context)
      : file_(file), context_(context), handler_(&context, [this](mlir::Diagnostic& diagnostic) { note(diagnostic); }) {
  }

  /// Not verified, and null if the syntax is wrong.
  mlir::OwningOpRef<mlir::ModuleOp> parse() {
    // The copy ends in the NUL that the lexer needs.
    llvm::SourceMgr sources;
    sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(file_.text(), file_.path()), {});
    return mlir::parseSourceFile<mlir::ModuleOp>(sources, {&context_, /*verifyAfterParse=*/false});
  }

  [[noreturn]] void refuse() const { throw Error(fault_); }

private:
  void note(mlir::Diagnostic& diagnostic) {
    if (!fault_.empty() || diagnostic.getSeverity() != mlir::DiagnosticSeverity::Error) return;
    const auto place = diagnostic.getLocation()->findInstanceOf<mlir::FileLineColLoc>();
    const std::string line = place ? format(":{}:{}", place.getLine(), place.getColumn()) : "";
    fault_ = format("{}{}: {}", file_.path(), line, diagnostic.str());
  }

  const MappedFile& file_;
  mlir::MLIRContext& context_;
  std::string fault_;
  mlir::ScopedDiagnosticHandler handler_;
};

} // namespace

mlir::OwningOpRef<mlir::ModuleOp> parseModule(const MappedFile& file, mlir::MLIRContext& context) {
  checkNesting(file);
  Reading reading(file, context);
  auto module = reading.parse();
  if (!module || mlir::failed(verifyForms(*module)) || mlir::failed(mlir::verify(*module))) reading.refuse();
  return module;
}

void checkForms(const MappedFile& file, mlir::MLIRContext& context) {
  Reading reading(file, context);
  if (const auto module = reading.parse(); module && mlir::failed(verifyForms(*module))) reading.refuse();
}

void checkSymbols(mlir::ModuleOp module) {
  const mlir::SymbolTable symbols(module);
  for (const llvm::StringRef key : {hub::kDefaultEntryAttribute, hub::kInitializerAttribute}) {
    const auto name = module->getAttrOfType<mlir::FlatSymbolRefAttr>(key);
    if (module->hasAttr(key) && !(name && symbols.lookup<FuncOp>(name.getValue())))
      fail("{} must be the symbol of a function, as in @main", key);
  }
  module.walk([&](Operation* op) {
    if (!mlir::isa<hub::ReadOp, hub::AssignOp>(op)) return;
    const llvm::StringRef name = op->getAttrOfType<mlir::FlatSymbolRefAttr>("variable").getValue();
    if (!symbols.lookup<hub::VariableOp>(name)) fail("there is no variable '{}'", name);
  });
}

void checkFunctions(mlir::ModuleOp module) {
  for (FuncOp function : module.getOps<FuncOp>()) {
    if (!function.getBody().hasOneBlock()) fail("the function '{}' must have a body of one block", function.getName());
    if (!mlir::isa<mlir::func::ReturnOp>(function.front().back()))
      fail("the function '{}' must end in a return", function.getName());
    for (const mlir::Type type : llvm::concat<const mlir::Type>(function.getArgumentTypes(), function.getResultTypes()))
      if (!mlir::isa<mlir::TensorType>(type))
        fail("the function '{}' must take and return tensors, not {}", function.getName(), type);
  }
}

} // namespace tensmith
