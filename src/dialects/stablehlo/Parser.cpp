// Reads the custom form of each op.
#include "dialects/stablehlo/Attributes.h"
#include "dialects/stablehlo/Syntax.h"

#include <mlir/IR/TypeUtilities.h>

namespace tensmith::hlo {
namespace {

using llvm::StringRef;
using mlir::Attribute;
using mlir::OpAsmParser;
using mlir::ParseResult;
using mlir::success;
using Delimiter = OpAsmParser::Delimiter;
using Types = llvm::SmallVector<mlir::Type>;

/// As in MLIR, a step gives true if it fails.
class Parser {
public:
  Parser(const OpInfo& info, OpAsmParser& text, mlir::OperationState& state)
      : info_(info), text_(text), state_(state), spelling_(text.getContext(), state.name.getDialectNamespace()) {}

  /// Operands are looked up last. A region may define one that was not known yet, which frees what stood in for it.
  bool fails() { return syntax() || text_.resolveOperands(operands_, types_, text_.getNameLoc(), state_.operands); }

private:
  bool syntax() {
    switch (info_.syntax) {
    case Syntax::Constant: return constant().failed();
    case Syntax::Pairwise: return pairwise().failed();
    case Syntax::Reduce: return reduce().failed();
    case Syntax::While: return loop().failed();
    case Syntax::Composite: return attribute<mlir::StringAttr>("name") || text_.parseOperandList(operands_) || tail();
    case Syntax::Convolution: return operandsInParentheses() || convolution() || tail();
    case Syntax::CustomCall: return callTarget() || operandsInParentheses() || tail();
    case Syntax::Element: return operand() || tupleIndex() || tail();
    case Syntax::Slice: return operand() || ranges() || tail();
    case Syntax::TopK: return text_.parseLParen() || items() || text_.parseRParen() || tail();
    default: return items() || tail();
    }
  }

  ParseResult refuse(const llvm::Twine& message) { return text_.emitError(text_.getCurrentLocation(), message); }
  ParseResult operand() { return text_.parseOperand(operands_.emplace_back()); }
  ParseResult operandsInParentheses() { return text_.parseOperandList(operands_, Delimiter::Paren); }
  ParseResult giveTypes(mlir::TypeRange types) {
    types_.assign(types.begin(), types.end());
    return types.size() == operands_.size()
               ? success()
               : refuse(llvm::formatv("it has {} operands, but {} types", operands_.size(), types.size()));
  }

  ParseResult set(StringRef name, Attribute value) {
    state_.attributes.set(name, value);
    return success();
  }

  template <class Kind>
  ParseResult attribute(StringRef name) {
    Kind value;
    return success(!text_.parseAttribute(value, text_.getBuilder().getNoneType()) && !set(name, value));
  }

  ParseResult integers(Shape& values) {
    return text_.parseCommaSeparatedList(Delimiter::Square, [&]() -> ParseResult {
      for (const bool truth : {false, true})
        if (!text_.parseOptionalKeyword(truth ? "true" : "false")) {
          values.push_back(truth ? 1 : 0);
          return success();
        }
      return text_.parseInteger(values.emplace_back());
    });
  }

  //===--- Operands and keyed values ---===//

  /// Any operands, `key = value` pairs and lone enumerators, between commas.
  ParseResult items() {
    do {
      OpAsmParser::UnresolvedOperand next;
      StringRef word;
      if (const mlir::OptionalParseResult found = text_.parseOptionalOperand(next); found.has_value()) {
        if (found.value()) return mlir::failure();
        operands_.push_back(next);
      } else if (text_.parseOptionalKeyword(&word)) {
        break;
      } else if (text_.parseOptionalEqual() ? loneEnumerator(word) : keyed(word)) {
        return mlir::failure();
      }
    } while (!text_.parseOptionalComma());
    if (info_.name == "dot_general") return set("dot_dimension_numbers", spelling_.record("dot", dotMembers_));
    return success();
  }

  ParseResult loneEnumerator(StringRef word) {
    if (info_.syntax != Syntax::Compare) return refuse("expected '=' after '" + word + "'");
    const Field& field = info_.fields[operands_.empty() ? 0 : 1];
    return set(field.name, spelling_.enumerator(field.tag, word));
  }

