// LevelDB's table format, which a checkpoint's index has.
#pragma once

#include <llvm/ADT/StringMap.h>

#include <string>

namespace tensmith::savedmodel {

/// Takes bytes from the front of a string. Throws if there are too few.
class Cursor {
public:
  explicit Cursor(llvm::StringRef bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  llvm::StringRef take(uint64_t count);
  uint64_t takeVarint();

private:
  llvm::StringRef rest_;
};

/// Whether the bytes end as a table does.
bool isSortedTable(llvm::StringRef bytes);
/// Every value by its key. Throws if the table is cut short or a block's checksum is wrong.
llvm::StringMap<std::string> readSortedTable(llvm::StringRef bytes);

} // namespace tensmith::savedmodel
