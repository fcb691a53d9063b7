#include "formats/keras/Reader.h"

#include "formats/keras/Architecture.h"
#include "formats/keras/Weights.h"
#include "support/Error.h"
#include "support/Folder.h"
#include "support/Limits.h"
#include "support/Text.h"
#include "support/Zip.h"

namespace tensmith::keras {
namespace {

constexpr const char* kDescriptionMember = "config.json";
constexpr const char* kMetadataMember = "metadata.json";
constexpr const char* kWeightsMember = "model.weights.h5";
constexpr size_t kMostMembersNamed = 3;

/// "3.16.0", or "2.2.4-tf".
Version versionOf(llvm::StringRef text) {
  Version version;
  llvm::StringRef rest = text;
  if (rest.consumeInteger(10, version.major) || !rest.consume_front(".") || rest.consumeInteger(10, version.minor))
    fail("it does not say which release of Keras wrote it");
  if (version.major != 2 && version.major != 3) fail("Keras {} wrote it, but only Keras 2 and 3 are read", text);
  return version;
}

Object parseDescription(llvm::StringRef json) {
  if (std::ssize(json) > kMaxDescriptionBytes)
    fail("its description of {} bytes is past the limit of {}", json.size(), kMaxDescriptionBytes);
  return Object::parse(json);
}

void readWeights(llvm::StringRef weights, const File& owner, Model& model) {
  if (!isHdf5(weights)) fail("its {} is not an HDF5 file", kWeightsMember);
  readWeightsByClass(Hdf5(weights, owner), model);
}

bool isUnzipped(const MappedFile& main) {
  return std::filesystem::path(main.path()).filename() == kDescriptionMember && main.text().ltrim().starts_with("{") &&
         main.text().contains("\"class_name\"");
}

Model readFolder(llvm::ArrayRef<File> files) {
  Model model = readLayers(files[0]->text(), files[1]->text());
  readWeights(files[2]->text(), files[2], model);
  return model;
}

Model readArchive(const MappedFile& file) {
  const ZipReader archive(file.text(), ".keras");
  const std::vector<std::string> names = archive.names();
  if (!llvm::is_contained(names, kDescriptionMember) && !llvm::is_contained(names, kWeightsMember))
    fail("it is a zip archive, but no Keras model; if one of its {} members ({}{}) is a model, unpack it first",
         names.size(), llvm::join(llvm::ArrayRef(names).take_front(kMostMembersNamed), ", "),
         names.size() > kMostMembersNamed ? ", ..." : "");
  const auto member = [&](llvm::StringRef name, int64_t limit) {
    const auto found = llvm::find(names, name);
    if (found == names.end()) fail("it is a zip archive, but no whole Keras model: it has no {}", name);
    try {
      return archive.read(found - names.begin(), limit);
    } catch (const Error& error) {
      fail("the archive is damaged: {}: {}", name, error.what());
    }
  };
  const std::string description = member(kDescriptionMember, kMaxDescriptionBytes);
  Model model = readLayers(description, member(kMetadataMember, kMaxDescriptionBytes));
  const std::string weights = member(kWeightsMember, kMaxTensorBytes);
  file.evict();
  readWeights(weights, nullptr, model);
  return model;
}

Model readLegacy(const File& file) {
  const Hdf5 content(file->text(), file);
  const llvm::ArrayRef<std::string> description = content.attribute("", "model_config");
  if (description.empty()) {
    if (content.has("vars") || content.has("layers") || !content.attribute("", "backend").empty())
      fail("it holds only weights, as model.save_weights() writes them; save the whole model with "
           "model.save(\"model.keras\")");
    fail("it is an HDF5 file, but holds no Keras model");
  }
  const llvm::ArrayRef<std::string> version = content.attribute("", "keras_version");
  Model model = readArchitecture(parseDescription(description.front()), versionOf(version.empty() ? "" : version[0]));
  // Theano's convolutions flip their kernels.
  if (llvm::is_contained(content.attribute("", "backend"), "theano"))
    fail("it was written with Theano; load it and save it again with another backend");
  readWeightsByList(content, model);
  return model;
}

} // namespace

Model readLayers(llvm::StringRef description, llvm::StringRef metadata) {
  const Version version = versionOf(parseDescription(metadata)["keras_version"].textOr(""));
  return readArchitecture(parseDescription(description), version);
}

std::string findMainFile(const std::string& folder) {
  const std::filesystem::path path = folder;
  return isFile(path / kDescriptionMember) && isFile(path / kWeightsMember) ? path / kDescriptionMember : "";
}

bool isKeras(const MappedFile& file) {
  return file.text().starts_with("PK\3\4") || isHdf5(file.text()) || isUnzipped(file);
}

std::vector<File> companionsOf(const MappedFile& main) {
  if (!isUnzipped(main)) return {};
  const std::filesystem::path folder = std::filesystem::path(main.path()).parent_path();
  return {decodeText(MappedFile::open(folder / kMetadataMember)), MappedFile::open(folder / kWeightsMember)};
}

Model read(llvm::ArrayRef<File> files) {
  const File& file = files.front();
  try {
    if (files.size() == 3) return readFolder(files);
    return isHdf5(file->text()) ? readLegacy(file) : readArchive(*file);
  } catch (const Error& error) {
    fail("cannot read '{}': {}", file->path(), error.what());
  }
}

} // namespace tensmith::keras
