// A parcel is a mark, a digest of the rest, and an Archive. The mark's last byte is the version of that layout.
#include "api/Parcel.h"

#include "driver/source/Archive.h"
#include "support/Error.h"

namespace tensmith::api {
namespace {

using driver::Archive;
using driver::Digest;

constexpr llvm::StringLiteral kModelMark = "\x89Tensmith model\n1", kStateMark = "\x89Tensmith state\n1";

struct PackedModel {
  std::vector<std::string> tags;
  std::string checkpoint;
  std::vector<driver::File> files;
};

void transfer(Archive& archive, PackedModel& model) {
  archive(model.tags, model.checkpoint);
  model.files.resize(archive.length(model.files.size()));
  for (driver::File& file : model.files) {
    std::string path = file ? file->path() : "", content = file ? file->text().str() : "";
    archive(path, content);
    if (archive.reading()) file = fileOf(content, path);
  }
}

struct PackedState {
  std::vector<NamedTensor> variables;
};

void transfer(Archive& archive, PackedState& state) {
  state.variables.resize(archive.length(state.variables.size()));
  for (auto& [name, tensor] : state.variables) archive(name, tensor);
}

template <class Content>
std::string wrap(llvm::StringRef mark, const Content& content) {
  const std::string body = Archive::encode(content);
  return mark.str() + Archive::encode(Digest::ofBytes(body)) + body;
}

template <class Content>
Content unwrap(llvm::StringRef mark, llvm::StringRef bytes, const char* what) {
  if (!bytes.starts_with(mark))
    fail("the {} bytes are not {}{}", bytes.size(), what,
         bytes.starts_with(mark.drop_back()) ? " of this version of Tensmith" : "");
  const llvm::StringRef body = bytes.substr(mark.size() + sizeof(Digest));
  if (bytes.substr(mark.size(), sizeof(Digest)) != Archive::encode(Digest::ofBytes(body)))
    fail("the {} bytes of {} are truncated or damaged", bytes.size(), what);
  return Archive::decode<Content>(body);
}

} // namespace

driver::File fileOf(llvm::StringRef bytes, const std::string& name) {
  return MappedFile::copyOf({reinterpret_cast<const std::byte*>(bytes.data()), bytes.size()}, name);
}

std::string packModel(const driver::Loading& loading) {
  return wrap(kModelMark, PackedModel{loading.tags, loading.checkpoint, loading.files});
}

bool isPackedModel(llvm::StringRef bytes) { return bytes.starts_with(kModelMark.drop_back()); }

driver::Loading unpackModel(llvm::StringRef bytes) {
  auto [tags, checkpoint, files] = unwrap<PackedModel>(kModelMark, bytes, "a packed model");
  if (files.empty()) fail("the packed model has no files");
  return {std::move(tags), std::move(checkpoint), std::move(files)};
}

std::string packState(llvm::ArrayRef<NamedTensor> variables) { return wrap(kStateMark, PackedState{variables}); }

std::vector<NamedTensor> unpackState(llvm::StringRef bytes) {
  std::vector<NamedTensor> variables = unwrap<PackedState>(kStateMark, bytes, "a saved state").variables;
  for (const auto& [name, tensor] : variables)
    if (!tensor) fail("the saved state has no value for '{}'", name);
  return variables;
}

} // namespace tensmith::api
