#include "plan/Arena.h"

#include "plan/WeightStore.h"
#include "runtime/Abi.h"

#include <llvm/ADT/STLExtras.h>

namespace tensmith::plan {
namespace {

/// The first and last step that need a buffer.
struct Lifetime {
  int64_t first = -1, last = -1;
};

int64_t footprint(const Buffer& buffer, const Target& target) {
  return roundUp(buffer.bytes + (buffer.slack ? Buffer::kSlack : 0), alignmentFor(target));
}

std::vector<Lifetime> lifetimesOf(const Plan& plan) {
  struct OpenLoop {
    int64_t start;
    std::vector<int> outerBuffers;
  };
  std::vector<Lifetime> lifetimes(plan.buffers.size());
  std::vector<OpenLoop> loops;
  int64_t fork = -1;
  for (const auto& [position, step] : llvm::enumerate(plan.steps)) {
    const auto now = static_cast<int64_t>(position);
    if (step.kind == Step::Kind::Loop) loops.push_back({now, {}});
    for (const Address& address : step.addresses) {
      Lifetime& lifetime = lifetimes[address.buffer];
      if (lifetime.first < 0) lifetime.first = now;
      lifetime.last = now;
      // A buffer from before a loop is needed again in every iteration.
      const auto loop = llvm::find_if(loops, [&](const OpenLoop& open) { return lifetime.first < open.start; });
      if (loop != loops.end()) loop->outerBuffers.push_back(address.buffer);
    }
    // The branches of a fork run at once.
    if (step.kind == Step::Kind::Fork) fork = now;
    if (step.kind == Step::Kind::Join)
      for (const Step& inside : llvm::ArrayRef(plan.steps).slice(fork, now - fork))
        for (const Address& address : inside.addresses)
          lifetimes[address.buffer] = {std::min(lifetimes[address.buffer].first, fork), now};
    if (step.kind == Step::Kind::Repeat) {
      for (const int buffer : loops.back().outerBuffers) lifetimes[buffer].last = now;
      loops.pop_back();
    }
  }
  return lifetimes;
}

using Conflicts = std::vector<std::vector<int>>;

/// For each of `buffers`, which are in the order of their first steps, those whose lifetimes overlap its own. Nothing
/// if so many are alive at once that the lists would grow with the square of their number.
std::optional<Conflicts> conflictsAmong(llvm::ArrayRef<int> buffers, const std::vector<Lifetime>& lifetimes) {
  int64_t allowance = 1'000'000 + 16 * std::ssize(buffers);
  Conflicts conflicts(lifetimes.size());
  std::vector<int> live;
  for (const int buffer : buffers) {
    std::erase_if(live, [&](int other) { return lifetimes[other].last < lifetimes[buffer].first; });
    if ((allowance -= std::ssize(live)) < 0) return std::nullopt;
    for (const int other : live) conflicts[other].push_back(buffer);
    conflicts[buffer] = live;
    live.push_back(buffer);
  }
  return conflicts;
}

/// The lowest offset at which `bytes` miss every one of `others` that has a place.
int64_t lowestGap(const Plan& plan, llvm::ArrayRef<int> others, int64_t bytes, const Target& target) {
  llvm::SmallVector<std::pair<int64_t, int64_t>> taken;
  for (const int other : others)
    if (const Buffer& buffer = plan.buffers[other]; buffer.place >= 0)
      taken.emplace_back(buffer.place, buffer.place + footprint(buffer, target));
  llvm::sort(taken);
  int64_t offset = 0;
  for (const auto& [begin, end] : taken) {
    if (offset + bytes <= begin) break;
    offset = std::max(offset, end);
  }
  return offset;
}

/// The free parts of an arena without an end.
class Gaps {
public:
  Gaps() { add(0, INT64_MAX); }

  /// From the smallest gap that is large enough.
  int64_t take(int64_t bytes) {
    const auto [size, offset] = *bySize_.lower_bound({bytes, 0});
    remove(offset);
    add(offset + bytes, size - bytes);
    return offset;
  }

  void giveBack(int64_t offset, int64_t bytes) {
    if (byOffset_.contains(offset + bytes)) bytes += remove(offset + bytes);
    if (const auto next = byOffset_.lower_bound(offset); next != byOffset_.begin())
      if (const auto [before, size] = *std::prev(next); before + size == offset) {
        bytes += remove(before);
        offset = before;
      }
    add(offset, bytes);
  }

private:
  void add(int64_t offset, int64_t bytes) {
    if (bytes == 0) return;
    byOffset_[offset] = bytes;
    bySize_.emplace(bytes, offset);
  }

