#include "runtime/carried/Library.h"

#include "runtime/carried/Processor.h"

namespace tensmith::runtime {
namespace {

/// The best level that this processor has, or else the negative status of a feature that the lowest one misses.
intptr_t findLevel() {
  intptr_t status = 0;
  for (const List<Requirement>& level : tensmith_library.levels) {
    status = 0;
    for (const Requirement& requirement : level)
      if (status == 0 && (readFeatures(static_cast<FeatureWord>(requirement.word)) & requirement.mask) == 0)
        status = requirement.status;
    if (status == 0) return &level - tensmith_library.levels.first;
  }
  return -status;
}

/// Asking the processor takes microseconds in a virtual machine. Threads that race here store the same answer.
intptr_t level() {
#if defined(__x86_64__) || defined(__aarch64__)
  constexpr intptr_t kUnknown = INTPTR_MAX;
  static intptr_t known = kUnknown;
  if (__atomic_load_n(&known, __ATOMIC_RELAXED) == kUnknown) __atomic_store_n(&known, findLevel(), __ATOMIC_RELAXED);
  return __atomic_load_n(&known, __ATOMIC_RELAXED);
#else
  return findLevel();
#endif
}

/// The caller's threads know nothing of denormals, so each task flushes them for itself.
void shareOut(void* opaque, Task task, void* arguments, intptr_t count) {
  const auto* context = static_cast<const Context*>(opaque);
  if (context->parallelFor == nullptr) return task(arguments, 0, count);
  struct Closure {
    Task task;
    void* arguments;
  } closure{task, arguments};
  const auto flushing = [](void* given, intptr_t begin, intptr_t end) {
    const FlushedDenormals flushed;
    if (begin < end) static_cast<Closure*>(given)->task(static_cast<Closure*>(given)->arguments, begin, end);
  };
  context->parallelFor(context->pool, flushing, &closure, count);
}

bool isUsable(const void* buffer, uintptr_t alignment) {
  return buffer != nullptr && (reinterpret_cast<uintptr_t>(buffer) & (alignment - 1)) == 0;
}

} // namespace

extern "C" int tensmith_invoke(uintptr_t fingerprint, uintptr_t index, const Context* context, uintptr_t batch,
                               void* const* buffers) {
  const Library& library = tensmith_library;
  if (fingerprint != library.fingerprint || index >= static_cast<uintptr_t>(library.functions.count))
    return kWrongHeader;
  const intptr_t chosen = level();
  if (chosen < 0) return static_cast<int>(-chosen);
  if (context == nullptr || !isUsable(context->arena, kLeastArenaAlignment)) return kBadArena;
  const Function& function = library.functions.first[index];
  for (const Slot& slot : function.slots)
    if (slot.alignment > 0 && batch > 0 && !isUsable(buffers[slot.buffer], slot.alignment)) return kBadBuffer;

  void** addresses = reinterpret_cast<void**>(static_cast<char*>(context->arena) + function.slotsOffset);
  const Frame frame{.weights = library.weights,
                    .arena = context->arena,
                    .arguments = addresses,
                    .results = addresses + function.arguments,
                    .parallelFor = shareOut,
                    .pool = const_cast<Context*>(context)};
  uintptr_t row = 0;
  for (const Version& version : function.versions)
    for (; version.level == chosen && batch - row >= static_cast<uintptr_t>(version.rows); row += version.rows) {
      for (const Slot& slot : function.slots)
        addresses[&slot - function.slots.first] = static_cast<char*>(buffers[slot.buffer]) + row * slot.rowBytes;
      if (const int32_t fault = version.entry(&frame)) return static_cast<int>(version.statusOffset + fault);
    }
  return kSuccess;
}

extern "C" void tensmith_initialize(uintptr_t fingerprint, uintptr_t index, void* destination) {
  const Library& library = tensmith_library;
  if (fingerprint != library.fingerprint || index >= static_cast<uintptr_t>(library.variables.count)) return;
  const Variable& variable = library.variables.first[index];
  if (variable.offset < 0)
    __builtin_memset(destination, 0, variable.bytes);
  else
    __builtin_memcpy(destination, library.weights + variable.offset, variable.bytes);
}

extern "C" int tensmith_check_cpu() { return level() < 0 ? static_cast<int>(-level()) : kSuccess; }

extern "C" const char* tensmith_message(int status) {
  const List<const char*>& messages = tensmith_library.messages;
  return status >= 0 && status < messages.count ? messages.first[status] : "no run returns this status";
}

} // namespace tensmith::runtime
