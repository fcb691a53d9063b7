// An importer's table of ops, which is written as families of rows.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringMap.h>

#include <algorithm>
#include <string>
#include <vector>

namespace tensmith::import {

/// A row is known by its member `name`.
template <class Row>
class RowTable {
public:
  RowTable(std::initializer_list<llvm::ArrayRef<Row> (*)()> families) {
    for (const auto family : families)
      for (const Row& row : family()) rows_[row.name] = &row;
  }

  /// Null if there is none.
  const Row* find(llvm::StringRef name) const { return rows_.lookup(name); }

  /// In order.
  std::vector<std::string> names() const {
    std::vector<std::string> all(rows_.keys().begin(), rows_.keys().end());
    std::ranges::sort(all);
    return all;
  }

private:
  llvm::StringMap<const Row*> rows_;
};

} // namespace tensmith::import
