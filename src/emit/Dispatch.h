// Calls one of many tasks by its number, without a table of addresses that a loader would have to fill in.
#pragma once

#include "emit/Code.h"

namespace tensmith::emit {

/// Which of the words that a dispatcher's argument points to has the number.
inline constexpr int64_t kTaskWord = 3;

/// Returns the name of a task that passes its arguments on to one of `tasks`, whose numbers start at `first`.
std::string emitDispatcher(Module& module, const Target& target, llvm::ArrayRef<std::string> tasks, int64_t first = 0);

} // namespace tensmith::emit
