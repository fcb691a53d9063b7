#include "loader/Region.h"

#include "runtime/Abi.h"
#include "support/Error.h"
#include "support/Shape.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace tensmith::loader {
namespace {

constexpr int64_t kHugePageBytes = int64_t{2} << 20;
/// What a first-level TLB of 64 small pages reaches.
constexpr int64_t kHugePagesFrom = int64_t{256} << 10;
constexpr std::byte kPoison{0xff};
constexpr std::byte kMargin{0xfe};

int64_t pageSize() { return sysconf(_SC_PAGESIZE); }

/// Maps `bytes` at a multiple of `alignment`, with an inaccessible page or more on each side.
std::shared_ptr<std::byte> mapPages(int64_t bytes, int64_t alignment) {
  const int64_t total = bytes + alignment + pageSize();
  void* mapping = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) fail("out of memory for a region of {} bytes", bytes);
  const std::shared_ptr<void> owner(mapping, [total](void* start) { munmap(start, total); });
  const auto excess = static_cast<int64_t>(reinterpret_cast<uintptr_t>(mapping) % alignment);
  std::byte* pages = static_cast<std::byte*>(mapping) + (alignment - excess);
  if (mprotect(pages, bytes, PROT_READ | PROT_WRITE) != 0) fail("out of memory for a region of {} bytes", bytes);
  return {owner, pages};
}

} // namespace

Region Region::plain(int64_t bytes) {
  const bool huge = bytes >= kHugePagesFrom;
  const int64_t unit = huge ? kHugePageBytes : pageSize();
  Region region;
  region.pageBytes_ = roundUp(std::max<int64_t>(bytes, 1), unit);
  region.pages_ = mapPages(region.pageBytes_, unit);
  region.data_ = region.pages_.get();
  region.bytes_ = bytes;
#ifdef MADV_HUGEPAGE
  if (huge) madvise(region.data_, region.pageBytes_, MADV_HUGEPAGE);
#endif
  return region;
}

Region Region::guarded(int64_t bytes, int64_t alignment) {
  Region region;
  region.pageBytes_ = roundUp(bytes, pageSize());
  region.pages_ = mapPages(region.pageBytes_, pageSize());
  region.data_ = region.pages_.get() + (region.pageBytes_ - roundUp(bytes, alignment));
  region.bytes_ = bytes;
  std::fill(region.pages_.get(), region.data_, kMargin);
  std::fill(region.data_ + bytes, region.pages_.get() + region.pageBytes_, kMargin);
  return region;
}

Region Region::forProgram(int64_t bytes, bool guarded) {
  return guarded ? Region::guarded(bytes, runtime::kRegionAlignment) : plain(bytes);
}

void Region::makeReadOnly() const { mprotect(pages_.get(), pageBytes_, PROT_READ); }

void Region::poison() const { std::memset(data_, static_cast<int>(kPoison), bytes_); }

bool Region::marginsIntact() const {
  const auto intact = [](std::byte value) { return value == kMargin; };
  return std::all_of(pages_.get(), data_, intact) && std::all_of(data_ + bytes_, pages_.get() + pageBytes_, intact);
}

} // namespace tensmith::loader
