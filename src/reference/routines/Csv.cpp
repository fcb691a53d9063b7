// Records of comma-separated values.
#include "reference/Routine.h"

namespace tensmith::reference {
namespace {

using llvm::StringRef;

/// Takes what follows an opening quote, up to and with the closing one. A quote inside is written twice.
std::string takeQuoted(StringRef& rest, StringRef record) {
  for (std::string field;; field += '"') {
    const size_t end = rest.find('"');
    if (end == StringRef::npos) fail("a quote in the record {} is not closed", excerpt(record));
    field += rest.take_front(end);
    rest = rest.drop_front(end + 1);
    if (!rest.consume_front("\"")) return field;
  }
}

std::vector<std::string> fieldsOf(StringRef record, StringRef delimiter, bool quotes) {
  std::vector<std::string> fields;
  if (record.empty()) return fields;
  StringRef rest = record.rtrim("\r\n");
  do {
    rest = rest.ltrim("\r\n");
    if (quotes && rest.consume_front("\"")) {
      fields.push_back(takeQuoted(rest, record));
    } else {
      const StringRef field = rest.take_front(rest.find_first_of((delimiter + (quotes ? "\"\r\n" : "\r\n")).str()));
      fields.push_back(field.str());
      rest = rest.drop_front(field.size());
    }
  } while (rest.consume_front(delimiter));
  if (!rest.empty())
    fail("field {} of the record {} has a stray quote or line break", fields.size() - 1, excerpt(record));
  return fields;
}

Tensors splitCsv(const Call& call) {
  const StringRef delimiter = call.text("field_delim");
  if (delimiter.size() != 1) fail("the delimiter must be one character, but is {}", excerpt(delimiter));
  const Tensor result = call.newResult();
  const size_t count = result.shape().back();
  const Shape selected = call.integers("select_cols");
  if (!selected.empty() && selected.size() != count)
    fail("it selects {} columns for {} results", selected.size(), count);
  std::string* next = result.values<std::string>().data();
  for (const std::string& record : call.strings(0)) {
    const std::vector<std::string> fields = fieldsOf(record, delimiter, call.flag("use_quote_delim"));
    if (selected.empty() && fields.size() != count)
      fail("the record {} should have {} fields, but has {}", excerpt(record), count, fields.size());
    for (size_t index = 0; index < count; ++index) {
      const size_t column = selected.empty() ? index : selected[index];
      if (column >= fields.size()) fail("the record {} has no field {}", excerpt(record), selected[index]);
      *next++ = fields[column];
    }
  }
  return {result};
}

constexpr Definition kDefinitions[] = {{"SplitCsv", splitCsv}};

} // namespace

Definitions csvRoutines() { return kDefinitions; }

} // namespace tensmith::reference
