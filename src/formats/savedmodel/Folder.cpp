#include "formats/savedmodel/Folder.h"

#include "formats/savedmodel/SortedTable.h"
#include "formats/tensorflow/Messages.h"
#include "support/Error.h"
#include "support/Folder.h"

namespace tensmith::savedmodel {
namespace {

namespace fs = std::filesystem;
using llvm::StringRef;

constexpr std::array kMainFiles = {"saved_model.pb", "saved_model.pbtxt"};
/// An empty companion whose name ends so stands for an asset that must not be read.
constexpr const char* kRefused = "/refused";

std::string mainFileIn(const fs::path& folder) {
  for (const char* name : kMainFiles)
    if (isFile(folder / name)) return folder / name;
  if (isFile(folder / "saved_model.cpb"))
    fail("'{}' is a SavedModel in chunks (saved_model.cpb), which is not supported", folder.string());
  return "";
}

bool isIndex(const fs::path& path) { return isFile(path) && isSortedTable(MappedFile::open(path)->text()); }

bool liesWithin(const fs::path& path, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, path).in1 == folder.end();
}

/// A download cache links each file of a model into one store, so a link may lead to where the main file lies.
File openAsset(const fs::path& path, const fs::path& main) {
  std::error_code ignored;
  const fs::path target = fs::canonical(path, ignored);
  const bool staysInside = liesWithin(target, fs::canonical(main.parent_path() / ".", ignored)) ||
                           liesWithin(target, fs::canonical(main, ignored).parent_path());
  return staysInside ? MappedFile::open(path) : MappedFile::copyOf({}, path.string() + kRefused);
}

} // namespace

std::string findMainFile(const std::string& folder) {
  std::string found = mainFileIn(folder);
  if (!found.empty()) return found;
  uint64_t highest = 0;
  for (const fs::path& path : contentsOf(folder)) {
    uint64_t version = 0;
    if (StringRef(path.filename().string()).getAsInteger(10, version) || version < highest) continue;
    if (std::string main = mainFileIn(path); !main.empty()) {
      found = std::move(main);
      highest = version;
    }
  }
  return found;
}

bool recognizes(const MappedFile& file) {
  if (!graphdef::isText(file))
    return file.text().starts_with("\x08\x01\x12") ||
           (file.text().starts_with("\x12") && fs::path(file.path()).filename() == kMainFiles[0]);
  const StringRef first = graphdef::firstField(file);
  return first.starts_with("saved_model_schema_version") || first.starts_with("meta_graphs");
}

std::vector<File> companionsOf(const MappedFile& main, const std::string& checkpoint) {
  std::vector<File> files;
  for (const StringRef part : {"variables", "assets", "debug"})
    for (const fs::path& path :
         contentsOf<fs::recursive_directory_iterator>(fs::path(main.path()).parent_path() / part.str()))
      if (isFile(path)) files.push_back(part == "assets" ? openAsset(path, main.path()) : MappedFile::open(path));
  if (!checkpoint.empty()) llvm::append_range(files, filesOfCheckpoint(checkpoint));
  return files;
}

std::vector<File> filesOfCheckpoint(const std::string& checkpoint) {
  std::vector<File> files;
  const fs::path prefix = fs::absolute(checkpoint);
  for (const fs::path& path : contentsOf(prefix.parent_path()))
    if (path.stem() == prefix.filename() && isFile(path)) files.push_back(MappedFile::open(path));
  return files;
}

void refuseCheckpoint(const std::string& path) {
  fs::path prefix = path;
  const std::string extension = prefix.extension();
  if (extension == ".index" || extension == ".meta" || extension.starts_with(".data-")) prefix.replace_extension();
  const bool isPart = isFile(path) ? (prefix != path && isIndex(prefix.string() + ".index")) || isIndex(path) ||
                                         MappedFile::open(path)->text().starts_with("model_checkpoint_path")
                                   : isIndex(path + ".index");
  const auto isNamedIndex = [](const fs::path& inner) { return inner.extension() == ".index" && isIndex(inner); };
  if (!isPart && llvm::none_of(contentsOf(path), isNamedIndex)) return;
  const std::string model =
      mainFileIn((isPart ? fs::path(path).parent_path() : fs::path(path) / "").parent_path() / (isPart ? "" : ".."));
  fail("'{}' {} a checkpoint, which holds the values of variables but is not a model; {}", path,
       isPart ? "is part of" : "holds",
       model.empty() ? "export a SavedModel or a frozen graph"
                     : format("give '{}' instead", fs::path(model).lexically_normal().string()));
}

void refusePointer(const MappedFile& file) {
  if (file.text().starts_with("version https://git-lfs."))
    fail("'{}' is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`", file.path());
}

std::string Folder::pathOf(StringRef relative) const { return fs::path(main().path()).parent_path() / relative.str(); }

File Folder::find(StringRef relative) const {
  const std::string path = pathOf(relative);
  const auto found = llvm::find_if(files_, [&](const File& file) { return file->path() == path; });
  if (found == files_.end()) return nullptr;
  refusePointer(**found);
  return *found;
}

File Folder::asset(StringRef relative) const {
  const File file = find(relative);
  if (!file && find(relative.str() + kRefused))
    fail("the asset '{}' is a link that leads out of the model's folder", pathOf(relative));
  if (!file) fail("the asset '{}' is missing", pathOf(relative));
  return file;
}

} // namespace tensmith::savedmodel