  ParseResult keyed(StringRef key) {
    if (info_.syntax == Syntax::Precision && key == "format") return floatFormat();
    if (info_.syntax == Syntax::Dot) {
      if (key == "batching_dims" || key == "contracting_dims") return dotAxes(key.drop_back(strlen("_dims")));
      if (key == "precision") return precisions();
      if (key == "algorithm") return algorithm();
    }
    const auto field = llvm::find_if(info_.fields, [&](const Field& candidate) { return candidate.key == key; });
    if (field == info_.fields.end()) return refuse("has no '" + key + "'");
    Shape values;
    StringRef word;
    switch (field->kind) {
    case Field::Kind::Integer:
      return success(!text_.parseInteger(values.emplace_back()) && !set(field->name, spelling_.integer(values[0])));
    case Field::Kind::Integers: return success(!integers(values) && !set(field->name, spelling_.list(values)));
    case Field::Kind::Enum:
      return success(!text_.parseKeyword(&word) && !set(field->name, spelling_.enumerator(field->tag, word)));
    default: return attribute<Attribute>(field->name);
    }
  }

  /// e5m10
  ParseResult floatFormat() {
    StringRef word;
    int exponent = 0;
    int mantissa = 0;
    if (text_.parseKeyword(&word)) return mlir::failure();
    if (!word.consume_front("e") || word.consumeInteger(10, exponent) || !word.consume_front("m") ||
        word.getAsInteger(10, mantissa))
      return refuse("expected a format such as e5m10");
    state_.addAttribute("exponent_bits", spelling_.integer(exponent, 32));
    return set("mantissa_bits", spelling_.integer(mantissa, 32));
  }

  /// [0] x [1]
  ParseResult dotAxes(StringRef role) {
    Shape lhs;
    Shape rhs;
    if (integers(lhs) || text_.parseKeyword("x") || integers(rhs)) return mlir::failure();
    const std::string members = listMembers(
        {{tensmith::format("lhs_{}_dimensions", role), lhs}, {tensmith::format("rhs_{}_dimensions", role), rhs}});
    dotMembers_ += (dotMembers_.empty() || members.empty() ? "" : ", ") + members;
    return success();
  }

  ParseResult precisions() {
    llvm::SmallVector<Attribute> all;
    const auto one = [&] {
      StringRef word;
      const ParseResult result = text_.parseKeyword(&word);
      all.push_back(spelling_.enumerator("precision", word));
      return result;
    };
    return success(!text_.parseCommaSeparatedList(Delimiter::Square, one) &&
                   !set("precision_config", text_.getBuilder().getArrayAttr(all)));
  }

  /// A keyword or an integer, as text.
  ParseResult word(std::string& into) {
    StringRef keyword;
    int64_t number = 0;
    const bool isNumber = text_.parseOptionalKeyword(&keyword).failed();
    if (isNumber && text_.parseInteger(number)) return mlir::failure();
    into += isNumber ? std::to_string(number) : keyword.str();
    return success();
  }

  /// A list of what `item` reads, as text.
  ParseResult listText(Delimiter delimiter, std::string& into, llvm::function_ref<ParseResult()> item) {
    llvm::ListSeparator comma;
    return text_.parseCommaSeparatedList(delimiter, [&] {
      into += StringRef(comma);
      return item();
    });
  }

  ParseResult algorithm() {
    std::string members;
    const auto member = [&] { return success(!word(members) && !text_.parseEqual() && !word(members += " = ")); };
    return success(!listText(Delimiter::LessGreater, members, member) &&
                   !set("algorithm", spelling_.record("dot_algorithm", members)));
  }

  //===--- Types ---===//

