// The weights region that several plans share, as the signatures and shapes of one object do.
#pragma once

#include "support/Tensor.h"

#include <llvm/ADT/StringMap.h>

#include <map>
#include <optional>

namespace tensmith::plan {

/// A choice that decides the bytes of packed weights.
struct Layout {
  /// The columns of a panel, or Winograd's tile; 0 for neither.
  int64_t width;
  DType type;
};

class WeightStore {
public:
  WeightStore(int64_t alignment, int64_t widestPanel) : widestPanel(widestPanel), alignment_(alignment) {}

  /// The most columns that all of its processors can do at once.
  const int64_t widestPanel;

  /// The offset of these bytes, which are added unless they are there already.
  int64_t place(const Tensor& content);
  int64_t bytes() const { return bytes_; }
  /// `prefix`, followed by all the bytes.
  std::string content(llvm::StringRef prefix = "") const;

  /// Later plans make the choices of the first one that has met the same weights, so that they pack them alike.
  std::optional<Layout> earlierLayout(llvm::StringRef key) const;
  void noteLayout(llvm::StringRef key, Layout layout) { layouts_.try_emplace(key, layout, plans_); }
  void finishPlan() { ++plans_; }

private:
  int64_t alignment_;
  int64_t bytes_ = 0;
  int64_t plans_ = 0;
  std::multimap<uint64_t, std::pair<int64_t, Tensor>> pieces_;
  llvm::StringMap<std::pair<Layout, int64_t>> layouts_;
};

uint64_t hashOf(const Tensor& content);

} // namespace tensmith::plan
