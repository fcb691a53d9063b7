// Flexbuffer maps as attributes.
#include "dialects/tfl/Options.h"
#include "support/Error.h"

#include <flatbuffers/flexbuffers.h>
#include <mlir/IR/Builders.h>

namespace tensmith::tfl {
namespace {

/// A flexbuffer, whose root is null if it is damaged.
struct Checked {
  // The verifier accepts a key that runs to the end of the buffer, so the copy ends in zeros.
  explicit Checked(llvm::ArrayRef<uint8_t> bytes) : copy(bytes.size() + sizeof(uint64_t)) {
    llvm::copy(bytes, copy.begin());
    std::vector<uint8_t> visited;
    if (flexbuffers::VerifyBuffer(copy.data(), bytes.size(), &visited))
      root = flexbuffers::GetRoot(copy.data(), bytes.size());
  }

  std::vector<uint8_t> copy;
  flexbuffers::Reference root;
};

class FlexReader {
public:
  FlexReader(mlir::MLIRContext* context, size_t bytes) : builder_(context), budget_(kSharingFactor * bytes) {}

  mlir::Attribute read(flexbuffers::Reference value, int depth) {
    spend(1);
    if (depth > kMaxDepth) fail("its options nest deeper than {}", kMaxDepth);
    if (value.IsBool()) return builder_.getBoolAttr(value.AsBool());
    if (value.IsIntOrUint()) return builder_.getI64IntegerAttr(value.AsInt64());
    if (value.IsFloat()) return builder_.getF64FloatAttr(value.AsDouble());
    if (value.IsString() || value.IsBlob()) {
      const flexbuffers::Blob blob = value.AsBlob();
      return text({reinterpret_cast<const char*>(blob.data()), blob.size()});
    }
    if (value.IsMap()) return readMap(value.AsMap(), depth);
    if (value.IsVector()) return readAll(value.AsVector(), depth);
    if (value.IsTypedVector()) return readAll(value.AsTypedVector(), depth);
    if (value.IsFixedTypedVector()) return readAll(value.AsFixedTypedVector(), depth);
    return builder_.getUnitAttr();
  }

private:
  static constexpr int kMaxDepth = 16;
  /// Parts of a flexbuffer may be shared, so a small one can stand for an enormous tree.
  static constexpr size_t kSharingFactor = 64;

  void spend(size_t amount) {
    if (amount > budget_) fail("its options expand to more than {} times their size", kSharingFactor);
    budget_ -= amount;
  }

  mlir::StringAttr text(llvm::StringRef bytes) {
    spend(bytes.size());
    return builder_.getStringAttr(bytes);
  }

  template <class Vector>
  mlir::Attribute readAll(Vector vector, int depth) {
    llvm::SmallVector<mlir::Attribute> values;
    for (size_t i = 0; i < vector.size(); ++i) values.push_back(read(vector[i], depth + 1));
    return builder_.getArrayAttr(values);
  }

  mlir::Attribute readMap(const flexbuffers::Map& map, int depth) {
    if (map.Keys().size() != map.size()) fail("its options have {} keys for {} values", map.Keys().size(), map.size());
    mlir::NamedAttrList entries;
    for (size_t i = 0; i < map.size(); ++i) {
      const mlir::StringAttr key = text(map.Keys()[i].AsKey());
      if (!key.empty()) entries.set(key, read(map.Values()[i], depth + 1));
    }
    return entries.getDictionary(builder_.getContext());
  }

  mlir::Builder builder_;
  size_t budget_;
};

bool isWritable(mlir::Attribute value) {
  if (auto list = mlir::dyn_cast<mlir::ArrayAttr>(value)) return llvm::all_of(list, isWritable);
  return mlir::isa<mlir::IntegerAttr, mlir::FloatAttr, mlir::StringAttr, mlir::TypeAttr, mlir::DictionaryAttr>(value);
}

void write(mlir::Attribute value, flexbuffers::Builder& out) {
  llvm::TypeSwitch<mlir::Attribute>(value)
      .Case([&](mlir::BoolAttr flag) { out.Bool(flag.getValue()); })
      .Case([&](mlir::IntegerAttr number) { out.Int(number.getValue().getSExtValue()); })
      .Case([&](mlir::FloatAttr number) { out.Double(number.getValueAsDouble()); })
      .Case([&](mlir::StringAttr text) { out.String(text.data(), text.size()); })
      .Case([&](mlir::TypeAttr type) { out.String(format("{}", type.getValue())); })
      .Case([&](mlir::ArrayAttr list) {
        out.Vector([&] { llvm::for_each(list, [&](mlir::Attribute item) { write(item, out); }); });
      })
      .Case([&](mlir::DictionaryAttr map) {
        const size_t start = out.StartMap();
        for (const mlir::NamedAttribute entry : map) {
          if (!isWritable(entry.getValue())) continue;
          out.Key(entry.getName().str());
          write(entry.getValue(), out);
        }
        out.EndMap(start);
      });
}

} // namespace

std::string writeFlexOptions(mlir::DictionaryAttr options) {
  flexbuffers::Builder out;
  write(options, out);
  out.Finish();
  return {out.GetBuffer().begin(), out.GetBuffer().end()};
}

std::string readFlexNode(llvm::ArrayRef<uint8_t> bytes) {
  const Checked options(bytes);
  const flexbuffers::Reference node = options.root.AsVector()[1];
  if (!node.IsString()) fail("its {} bytes of options are not a flexbuffer with a name and a NodeDef", bytes.size());
  return node.AsString().str();
}

mlir::DictionaryAttr readFlexOptions(llvm::ArrayRef<uint8_t> bytes, mlir::MLIRContext* context) {
  if (bytes.empty()) return mlir::DictionaryAttr::get(context);
  const Checked options(bytes);
  if (!options.root.IsMap()) fail("its {} bytes of options are not a flexbuffer map", bytes.size());
  return mlir::cast<mlir::DictionaryAttr>(FlexReader(context, bytes.size()).read(options.root, 0));
}

} // namespace tensmith::tfl
