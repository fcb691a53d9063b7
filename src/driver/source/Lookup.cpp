#include "driver/source/Lookup.h"

#include "formats/keras/Reader.h"
#include "formats/savedmodel/Folder.h"
#include "support/Error.h"
#include "support/Folder.h"
#include "support/Text.h"

namespace tensmith::driver {
namespace {

using llvm::StringRef;

constexpr size_t kMostSuggestions = 5;
constexpr std::array kExtensions = {".tflite", ".keras", ".h5", ".pb", ".pbtxt", ".mlir"};

std::string mainFileOf(const std::string& folder) {
  const std::string main = savedmodel::findMainFile(folder);
  return main.empty() ? keras::findMainFile(folder) : main;
}

[[noreturn]] void refuseFolder(const std::string& folder) {
  std::vector<std::string> models;
  for (const std::filesystem::path& path : contentsOf(folder))
    if (isFile(path) ? llvm::is_contained(kExtensions, path.extension()) : !mainFileOf(path).empty())
      models.push_back(format("'{}'", path.string()));
  if (models.size() > kMostSuggestions) {
    models.resize(kMostSuggestions);
    models.emplace_back("another");
  }
  fail("cannot read '{}': it is a directory, and holds no saved_model.pb{}", folder,
       models.empty() ? "" : "; did you mean " + llvm::join(models, " or ") + "?");
}

struct Stranger {
  /// Is given the first bytes.
  bool (*matches)(StringRef start);
  llvm::StringLiteral description;
};

bool isPacked(StringRef start) {
  const auto marks = {"\x1f\x8b", "BZh", "\xfd\x37zXZ", "\x28\xb5\x2f\xfd", "7z\xbc\xaf"};
  return start.substr(257).starts_with("ustar") ||
         llvm::any_of(marks, [&](const char* mark) { return start.starts_with(mark); });
}

bool isWebPage(StringRef start) {
  return start.ltrim().starts_with_insensitive("<!doctype html") || start.ltrim().starts_with_insensitive("<html");
}

bool isJsonWith(StringRef start, StringRef key) { return start.ltrim().starts_with("{") && start.contains(key); }

constexpr Stranger kStrangers[] = {
    {[](StringRef start) { return start.empty(); }, "it is empty"},
    {isPacked, "it is a compressed file or a tar archive; unpack it first"},
    {isWebPage, "it is a web page, as a failed download leaves one"},
    {[](StringRef start) { return start.starts_with("\x93NUMPY"); }, "it is a NumPy array; give inputs with --input"},
    {[](StringRef start) { return isJsonWith(start, "\"modelTopology\""); },
     "it is for TensorFlow.js; give the SavedModel or the Keras file that it was made from"},
    {[](StringRef start) { return isJsonWith(start, "\"class_name\""); },
     "it describes a Keras model without its weights; save the whole with model.save(\"model.keras\")"},
    // Its first two fields are the version of the format and the producer's name.
    {[](StringRef start) { return start.starts_with("\x08") && start.substr(2).starts_with("\x12"); },
     "it looks like ONNX, which is not supported"},
    {[](StringRef start) { return start.substr(5).starts_with(StringRef("\0\0\0{\"", 5)); },
     "it holds only weights, as safetensors"},
    {[](StringRef start) { return start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5; },
     "it is a Python pickle, which is never loaded"},
};

} // namespace

File openModel(const std::string& path) {
  std::error_code ignored;
  const bool isFolder = std::filesystem::is_directory(path, ignored);
  const std::string main = isFolder ? mainFileOf(path) : "";
  if (main.empty()) savedmodel::refuseCheckpoint(path);
  if (main.empty() && isFolder) refuseFolder(path);
  File file = decodeText(MappedFile::open(isFolder ? main : path));
  savedmodel::refusePointer(*file);
  return file;
}

StringRef describeStranger(const MappedFile& file) {
  for (const Stranger& stranger : kStrangers)
    if (stranger.matches(file.text().take_front(4096))) return stranger.description;
  return "";
}

} // namespace tensmith::driver
