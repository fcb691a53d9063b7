// A folder for one test's files.
#pragma once

#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

namespace tensmith {

class TemporaryFolder {
public:
  TemporaryFolder() {
    if (const std::error_code error = llvm::sys::fs::createUniqueDirectory("tensmith-test", path_))
      throw std::system_error(error);
  }
  ~TemporaryFolder() { std::ignore = llvm::sys::fs::remove_directories(path_); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::string path() const { return path_.str().str(); }
  std::string operator/(const std::string& name) const { return path() + "/" + name; }

  /// Of the files in it, sorted.
  std::vector<std::string> names() const {
    std::vector<std::string> found;
    for (const auto& file : std::filesystem::directory_iterator(path())) found.push_back(file.path().filename());
    std::ranges::sort(found);
    return found;
  }

private:
  llvm::SmallString<64> path_;
};

} // namespace tensmith
