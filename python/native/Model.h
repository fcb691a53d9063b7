// A loaded model, its options, and the commands that take both.
#pragma once

#include "Library.h"

namespace tensmith::python {

struct Options {
  Owned<tensmith_options, tensmith_options_destroy> handle{tensmith_options_create()};
};

struct Model {
  Owned<tensmith_model, tensmith_model_destroy> handle;
};

void bindModel(nb::module_& module);

} // namespace tensmith::python
