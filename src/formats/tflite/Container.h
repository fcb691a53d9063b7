// A TFLite file whose flatbuffer is verified, with checked ways to reach its parts.
#pragma once

#include "formats/tflite/Model_generated.h"
#include "support/Error.h"
#include "support/MappedFile.h"

#include <llvm/ADT/SmallVector.h>
#include <llvm/Support/Endian.h>

namespace tensmith::tflite {

class Container {
public:
  /// Throws if any table, vector or string lies outside the file.
  explicit Container(std::shared_ptr<const MappedFile> file);

  const container::Model& model() const { return *model_; }
  const std::shared_ptr<const MappedFile>& file() const { return file_; }
  /// For the tables that Model.fbs leaves to reflection.
  flatbuffers::Verifier& verifier() { return verifier_; }

  /// The contents of a buffer, inside the flatbuffer or after it.
  llvm::ArrayRef<std::byte> buffer(uint32_t index) const;
  /// The bytes of `inside`, or those at `offset` in the file if that is above 1.
  llvm::ArrayRef<std::byte> bytesAt(const flatbuffers::Vector<uint8_t>* inside, uint64_t offset, uint64_t size) const;

private:
  std::shared_ptr<const MappedFile> file_;
  flatbuffers::Verifier verifier_;
  const container::Model* model_;
};

/// A field that is left out counts as empty.
template <class T>
size_t lengthOf(const flatbuffers::Vector<T>* vector) {
  return vector ? vector->size() : 0;
}

inline llvm::StringRef textOf(const flatbuffers::String* text) {
  return text ? llvm::StringRef(text->c_str(), text->size()) : "";
}

template <class Out, class T>
llvm::SmallVector<Out> listOf(const flatbuffers::Vector<T>* vector) {
  llvm::SmallVector<Out> values;
  for (size_t i = 0; i < lengthOf(vector); ++i) {
    // The verifier sees only to the alignment of a vector's length.
    if constexpr (std::is_same_v<T, int64_t>)
      values.push_back(static_cast<int64_t>(llvm::support::endian::read64le(vector->Data() + i * sizeof(T))));
    else
      values.push_back(vector->Get(i));
  }
  return values;
}

template <class Table>
llvm::SmallVector<const Table*> tablesOf(const flatbuffers::Vector<flatbuffers::Offset<Table>>* vector) {
  return listOf<const Table*>(vector);
}

/// Throws if there is no such entry; `what` is the singular name of one.
template <class Table>
const Table& entryAt(const flatbuffers::Vector<flatbuffers::Offset<Table>>* vector, int64_t index, const char* what) {
  if (index < 0 || index >= static_cast<int64_t>(lengthOf(vector)))
    fail("there is no {} {}, only {} of them", what, index, lengthOf(vector));
  return *vector->Get(index);
}

/// Runs `work`, and puts what `place` returns before the message of any Error that it throws.
template <class Place, class Work>
decltype(auto) within(Place&& place, Work&& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail("{}: {}", place(), error.what());
  }
}

} // namespace tensmith::tflite
