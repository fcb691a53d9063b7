#include "plan/Schedule.h"

#include "plan/Arena.h"
#include "plan/Packing.h"
#include "plan/Sharing.h"
#include "support/Error.h"

namespace tensmith::plan {
namespace {

/// Handing work to spinning threads and collecting it costs about a thousand cycles, and moves data between caches.
constexpr int64_t kLeastParallelCycles = 12000;

std::string describeWithinBuffer(const View& view) {
  return format("{} {} {} {}", view.address.offset, tensmith::nameOf(view.type), tensmith::toString(view.shape),
                tensmith::toString(view.strides));
}

} // namespace

View Schedule::add(Buffer buffer, DType type, ShapeRef shape) {
  buffer.bytes = elementCount(shape) * sizeOf(type);
  plan_.buffers.push_back(std::move(buffer));
  return View::dense(static_cast<int>(plan_.buffers.size()) - 1, type, shape);
}

View Schedule::scratch(DType type, ShapeRef shape) { return add({.region = Buffer::Region::Arena}, type, shape); }

View Schedule::external(Buffer::Region region, int64_t index, DType type, ShapeRef shape) {
  return add({.region = region, .place = index}, type, shape);
}

View Schedule::constant(const Tensor& tensor) {
  const auto [known, isNew] = constants_.try_emplace({tensor.data(), tensor.byteSize()}, plan_.buffers.size());
  if (isNew) add({.region = Buffer::Region::Weights, .data = tensor}, tensor.type(), tensor.shape());
  return View::dense(known->second, tensor.type(), tensor.shape());
}

View Schedule::derived(const View& source, const std::string& recipe, llvm::function_ref<Tensor()> make) {
  const std::string key = format("{} {} {}", source.address.buffer, describeWithinBuffer(source), recipe);
  if (!derived_.contains(key)) derived_[key] = constant(make());
  return derived_[key];
}

std::string Schedule::layoutKey(const View& weights, int64_t pack) {
  const auto [hash, isNew] = hashes_.try_emplace(weights.address.buffer);
  if (isNew) hash->second = hashOf(bufferOf(weights).data);
  return format("{} {} {}", hash->second, describeWithinBuffer(weights), pack);
}

std::optional<Layout> Schedule::earlierLayout(const View& weights, int64_t pack) {
  return settings.store != nullptr ? settings.store->earlierLayout(layoutKey(weights, pack)) : std::nullopt;
}

void Schedule::noteLayout(const View& weights, int64_t pack, Layout layout) {
  if (settings.store != nullptr) settings.store->noteLayout(layoutKey(weights, pack), layout);
}

bool Schedule::allowOverread(const View& view) {
  Buffer& buffer = plan_.buffers[view.address.buffer];
  buffer.slack = buffer.region == Buffer::Region::Arena;
  return buffer.slack;
}

Tensor Schedule::contentOf(const View& view) const { return densify(bufferOf(view).data, view); }

void Schedule::append(Draft draft, int64_t cycles) {
  Step& step = draft.step;
  step.parallel = sharesKernels() && draft.kernel.items > 1 && cycles >= kLeastParallelCycles;
  if (step.layers.empty()) step.layers = layers;
  step.kernel = static_cast<int>(plan_.kernels.size());
  plan_.kernels.push_back(std::move(draft.kernel));
  plan_.steps.push_back(std::move(step));
}

void Schedule::append(Step::Kind bracket, std::optional<Address> condition) {
  forked_ = bracket == Step::Kind::Fork || bracket == Step::Kind::Branch;
  plan_.steps.push_back({.kind = bracket});
  if (condition) plan_.steps.back().addresses.push_back(*condition);
}

Plan Schedule::finish(int64_t argumentCount, int64_t resultCount) {
  plan_.argumentCount = argumentCount;
  plan_.resultCount = resultCount;
  shareKernels(plan_);
  placeWeights(plan_, settings);
  placeScratch(plan_, settings);
  return std::move(plan_);
}

} // namespace tensmith::plan
