// The files of a SavedModel, and the things that people take for one.
#pragma once

#include "support/MappedFile.h"

#include <vector>

namespace tensmith::savedmodel {

using File = std::shared_ptr<const MappedFile>;

/// The saved_model.pb or .pbtxt of a folder, or of its numbered version that is highest; empty if there is none.
std::string findMainFile(const std::string& folder);
/// Whether the file is such a main file.
bool recognizes(const MappedFile& file);
/// The checkpoint, the assets and the debug information beside a main file; and the files of another checkpoint, if
/// that prefix is not empty.
std::vector<File> companionsOf(const MappedFile& main, const std::string& checkpoint);
/// The index and the shards that have this prefix, by their absolute paths.
std::vector<File> filesOfCheckpoint(const std::string& checkpoint);

/// Throws if `path`, which need not exist, is a checkpoint, a part of one or a folder of them.
void refuseCheckpoint(const std::string& path);
/// Throws if Git LFS has left a pointer in place of the file's content.
void refusePointer(const MappedFile& file);

/// A main file with its companions.
class Folder {
public:
  explicit Folder(llvm::ArrayRef<File> files) : files_(files) {}

  const MappedFile& main() const { return *files_.front(); }
  /// As messages name it. An absolute path stays as it is.
  std::string pathOf(llvm::StringRef relative) const;
  /// Null if there is no such companion. Throws for a pointer.
  File find(llvm::StringRef relative) const;
  /// Throws unless there is such a file, and it lies within the folder.
  File asset(llvm::StringRef relative) const;

private:
  std::vector<File> files_;
};

} // namespace tensmith::savedmodel