  int64_t remove(int64_t offset) {
    const int64_t bytes = byOffset_.extract(offset).mapped();
    bySize_.erase({bytes, offset});
    return bytes;
  }

  std::map<int64_t, int64_t> byOffset_;
  std::set<std::pair<int64_t, int64_t>> bySize_;
};

/// Places `buffers`, which are in the order of their first steps, as an allocator would during a run.
void placeAsTheyCome(Plan& plan, llvm::ArrayRef<int> buffers, const std::vector<Lifetime>& lifetimes,
                     const Target& target) {
  Gaps gaps;
  std::multimap<int64_t, const Buffer*> byLastStep;
  for (const int index : buffers) {
    while (!byLastStep.empty() && byLastStep.begin()->first < lifetimes[index].first) {
      const Buffer* dead = byLastStep.extract(byLastStep.begin()).mapped();
      gaps.giveBack(dead->place, footprint(*dead, target));
    }
    Buffer& buffer = plan.buffers[index];
    const int64_t bytes = footprint(buffer, target);
    buffer.place = bytes > 0 ? gaps.take(bytes) : 0;
    if (bytes > 0) byLastStep.emplace(lifetimes[index].last, &buffer);
    plan.arenaBytes = std::max(plan.arenaBytes, buffer.place + bytes);
  }
}

} // namespace

int64_t alignmentFor(const Target& target) { return target.keepsBytes() ? 8 : runtime::kRegionAlignment; }

void placeWeights(Plan& plan, const Settings& settings) {
  for (const Step& step : plan.steps)
    for (const Address& address : step.addresses) {
      Buffer& buffer = plan.buffers[address.buffer];
      if (buffer.region != Buffer::Region::Weights || buffer.place >= 0) continue;
      buffer.place = settings.store != nullptr ? settings.store->place(buffer.data) : plan.weightBytes;
      plan.weightBytes += footprint(buffer, settings.target);
    }
  for (Buffer& buffer : plan.buffers)
    if (buffer.place < 0) buffer.data = {};
  if (settings.store != nullptr) settings.store->finishPlan();
}

void placeScratch(Plan& plan, const Settings& settings) {
  const Target& target = settings.target;
  const bool reuse = settings.allows(Optimization::ArenaReuse);
  const std::vector<Lifetime> lifetimes = lifetimesOf(plan);
  std::vector<int> order;
  for (const auto& [index, buffer] : llvm::enumerate(plan.buffers))
    if (buffer.region == Buffer::Region::Arena && lifetimes[index].first >= 0) order.push_back(static_cast<int>(index));
  std::ranges::sort(order, {}, [&](int buffer) { return std::pair(lifetimes[buffer].first, buffer); });
  const std::optional<Conflicts> conflicts = reuse ? conflictsAmong(order, lifetimes) : std::nullopt;
  if (reuse && !conflicts) return placeAsTheyCome(plan, order, lifetimes, target);
  // The largest go first, and small ones fill the gaps between them.
  std::ranges::sort(order, {}, [&](int buffer) { return std::pair(-plan.buffers[buffer].bytes, buffer); });
  for (const int index : order) {
    Buffer& buffer = plan.buffers[index];
    buffer.place =
        conflicts ? lowestGap(plan, (*conflicts)[index], footprint(buffer, target), target) : plan.arenaBytes;
    plan.arenaBytes = std::max(plan.arenaBytes, buffer.place + footprint(buffer, target));
  }
}

std::vector<ArenaUse> arenaUses(const Plan& plan) {
  std::vector<ArenaUse> uses(plan.buffers.size());
  // A bracket has the time of the call before it, and a whole fork counts as one call.
  std::vector<int64_t> times;
  int64_t calls = 0;
  bool forked = false;
  for (const Step& step : plan.steps) {
    if (step.kind == Step::Kind::Fork || (step.kind == Step::Kind::Call && !forked)) ++calls;
    forked = step.kind == Step::Kind::Fork || (forked && step.kind != Step::Kind::Join);
    times.push_back(std::max<int64_t>(calls - 1, 0));
    for (const Address& address : step.addresses)
      if (std::vector<int64_t>& users = uses[address.buffer].users; users.empty() || users.back() != times.back())
        users.push_back(times.back());
  }
  std::vector<ArenaUse> placed;
  const std::vector<Lifetime> lifetimes = lifetimesOf(plan);
  for (auto [buffer, lifetime, use] : llvm::zip(plan.buffers, lifetimes, uses))
    if (buffer.region == Buffer::Region::Arena && lifetime.first >= 0 && buffer.bytes > 0 && calls > 0)
      placed.push_back({buffer.place, buffer.bytes, times[lifetime.first], times[lifetime.last], std::move(use.users)});
  return placed;
}

} // namespace tensmith::plan
