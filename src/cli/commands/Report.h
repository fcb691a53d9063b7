// Text for standard output: tables, quantities and JSON.
#pragma once

#include "driver/source/Profile.h"
#include "driver/source/Signature.h"
#include "support/Decimal.h"
#include "support/Error.h"

#include <llvm/Support/JSON.h>
#include <llvm/Support/raw_ostream.h>

namespace tensmith::cli {

namespace json = llvm::json;

/// These go to standard output and standard error, or to the Embedding.
void print(llvm::StringRef text);
void printWarning(llvm::StringRef text);

template <class... Values>
void printLine(const char* pattern, Values&&... values) {
  print(tensmith::format(pattern, std::forward<Values>(values)...) + '\n');
}

/// Throws if standard output does not take what was printed.
void flushOutput();

/// Columns as wide as their widest cell.
class Table {
public:
  /// One letter for each column: 'l' aligns it to the left and 'r' to the right.
  explicit Table(llvm::StringRef alignments) : alignments_(alignments) {}

  void add(std::vector<std::string> cells);
  bool empty() const { return rows_.empty(); }
  void print(int indent = 0) const;

private:
  llvm::StringRef alignments_;
  std::vector<std::vector<std::string>> rows_;
};

/// "13.9 MB" for 13'900'000 and "B".
std::string quantity(double value, llvm::StringRef unit);
/// "1 kernel", "2 kernels".
std::string counted(int64_t count, llvm::StringRef noun);
/// Control characters and bytes that are not UTF-8 become escapes, since names come from the model.
std::string printable(llvm::StringRef text);
/// "0.5 * (stored + 128)".
std::string describe(const driver::Quantization& quantization);
/// "2 WHERE, 1 UNIQUE".
std::string describe(llvm::ArrayRef<driver::Profile::InterpretedOp> ops);

/// JSON has only UTF-8 strings and finite numbers: other bytes are replaced, and other numbers are null.
json::Value jsonText(llvm::StringRef text);
json::Value jsonNumber(double value);

template <class Range, class Convert>
json::Array jsonList(const Range& range, Convert convert) {
  json::Array list;
  for (const auto& element : range) list.push_back(convert(element));
  return list;
}

json::Object jsonOp(const driver::Profile::InterpretedOp& op);
void printJson(const json::Value& value);

} // namespace tensmith::cli
