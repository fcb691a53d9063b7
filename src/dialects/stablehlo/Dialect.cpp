#include "dialects/stablehlo/Dialect.h"

#include "dialects/hub/TableOp.h"
#include "dialects/stablehlo/Attributes.h"
#include "dialects/stablehlo/OpTable.h"
#include "dialects/stablehlo/Syntax.h"

#include <mlir/Dialect/Quant/IR/Quant.h>
#include <mlir/IR/DialectImplementation.h>

namespace tensmith::hlo {
namespace {

void checkCount(llvm::StringRef what, Count wanted, size_t found) {
  if (std::cmp_less(found, wanted.least) || (!wanted.orMore && std::cmp_greater(found, wanted.least)))
    fail("must have {}{} {}{}, but has {}", wanted.orMore ? "at least " : "", wanted.least, what,
         wanted.least == 1 ? "" : "s", found);
}

void check(const OpInfo& info, mlir::Operation* op) {
  checkCount("operand", info.operands, op->getNumOperands());
  checkCount("result", info.results, op->getNumResults());
  checkCount("region", info.regions, op->getNumRegions());
  for (mlir::Region& region : op->getRegions())
    if (!region.hasOneBlock() || region.front().empty() || rowName(&region.front().back()) != "return")
      fail("must have regions of one block that ends with {}.return", op->getName().getDialectNamespace());
  for (const Field& field : info.fields) {
    if (const mlir::Attribute value = op->getAttr(field.name))
      checkField(field, value);
    else if (!field.isOptional)
      fail("needs the attribute '{}'", field.name);
  }
}

/// The types and attributes of these dialects are kept as their text; Attributes.h reads it.
template <class Self>
class TableDialect : public mlir::Dialect {
public:
  mlir::Attribute parseAttribute(mlir::DialectAsmParser& parser, mlir::Type) const override {
    return textAttribute(getContext(), getNamespace(), parser.getFullSymbolSpec());
  }

  mlir::Type parseType(mlir::DialectAsmParser& parser) const override {
    return mlir::OpaqueType::get(mlir::StringAttr::get(getContext(), getNamespace()), parser.getFullSymbolSpec());
  }

private:
  friend Self;

  TableDialect(mlir::MLIRContext* context, llvm::ArrayRef<OpInfo> table)
      : Dialect(Self::getDialectNamespace(), context, mlir::TypeID::get<Self>()) {
    context->loadDialect<mlir::func::FuncDialect, mlir::quant::QuantDialect>();
    allowUnknownOperations();
    for (const OpInfo& info : table) {
      TableOp row{.name = info.name.str(),
                  .check = std::bind_front(check, std::cref(info)),
                  .isProperty = [&info](llvm::StringRef key) { return info.find(key) != nullptr; },
                  .parse = std::bind_front(parseCustom, std::cref(info)),
                  .isPure = !info.hasEffects && info.regions.least == 0,
                  .isTerminator = info.name == "return"};
      if (printsCustom(info, getNamespace())) row.print = std::bind_front(printCustom, std::cref(info));
      registerTableOp(*this, std::move(row));
    }
  }
};

struct StablehloDialect : TableDialect<StablehloDialect> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StablehloDialect)
  explicit StablehloDialect(mlir::MLIRContext* context) : TableDialect(context, hloOps()) {}
  static constexpr llvm::StringLiteral getDialectNamespace() { return kStablehlo; }
};

struct MhloDialect : TableDialect<MhloDialect> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(MhloDialect)
  explicit MhloDialect(mlir::MLIRContext* context) : TableDialect(context, hloOps()) {}
  static constexpr llvm::StringLiteral getDialectNamespace() { return kMhlo; }
};

struct ChloDialect : TableDialect<ChloDialect> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ChloDialect)
  explicit ChloDialect(mlir::MLIRContext* context) : TableDialect(context, chloOps()) {}
  static constexpr llvm::StringLiteral getDialectNamespace() { return kChlo; }
};

} // namespace

void registerDialects(mlir::DialectRegistry& registry) {
  registry.insert<StablehloDialect, MhloDialect, ChloDialect, mlir::func::FuncDialect, mlir::quant::QuantDialect>();
}

void loadDialects(mlir::MLIRContext* context) { context->loadDialect<StablehloDialect, MhloDialect, ChloDialect>(); }

bool isHlo(mlir::Operation* op) {
  return llvm::is_contained({kStablehlo, kMhlo, kChlo}, op->getName().getDialectNamespace());
}

bool holdsHlo(mlir::Operation* root) {
  const auto visit = [](mlir::Operation* op) {
    return isHlo(op) ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  return root->walk(visit).wasInterrupted();
}

llvm::StringRef rowName(mlir::Operation* op) {
  const mlir::OperationName name = op->getName();
  return isHlo(op) && name.getDialectNamespace() != kChlo ? name.stripDialect() : name.getStringRef();
}

} // namespace tensmith::hlo
