// Values as bytes, for the records and the keys of the cache. The bytes need only make sense to the same build.
#pragma once

#include "support/TensorType.h"

#include <llvm/ADT/StringRef.h>

#include <array>
#include <optional>
#include <string>
#include <type_traits>

namespace tensmith::driver {

/// Writes values or reads them, so that a struct lists its fields once, in an overload of `transfer(Archive&, T&)`.
/// Those overloads bind all fields by position, which stops compiling when a struct gains one.
class Archive {
public:
  template <class... Values>
  static std::string encode(const Values&... values) {
    Archive archive(/*reading=*/false, {});
    archive(const_cast<Values&>(values)...);
    return std::move(archive.written_);
  }

  /// Throws unless `bytes` hold exactly one value.
  template <class Value>
  static Value decode(llvm::StringRef bytes) {
    Archive archive(/*reading=*/true, bytes);
    Value value;
    archive(value);
    archive.finish();
    return value;
  }

  template <class... Values>
  void operator()(Values&... values) {
    (transfer(*this, values), ...);
  }

  bool reading() const { return reading_; }
  void raw(void* data, size_t bytes);
  /// Transfers the number of elements of a container, each of which takes a byte or more.
  size_t length(size_t count);

private:
  Archive(bool reading, llvm::StringRef bytes) : reading_(reading), unread_(bytes) {}
  void finish() const;

  bool reading_;
  llvm::StringRef unread_;
  std::string written_;
};

template <class Number>
  requires std::is_arithmetic_v<Number> || std::is_enum_v<Number>
void transfer(Archive& archive, Number& number) {
  archive.raw(&number, sizeof number);
}

template <class List>
  requires requires(List list) { list.resize(0); }
void transfer(Archive& archive, List& list) {
  const size_t count = archive.length(list.size());
  if (archive.reading()) list.resize(count);
  if constexpr (std::is_arithmetic_v<typename List::value_type>)
    archive.raw(list.data(), count * sizeof(typename List::value_type));
  else
    for (auto& element : list) archive(element);
}

template <class Value>
void transfer(Archive& archive, std::optional<Value>& optional) {
  bool present = optional.has_value();
  archive(present);
  if (present) archive(archive.reading() ? optional.emplace() : *optional);
}

void transfer(Archive& archive, TensorType& type);
/// A tensor of zeros, as most state begins, takes no room.
void transfer(Archive& archive, Tensor& tensor);

/// A 128-bit hash. It tells apart what differs by accident; it is no defence against someone who can write the cache.
struct Digest {
  uint64_t low = 0, high = 0;

  static Digest ofBytes(llvm::StringRef bytes);
  template <class... Values>
  static Digest of(const Values&... values) {
    return ofBytes(Archive::encode(values...));
  }

  std::string hex() const;
  bool operator==(const Digest&) const = default;
};

void transfer(Archive& archive, Digest& digest);

} // namespace tensmith::driver
