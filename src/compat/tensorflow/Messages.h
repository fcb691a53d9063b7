// The few protocol buffers that this layer reads and writes itself, by their field numbers.
#pragma once

#include "tensmith/tensmith.h"
#include "tensorflow/c/c_api.h"

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tensmith::compat {

inline std::string_view textOf(const void* data, size_t size) { return {static_cast<const char*>(data), size}; }

/// An AttrValue. Its type decides which one of the lists has its elements.
struct Attribute {
  /// Absent for an empty list that has been read.
  std::optional<TF_AttrType> type;
  bool isList = false;
  /// Bools and types too.
  std::vector<int64_t> integers;
  std::vector<float> reals;
  /// Strings and placeholders; and shapes, tensors and functions as their messages.
  std::vector<std::string> texts;

  size_t size() const { return integers.size() + reals.size() + texts.size(); }
  std::string encode() const;
  /// The message must be sound, as those of the C API are.
  static Attribute decode(std::string_view message);
};

/// Whether the fields of a message are whole. What they hold is not looked at.
bool isWellFormed(std::string_view message);

std::string encodeShape(const int64_t* dims, int rank);
/// Absent if the rank is not known.
std::optional<std::vector<int64_t>> decodeShape(std::string_view message);
std::string encodeTensor(const tensmith_tensor& tensor, TF_DataType type);
TF_DataType typeOfTensorProto(std::string_view message);
/// A NameAttrList.
std::string encodeCallee(std::string_view name);
/// `attributes` holds an AttrValue for each name.
std::string encodeNode(const std::string& name, const std::string& op, const std::string& device,
                       const std::map<std::string, std::string>& attributes);
/// The intra_op_parallelism_threads of a well-formed ConfigProto.
int32_t threadsOfConfig(std::string_view message);

} // namespace tensmith::compat
