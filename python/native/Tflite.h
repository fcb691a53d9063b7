// What tensmith.lite.Interpreter needs beyond a function: the tables of a file, and the steps of its inner loop.
#pragma once

#include "Library.h"

namespace tensmith::python {

void bindTflite(nb::module_& module);

} // namespace tensmith::python
