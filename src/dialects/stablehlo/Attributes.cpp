#include "dialects/stablehlo/Attributes.h"

#include "dialects/stablehlo/Dialect.h"

namespace tensmith::hlo {
namespace {

using Kind = Field::Kind;
using llvm::StringRef;
using mlir::Attribute;

/// The words that may follow each tag. Enumerators are in the order of their numbers.
constexpr std::pair<llvm::StringLiteral, llvm::StringLiteral> kVocabulary[] = {
    {"comparison_direction", "EQ NE GE GT LE LT"},
    {"comparison_type", "NOTYPE FLOAT TOTALORDER SIGNED UNSIGNED"},
    {"fft_type", "FFT IFFT RFFT IRFFT"},
    {"precision", "DEFAULT HIGH HIGHEST"},
    {"rng_algorithm", "DEFAULT THREE_FRY PHILOX"},
    {"rng_distribution", "UNIFORM NORMAL"},
    {"transpose", "NO_TRANSPOSE TRANSPOSE ADJOINT"},
    {"conv", "input_batch_dimension input_feature_dimension input_spatial_dimensions kernel_input_feature_dimension "
             "kernel_output_feature_dimension kernel_spatial_dimensions output_batch_dimension "
             "output_feature_dimension output_spatial_dimensions"},
    {"dot", "lhs_batching_dimensions rhs_batching_dimensions lhs_contracting_dimensions rhs_contracting_dimensions"},
    {"gather", "offset_dims collapsed_slice_dims operand_batching_dims start_indices_batching_dims start_index_map "
               "index_vector_dim"},
    {"scatter", "update_window_dims inserted_window_dims input_batching_dims scatter_indices_batching_dims "
                "scatter_dims_to_operand_dims index_vector_dim"},
};

/// No list holds more than a pair for each axis.
constexpr int64_t kMaxEntries = 2 * kMaxRank;

/// Reads the text of an enumerator or a struct.
class Scanner {
public:
  Scanner(const Field& field, Attribute value) : field_(field), builder_(value.getContext()) {
    if (const auto opaque = mlir::dyn_cast<mlir::OpaqueAttr>(value)) rest_ = opaque.getAttrData();
    expect(field.tag);
  }

  StringRef enumerator() {
    const bool bracketed = take("<");
    const StringRef name = knownWord();
    if (bracketed) expect(">");
    return name;
  }

  void members(mlir::NamedAttrList& found) {
    expect("<");
    if (field_.tag == "conv" && !take("raw")) return layouts(found);
    while (!take(">")) {
      const StringRef key = knownWord();
      expect("=");
      found.set(key,
                take("[") ? Attribute(builder_.getDenseI64ArrayAttr(list())) : builder_.getI64IntegerAttr(number()));
      take(",");
    }
  }

private:
  bool take(StringRef token) {
    rest_ = rest_.ltrim();
    return rest_.consume_front(token);
  }

  [[noreturn]] void refuse(StringRef wanted) const {
    fail("expected {} in the attribute '{}', but found '{}'", wanted, field_.name, rest_.take_front(24));
  }

  void expect(StringRef token) {
    if (!take(token)) refuse(tensmith::format("'{}'", token));
  }

  StringRef knownWord() {
    rest_ = rest_.ltrim();
    const StringRef word = rest_.take_while([](char letter) { return llvm::isAlnum(letter) || letter == '_'; });
    const std::vector<StringRef> known = vocabularyOf(field_.tag);
    if (!llvm::is_contained(known, word)) refuse("one of " + llvm::join(known, ", "));
    rest_ = rest_.drop_front(word.size());
    return word;
  }

  int64_t number() {
    int64_t value = 0;
    rest_ = rest_.ltrim();
    if (rest_.consumeInteger(10, value)) refuse("an integer");
    return value;
  }

  Shape list() {
    Shape values;
    for (; !take("]"); take(",")) values.push_back(number());
    return values;
  }

  /// [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]
  void layouts(mlir::NamedAttrList& found) {
    layout(found, "input", {{{"b", "batch"}, {"f", "feature"}}});
    expect("x");
    layout(found, "kernel", {{{"i", "input_feature"}, {"o", "output_feature"}}});
    expect("->");
    layout(found, "output", {{{"b", "batch"}, {"f", "feature"}}});
  }

  void layout(mlir::NamedAttrList& found, StringRef tensor, std::array<std::pair<StringRef, StringRef>, 2> letters) {
    expect("[");
    std::map<int64_t, int64_t> spatial;
    int64_t axis = 0;
    for (; !take("]"); take(","), ++axis) {
      const auto* letter = llvm::find_if(letters, [&](const auto& pair) { return take(pair.first); });
      if (letter == letters.end())
        spatial[number()] = axis;
      else
        found.set(tensmith::format("{}_{}_dimension", tensor, letter->second), builder_.getI64IntegerAttr(axis));
    }
    if (std::ssize(spatial) != axis - 2 || !llvm::equal(llvm::make_first_range(spatial), llvm::seq(axis - 2)))
      fail("the layout of the {} must name each of its axes once", tensor);
    found.set(tensmith::format("{}_spatial_dimensions", tensor),
              builder_.getDenseI64ArrayAttr(llvm::to_vector(llvm::make_second_range(spatial))));
  }