  /// The dictionary of attributes and the types, which end most ops.
  ParseResult tail() {
    Types types;
    if (text_.parseOptionalAttrDict(state_.attributes) || text_.parseColonTypeList(types)) return mlir::failure();
    if (const auto function = mlir::dyn_cast<mlir::FunctionType>(types[0]); function && types.size() == 1) {
      state_.addTypes(function.getResults());
      return giveTypes(function.getInputs());
    }
    if (text_.parseOptionalArrowTypeList(state_.types)) return mlir::failure();
    if (!state_.types.empty()) return giveTypes(types);
    // Only the result's type is written, after that of a condition.
    state_.addTypes(types.back());
    if (const auto tuple = mlir::dyn_cast<mlir::TupleType>(types[0]); tuple && info_.name == "tuple")
      return giveTypes(tuple.getTypes());
    const auto complex = mlir::dyn_cast<mlir::ComplexType>(mlir::getElementTypeOrSelf(types[0]));
    if (auto tensor = mlir::dyn_cast<mlir::TensorType>(types[0]); tensor && complex && info_.name == "complex")
      types[0] = tensor.clone(complex.getElementType());
    if (types.size() > (info_.name == "select" ? 2 : 1)) return refuse("has too many types");
    types.resize(operands_.size(), mlir::Type(types.back()));
    return giveTypes(types);
  }

  //===--- Forms of single ops ---===//

  ParseResult constant() {
    // A quantised constant has a type that its value cannot state.
    if (!text_.parseOptionalLParen()) {
      if (text_.parseRParen()) return mlir::failure();
      if (!text_.parseOptionalLess() && (text_.parseOptionalAttrDict(state_.attributes) || text_.parseGreater()))
        return mlir::failure();
      return tail();
    }
    mlir::ElementsAttr value;
    if (text_.parseOptionalAttrDict(state_.attributes) || text_.parseAttribute(value)) return mlir::failure();
    state_.addTypes(value.getType());
    return set("value", value);
  }

  ParseResult pairwise() {
    Types types;
    if (text_.parseOptionalAttrDict(state_.attributes)) return mlir::failure();
    if (!text_.parseOptionalLParen()) return text_.parseRParen();
    if (text_.parseOperandList(operands_) || text_.parseOptionalAttrDict(state_.attributes) ||
        text_.parseOptionalColonTypeList(types))
      return mlir::failure();
    if (info_.results.orMore) state_.addTypes(types);
    return giveTypes(types);
  }

  ParseResult callTarget() {
    mlir::StringAttr name;
    return success(!text_.parseSymbolName(name) && !set("call_target_name", name));
  }

  ParseResult tupleIndex() {
    int32_t index = 0;
    return success(!text_.parseLSquare() && !text_.parseInteger(index) && !text_.parseRSquare() &&
                   !set("index", spelling_.integer(index, 32)));
  }

  /// [0:4, 1:8:2]
  ParseResult ranges() {
    Shape starts;
    Shape limits;
    Shape strides;
    const auto range = [&]() -> ParseResult {
      if (text_.parseInteger(starts.emplace_back()) || text_.parseColon() || text_.parseInteger(limits.emplace_back()))
        return mlir::failure();
      strides.push_back(1);
      return text_.parseOptionalColon() ? ParseResult(success()) : text_.parseInteger(strides.back());
    };
    return success(!text_.parseCommaSeparatedList(Delimiter::Square, range) &&
                   !set("start_indices", spelling_.list(starts)) && !set("limit_indices", spelling_.list(limits)) &&
                   !set("strides", spelling_.list(strides)));
  }

  /// dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2], pad = [[0, 1]]}
  ParseResult convolution() {
    std::string layouts;
    const auto layout = [&](StringRef before) {
      return listText(Delimiter::Square, layouts += before, [&] { return word(layouts); });
    };
    if (text_.parseKeyword("dim_numbers") || text_.parseEqual() || layout("[") || text_.parseKeyword("x") ||
        layout("]x[") || text_.parseArrow() || layout("]->[") || text_.parseComma() || text_.parseKeyword("window") ||
        text_.parseEqual() || text_.parseCommaSeparatedList(Delimiter::Braces, [&] { return windowMember(); }))
      return mlir::failure();
    return set("dimension_numbers", spelling_.record("conv", layouts + "]"));
  }

  ParseResult windowMember() {
    StringRef key;
    Shape values;
    if (text_.parseKeyword(&key) || text_.parseEqual()) return mlir::failure();
    if (key == "pad") {
      const auto pair = [&]() -> ParseResult {
        const size_t before = values.size();
        if (integers(values)) return mlir::failure();
        return values.size() == before + 2 ? ParseResult(success()) : refuse("expected a pair of paddings");
      };
      return success(!text_.parseCommaSeparatedList(Delimiter::Square, pair) &&
                     !set("padding", spelling_.padding(values)));
    }
    if (integers(values)) return mlir::failure();
    if (key == "reverse") return set("window_reversal", spelling_.flags(values));
    if (key == "stride") return set("window_strides", spelling_.list(values));
    if (key == "lhs_dilate") return set("lhs_dilation", spelling_.list(values));
    if (key == "rhs_dilate") return set("rhs_dilation", spelling_.list(values));
    return refuse("a window has no '" + key + "'");
  }

