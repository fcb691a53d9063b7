// From what a user names to a model's main file, and what to say when that is no model.
#pragma once

#include "driver/source/Frontend.h"

namespace tensmith::driver {

/// The file that `path` stands for: itself, or the main file of a model that is a folder. Text comes as plain UTF-8.
File openModel(const std::string& path);

/// What a file in no known format seems to be, and what to do with it; empty if it looks like nothing in particular.
llvm::StringRef describeStranger(const MappedFile& file);

} // namespace tensmith::driver
