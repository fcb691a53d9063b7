#include "formats/tensorflow/Messages.h"

#include "support/Error.h"
#include "support/Limits.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>
#include <llvm/ADT/STLExtras.h>

namespace tensmith::graphdef {
namespace {

namespace pb = google::protobuf;

constexpr size_t kLargestMessage = std::numeric_limits<int>::max();

struct FirstError : pb::io::ErrorCollector {
  void AddError(int line, pb::io::ColumnNumber column, const std::string& what) override {
    if (text.empty()) text = format("{}:{}: {}", line + 1, column + 1, what);
  }
  std::string text;
};

void checkSize(size_t bytes, llvm::StringRef subject) {
  if (bytes > kLargestMessage)
    fail("{} has {} bytes, but a protocol buffer holds at most {}", subject, bytes, kLargestMessage);
}

} // namespace

bool isText(const MappedFile& file) {
  // Nearly every field of the binary encoding has a tag or a length that is a control character.
  return llvm::none_of(file.text().take_front(4096),
                       [](unsigned char byte) { return byte < ' ' && byte != '\n' && byte != '\r' && byte != '\t'; });
}

llvm::StringRef firstField(const MappedFile& file) {
  llvm::StringRef text = file.text();
  while ((text = text.ltrim()).starts_with("#")) text = text.split('\n').second;
  return text;
}

void parseText(llvm::StringRef text, const std::string& path, pb::Message& message) {
  checkSize(text.size(), "'" + path + "'");
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  FirstError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kMaxMessageNesting);
  if (!parser.Parse(&stream, &message)) fail("{}:{}", path, error.text);
}

void parseBytes(llvm::StringRef bytes, const std::string& path, llvm::StringRef what, pb::Message& message) {
  checkSize(bytes.size(), "'" + path + "'");
  const pb::LogSilencer quiet;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    fail("'{}' ({} bytes) is not a whole {}: it is truncated or damaged", path, bytes.size(), what);
}

void parseFile(const MappedFile& file, llvm::StringRef what, pb::Message& message) {
  if (isText(file))
    parseText(file.text(), file.path(), message);
  else
    parseBytes(file.text(), file.path(), what, message);
}

std::string toText(const pb::Message& message, bool oneLine) {
  pb::TextFormat::Printer printer;
  printer.SetSingleLineMode(oneLine);
  // They would print as numbers, which no parser reads.
  printer.SetHideUnknownFields(true);
  std::string text;
  printer.PrintToString(message, &text);
  return text;
}

std::string toBytes(const pb::Message& message) {
  checkSize(message.ByteSizeLong(), "the result");
  return message.SerializeAsString();
}

} // namespace tensmith::graphdef
