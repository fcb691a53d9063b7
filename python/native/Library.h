// Calls the C API from Python: other threads run meanwhile, and a status becomes an exception.
#pragma once

#include <nanobind/nanobind.h>
#include <tensmith/tensmith.h>

#include <cxxabi.h>

#include <memory>
#include <string>
#include <string_view>

namespace tensmith::python {

namespace nb = nanobind;

template <class T, auto destroy>
using Owned = std::unique_ptr<T, decltype([](T* object) { destroy(object); })>;

/// Raises the class of tensmith.errors that stands for the status.
[[noreturn]] void fail(tensmith_status status, std::string_view message);

inline void check(tensmith_status status) {
  if (status != TENSMITH_OK) fail(status, tensmith_last_error());
}

[[noreturn]] void sleepForEver();

/// For `work` that takes the GIL, or may give it up and take it again. If Python has begun to shut down, it ends a
/// daemon thread there by unwinding it. Our frames would then release objects without the GIL, so the thread sleeps
/// instead.
template <class Work>
auto retakingLock(Work work) {
  try {
    return work();
  } catch (const abi::__forced_unwind&) {
    sleepForEver();
  }
}

/// Calls a function of the C API without the GIL, and checks its status.
template <class... Parameters, class... Arguments>
void call(tensmith_status (*function)(Parameters...), Arguments... arguments) {
  PyThreadState* thread = PyEval_SaveThread();
  const tensmith_status status = function(arguments...);
  retakingLock([&] { PyEval_RestoreThread(thread); });
  check(status);
}

/// Takes the result of a function of Python's C API, which is null if that has raised.
nb::object adopt(PyObject* result);

/// Names and paths need not be UTF-8. As in os.fsdecode, other bytes become surrogates, and back.
nb::object decode(std::string_view text);
std::string encode(nb::handle text);

/// Receives bytes that the library allocates.
struct ReturnedBytes : tensmith_bytes {
  ReturnedBytes() : tensmith_bytes{} {}
  ReturnedBytes(const ReturnedBytes&) = delete;
  ReturnedBytes& operator=(const ReturnedBytes&) = delete;
  ~ReturnedBytes() { tensmith_free(data); }

  nb::bytes bytes() const { return nb::bytes(data, size); }
  nb::object text() const { return decode({data, size}); }
};

} // namespace tensmith::python
