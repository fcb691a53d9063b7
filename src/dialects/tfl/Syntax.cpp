#include "dialects/tfl/Syntax.h"

#include "dialects/hub/TableOp.h"
#include "dialects/tfl/Dialect.h"

#include <mlir/IR/DialectImplementation.h>

namespace tensmith::tfl {
namespace {

using mlir::Attribute;
using mlir::ParseResult;

template <class Number>
ParseResult parseList(mlir::AsmParser& parser, llvm::StringRef key, llvm::SmallVector<Number>& values) {
  return mlir::failure(parser.parseKeyword(key) || parser.parseEqual() ||
                       parser.parseCommaSeparatedList(mlir::AsmParser::Delimiter::Square,
                                                      [&] { return parser.parseInteger(values.emplace_back()); }));
}

/// `<format = DENSE, dense_size = 8, segments = [], indices = []>`, as a level of Sparse.h.
ParseResult parseLevel(mlir::AsmParser& parser, llvm::SmallVector<Attribute>& levels) {
  llvm::StringRef form;
  int64_t size = 0;
  llvm::SmallVector<int32_t> segments, indices;
  if (parser.parseLess() || parser.parseKeyword("format") || parser.parseEqual() || parser.parseKeyword(&form) ||
      parser.parseComma() || parser.parseKeyword("dense_size") || parser.parseEqual() || parser.parseInteger(size) ||
      parser.parseComma() || parseList(parser, "segments", segments) || parser.parseComma() ||
      parseList(parser, "indices", indices) || parser.parseGreater())
    return mlir::failure();
  mlir::Builder& builder = parser.getBuilder();
  levels.push_back(form == "DENSE" ? builder.getDictionaryAttr({{"size", builder.getI64IntegerAttr(size)}})
                                   : builder.getDictionaryAttr({{"segments", builder.getDenseI32ArrayAttr(segments)},
                                                                {"indices", builder.getDenseI32ArrayAttr(indices)}}));
  return mlir::success();
}

Attribute parseSparsity(mlir::AsmParser& parser) {
  llvm::SmallVector<int64_t> order, blocks;
  llvm::SmallVector<Attribute> levels;
  if (parser.parseLess() || parseList(parser, "traversal_order", order) || parser.parseComma() ||
      parseList(parser, "block_map", blocks) || parser.parseComma() || parser.parseKeyword("dim_metadata") ||
      parser.parseEqual() || parser.parseCommaSeparatedList([&] { return parseLevel(parser, levels); }) ||
      parser.parseGreater())
    return {};
  mlir::Builder& builder = parser.getBuilder();
  return builder.getDictionaryAttr({{"traversal_order", builder.getDenseI64ArrayAttr(order)},
                                    {"block_map", builder.getDenseI64ArrayAttr(blocks)},
                                    {"levels", builder.getArrayAttr(levels)}});
}

} // namespace

/// Each becomes a builtin attribute: bytes and enumerators are strings.
Attribute TflDialect::parseAttribute(mlir::DialectAsmParser& parser, mlir::Type) const {
  llvm::StringRef kind, enumerator;
  if (parser.parseKeyword(&kind)) return {};
  if (kind == "sparsity_parameter") return parseSparsity(parser);
  if (kind != "const_bytes")
    return parser.parseKeyword(&enumerator) ? Attribute() : parser.getBuilder().getStringAttr(enumerator);
  std::string digits, bytes;
  if (parser.parseColon() || parser.parseString(&digits)) return {};
  if (llvm::StringRef rest = digits; rest.consume_front("0x") && llvm::tryGetFromHex(rest, bytes))
    return parser.getBuilder().getStringAttr(bytes);
  parser.emitError(parser.getNameLoc(), "expected 0x and hexadecimal digits");
  return {};
}

ParseResult parseShortForm(mlir::OpAsmParser& parser, mlir::OperationState& state) {
  llvm::SmallVector<mlir::OpAsmParser::UnresolvedOperand> operands;
  const bool isFunctional = mlir::succeeded(parser.parseOptionalLParen());
  if (parser.parseOperandList(operands) || (isFunctional && parser.parseRParen())) return mlir::failure();
  if (mlir::succeeded(parser.parseOptionalLess()) &&
      (parser.parseOptionalAttrDict(state.attributes) || parser.parseGreater()))
    return mlir::failure();
  mlir::Type type;
  if (parser.parseOptionalAttrDict(state.attributes) || parser.parseColonType(type)) return mlir::failure();
  auto function = mlir::dyn_cast<mlir::FunctionType>(type);
  state.addTypes(function ? function.getResults() : llvm::ArrayRef(type));
  return function ? parser.resolveOperands(operands, function.getInputs(), parser.getNameLoc(), state.operands)
                  : parser.resolveOperands(operands, type, state.operands);
}

void registerLiteRtOps(mlir::Dialect& dialect) {
  for (const char* name : {"pseudo_const", "pseudo_qconst", "pseudo_sparse_const", "pseudo_sparse_qconst", "no_value"})
    registerTableOp(dialect, {.name = name, .isPure = true});
  registerTableOp(dialect, {.name = "yield", .isPure = true, .isTerminator = true});
}

} // namespace tensmith::tfl
