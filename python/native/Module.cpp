// The module tensmith._native. Its interface is described in _native.pyi.
#include "Arrays.h"
#include "Function.h"
#include "Tflite.h"

NB_MODULE(_native, module) {
  using namespace tensmith::python;
  // Objects that other packages keep until the process ends are no leak of ours.
  nb::set_leak_warnings(false);
  importNumpy();
  module.def("version", tensmith_version);
  bindModel(module);
  bindFunction(module);
  bindTflite(module);
}
