#include "api/Isolation.h"

#include <llvm/Support/ErrorHandling.h>

#include <pthread.h>

#include <cfenv>
#include <csetjmp>
#include <csignal>
#include <set>

namespace tensmith::api {
namespace {

/// The limits on nesting are set for the 8 MB of a program's main thread. Only the pages that are used take memory.
constexpr size_t kStackBytes = size_t{16} << 20;

struct Job {
  const std::function<void()>& work;
  std::exception_ptr thrown;
  std::jmp_buf start;
  /// Why it was abandoned. It is filled when there may be no memory.
  std::array<char, 512> reason;
  bool abandoned, outOfMemory;
};

thread_local Job* currentJob = nullptr;

/// LLVM is built without exceptions, so the stack is dropped and not unwound. It exits if this returns.
void abandon(const char* reason, bool outOfMemory) {
  if (currentJob == nullptr) return;
  llvm::copy(llvm::StringRef(reason).take_front(currentJob->reason.size() - 1), currentJob->reason.begin());
  currentJob->abandoned = true;
  currentJob->outOfMemory = outOfMemory;
  std::longjmp(currentJob->start, 1); // NOLINT(cert-err52-cpp,modernize-avoid-setjmp-longjmp)
}

void catchFatalErrors() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::install_fatal_error_handler([](void*, const char* reason, bool) { abandon(reason, false); });
    llvm::install_bad_alloc_error_handler([](void*, const char* reason, bool) {
      abandon(reason, true);
      throw std::bad_alloc();
    });
  });
}

/// A crash still reaches the host's handlers.
void blockSignals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT}) sigdelset(&signals, fault);
  pthread_sigmask(SIG_SETMASK, &signals, nullptr);
}

void* doJob(void* job) {
  blockSignals();
  std::fesetenv(FE_DFL_ENV);
  const PlainLocale locale;
  currentJob = static_cast<Job*>(job);
  if (setjmp(currentJob->start) != 0) return nullptr; // NOLINT(cert-err52-cpp,modernize-avoid-setjmp-longjmp)
  try {
    currentJob->work();
  } catch (const std::bad_alloc&) {
    // It may have passed through frames of LLVM's, which clean nothing up.
    currentJob->abandoned = currentJob->outOfMemory = true;
  } catch (...) {
    currentJob->thrown = std::current_exception();
  }
  return nullptr;
}

struct Turns {
  std::mutex guard;
  std::set<Turn*> all;

  /// It is never destroyed, since the host's own exit handlers may destroy models.
  static Turns& instance() {
    static Turns* const turns = [] {
      auto* created = new Turns;
      pthread_atfork(takeAll, giveAll, giveAll);
      return created;
    }();
    return *turns;
  }

  // A job that forks holds a turn itself, and its child only reads an HDF5 file.
  static void takeAll() {
    if (currentJob != nullptr) return;
    instance().guard.lock();
    for (Turn* turn : instance().all) turn->lock();
  }
  static void giveAll() {
    if (currentJob != nullptr) return;
    for (Turn* turn : instance().all) turn->unlock();
    instance().guard.unlock();
  }
};

} // namespace

void isolate(const std::function<void()>& work) {
  if (currentJob != nullptr) return work();
  catchFatalErrors();
  Job job{work};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread{};
  const int refusal = pthread_create(&thread, &attributes, doJob, &job);
  pthread_attr_destroy(&attributes);
  if (refusal != 0) throw std::system_error(refusal, std::generic_category(), "cannot start a thread to compile on");
  pthread_join(thread, nullptr);
  if (job.abandoned)
    throw Abandoned(job.outOfMemory ? "out of memory" : format("LLVM gave up: {}", job.reason.data()), job.outOfMemory);
  if (job.thrown) std::rethrow_exception(job.thrown);
}

Turn::Turn() {
  const std::scoped_lock lock(Turns::instance().guard);
  Turns::instance().all.insert(this);
}

Turn::~Turn() {
  const std::scoped_lock lock(Turns::instance().guard);
  Turns::instance().all.erase(this);
}

PlainLocale::PlainLocale() {
  static const auto plain = newlocale(LC_ALL_MASK, "C", nullptr);
  saved_ = uselocale(plain);
}

} // namespace tensmith::api