  /// (%x init: %zero) applies stablehlo.add across dimensions = [0] : types, or with a `reducer` after the types.
  ParseResult reduce() {
    llvm::SmallVector<OpAsmParser::UnresolvedOperand> initial;
    const auto pair = [&] {
      return success(!text_.parseLParen() && !operand() && !text_.parseKeyword("init") && !text_.parseColon() &&
                     !text_.parseOperand(initial.emplace_back()) && !text_.parseRParen());
    };
    if (text_.parseCommaSeparatedList(pair)) return mlir::failure();
    operands_.append(initial);
    StringRef applied;
    Shape axes;
    if ((!text_.parseOptionalKeyword("applies") && text_.parseKeyword(&applied)) || text_.parseKeyword("across") ||
        text_.parseKeyword("dimensions") || text_.parseEqual() || integers(axes) ||
        set("dimensions", spelling_.list(axes)) || tail())
      return mlir::failure();
    return applied.empty() ? reducer() : applying(applied);
  }

  ParseResult reducer() {
    llvm::SmallVector<OpAsmParser::Argument> firsts;
    llvm::SmallVector<OpAsmParser::Argument> seconds;
    if (text_.parseKeyword("reducer")) return mlir::failure();
    while (!text_.parseOptionalLParen())
      if (text_.parseArgument(firsts.emplace_back(), true) || text_.parseComma() ||
          text_.parseArgument(seconds.emplace_back(), true) || text_.parseRParen())
        return mlir::failure();
    firsts.append(seconds);
    return text_.parseRegion(*state_.addRegion(), firsts);
  }

  ParseResult applying(StringRef name) {
    const auto applied = mlir::RegisteredOperationName::lookup(name, text_.getContext());
    const auto input = mlir::dyn_cast<mlir::TensorType>(types_.back());
    if (!applied || applied->getDialectNamespace() != state_.name.getDialectNamespace() || !input)
      return refuse("cannot apply '" + name + "'");
    const mlir::Type scalar = mlir::RankedTensorType::get({}, input.getElementType());
    const mlir::Location place = state_.location;
    mlir::OpBuilder builder(text_.getContext());
    mlir::Block* block = builder.createBlock(state_.addRegion(), {}, {scalar, scalar}, {place, place});
    mlir::Operation* op = builder.create(place, applied->getIdentifier(), block->getArguments(), scalar);
    builder.create(place, builder.getStringAttr(applied->getDialectNamespace() + ".return"), op->getResults());
    return success();
  }

  /// (%a = %x) : types cond {...} do {...}
  ParseResult loop() {
    llvm::SmallVector<OpAsmParser::Argument, 4> arguments;
    if (text_.parseAssignmentList(arguments, operands_) || text_.parseOptionalColonTypeList(state_.types) ||
        giveTypes(state_.types) || text_.parseOptionalAttrDictWithKeyword(state_.attributes))
      return mlir::failure();
    for (auto [argument, type] : llvm::zip(arguments, state_.types)) argument.type = type;
    return success(!text_.parseKeyword("cond") && !text_.parseRegion(*state_.addRegion(), arguments) &&
                   !text_.parseKeyword("do") && !text_.parseRegion(*state_.addRegion(), arguments));
  }

  const OpInfo& info_;
  llvm::SmallVector<mlir::Type> types_;
  OpAsmParser& text_;
  mlir::OperationState& state_;
  Spelling spelling_;
  llvm::SmallVector<OpAsmParser::UnresolvedOperand, 4> operands_;
  std::string dotMembers_;
};

} // namespace

ParseResult parseCustom(const OpInfo& info, OpAsmParser& parser, mlir::OperationState& state) {
  return mlir::failure(Parser(info, parser, state).fails());
}

} // namespace tensmith::hlo
