// Models in TensorFlow's own formats. Each is cut to a request, and imported for the shapes that it is fed.
#pragma once

#include "driver/source/Frontend.h"

namespace tensmith::driver {

std::unique_ptr<Frontend> openGraphDef(Source& source);
std::unique_ptr<Frontend> openSavedModel(Source& source);
/// For a module that was parsed from text in the tf dialects.
std::unique_ptr<Frontend> openTensorflowText(Source& source, passes::OwnedModule module);

} // namespace tensmith::driver
