// The program tensmith-fuzz: libFuzzer on the target that TENSMITH_FUZZ_TARGET names.
//
// libFuzzer stops at its first finding, and starting again costs a pass over the corpus. So wherever it can, this jumps
// out of a failed input and goes on. Each distinct failure is reported once, and its input is saved in the folder
// that TENSMITH_FUZZ_FINDINGS names.
#include "fuzz/Exercise.h"
#include "fuzz/Mutator.h"
#include "fuzz/Targets.h"
#include "support/Memory.h"

#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/xxhash.h>

#include <execinfo.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <fstream>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the names are the sanitizers'
extern "C" {
size_t LLVMFuzzerMutate(uint8_t* bytes, size_t size, size_t capacity);
void __sanitizer_print_stack_trace();
void __sanitizer_set_death_callback(void (*callback)());
/// The end of the program's own code.
extern char etext;
extern char __start___sancov_cntrs, __stop___sancov_cntrs;
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace tensmith::fuzz {
namespace {

/// Processor time, so that a busy machine does not make a hang.
constexpr time_t kSecondsPerInput = 5;
/// No input is longer than a hundred kilobytes.
constexpr size_t kLargestAllocation = size_t{64} << 20;

const Target* target = nullptr;
std::optional<llvm::StringRef> current;
sigjmp_buf recovery;
/// The hashes of the inputs that gave no error.
std::set<uint64_t> accepted;

/// Reports the running input.
void report(llvm::StringRef what) {
  if (!current) return;
  const char* folder = std::getenv("TENSMITH_FUZZ_FINDINGS");
  const std::string path =
      tensmith::format("{}/{}-{:x-16}", folder ? folder : ".", target->name, llvm::xxh3_64bits(*current));
  if (folder != nullptr) std::ofstream(path, std::ios::binary) << current->str();
  llvm::errs() << "\nFINDING " << path << ": " << what << "\n";
}

bool isNew(uint64_t failure) {
  static std::set<uint64_t> known;
  return known.insert(failure).second;
}

/// A failure is known by the innermost frames of our own code.
[[noreturn]] void recover(llvm::StringRef what) {
  std::array<void*, 24> frames{};
  backtrace(frames.data(), frames.size());
  llvm::SmallVector<void*> own(llvm::make_filter_range(frames, [](void* frame) { return frame < &etext; }));
  own.resize(7);
  if (isNew(llvm::hash_combine_range(own))) {
    report(what);
    __sanitizer_print_stack_trace();
  }
  if (!current) _exit(1);
  siglongjmp(recovery, 1); // NOLINT(modernize-avoid-setjmp-longjmp): nothing else leaves a signal handler
}

void onSignal(int number) {
  if (number != SIGPROF) recover(strsignal(number));
  // It may have come while a lock was held.
  report("it takes too long");
  __sanitizer_print_stack_trace();
  _exit(1);
}

void catchFailures() {
  struct sigaction action{};
  action.sa_handler = onSignal;
  action.sa_flags = SA_ONSTACK | SA_NODEFER;
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGPROF})
    sigaction(number, &action, nullptr);
  const auto onFatal = [](void*, const char* reason, bool) { recover(reason); };
  llvm::install_fatal_error_handler(onFatal);
  llvm::install_bad_alloc_error_handler(onFatal);
  __sanitizer_set_death_callback([] { report("AddressSanitizer stopped the program"); });
  // A reader's child process is there to crash in its place.
  pthread_atfork(nullptr, nullptr, [] { current.reset(); });
}

/// So that what a reader's child process reaches counts as well. The ends of the section share their pages with others.
void shareCoverage() {
  const uintptr_t page = sysconf(_SC_PAGESIZE);
  char* first = &__start___sancov_cntrs + (-reinterpret_cast<uintptr_t>(&__start___sancov_cntrs) % page);
  const size_t bytes = (&__stop___sancov_cntrs - first) / page * page;
  std::ignore = mmap(first, bytes, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

void limitTime(time_t seconds) {
  const itimerval timer{.it_value = {seconds, 0}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

/// False for a finding.
bool run(llvm::StringRef input) {
  if (sigsetjmp(recovery, 1) != 0) {
    abandonContext();
    return false;
  }
  try {
    target->run(input);
    accepted.insert(llvm::xxh3_64bits(input));
  } catch (const Error& error) {
    if (std::getenv("TENSMITH_FUZZ_ERRORS") != nullptr) llvm::errs() << "error: " << error.what() << "\n";
  } catch (const std::exception& error) {
    // Messages that differ only in their numbers and types are one finding.
    std::string words = llvm::StringRef(error.what()).take_front(80).str();
    std::erase_if(words, llvm::isDigit);
    if (isNew(llvm::xxh3_64bits(words))) report(error.what());
    return false;
  }
  return true;
}

/// Much of a corpus is there for the error that it reaches, and stays refused whatever else is changed. So such an
/// input mostly gives way to one that was accepted.
std::string startingPoint(llvm::StringRef offered, Mutator& mutator) {
  static std::vector<std::string> sound;
  static std::set<uint64_t> hashes;
  const uint64_t hash = llvm::xxh3_64bits(offered);
  if (!accepted.contains(hash)) return sound.empty() || mutator.oneIn(6) ? offered.str() : mutator.anyOf(sound);
  if (hashes.insert(hash).second) sound.push_back(offered.str());
  return offered.str();
}

} // namespace
} // namespace tensmith::fuzz

using namespace tensmith::fuzz;

// It takes the place of the product's own, as a tight cap on memory. Only what was not weighed can then grow large.
void tensmith::requireMemory(int64_t bytes, llvm::StringRef purpose, int64_t /*givenBack*/) {
  if (std::cmp_greater(bytes, kLargestAllocation / 8)) fail("out of memory for {} of {} bytes", purpose, bytes);
}

// ASan's own would end the program. They all take their memory from malloc, which it still watches.
void* operator new(size_t bytes) {
  if (bytes > kLargestAllocation && current) recover("it allocates too much");
  return std::malloc(bytes);
}
void* operator new[](size_t bytes) { return operator new(bytes); }

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

/// A tensor past the size limit is refused as it would be under a memory cap.
const char* __asan_default_options() {
  return "detect_leaks=0:alloc_dealloc_mismatch=0:new_delete_type_mismatch=0:detect_container_overflow=0:"
         "allocator_may_return_null=1:max_allocation_size_mb=64:malloc_context_size=0:quarantine_size_mb=16";
}
const char* __ubsan_default_options() { return "print_stacktrace=1"; }
void __ubsan_on_report() { report("undefined behaviour"); }

int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const char* name = std::getenv("TENSMITH_FUZZ_TARGET");
  try {
    target = &targetNamed(name != nullptr ? name : "");
  } catch (const tensmith::Error& error) {
    llvm::errs() << "error: TENSMITH_FUZZ_TARGET: " << error.what() << "\n";
    _exit(2);
  }
  shareCoverage();
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  // libFuzzer sets its own handlers after LLVMFuzzerInitialize.
  [[maybe_unused]] static const bool kCatches = (catchFailures(), true);
  current.emplace(reinterpret_cast<const char*>(bytes), size);
  limitTime(kSecondsPerInput);
  const bool passes = run(*current);
  limitTime(0);
  current.reset();
  return passes ? 0 : -1;
}

size_t LLVMFuzzerCustomMutator(uint8_t* bytes, size_t size, size_t capacity, unsigned seed) {
  static Mutator mutator(LLVMFuzzerMutate);
  mutator.seed(seed);
  std::string input = startingPoint({reinterpret_cast<const char*>(bytes), size}, mutator);
  do {
    try {
      mutator.oneIn(30) ? mutator.mutateBytes(input) : target->mutate(input, mutator);
    } catch (const tensmith::Error&) {
      mutator.mutateBytes(input);
    }
  } while (mutator.oneIn(3));
  return input.copy(reinterpret_cast<char*>(bytes), capacity);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
