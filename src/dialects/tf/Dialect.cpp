#include "dialects/tf/Dialect.h"

#include "dialects/hub/Dialect.h"
#include "dialects/hub/TableOp.h"
#include "dialects/tf/Executor.h"
#include "dialects/tf/ResultNames.h"
#include "dialects/tf/SavedModel.h"
#include "support/Error.h"

#include <mlir/Dialect/Quant/IR/Quant.h>

namespace tensmith::tf {
namespace {

using mlir::Operation;

void checkConstant(Operation* op) {
  checkOp(op);
  auto value = mlir::dyn_cast<mlir::TypedAttr>(op->getAttr("value"));
  const mlir::Type result = op->getResultTypes().front();
  if (!value) fail("its value must be a tensor");
  const bool sameElements = mlir::isa<QIntType>(plainElementOf(result))
                                ? dtypeOf(result) == dtypeOf(value.getType())
                                : plainElementOf(result) == plainElementOf(value.getType());
  if (!sameElements || mlir::failed(mlir::verifyCompatibleShape(result, value.getType())))
    fail("its value has the type {}, but its result {}", value.getType(), result);
}

void checkRegion(mlir::Region& region, size_t arguments, size_t results) {
  const size_t given = checkBody(region, "tf.Yield", arguments).back().getNumOperands();
  if (given != results)
    fail("its region {} must yield {} values, but yields {}", region.getRegionNumber(), results, given);
}

void checkBranches(Operation* op) {
  const bool isIf = opName(op) == "IfRegion";
  if (op->getNumOperands() != 1) fail("it takes 1 input, but has {}", op->getNumOperands());
  if (isIf ? op->getNumRegions() != 2 : op->getNumRegions() == 0)
    fail("it takes {} regions, but has {}", isIf ? "2" : "1 or more", op->getNumRegions());
  for (mlir::Region& region : op->getRegions()) checkRegion(region, 0, op->getNumResults());
}

void checkLoop(Operation* op) {
  const size_t count = op->getNumOperands();
  if (op->getNumRegions() != 2) fail("it takes 2 regions, but has {}", op->getNumRegions());
  if (op->getNumResults() != count) fail("it has {} inputs, but {} outputs", count, op->getNumResults());
  // The condition may yield its arguments too, after its verdict.
  mlir::Block& condition = checkBody(op->getRegion(0), "tf.Yield", count);
  const mlir::ValueRange yielded = condition.back().getOperands();
  if (yielded.empty() || (yielded.size() > 1 && !llvm::equal(yielded.drop_front(), condition.getArguments())))
    fail("its condition must yield one value, which only its arguments may follow");
  checkRegion(op->getRegion(1), count, count);
}

} // namespace

TfDialect::TfDialect(mlir::MLIRContext* context)
    : Dialect(getDialectNamespace(), context, mlir::TypeID::get<TfDialect>()) {
  context->loadDialect<TfTypeDialect, hub::HubDialect>();
  allowUnknownOperations();
  for (const Signature& row : signatures())
    // Two placeholders are different however alike they look.
    registerTableOp(*this, {.name = row.name.str(),
                            .check = row.name == "Const" || row.name == "HostConst" ? checkConstant : checkOp,
                            .isPure = !row.effects && !row.name.starts_with("Placeholder")});
  registerTableOp(*this, {.name = "IfRegion", .check = checkBranches});
  registerTableOp(*this, {.name = "CaseRegion", .check = checkBranches});
  registerTableOp(*this, {.name = "WhileRegion", .check = checkLoop});
  registerTableOp(*this, {.name = "Yield", .isTerminator = true});
  nameResults(*this);
}

void registerDialects(mlir::DialectRegistry& registry) {
  registry.insert<TfDialect, TfTypeDialect, ExecutorDialect, DeviceDialect, SavedModelDialect, mlir::func::FuncDialect,
                  mlir::quant::QuantDialect>();
}

void loadDialects(mlir::MLIRContext& context) {
  context.loadDialect<TfDialect, ExecutorDialect, DeviceDialect, mlir::func::FuncDialect, mlir::quant::QuantDialect>();
}

llvm::StringRef opName(Operation* op) {
  llvm::StringRef name = op == nullptr ? "" : op->getName().getStringRef();
  return name.consume_front("tf.") ? name : "";
}

Operation* create(mlir::OpBuilder& builder, mlir::Location location, llvm::StringRef name, mlir::ValueRange operands,
                  mlir::TypeRange results, llvm::ArrayRef<mlir::NamedAttribute> attributes, unsigned regions) {
  mlir::OperationState state(location, ("tf." + name).str(), operands, results, attributes);
  for (unsigned i = 0; i < regions; ++i) state.addRegion();
  return builder.create(state);
}

mlir::Value createConstant(mlir::OpBuilder& builder, mlir::Location location, const Tensor& value) {
  const mlir::ElementsAttr attribute = toAttribute(value, builder.getContext());
  return create(builder, location, "Const", {}, attribute.getType(), builder.getNamedAttr("value", attribute))
      ->getResult(0);
}

bool hasEffects(Operation* op) {
  if (op->hasTrait<mlir::OpTrait::IsTerminator>()) return false;
  const Signature* signature = signatureOf(opName(op));
  if (op->getNumRegions() != 0 && op->isRegistered())
    return llvm::any_of(op->getRegions(), [](mlir::Region& region) {
      return llvm::any_of(region.getOps(), [](Operation& inner) { return hasEffects(&inner); });
    });
  if (signature == nullptr)
    return !mlir::isa_and_present<ExecutorDialect>(op->getDialect()) && !mlir::isMemoryEffectFree(op);
  const auto stateless = op->getAttrOfType<mlir::BoolAttr>("is_stateless");
  return signature->effects && !(stateless && stateless.getValue());
}

llvm::SmallVector<llvm::StringRef> entryNames(mlir::func::FuncOp function, llvm::StringRef key) {
  llvm::SmallVector<llvm::StringRef> names;
  if (auto entry = function->getAttrOfType<mlir::DictionaryAttr>(kEntryAttribute))
    if (auto text = entry.getAs<mlir::StringAttr>(key)) text.getValue().split(names, ',', -1, false);
  for (llvm::StringRef& name : names) name = name.trim();
  return names;
}

void setEntryNames(mlir::func::FuncOp function, llvm::ArrayRef<std::string> inputs, llvm::ArrayRef<std::string> outputs,
                   llvm::ArrayRef<std::string> controlOutputs) {
  mlir::Builder builder(function.getContext());
  const auto entry = [&](llvm::StringRef key, llvm::ArrayRef<std::string> names) {
    return builder.getNamedAttr(key, builder.getStringAttr(llvm::join(names, ",")));
  };
  function->setAttr(kEntryAttribute, builder.getDictionaryAttr({entry("control_outputs", controlOutputs),
                                                                entry("inputs", inputs), entry("outputs", outputs)}));
}

} // namespace tensmith::tf
