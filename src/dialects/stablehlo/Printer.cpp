// Writes the custom form of the simple ops.
#include "dialects/stablehlo/Attributes.h"
#include "dialects/stablehlo/Dialect.h"
#include "dialects/stablehlo/Syntax.h"

namespace tensmith::hlo {
namespace {

using mlir::OpAsmPrinter;
using mlir::Operation;

/// The ops with operands and a result of one type, which nevertheless always write out all their types.
constexpr llvm::StringLiteral kAlwaysFunctional[] = {"bitcast_convert",
                                                     "broadcast",
                                                     "broadcast_in_dim",
                                                     "compare",
                                                     "concatenate",
                                                     "dynamic_broadcast_in_dim",
                                                     "dynamic_iota",
                                                     "dynamic_pad",
                                                     "dynamic_reshape",
                                                     "dynamic_slice",
                                                     "dynamic_update_slice",
                                                     "einsum",
                                                     "fft",
                                                     "get_dimension_size",
                                                     "is_finite",
                                                     "pad",
                                                     "real_dynamic_slice",
                                                     "reshape",
                                                     "rng",
                                                     "set_dimension_size",
                                                     "slice",
                                                     "transpose",
                                                     "unary_einsum"};

void printValue(const Field& field, mlir::Attribute value, OpAsmPrinter& printer) {
  if (field.kind == Field::Kind::Integers)
    printer << tensmith::format("[{}]", llvm::iterator_range(ShapeRef(integersOf(value))));
  else if (field.kind == Field::Kind::Enum)
    printer << enumeratorOf(value);
  else
    printer.printAttributeWithoutType(value);
}

void printTypes(const OpInfo& info, Operation* op, OpAsmPrinter& printer) {
  const auto operands = op->getOperandTypes();
  const auto isResult = [&](mlir::Type type) { return type == op->getResult(0).getType(); };
  const bool isChlo = op->getName().getDialectNamespace() == kChlo;
  printer << " : ";
  if (info.syntax == Syntax::Arrow)
    printer << operands << " -> " << op->getResultTypes();
  else if (info.name == "select" && llvm::all_of(llvm::drop_begin(operands), isResult))
    printer << operands[0] << ", " << op->getResultTypes();
  else if (info.name == "tuple" || (!isChlo && op->getNumResults() == 1 && llvm::all_of(operands, isResult) &&
                                    !llvm::is_contained(kAlwaysFunctional, info.name)))
    printer << op->getResultTypes();
  else
    printer.printFunctionalType(op);
}

void printConstant(Operation* op, OpAsmPrinter& printer) {
  const auto value = op->getAttrOfType<mlir::ElementsAttr>("value");
  if (value.getType() != op->getResult(0).getType()) return printer.printGenericOp(op, /*printOpName=*/false);
  printer.printOptionalAttrDict(op->getAttrs(), {"value"});
  printer << " " << value;
}

void printRanges(Operation* op, OpAsmPrinter& printer) {
  const Shape starts = integersOf(op->getAttr("start_indices"));
  const Shape limits = integersOf(op->getAttr("limit_indices"));
  const Shape strides = integersOf(op->getAttr("strides"));
  llvm::ListSeparator comma;
  printer << " [";
  for (auto [start, limit, stride] : llvm::zip(starts, limits, strides))
    printer << llvm::StringRef(comma)
            << tensmith::format(stride == 1 ? "{0}:{1}" : "{0}:{1}:{2}", start, limit, stride);
  printer << "]";
}

} // namespace

bool printsCustom(const OpInfo& info, llvm::StringRef dialect) {
  switch (info.syntax) {
  case Syntax::Arrow:
  case Syntax::Compare:
  case Syntax::Constant: return true;
  case Syntax::Pairwise: return info.name == "return";
  case Syntax::Slice: return dialect == kStablehlo;
  // MHLO has no keys, and a custom form only for some ops without them.
  case Syntax::Plain:
    return dialect != kMhlo || (info.operands.least > 0 && !info.name.contains("dynamic") &&
                                llvm::all_of(info.fields, [](const Field& field) { return field.key.empty(); }));
  default: return false;
  }
}

void printCustom(const OpInfo& info, Operation* op, OpAsmPrinter& printer) {
  if (info.syntax == Syntax::Constant) return printConstant(op, printer);
  llvm::SmallVector<llvm::StringRef> printed;
  llvm::StringRef separator = " ";
  const auto print = [&](const Field& field) {
    const mlir::Attribute value = op->getAttr(field.name);
    if (!value) return;
    printer << std::exchange(separator, ", ") << field.key << (field.key.empty() ? "" : " = ");
    printValue(field, value, printer);
    printed.push_back(field.name);
  };
  if (info.syntax == Syntax::Compare) print(info.fields[0]);
  for (const mlir::Value operand : op->getOperands()) printer << std::exchange(separator, ", ") << operand;
  if (info.syntax == Syntax::Compare) print(info.fields[1]);
  if (info.syntax == Syntax::Slice) printRanges(op, printer);
  for (const Field& field : info.fields) {
    if (!field.key.empty()) print(field);
    if (info.syntax == Syntax::Slice) printed.push_back(field.name);
  }
  printer.printOptionalAttrDict(op->getAttrs(), printed);
  if (info.syntax != Syntax::Pairwise) return printTypes(info, op, printer);
  if (op->getNumOperands() != 0) printer << " : " << op->getOperandTypes();
}

} // namespace tensmith::hlo
