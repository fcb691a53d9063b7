// The module tensmith._native. Its interface is described in _native.pyi.
#include "Arrays.h"
#include "Function.h"
#include "Tflite.h"

NB_MODULE(_native, module) {
  using namespace tensmith::python;
  // Objects that other packages keep until the process ends are no leak of ours.
  nb::set_leak_warnings(false);
  // Any other call into Python may be unwound too; see retakingLock. That leaves no exception to translate.
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    if (!thrown) sleepForEver();
    std::rethrow_exception(thrown);
  });
  importNumpy();
  module.def("version", tensmith_version);
  bindModel(module);
  bindFunction(module);
  bindTflite(module);
}
