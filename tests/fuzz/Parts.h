// Several files as one input. Each follows a line "--- file NAME", and ends with a newline that is not its own.
#pragma once

#include "support/MappedFile.h"

#include <llvm/ADT/StringExtras.h>

#include <map>
#include <string>

namespace tensmith::fuzz {

using Parts = std::map<std::string, std::string>;

inline constexpr llvm::StringLiteral kPartMarker = "\n--- file ";

inline std::shared_ptr<const MappedFile> fileOf(llvm::StringRef bytes, const std::string& name = "input") {
  return MappedFile::copyOf({reinterpret_cast<const std::byte*>(bytes.data()), bytes.size()}, name);
}

inline bool hasParts(llvm::StringRef input) { return input.starts_with(kPartMarker.drop_front()); }

inline Parts splitParts(llvm::StringRef input) {
  Parts parts;
  if (!hasParts(input)) return parts;
  for (const llvm::StringRef part : llvm::split(input.drop_front(kPartMarker.size() - 1).drop_back(), kPartMarker))
    parts[part.split('\n').first.str()] = part.split('\n').second;
  return parts;
}

inline std::string joinParts(const Parts& parts) {
  std::string input;
  for (const auto& [name, content] : parts)
    input += llvm::join_items("", kPartMarker.drop_front(), name, "\n", content, "\n");
  return input;
}

} // namespace tensmith::fuzz
