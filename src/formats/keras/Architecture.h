// From the JSON that describes a model to its layers and their connections.
#pragma once

#include "formats/keras/Model.h"

namespace tensmith::keras {

/// The layers have no weights yet. Throws if the description is inconsistent.
Model readArchitecture(const Object& description, Version version);

} // namespace tensmith::keras