  const Field& field_;
  mlir::Builder builder_;
  StringRef rest_;
};

bool isList(Attribute value) {
  const auto dense = mlir::dyn_cast<mlir::DenseIntElementsAttr>(value);
  return mlir::isa<mlir::DenseI64ArrayAttr, mlir::DenseBoolArrayAttr>(value) ||
         (dense && dense.size() <= kMaxEntries && dense.getElementType().isIntOrIndex() &&
          (dense.getElementType().isIndex() || dense.getElementType().getIntOrFloatBitWidth() <= 64));
}

void flatten(const Field& field, Attribute value, mlir::NamedAttrList& found) {
  mlir::Builder builder(value.getContext());
  const auto require = [&](bool fits, StringRef wanted) {
    if (!fits) fail("the attribute '{}' must be {}", field.name, wanted);
  };
  const auto number = mlir::dyn_cast<mlir::IntegerAttr>(value);
  switch (field.kind) {
  case Kind::Integer: require(number && number.getValue().getBitWidth() <= 64, "an integer"); break;
  case Kind::Flag: require(mlir::isa<mlir::BoolAttr>(value), "true or false"); break;
  case Kind::Real: require(mlir::isa<mlir::FloatAttr>(value), "a float"); break;
  case Kind::Text: require(mlir::isa<mlir::StringAttr>(value), "a string"); break;
  case Kind::Symbol: require(mlir::isa<mlir::FlatSymbolRefAttr>(value), "a symbol"); break;
  case Kind::Elements: require(mlir::isa<mlir::ElementsAttr>(value), "a tensor"); break;
  case Kind::Integers:
    require(isList(value), tensmith::format("a list of at most {} integers", kMaxEntries));
    value = builder.getDenseI64ArrayAttr(integersOf(value));
    break;
  case Kind::Enum: value = builder.getStringAttr(Scanner(field, value).enumerator()); break;
  case Kind::Struct: return Scanner(field, value).members(found);
  case Kind::Any: break;
  }
  found.set(field.name, value);
}

} // namespace

std::vector<StringRef> vocabularyOf(StringRef tag) {
  const auto words =
      llvm::split(llvm::find_if(kVocabulary, [&](const auto& row) { return row.first == tag; })->second, ' ');
  return {words.begin(), words.end()};
}

void checkField(const Field& field, Attribute value) {
  mlir::NamedAttrList unused;
  flatten(field, value, unused);
}

mlir::DictionaryAttr flatAttributes(mlir::Operation* op) {
  mlir::NamedAttrList found(op->getAttrDictionary());
  for (const OpInfo& info : op->getName().getDialectNamespace() == kChlo ? chloOps() : hloOps())
    if (info.name == op->getName().stripDialect())
      for (const Field& field : info.fields)
        if (const Attribute value = op->getAttr(field.name)) flatten(field, value, found);
  return found.getDictionary(op->getContext());
}

Shape integersOf(Attribute list) {
  if (const auto array = mlir::dyn_cast<mlir::DenseI64ArrayAttr>(list)) return Shape(array.asArrayRef());
  if (const auto array = mlir::dyn_cast<mlir::DenseBoolArrayAttr>(list)) return Shape(array.asArrayRef());
  return llvm::map_to_vector<6>(mlir::cast<mlir::DenseIntElementsAttr>(list), [](const llvm::APInt& entry) {
    return entry.getBitWidth() == 1 ? int64_t{entry.isOne()} : entry.getSExtValue();
  });
}

StringRef enumeratorOf(Attribute attribute) {
  const StringRef text = mlir::cast<mlir::OpaqueAttr>(attribute).getAttrData().rtrim(" >");
  return text.substr(text.find_last_of(" <") + 1);
}

Attribute Spelling::integer(int64_t value, unsigned width) const {
  return mlir::IntegerAttr::get(mlir::IntegerType::get(context_, width), value);
}

Attribute Spelling::list(ShapeRef values) const {
  mlir::Builder builder(context_);
  return dialect_ == kMhlo ? Attribute(builder.getI64TensorAttr(values)) : builder.getDenseI64ArrayAttr(values);
}

Attribute Spelling::flags(ShapeRef values) const {
  mlir::Builder builder(context_);
  const llvm::SmallVector<bool> bools(values);
  if (dialect_ != kMhlo) return builder.getDenseBoolArrayAttr(bools);
  return mlir::DenseElementsAttr::get(mlir::RankedTensorType::get(std::ssize(bools), builder.getI1Type()), bools);
}

Attribute Spelling::padding(ShapeRef pairs) const {
  const auto type = mlir::RankedTensorType::get({std::ssize(pairs) / 2, 2}, mlir::IntegerType::get(context_, 64));
  return mlir::DenseElementsAttr::get(type, pairs);
}

Attribute Spelling::enumerator(StringRef tag, StringRef name) const {
  const bool bracketed = dialect_ == kMhlo && tag.starts_with("rng_");
  return bracketed ? record(tag, name) : textAttribute(context_, dialect_, tensmith::format("{} {}", tag, name));
}

Attribute Spelling::record(StringRef tag, StringRef members) const {
  return textAttribute(context_, dialect_, tensmith::format("{}<{}>", tag, members));
}

std::string listMembers(std::initializer_list<std::pair<StringRef, ShapeRef>> members) {
  std::vector<std::string> parts;
  for (const auto& [name, values] : members)
    if (!values.empty()) parts.push_back(tensmith::format("{} = [{}]", name, llvm::iterator_range(values)));
  return llvm::join(parts, ", ");
}

Attribute textAttribute(mlir::MLIRContext* context, StringRef dialect, StringRef text) {
  return mlir::OpaqueAttr::get(mlir::StringAttr::get(context, dialect), text, mlir::NoneType::get(context));
}

} // namespace tensmith::hlo
