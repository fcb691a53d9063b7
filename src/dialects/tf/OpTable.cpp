#include "dialects/tf/OpTable.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>

#include <vector>

namespace tensmith::tf {
namespace {

#pragma clang diagnostic ignored "-Wc23-extensions"
constexpr char kRegistryRows[] = {
#embed "OpTable.txt"
};

/// In a GraphDef this is a node whose op is the function's name.
constexpr llvm::StringLiteral kCallRow =
    "LegacyCall | args:Tin | output:Tout | Tin:types; Tout:types; f:func | effects";

AttributeRow parseAttribute(llvm::StringRef text) {
  const auto [declaration, value] = text.split('=');
  const auto [name, kind] = declaration.split(':');
  return {name, kind, text.contains('=') ? std::optional(value) : std::nullopt};
}

Argument parseArgument(llvm::StringRef text, const Signature& signature) {
  auto [name, type] = text.split(':');
  Argument argument{.name = name, .isReference = type.consume_front("&")};
  if (type.contains('*')) std::tie(argument.lengthAttribute, type) = type.split('*');
  const AttributeRow* attribute = signature.attribute(type);
  (attribute != nullptr ? argument.typeAttribute : argument.fixedType) = type;
  if (attribute != nullptr && attribute->kind == "types") argument.lengthAttribute = type;
  return argument;
}

Signature parseRow(llvm::StringRef line) {
  llvm::SmallVector<llvm::StringRef, 5> columns;
  line.split(columns, '|');
  const auto items = [&](size_t column, char separator) {
    llvm::SmallVector<llvm::StringRef, 16> parts;
    columns[column].trim().split(parts, separator, -1, false);
    return parts;
  };
  Signature signature{.name = columns[0].trim(), .effects = columns.size() > 4};
  for (const llvm::StringRef text : items(3, ';')) signature.attributes.push_back(parseAttribute(text.ltrim()));
  for (const llvm::StringRef text : items(1, ' ')) signature.inputs.push_back(parseArgument(text, signature));
  for (const llvm::StringRef text : items(2, ' ')) signature.outputs.push_back(parseArgument(text, signature));
  return signature;
}

struct Table {
  Table() : rows{parseRow(kCallRow)} {
    for (const llvm::StringRef line : llvm::split(llvm::StringRef(kRegistryRows, sizeof(kRegistryRows)), '\n'))
      if (!line.empty() && line.front() != '#') rows.push_back(parseRow(line));
    for (const Signature& row : rows) byName[row.name] = &row;
  }

  std::vector<Signature> rows;
  llvm::StringMap<const Signature*> byName;
};

const Table& table() {
  static const Table kTable;
  return kTable;
}

} // namespace

const AttributeRow* Signature::attribute(llvm::StringRef attributeName) const {
  for (const AttributeRow& row : attributes)
    if (row.name == attributeName) return &row;
  return nullptr;
}

bool Signature::isDerived(llvm::StringRef attributeName) const {
  const auto uses = [&](const Argument& argument) {
    return argument.typeAttribute == attributeName || argument.lengthAttribute == attributeName;
  };
  return llvm::any_of(inputs, uses) || llvm::any_of(outputs, uses);
}

llvm::ArrayRef<Signature> signatures() { return table().rows; }
const Signature* signatureOf(llvm::StringRef name) { return table().byName.lookup(name); }

} // namespace tensmith::tf
