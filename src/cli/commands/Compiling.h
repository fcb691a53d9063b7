// What `compile` shares with the commands that stand in for TensorFlow's.
#pragma once

#include "aot/Compile.h"
#include "cli/commands/Commands.h"

namespace tensmith::cli {

/// Each throws a UsageError where its namesake in aot throws.
aot::ClassName parseClassName(Text text);
void checkPlatform(const aot::PlatformOptions& options);

/// Each is a path and its content. None replaces an older file until all have been written.
void writeFiles(llvm::ArrayRef<std::pair<std::string, llvm::StringRef>> files);

} // namespace tensmith::cli
