// The plan while it grows: hands out buffers, and appends steps.
#pragma once

#include "plan/Draft.h"
#include "plan/WeightStore.h"

#include <llvm/ADT/StringMap.h>

#include <map>

namespace tensmith::plan {

class Schedule {
public:
  explicit Schedule(Settings settings) : settings(std::move(settings)) {}

  const Settings settings;
  const Target& target() const { return settings.target; }

  View scratch(DType type, ShapeRef shape);
  View external(Buffer::Region region, int64_t index, DType type, ShapeRef shape);
  /// Tensors with the same storage share a buffer. It reaches the weights only if a step reads it.
  View constant(const Tensor& tensor);
  /// The constant that `make` derives from the constant `source`, made once for each `recipe`.
  View derived(const View& source, const std::string& recipe, llvm::function_ref<Tensor()> make);

  /// See WeightStore. `pack` tells apart the uses of one constant that cannot have the same layout.
  std::optional<Layout> earlierLayout(const View& weights, int64_t pack);
  void noteLayout(const View& weights, int64_t pack, Layout layout);

  const Buffer& bufferOf(const View& view) const { return plan_.buffers[view.address.buffer]; }
  bool isConstant(const View& view) const { return bufferOf(view).region == Buffer::Region::Weights; }
  /// Makes it safe to read up to Buffer::kSlack bytes past the view's buffer, if that can be done.
  bool allowOverread(const View& view);
  /// A constant view as a dense tensor.
  Tensor contentOf(const View& view) const;

  /// Whether threads share the kernels that are appended now.
  bool sharesKernels() const { return settings.threads > 1 && !forked_; }
  /// `cycles` is a rough cost, which decides whether threads are worth waking.
  void append(Draft draft, int64_t cycles);
  void append(Step::Kind bracket, std::optional<Address> condition = {});

  /// The source nodes that are blamed for the steps that follow, unless they name their own.
  std::vector<std::string> layers;

  /// Places every buffer.
  Plan finish(int64_t argumentCount, int64_t resultCount);

private:
  View add(Buffer buffer, DType type, ShapeRef shape);
  std::string layoutKey(const View& weights, int64_t pack);

  Plan plan_;
  bool forked_ = false;

  std::map<std::pair<const void*, int64_t>, int> constants_;
  llvm::StringMap<View> derived_;
  std::map<int, uint64_t> hashes_;
};

} // namespace tensmith::plan
