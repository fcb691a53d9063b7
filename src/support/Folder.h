// Looking into folders. What cannot be read counts as absent.
#pragma once

#include <algorithm>
#include <filesystem>
#include <vector>

namespace tensmith {

inline bool isFile(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

/// Sorted.
template <class Iterator = std::filesystem::directory_iterator>
std::vector<std::filesystem::path> contentsOf(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> paths;
  std::error_code error;
  for (Iterator entry(folder, error); !error && entry != Iterator(); entry.increment(error))
    paths.push_back(entry->path());
  std::ranges::sort(paths);
  return paths;
}

} // namespace tensmith
